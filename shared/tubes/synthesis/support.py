"""The scanned rack, tray or table that supports pasted objects: its geometry, lighting and free space."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...cutouts.record import read_cutout, read_height_map
from ...geometry.shapes import make_box_corners
from ...geometry.transforms import transform_points
from ...runtime.settings import MM
from ...synthesis.compositor import ALPHA_THRESHOLD
from ...synthesis.extension import ScanPlacement
from .arrangement import FlatSurface, RackSurface
from .projection import make_camera_projection

FLATNESS_TOLERANCE = 2.5 * MM
MIN_OBSTACLE_HEIGHT = 2 * FLATNESS_TOLERANCE
MAX_TABLE_OFFSET = 4 * FLATNESS_TOLERANCE  # from z = 0
SCAN_DISTANCE_JITTER = 0.2  # in metres; a scan this much farther than the nearest one may be chosen too
MAX_SHADOW_LENGTH_RATIO = 0.7  # to an object's height
DEFAULT_SHADOW_LEVEL = 0.3
SHADOW_LEVEL_RANGE = (0.08, 0.7)
_SHADOW_EDGE_WIDTH_PX = 4
_SHADOW_PERCENTILE = 30
_DARKEST_SHADOW_PERCENTILE = 5


class ScanSampler:
    """Makes a rack appear to stand anywhere in the work area, although it was scanned in only a few positions."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        views = [read_cutout(Path(path), "").view for path in paths]
        self._rack_positions = np.array([np.array(view.get("T_base_rack", np.eye(4)))[:2, 3] for view in views])
        if "size" in views[0]:
            inset = np.array([[1], [-1]]) * min(views[0]["size"][:2]) / 2
            self._position_bounds = views[0]["work_area"] + inset
        else:  # scans of the table, which cannot move
            self._position_bounds = np.zeros((2, 2))

    def sample_placement(self, rng: np.random.Generator) -> ScanPlacement:
        """Sample a rack position. Return a scan from nearby, and the scanner offset that gives the view from there."""
        offsets = self._rack_positions - rng.uniform(self._position_bounds[0], self._position_bounds[1])
        distances = np.linalg.norm(offsets, axis=1) + rng.uniform(0, SCAN_DISTANCE_JITTER, len(offsets))
        index = int(distances.argmin())
        return ScanPlacement(self._paths[index], np.append(offsets[index], 0))


@dataclass(frozen=True)
class SupportScan:
    """What geometric pasting needs of one scan. Lengths are in metres, in the base frame."""

    surface: RackSurface | FlatSurface
    plane_height: float
    """Of the reference plane, on which objects align exactly with the scan: a rack's top, or a flat surface."""
    plane_to_image: np.ndarray
    """(3, 3): the homography from x and y on the reference plane to pixels."""
    camera_position: np.ndarray
    projector_position: np.ndarray
    exposure: float
    shadow_region: tuple[slice, slice]
    """The rows and columns of the image in which shadows can fall."""
    points: np.ndarray
    """(H, W, 3): the 3D point of each pixel in `shadow_region`."""
    shadow_level: float
    """The fraction of its brightness that a lit surface keeps in shadow."""
    shadow_attenuation: np.ndarray
    """(H, W, 3) uint8: the fraction of its brightness, out of 255, that each pixel would lose in shadow."""

    @classmethod
    def load(
        cls, path: str, *, crop_origin: tuple[int, int], size: tuple[int, int], onto: str, max_object_height: float
    ) -> SupportScan:
        """Read a scan of a rack, tray or table (`onto`), cropped to `size` (width, height) at `crop_origin` (x, y)."""
        scan = read_cutout(Path(path), "")
        view = scan.view
        left, top = crop_origin
        crop = np.s_[top : top + size[1], left : left + size[0]]
        heights = read_height_map(scan)[crop]
        projection = make_camera_projection(view, crop_origin)
        camera_position = np.array(view["T_base_cam"])[:3, 3]
        floor_height, plane_height, corners = _locate_support(view, heights, onto)

        region = _find_shadow_region(corners, MAX_SHADOW_LENGTH_RATIO * max_object_height, projection, heights.shape)
        rgba = scan.read_rgba()[crop][region]
        heights = heights[region]
        is_measured = np.isfinite(heights)
        # Unmeasured pixels are assumed to show the rack's floor, or else the table.
        assumed_heights = np.where(rgba[..., 3] >= ALPHA_THRESHOLD, floor_height, 0)
        points = _back_project(np.where(is_measured, heights, assumed_heights), region, projection, camera_position)

        if onto == "rack":
            holes = transform_points(np.array(view["T_base_rack"]), np.pad(view["holes"], ((0, 0), (0, 1))))
            surface = RackSurface.from_holes(
                holes[:, :2], width=view["hole_width"], floor_height=floor_height, top_height=plane_height
            )
        else:
            elevations = points[..., 2] - plane_height
            surface_points = points[is_measured & (np.abs(elevations) < FLATNESS_TOLERANCE)]
            obstacle_points = points[elevations > MIN_OBSTACLE_HEIGHT]
            surface = FlatSurface.from_points(surface_points, obstacle_points, corners, plane_height)
        shadow_level, shadow_attenuation = _measure_shadows(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), is_measured)
        return cls(
            surface=surface,
            plane_height=plane_height,
            plane_to_image=projection @ np.array([[1, 0, 0], [0, 1, 0], [0, 0, plane_height], [0, 0, 1]]),
            camera_position=camera_position,
            projector_position=np.array(view["T_base_projector"])[:3, 3],
            exposure=view.get("exposure", 1.0),
            shadow_region=region,
            points=points,
            shadow_level=shadow_level,
            shadow_attenuation=shadow_attenuation,
        )

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.shadow_attenuation.nbytes


