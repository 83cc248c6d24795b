"""Locating a rack on the table in a depth scan.

Each locator segments the rack in the work area and fits a rectangle to its footprint. That rectangle is the pose of an
empty rack. Tubes hide the outline, so for a rack with tubes it only starts a search: for the caps of a known pattern,
or else for the rack's top face and for caps above its holes.

A planar pose is (x, y, yaw) in millimetres and degrees, in the base frame.
"""

from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..cell import Capture
from ..cell.recording import CaptureMetadata
from ..cutouts.record import RejectedError
from ..geometry.transforms import make_transform, transform_points
from ..imaging.components import find_components, keep_largest_components
from ..runtime.settings import MM

if TYPE_CHECKING:
    from .model import RackLayout

NO_RACK_REASON = "no rack is in the work area"
MIN_RACK_POINTS = 200
MIN_HEIGHT_FRACTION = 0.3  # of the rack's height; lower points may belong to the table
MAX_LEVEL_SLOPE = 0.8  # rise over run, on the top of a cap or of the rack

# An empty rack.
EMPTY_HEIGHT_TOLERANCE = 6 * MM
EMPTY_SIZE_TOLERANCE = 0.12  # relative error of each side
EMPTY_MIN_AREA_RATIO = 0.1  # to the largest component; ghost points form smaller ones

# A rack that was filled to a known pattern.
PATTERN_HEIGHT_TOLERANCE = 2.5 * MM
PATTERN_CLUSTER_RADIUS = 20 * MM
PATTERN_SEARCH_MM = 16
PATTERN_SEARCH_DEG = 8
MAX_HOLE_PITCH = 30 * MM

# A rack with unknown contents.
MAX_TUBE_PROTRUSION = 0.2  # metres above the rack; anything higher is not a tube
MAX_POINT_GAP = 25 * MM  # between the measured parts of one rack
MIN_CAMERA_HEIGHT = 0.1
COARSE_WIDTH_PX = 300
MIN_COMPONENT_AREA_MM2 = 60  # reflections decode to smaller patches in mid-air
TOP_FACE_TOLERANCE = 2 * MM
TEMPLATE_MARGIN_MM = 40
TEMPLATE_SEARCH_MM = 12
TEMPLATE_SEARCH_DEG = 5
TEMPLATE_START_COUNT = 3
MAX_TEMPLATE_SAMPLES = 500
MIN_BODY_SAMPLES = 50
OUTSIDE_COST = 3  # of a point beyond the rack's sides
MAX_OUTSIDE_FRACTION = 0.05


class PatternedRackLocation(NamedTuple):
    """A located rack of a known pattern. Lengths are in metres."""

    T_base_rack: np.ndarray
    floor_height: float
    """The height at which the tubes stand."""
    cap_points: np.ndarray
    """Points (N, 3) on level faces above the rack, in the rack frame."""
    pixel_size: float
    hole_pitch: float


class OccludedRackLocation(NamedTuple):
    """A located rack of unknown contents, with the window of the capture that shows it."""

    T_base_rack: np.ndarray
    window_corner: np.ndarray
    """The window's top left pixel (x, y) in the capture."""
    points: np.ndarray
    """The window's points (H, W, 3) in the rack frame."""
    level_mask: np.ndarray
    """The window's pixels (H, W) that lie on level faces."""


