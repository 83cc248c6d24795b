"""Packs cut-outs into a texture atlas, with each one's viewing direction, shape and lighting.

Each object is modelled as a prism below its top face. Shapes are in metres, in the object's view frame, whose x axis
points to the camera's side (see `compute_view_slopes`).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...cutouts.record import Cutout, read_cutout
from ...geometry.transforms import transform_points
from ...geometry.viewing import compute_view_slopes
from ...synthesis.compositor import ALPHA_THRESHOLD
from .light_field import BrightnessSample, LightField
from .projection import AffineProjections, make_camera_projection

TILE_BORDER_PX = 2
PROFILE_ROW_COUNT = 64
PROFILE_WIDTH_RATIO = 1.25  # to the object's diameter
OUTLINE_ROW_COUNT = 9
SLOPE_WEIGHTS = np.array([1, 0.4, 0.4])  # the camera's slope determines the shape, the projector's only the shading
SLOPE_JITTER = 0.03  # a view this much farther than the nearest one may be chosen too, for variety
MAX_VIEWS_PER_CLASS = 1000  # more would differ by less than a pixel
_INTERIOR_ALPHA = 250
_EDGE_FILL_SIGMA_PX = 0.6


class ObjectDimensions(NamedTuple):
    """Arrays (N,) in metres, by class or by object. For a non-tube, `length` is `height`, and `body_radius` is 0."""

    radius: np.ndarray
    """Of the cap."""
    height: np.ndarray
    """Of the cap."""
    length: np.ndarray
    """Of the whole tube."""
    body_radius: np.ndarray
    is_clear: np.ndarray
    """Whether the body is transparent."""

    def select_rows(self, indices: np.ndarray) -> ObjectDimensions:
        """Return the dimensions at `indices`, such as the class ID of each object."""
        return ObjectDimensions(*(column[indices] for column in self))


class _View(NamedTuple):
    """One cut-out. The fields match those of `ViewAtlas`."""

    rgba: np.ndarray
    origin: np.ndarray
    jacobian: np.ndarray
    profile_half_width: float
    front_profile: np.ndarray
    outline: np.ndarray
    brightness: BrightnessSample


@dataclass(frozen=True)
class ViewAtlas:
    """The V views of one split in one image, so that one call resamples a whole rack.

    Caps are rotationally symmetric, so each cut-out of a tube provides a second, mirrored view.
    """

    class_names: list[str]
    dimensions: ObjectDimensions
    """By class."""
    view_indices_by_class: list[np.ndarray]
    image: np.ndarray
    """Premultiplied RGBA."""
    tile_bounds: np.ndarray
    """(V, 2, 2): the first and the last (x, y) of each view in `image`."""
    projections: AffineProjections
    """From each view frame to `image`."""
    view_slopes: np.ndarray
    """(V, 3)."""
    profile_half_widths: np.ndarray
    """(V,): a profile's rows are evenly spaced from y = -half_width to +half_width."""
    front_profiles: np.ndarray
    """(V, PROFILE_ROW_COUNT): the x of the top face's edge on the camera's side."""
    outlines: np.ndarray
    """(V, K, 2): points on the edge of the top face."""
    normalizing_gains: np.ndarray
    """(V,): factors that remove each view's own illumination."""
    normalized_levels: np.ndarray
    """(V,): the mean level of each top face, times its normalizing gain."""
    light_field: LightField

    @classmethod
    def load(cls, paths_by_class: Mapping[str, Sequence[str]]) -> ViewAtlas:
        """Read up to `MAX_VIEWS_PER_CLASS` cut-outs per class, and fit the light field to them."""
        cutouts_by_class = [
            [read_cutout(Path(path), name) for path in paths[:: math.ceil(len(paths) / MAX_VIEWS_PER_CLASS)]]
            for name, paths in paths_by_class.items()
        ]
        cutouts = [cutout for class_cutouts in cutouts_by_class for cutout in class_cutouts]
        class_count = len(cutouts_by_class)
        class_ids = np.repeat(np.arange(class_count), [len(class_cutouts) for class_cutouts in cutouts_by_class])
        class_dimensions = [_read_dimensions(class_cutouts[0]) for class_cutouts in cutouts_by_class]
        views = [_load_view(cutout) for cutout in cutouts]
        image, tile_corners = _pack_tiles([view.rgba for view in views])
        last_pixels = tile_corners + [view.rgba.shape[1::-1] for view in views] - 1

        samples = [view.brightness for view in views]
        light_field = LightField.fit(samples, class_ids, cutouts[0].grey.gamma if cutouts[0].grey else 1.0)
        levels, rays, view_slopes, exposures = map(np.array, zip(*samples, strict=True))
        normalizing_gains = 1 / light_field.compute_gains(rays, view_slopes, exposures)

        symmetric_indices = np.flatnonzero(["tube" in cutout.view for cutout in cutouts])

        def append_mirrored(values: Sequence | np.ndarray, signs: tuple[int, ...] | int = 1) -> np.ndarray:
            return np.concatenate([values, np.asarray(values)[symmetric_indices] * signs])

        front_profiles = np.array([view.front_profile for view in views])
        view_class_ids = append_mirrored(class_ids)
        return cls(
            class_names=list(paths_by_class),
            dimensions=ObjectDimensions(*map(np.array, zip(*class_dimensions, strict=True))),
            view_indices_by_class=[np.flatnonzero(view_class_ids == class_id) for class_id in range(class_count)],
            image=image,
            tile_bounds=append_mirrored(np.stack([tile_corners, last_pixels], axis=1)),
            projections=AffineProjections(
                origins=append_mirrored(tile_corners + np.array([view.origin for view in views])),
                jacobians=append_mirrored([view.jacobian for view in views], (1, -1, 1)),
            ),
            view_slopes=append_mirrored(view_slopes, (1, 1, -1)),
            profile_half_widths=append_mirrored([view.profile_half_width for view in views]),
            front_profiles=np.concatenate([front_profiles, front_profiles[symmetric_indices, ::-1]]),
            outlines=append_mirrored([view.outline for view in views], (1, -1)),
            normalizing_gains=append_mirrored(normalizing_gains),
            normalized_levels=append_mirrored(normalizing_gains * levels),
            light_field=light_field,
        )

    def select_nearest_views(
        self, class_ids: np.ndarray, view_slopes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return, for each of N objects, the index of a view of its class with about its `view_slopes` (N, 3)."""
        view_indices = np.zeros(len(class_ids), int)
        for class_id in np.unique(class_ids).tolist():
            in_class = class_ids == class_id
            candidates = self.view_indices_by_class[class_id]
            differences = (view_slopes[in_class, None] - self.view_slopes[candidates]) * SLOPE_WEIGHTS
            distances = np.linalg.norm(differences, axis=2)
            view_indices[in_class] = candidates[(distances + SLOPE_JITTER * rng.random(distances.shape)).argmin(axis=1)]
        return view_indices


def _get_top_centre(cutout: Cutout) -> np.ndarray:
    """Return the centre of the top face, in the hand frame."""
    box_min, box_max = np.array(cutout.view["box"])
    return np.append((box_min + box_max)[:2] / 2, cutout.view.get("top", box_max[2]))


def _read_dimensions(cutout: Cutout) -> tuple[float, float, float, float, bool]:
    """Return one row of `ObjectDimensions`."""
    box_min, box_max = np.array(cutout.view["box"])
    height = _get_top_centre(cutout)[2] - box_min[2]
    if (tube := cutout.view.get("tube")) is None:
        return float(np.hypot(*(box_max - box_min)[:2])) / 2, height, height, 0.0, True
    return tube["cap_diameter"] / 2, height, tube["length"], tube["diameter"] / 2, tube["clear"]


def _load_view(cutout: Cutout) -> _View:
    record = cutout.view
    T_base_cam = np.array(record["T_base_cam"])
    T_base_hand = T_base_cam @ record["T_cam_hand"]
    projector_position = np.array(record["T_base_projector"])[:3, 3]
    top_position = transform_points(T_base_hand, _get_top_centre(cutout))
    view_frames, (view_slopes,) = compute_view_slopes(
        top_position[None], T_base_hand[None, :3, 2], T_base_cam[:3, 3], projector_position
    )
    x, y, _, _ = cutout.box_xywh or (0, 0, 0, 0)
    projection = make_camera_projection(record, (x - TILE_BORDER_PX, y - TILE_BORDER_PX))
    (origin,), (jacobian,) = AffineProjections.from_projection(projection, top_position[None], view_frames)
    border = (TILE_BORDER_PX, TILE_BORDER_PX)
    rgba = _decontaminate_edges(np.pad(cutout.read_rgba(), (border, border, (0, 0))))

    radius, height, *_ = _read_dimensions(cutout)
    half_width = PROFILE_WIDTH_RATIO * radius
    front_profile, outline, level = _measure_top_face(rgba, origin, jacobian, half_width, height * view_slopes[0])
    brightness = BrightnessSample(level, top_position - projector_position, view_slopes, record.get("exposure", 1.0))
    return _View(rgba, origin, jacobian, half_width, front_profile, outline, brightness)


def _measure_top_face(
    rgba: np.ndarray, origin: np.ndarray, jacobian: np.ndarray, half_width: float, side_width: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the top face's front profile, its outline, and its mean level.

    The view is rectified onto the top's plane, where the visible side wall extends the top by `side_width` along x.
    """
    step = 2 * half_width / (PROFILE_ROW_COUNT - 1)
    grid_to_pixels = np.column_stack([jacobian[:, :2] * step, origin - jacobian[:, :2] @ (half_width, half_width)])
    grid_size = PROFILE_ROW_COUNT + int(side_width / step), PROFILE_ROW_COUNT
    rectified = cv2.warpAffine(rgba, grid_to_pixels, grid_size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    mask = rectified[..., 3] >= ALPHA_THRESHOLD
    column_x = np.arange(rectified.shape[1]) * step - half_width
    rows = np.flatnonzero(mask.any(axis=1)) if mask.any() else np.array([PROFILE_ROW_COUNT // 2])
    back_x = column_x[mask[rows].argmax(axis=1)]
    front_x = np.maximum(column_x[::-1][mask[rows, ::-1].argmax(axis=1)] - side_width, back_x)

    # Cosine spacing puts the vertices at equal angles on a circle.
    spacing = (1 - np.cos(np.linspace(0, np.pi, OUTLINE_ROW_COUNT))) / 2
    vertices = np.rint(spacing * (len(rows) - 1)).astype(int)
    outline_y = np.tile(rows[vertices] * step - half_width, 2)
    outline = np.column_stack([[*back_x[vertices], *front_x[vertices]], outline_y])

    top_pixels = rectified[rows][(column_x >= back_x[:, None]) & (column_x <= front_x[:, None])]
    level = float(top_pixels[:, :3].sum() / 3 / max(top_pixels[:, 3].sum() / 255, 1))
    return np.interp(np.arange(PROFILE_ROW_COUNT), rows, front_x), outline, level


def _decontaminate_edges(rgba: np.ndarray) -> np.ndarray:
    """Recolour edge pixels, which include the old background, from the interior. Return premultiplied RGBA."""
    interior = (rgba[..., 3] >= _INTERIOR_ALPHA).astype(np.float32)
    weights = cv2.GaussianBlur(interior, (5, 5), _EDGE_FILL_SIGMA_PX)[..., None]
    weighted_sums = cv2.GaussianBlur(rgba[..., :3] * interior[..., None], (5, 5), _EDGE_FILL_SIGMA_PX)
    extrapolated = np.rint(weighted_sums / np.maximum(weights, 1e-9))
    colour = np.where((interior[..., None] > 0) | (weights < 1e-7), rgba[..., :3], extrapolated)
    return cv2.cvtColor(np.dstack([colour.astype(np.uint8), rgba[..., 3]]), cv2.COLOR_RGBA2mRGBA)


def _pack_tiles(tiles: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Arrange RGBA images on a grid. Return the atlas, and each tile's top-left (x, y) as (N, 2)."""
    cell_height, cell_width = np.max([tile.shape[:2] for tile in tiles], axis=0)
    column_count = int(np.ceil(np.sqrt(len(tiles))))
    rows, columns = np.divmod(np.arange(len(tiles)), column_count)
    corners = np.column_stack([columns * cell_width, rows * cell_height])
    atlas = np.zeros((corners[-1, 1] + cell_height, column_count * cell_width, 4), np.uint8)
    for tile, (x, y) in zip(tiles, corners, strict=True):
        atlas[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
    return atlas, corners