def _locate_support(view: dict[str, Any], heights: np.ndarray, onto: str) -> tuple[float, float, np.ndarray]:
    """Return the floor's height, the reference plane's height, and the support's corners (4, 3) on that plane."""
    if onto == "table":
        height = float(np.median(np.append(heights[np.abs(heights) < MAX_TABLE_OFFSET], 0)))
        return height, height, np.column_stack([make_box_corners(*view["work_area"]), np.full(4, height)])
    floor_height = view["top"] - view["hole_depth"]
    plane_height = view["top"] if onto == "rack" else floor_height
    half_size = np.array(view["size"][:2]) / 2
    rack_corners = np.column_stack([make_box_corners(-half_size, half_size), np.full(4, plane_height)])
    return floor_height, plane_height, transform_points(np.array(view["T_base_rack"]), rack_corners)


def _find_shadow_region(
    corners: np.ndarray, margin: float, projection: np.ndarray, image_shape: tuple[int, ...]
) -> tuple[slice, slice]:
    padding = np.array([margin, margin, 0])
    padded_corners = make_box_corners(corners.min(axis=0) - padding, corners.max(axis=0) + padding)
    projected = padded_corners @ projection[:, :3].T + projection[:, 3]
    columns, rows = np.clip(projected[:, :2] / projected[:, 2:], 0, image_shape[::-1]).astype(int).T
    return np.s_[rows.min() : rows.max(), columns.min() : columns.max()]


def _back_project(
    heights: np.ndarray, region: tuple[slice, slice], projection: np.ndarray, camera_position: np.ndarray
) -> np.ndarray:
    rows, columns = np.mgrid[region]
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(projection[:, :3]).T
    return (camera_position + rays * ((heights - camera_position[2]) / rays[..., 2])[..., None]).astype(np.float32)


def _measure_shadows(grey: np.ndarray, is_measured: np.ndarray) -> tuple[float, np.ndarray]:
    """Return `shadow_level` and `shadow_attenuation`, from both sides of the edges of the scan's own shadows.

    Those shadows are the dark pixels without depth.
    """
    kernel = np.ones((3, 3), np.uint8)
    shadow_mask = cv2.erode((~is_measured & (grey < np.median(grey))).astype(np.uint8), kernel)
    lit_edge = (cv2.dilate(shadow_mask, kernel, iterations=_SHADOW_EDGE_WIDTH_PX) > 0) & is_measured
    if not lit_edge.any():
        return DEFAULT_SHADOW_LEVEL, np.full((*grey.shape, 3), round(255 * (1 - DEFAULT_SHADOW_LEVEL)), np.uint8)
    near_measured = cv2.dilate(is_measured.astype(np.uint8), kernel, iterations=_SHADOW_EDGE_WIDTH_PX) > 0
    shadow_edge_levels = grey[(shadow_mask > 0) & near_measured]
    ratio = np.percentile(shadow_edge_levels, _SHADOW_PERCENTILE) / max(np.median(grey[lit_edge]), 1)
    shadow_level = float(np.clip(ratio, *SHADOW_LEVEL_RANGE))

    # Pixels that are already in shadow must not get darker.
    local_minima = cv2.erode(np.where(shadow_mask > 0, grey, 255).astype(np.uint8), kernel, iterations=2)
    darkest = np.where(local_minima < 255, local_minima, np.percentile(shadow_edge_levels, _DARKEST_SHADOW_PERCENTILE))
    retained_fractions = np.clip(darkest / np.maximum(grey, 1), shadow_level, 1)
    return shadow_level, cv2.cvtColor(np.rint(255 * (1 - retained_fractions)).astype(np.uint8), cv2.COLOR_GRAY2RGB)