class _TemplateTerm(NamedTuple):
    """A score map in the rack frame at 1 mm a cell, and the base-frame points (N, 2) that it scores."""

    score_map: np.ndarray
    points_mm: np.ndarray

    def score_points(self, planar_poses: np.ndarray) -> np.ndarray:
        """Return the score (P, N) of each point for each of `planar_poses` (P, 3)."""
        if not len(self.points_mm):
            return np.zeros((len(planar_poses), 0))
        x, y = (np.float32(self.points_mm[:, axis] - planar_poses[:, axis, None]) for axis in (0, 1))
        yaws = np.radians(planar_poses[:, 2:])
        cos = np.float32(np.cos(yaws))
        sin = np.float32(np.sin(yaws))
        columns = cos * x + sin * y + self.score_map.shape[1] // 2
        rows = cos * y - sin * x + self.score_map.shape[0] // 2
        return cv2.remap(self.score_map, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def locate_empty_rack(capture: Capture, metadata: CaptureMetadata) -> np.ndarray:
    """Return `T_base_rack`, up to a half turn.

    Raises `RejectedError` unless one object of the rack's size stands in the work area.
    """
    size = np.array(metadata.rack_size)
    planar_pose, sides_mm = _fit_footprint(segment_empty_rack(capture, metadata), size)
    if np.abs(sides_mm * MM / size[:2] - 1).max() > EMPTY_SIZE_TOLERANCE:
        size_mm = size / MM
        raise RejectedError(
            f"what stands there is {sides_mm[0]:.0f}×{sides_mm[1]:.0f} mm, not {size_mm[0]:.0f}×{size_mm[1]:.0f} mm"
        )
    return _convert_planar_pose(planar_pose)


def segment_empty_rack(capture: Capture, metadata: CaptureMetadata) -> np.ndarray:
    """Return the points (N, 3) of the empty rack in the base frame. Raises `RejectedError` if there is no rack."""
    if metadata.rack_size is None or metadata.work_area is None:
        raise RejectedError("the capture does not say how large the rack is")
    points = capture.to_points(np.array(metadata.T_base_cam))
    height = metadata.rack_size[2]
    mask = _mask_volume(points, metadata.work_area, MIN_HEIGHT_FRACTION * height, height + EMPTY_HEIGHT_TOLERANCE)
    mask = keep_largest_components(mask, min_area_ratio=EMPTY_MIN_AREA_RATIO)
    _require_points(np.count_nonzero(mask), MIN_RACK_POINTS)
    return points[mask]


def locate_patterned_rack(
    capture: Capture, metadata: CaptureMetadata, tube_lengths: np.ndarray
) -> PatternedRackLocation:
    """Find the pose at which most of the pattern's caps meet measured ones.

    `tube_lengths` has the length in metres of each hole's tube, and NaN for an empty hole. Raises `RejectedError` if
    there is no rack.
    """
    holes = np.array(metadata.rack_holes)
    size = np.array(metadata.rack_size)
    points = capture.to_points(np.array(metadata.T_base_cam))
    level_mask, pixel_size = _mask_level_faces(capture, points)
    max_height = size[2] + max((metadata.lengths or {}).values())
    mask = level_mask & _mask_volume(points, metadata.work_area or (), size[2] / 2, max_height)
    _require_points(np.count_nonzero(mask), MIN_RACK_POINTS)
    points = points[mask & _mask_largest_cluster(mask, round(PATTERN_CLUSTER_RADIUS / pixel_size))]
    T_base_footprint = _convert_planar_pose(_fit_footprint(points, size)[0])
    cap_points = points[points[:, 2] > size[2] + 2 * PATTERN_HEIGHT_TOLERANCE]
    cap_points = transform_points(np.linalg.inv(T_base_footprint), cap_points)
    hole_pitch = float(np.min(KDTree(holes).query(holes, 2)[0][:, 1], initial=MAX_HOLE_PITCH))
    floor_height = _estimate_floor_height(cap_points[:, 2], tube_lengths, size[2])
    T_footprint_rack = _match_pattern(cap_points, holes, floor_height + tube_lengths, hole_pitch)
    cap_points = transform_points(np.linalg.inv(T_footprint_rack), cap_points)
    return PatternedRackLocation(T_base_footprint @ T_footprint_rack, floor_height, cap_points, pixel_size, hole_pitch)


def locate_occluded_rack(
    capture: Capture, T_base_cam: np.ndarray, rack: RackLayout, *, work_area: np.ndarray, x_direction: np.ndarray
) -> OccludedRackLocation:
    """Locate the largest object in `work_area` (2, 2) as a rack that may hold any tubes.

    A rack that is symmetric under a half turn gets its x axis towards `x_direction`, in the base frame. Raises
    `RejectedError` if there is no rack, or if the object is larger than `rack`.
    """
    height_range = (MIN_HEIGHT_FRACTION * rack.size[2], rack.size[2] + MAX_TUBE_PROTRUSION)
    rows, columns, mask = _find_largest_object(capture, T_base_cam, work_area, height_range)
    window = capture.crop(rows, columns)
    points = window.to_points(T_base_cam)
    level_mask, pixel_size = _mask_level_faces(window, points)
    mask &= _mask_volume(points, work_area, *height_range)
    components = find_components(mask)
    mask &= (components.areas * (pixel_size / MM) ** 2 > MIN_COMPONENT_AREA_MM2).take(components.labels)
    T_base_rack = _match_templates(points[mask], level_mask[mask], rack, x_direction)
    points = transform_points(np.linalg.inv(T_base_rack).astype(np.float32), points)
    return OccludedRackLocation(T_base_rack, np.array([columns.start, rows.start]), points, level_mask)


def compute_nearest_hole_maps(rack: RackLayout, margin_mm: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance in millimetres to the nearest hole, and its index, on a 1 mm grid centred on the rack.

    The maps are cached, and must not be modified.
    """
    half_size_mm = np.rint(rack.size[:2] / 2 / MM).astype(int) + margin_mm
    return _query_nearest_holes(tuple(map(tuple, rack.holes[:, :2] / MM)), *half_size_mm.tolist())


@lru_cache(4)
def _query_nearest_holes(
    holes_mm: tuple[tuple[float, float], ...], half_length_mm: int, half_width_mm: int
) -> tuple[np.ndarray, np.ndarray]:
    grid = np.meshgrid(np.arange(-half_length_mm, half_length_mm + 1), np.arange(-half_width_mm, half_width_mm + 1))
    distances_mm, hole_indices = KDTree(holes_mm).query(np.dstack(grid))
    return np.asarray(distances_mm), np.asarray(hole_indices)


def _mask_volume(points: np.ndarray, work_area: ArrayLike, min_height: float, max_height: float) -> np.ndarray:
    """Mask the `points` (H, W, 3) that lie above `work_area` (2, 2), between two heights."""
    min_corner, max_corner = np.asarray(work_area)
    in_range = cv2.inRange(points, np.append(min_corner, min_height), np.append(max_corner, max_height))
    return (in_range > 0) & np.isfinite(points[..., 2])  # inRange lets some NaNs pass


def _mask_level_faces(capture: Capture, points: np.ndarray) -> tuple[np.ndarray, float]:
    """Mask the capture's base-frame `points` that lie on level faces. Also return a pixel's median size in metres."""
    pixel_size = float(np.nanmedian(capture.depth) / capture.camera.fx)
    return np.hypot(*np.gradient(points[..., 2])) < MAX_LEVEL_SLOPE * pixel_size, pixel_size


def _mask_largest_cluster(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Dilate `mask` by `radius_px`, and keep its largest component."""
    kernel = np.ones((2 * radius_px + 1,) * 2, np.uint8)
    return keep_largest_components(cv2.dilate(mask.view(np.uint8), kernel) > 0)


def _require_points(point_count: int | np.integer, min_count: int) -> None:
    if point_count < min_count:
        raise RejectedError(NO_RACK_REASON)


def _fit_footprint(points: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the planar pose and the sides in millimetres of the smallest rectangle around `points` (N, 3).

    The longer side lies along the same axis as the longer side of `size`.
    """
    centre_mm, sides_mm, yaw_deg = cv2.minAreaRect(np.ascontiguousarray(points[:, :2] / MM, np.float32))
    if (sides_mm[0] > sides_mm[1]) != (size[0] > size[1]):
        sides_mm = sides_mm[::-1]
        yaw_deg += 90
    return np.array([*centre_mm, yaw_deg]), np.array(sides_mm)


def _convert_planar_pose(planar_pose: np.ndarray) -> np.ndarray:
    x_mm, y_mm, yaw_deg = planar_pose
    return make_transform((x_mm * MM, y_mm * MM, 0), (0, 0, np.radians(yaw_deg)))


def _estimate_floor_height(cap_heights: np.ndarray, tube_lengths: np.ndarray, max_height: float) -> float:
    """Return the floor height at which `tube_lengths` explain the most `cap_heights`."""
    lengths, counts = np.unique(tube_lengths[tube_lengths > 0], return_counts=True)

    def score_floor(floor_height: float) -> float:
        residuals = np.abs(cap_heights - floor_height - lengths[:, None])
        return float(counts @ np.maximum(1 - residuals / PATTERN_HEIGHT_TOLERANCE, 0).sum(axis=1))

    return float(max(np.arange(0, max_height, MM / 2), key=score_floor))


def _match_pattern(cap_points: np.ndarray, holes: np.ndarray, top_heights: np.ndarray, hole_pitch: float) -> np.ndarray:
    """Return the rack's pose in the frame of `cap_points`, searching small shifts and rotations of each quarter turn.

    For each height in `top_heights` (NaN for an empty hole), a density map at 1 mm a cell shows where its caps are.
    """
    half_size_mm = int(np.linalg.norm(holes, axis=1).max() / MM) + PATTERN_SEARCH_MM + 2
    edges = (np.arange(2 * half_size_mm + 2) - half_size_mm - 0.5) * MM
    is_filled = top_heights > 0
    density_maps = {}
    for height in np.unique(top_heights[is_filled]):
        positions = cap_points[np.abs(cap_points[:, 2] - height) < PATTERN_HEIGHT_TOLERANCE, :2]
        counts = np.histogramdd(positions, (edges, edges))[0]
        density_maps[height] = cv2.GaussianBlur(counts, (0, 0), hole_pitch / MM / 4)
    window_size = 2 * PATTERN_SEARCH_MM + 1
    candidates = []
    for quarter_turns, yaw_deg in product(range(4), range(-PATTERN_SEARCH_DEG, PATTERN_SEARCH_DEG + 1)):
        rotation = make_transform(rpy=(0, 0, np.radians(90 * quarter_turns + yaw_deg)))
        corners = np.rint(holes[is_filled] @ rotation[:2, :2].T / MM).astype(int) + half_size_mm - PATTERN_SEARCH_MM
        windows = [
            density_maps[height][x : x + window_size, y : y + window_size]
            for (x, y), height in zip(corners, top_heights[is_filled], strict=True)
        ]
        scores = np.sum(windows, axis=0)
        shift = np.subtract(np.unravel_index(scores.argmax(), scores.shape), PATTERN_SEARCH_MM) * MM
        candidates.append((scores.max(), make_transform((*shift, 0)) @ rotation))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _find_largest_object(
    capture: Capture, T_base_cam: np.ndarray, work_area: np.ndarray, height_range: tuple[float, float]
) -> tuple[slice, slice, np.ndarray]:
    """Return the rows and columns of a window around the largest object, and a mask of the pixels near that object."""
    camera = capture.camera
    stride = max(camera.width // COARSE_WIDTH_PX, 1)
    depth = capture.depth[stride // 2 :: stride, stride // 2 :: stride]
    coarse_camera = camera.resize(1 / stride, depth.shape[::-1])
    points = transform_points(T_base_cam.astype(np.float32), coarse_camera.unproject(depth))
    mask = _mask_volume(points, work_area, *height_range)
    _require_points(np.count_nonzero(mask), 1)
    camera_height = max(float(T_base_cam[2, 3]), MIN_CAMERA_HEIGHT)
    radius_px = max(round(MAX_POINT_GAP / 2 * camera.fx / stride / camera_height), 1)
    cluster = _mask_largest_cluster(mask, radius_px)
    x, y, width, height = (stride * value for value in cv2.boundingRect(cluster.view(np.uint8)))
    margin_px = 2 * radius_px * stride
    rows = slice(max(y - margin_px, 0), min(y + height + margin_px, camera.height))
    columns = slice(max(x - margin_px, 0), min(x + width + margin_px, camera.width))
    upsampled_cluster = np.pad(np.kron(cluster, np.ones((stride, stride), bool)), ((0, stride), (0, stride)))
    return rows, columns, upsampled_cluster[rows, columns]


def _match_templates(points: np.ndarray, is_level: np.ndarray, rack: RackLayout, x_direction: np.ndarray) -> np.ndarray:
    """Return the `T_base_rack` that best explains the `points` (N, 3) of a rack and its tubes."""
    from scipy.optimize import minimize  # slow to import, and not needed to collect or cut

    heights = points[:, 2]
    on_top_face = is_level & (np.abs(heights - rack.size[2]) < TOP_FACE_TOLERANCE)
    on_body = heights < rack.size[2] + TOP_FACE_TOLERANCE
    on_cap = is_level & (heights > rack.size[2] + 2 * TOP_FACE_TOLERANCE)
    terms = [
        _TemplateTerm(score_map, points[mask][:: mask.sum() // MAX_TEMPLATE_SAMPLES + 1, :2] / MM)
        for score_map, mask in zip(_build_score_maps(rack), (on_top_face, on_body, on_cap), strict=True)
    ]
    body_term = terms[1]
    _require_points(len(body_term.points_mm), MIN_BODY_SAMPLES)

    def compute_costs(planar_poses: np.ndarray) -> np.ndarray:
        return -np.hstack([term.score_points(planar_poses) for term in terms]).sum(axis=1) / MAX_TEMPLATE_SAMPLES

    footprint_pose, _ = _fit_footprint(points[on_top_face | on_cap], rack.size)
    candidates = _make_search_grid(footprint_pose, rack, x_direction)
    solutions = [
        minimize(
            lambda planar_pose: compute_costs(planar_pose[None])[0],
            start,
            method="Nelder-Mead",
            options={"initial_simplex": start + np.eye(4, 3), "xatol": 0.1},
        )
        for start in candidates[np.argsort(compute_costs(candidates))[:TEMPLATE_START_COUNT]]
    ]
    planar_pose = min(solutions, key=lambda solution: solution.fun).x
    if np.mean(body_term.score_points(planar_pose[None]) < -OUTSIDE_COST / 2) > MAX_OUTSIDE_FRACTION:
        raise RejectedError("what stands there is larger than objects.rack, or something touches it")
    return _convert_planar_pose(planar_pose)


def _make_search_grid(footprint_pose: np.ndarray, rack: RackLayout, x_direction: np.ndarray) -> np.ndarray:
    """Return planar poses (N, 3) around `footprint_pose`, and around its half turn if the rack is asymmetric."""
    yaw = np.radians(footprint_pose[2])
    if np.dot([np.cos(yaw), np.sin(yaw)], x_direction[:2]) < 0:
        footprint_pose = np.add(footprint_pose, (0, 0, 180))
    holes = rack.holes[:, :2]
    is_symmetric = np.linalg.norm(holes[:, None] + holes, axis=2).min(axis=1).max() < MM
    shifts_mm = range(-TEMPLATE_SEARCH_MM, TEMPLATE_SEARCH_MM + 1, 2)
    yaws_deg = np.linspace(-TEMPLATE_SEARCH_DEG, TEMPLATE_SEARCH_DEG, 7)
    if not is_symmetric:
        yaws_deg = np.append(yaws_deg, yaws_deg + 180)
    return np.array(list(product(shifts_mm, shifts_mm, yaws_deg))) + footprint_pose


def _build_score_maps(rack: RackLayout) -> list[np.ndarray]:
    """Return the score maps, at 1 mm a cell, for points on the rack's top face, anywhere on its body, and on a cap.

    Their edges are linear ramps a few millimetres wide, which the optimiser can descend.
    """
    hole_distances_mm, _ = compute_nearest_hole_maps(rack, TEMPLATE_MARGIN_MM)
    hole_radius_mm = rack.opening / 2 / MM
    half_size_mm = rack.size[:2] / 2 / MM
    y_mm, x_mm = (np.abs(np.arange(side) - side // 2) for side in hole_distances_mm.shape)
    outside_mm = np.maximum(x_mm - half_size_mm[0], y_mm[:, None] - half_size_mm[1])
    outside_costs = OUTSIDE_COST * np.clip((outside_mm - 0.5) / 2, 0, 1)
    top_face_scores = np.clip((hole_distances_mm - hole_radius_mm + 1.5) / 3, 0, 1) - outside_costs
    cap_scores = np.clip(1.5 - hole_distances_mm / hole_radius_mm, -1, 1)
    return [score_map.astype(np.float32) for score_map in (top_face_scores, -outside_costs, cap_scores)]
