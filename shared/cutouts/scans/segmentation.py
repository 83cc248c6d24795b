"""Segments the objects in a 3D scan: those that stand on the table, or those in the annotation box at the hand."""

from typing import NamedTuple

import cv2
import numpy as np

from ...cell import Capture
from ...geometry.planes import fit_dominant_plane
from ...geometry.transforms import align_z_axis, make_transform_from_rotation, transform_points
from ...imaging.components import find_components, keep_largest_components, label_components
from ...runtime.settings import MM
from ..record import RejectedError

MIN_MEASURED_PIXELS = 1000
MIN_OBJECT_PIXELS = 100
MIN_OBJECT_HEIGHT = 3 * MM
MIN_HEIGHT_TO_NOISE = 4
MAD_TO_STD = 1.48
# Fractions of the depth.
PLANE_INLIER_FRACTION = 0.004
NOISE_BAND_FRACTION = 0.01  # the points this close to the plane measure its noise
MAX_DEPTH_STEP_FRACTION = 0.012  # between neighbouring pixels of one surface
# Objects are separated on a grid over the table.
MIN_CELL_SIZE = 3 * MM
MAX_GRID_CELLS = 3000  # along each side
GAP_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # footprints closer than its size are one object
NEIGHBOUR_KERNEL = np.ones((3, 3), np.uint8)


class ScanSegmentation(NamedTuple):
    """Boolean masks (H, W). `unassigned_masks` are raised regions that are in no object, such as walls."""

    object_masks: list[np.ndarray]
    unassigned_masks: list[np.ndarray]


class _TableGrid(NamedTuple):
    """A top view of the table, of `shape` cells. `rows` and `columns` (H, W) give the cell of each pixel."""

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray


def segment_table_objects(capture: Capture) -> ScanSegmentation:
    """Segment each separate object on the dominant plane. Raises `RejectedError` if there is none."""
    is_measured = np.isfinite(capture.depth)
    if is_measured.sum() < MIN_MEASURED_PIXELS:
        raise RejectedError("it has too little depth")
    points = _compute_points_in_table_frame(capture, is_measured)
    heights = points[..., 2]
    noise = MAD_TO_STD * np.median(np.abs(heights[np.abs(heights) < NOISE_BAND_FRACTION * capture.depth]))
    min_height = max(MIN_OBJECT_HEIGHT, MIN_HEIGHT_TO_NOISE * noise)
    is_table = keep_largest_components(np.abs(heights) < min_height, min_area_ratio=0.1)
    is_raised = heights > min_height
    # Near the image's border, an object is in front of the table, but stands on a part of it that is out of view.
    is_in_front = _fill_convex_hull(cv2.findNonZero(is_table.view(np.uint8)), is_table.shape) > 0
    is_in_front &= heights > 2 * min_height
    grid = _make_table_grid(points, is_table | is_in_front)
    is_over_table = _find_pixels_over_table(grid, is_table) | is_in_front
    # Flying pixels between two surfaces would connect them.
    depth_steps = cv2.morphologyEx(np.nan_to_num(capture.depth), cv2.MORPH_GRADIENT, NEIGHBOUR_KERNEL)
    is_continuous = depth_steps < MAX_DEPTH_STEP_FRACTION * capture.depth
    borders_off_table = cv2.dilate((is_raised & ~is_over_table).view(np.uint8), NEIGHBOUR_KERNEL) > 0

    object_masks = []
    for mask in _cluster_by_footprint(grid, is_raised & is_over_table, is_continuous):
        is_flat = np.percentile(heights[mask], 90) < 2 * min_height  # a bump in the table, or the foot of a wall
        is_wall = np.count_nonzero(mask & borders_off_table) > 2 * np.sqrt(mask.sum())
        if not is_flat and not is_wall:
            object_masks.append(_fill_unmeasured_holes(mask, is_measured))
    if not object_masks:
        raise RejectedError("nothing stands on the table")
    return ScanSegmentation(object_masks, _find_unassigned_regions(heights > 2 * min_height, is_table, object_masks))


def segment_box_contents(capture: Capture, T_cam_hand: np.ndarray, bounds: np.ndarray) -> ScanSegmentation:
    """Segment the one object between the corners `bounds` (2, 3) in the hand frame. Raises `RejectedError` if empty."""
    points = capture.to_points(np.linalg.inv(T_cam_hand))
    mask = keep_largest_components(np.all((points >= bounds[0]) & (points <= bounds[1]), axis=2), min_area_ratio=0.2)
    if mask.sum() < MIN_OBJECT_PIXELS:
        raise RejectedError(f"the annotation box contains under {MIN_OBJECT_PIXELS} points")
    return ScanSegmentation([_fill_unmeasured_holes(mask, np.isfinite(capture.depth))], [])


def _compute_points_in_table_frame(capture: Capture, is_measured: np.ndarray) -> np.ndarray:
    """Return the points (H, W, 3) in a frame whose z is the height above the dominant plane."""
    points = capture.to_points(np.eye(4))
    plane = fit_dominant_plane(points[is_measured], PLANE_INLIER_FRACTION * float(np.nanmedian(capture.depth)))
    T_table_cam = make_transform_from_rotation(align_z_axis(plane[:3]).T, (0, 0, plane[3]))
    return transform_points(T_table_cam.astype(np.float32), points)


def _make_table_grid(points: np.ndarray, is_included: np.ndarray) -> _TableGrid:
    """Cover the included points with a grid that has a border of one cell. All other points map into that border."""
    min_xy, max_xy = np.percentile(points[is_included][:, :2], (0, 100), axis=0)
    cell_size = max(MIN_CELL_SIZE, (max_xy - min_xy).max() / MAX_GRID_CELLS)
    size = ((max_xy - min_xy) / cell_size).astype(int) + 3
    cells = np.clip(np.nan_to_num((points[..., :2] - min_xy) / cell_size + 1), 0, size - 1).astype(np.int32)
    return _TableGrid((size[1], size[0]), rows=cells[..., 1], columns=cells[..., 0])


def _find_pixels_over_table(grid: _TableGrid, is_table: np.ndarray) -> np.ndarray:
    """Return the pixels whose points are vertically above the eroded convex hull of the table."""
    hull = _fill_convex_hull(np.column_stack([grid.columns[is_table], grid.rows[is_table]]), grid.shape)
    return cv2.erode(hull, GAP_KERNEL, borderValue=(0,))[grid.rows, grid.columns] > 0


def _fill_convex_hull(points_xy: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(points_xy), (1,))


def _cluster_by_footprint(grid: _TableGrid, is_object: np.ndarray, is_continuous: np.ndarray) -> list[np.ndarray]:
    """Split the mask `is_object` into one mask for each separate footprint of its continuous pixels."""
    is_reliable = is_object & is_continuous
    footprints = np.zeros(grid.shape, np.uint8)
    footprints[grid.rows[is_reliable], grid.columns[is_reliable]] = 1
    label_count, cell_labels = label_components(cv2.dilate(footprints, GAP_KERNEL))
    pixel_labels = np.where(is_object, cell_labels[grid.rows, grid.columns], 0)
    labels = np.flatnonzero(np.bincount(pixel_labels[is_reliable], minlength=label_count) >= MIN_OBJECT_PIXELS)
    return [keep_largest_components(pixel_labels == label, min_area_ratio=0.01) for label in labels]


def _find_unassigned_regions(
    is_raised: np.ndarray, is_table: np.ndarray, object_masks: list[np.ndarray]
) -> list[np.ndarray]:
    """Return the components of `is_raised` that are large enough, adjoin the table, and overlap no object."""
    components = find_components(is_raised)
    near_table = cv2.dilate(is_table.view(np.uint8), GAP_KERNEL) > 0
    is_unassigned = np.bincount(components.labels[near_table & is_raised], minlength=components.label_count) > 0
    is_unassigned &= components.areas >= MIN_OBJECT_PIXELS
    for mask in object_masks:
        is_unassigned[components.labels[mask]] = False
    return [components.labels == label for label in np.flatnonzero(is_unassigned)]


def _fill_unmeasured_holes(mask: np.ndarray, is_measured: np.ndarray) -> np.ndarray:
    """Fill the holes of `mask` that have no depth. A hole with depth shows another surface behind the object."""
    _, padded_labels = label_components(np.pad(~mask, 1, constant_values=True), connectivity=4)
    labels = padded_labels[1:-1, 1:-1]
    open_labels = [padded_labels[0, 0], *np.unique(labels[is_measured & ~mask])]
    return mask | ~np.isin(labels, open_labels, kind="table")
