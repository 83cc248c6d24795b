"""Measuring the holes of a rack from all its empty scans together. Lengths are in metres."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from ...cell import Capture
from ...geometry.transforms import make_transform, transform_points
from ...imaging.components import find_components, label_components
from ...runtime.settings import MM

CELL_SIZE = 0.5 * MM
LEVEL_TOLERANCE = 2 * MM
MIN_TOP_HEIGHT_FRACTION = 0.3  # of the nominal height
MIN_WALL_VOTE_FRACTION = 0.25  # of the scans; a divider one pixel wide is measured only in some
MIN_HOLE_WIDTH = 6 * MM
MAX_WIDTH_TO_PITCH = 0.9
CORE_FRACTION = 0.6  # of the largest distance to a wall
MIN_FLOOR_CELLS = 50
FLOOR_PERCENTILE = 70
HALF_TURN = make_transform(rpy=(0, 0, np.pi))


@dataclass(frozen=True)
class RackHeightMap:
    """One scan on a grid over the rack's top face: the height that the camera's ray through each cell reaches.

    An unmeasured cell is NaN.
    """

    heights: np.ndarray
    top_height: float

    @classmethod
    def from_capture(cls, capture: Capture, T_cam_rack: np.ndarray, size: Sequence[float]) -> RackHeightMap:
        """Resample the capture of a rack whose nominal length, width and height are `size`."""
        pixel_heights = np.ascontiguousarray(capture.to_points(np.linalg.inv(T_cam_rack))[..., 2])
        cell_counts = [round(side / CELL_SIZE) for side in size[:2]]
        x, y = np.meshgrid(*(_convert_cells_to_metres(np.arange(count), count) for count in cell_counts))

        def sample_through_plane(height: float) -> np.ndarray:
            pixels = capture.camera.project(transform_points(T_cam_rack, np.dstack([x, y, np.full_like(x, height)])))
            x_px, y_px = cv2.split(pixels.astype(np.float32))
            return cv2.remap(pixel_heights, x_px, y_px, cv2.INTER_NEAREST, borderValue=(np.nan,))

        top_height = estimate_top_height(sample_through_plane(size[2]), size[2])
        return cls(sample_through_plane(top_height), top_height)

    @property
    def wall_mask(self) -> np.ndarray:
        """The cells that lie on the top face."""
        return np.abs(self.heights - self.top_height) < LEVEL_TOLERANCE


@dataclass(frozen=True)
class RackHoles:
    """The holes of a rack. `centres` (N, 2) are in the rack frame. `depth` is None if no scan shows a hole's floor."""

    centres: np.ndarray
    width: float
    depth: float | None
    is_measured: bool


def estimate_top_height(heights: np.ndarray, nominal_height: float) -> float:
    """Return the highest level with a large area. Handles may stand above it, and shelves lie below it."""
    bins = np.arange(MIN_TOP_HEIGHT_FRACTION * nominal_height, nominal_height + 4 * LEVEL_TOLERANCE, LEVEL_TOLERANCE)
    counts, edges = np.histogram(heights, bins)
    if not counts.any():
        return nominal_height
    level = edges[np.flatnonzero(counts >= counts.max() / 3)[-1]] + LEVEL_TOLERANCE / 2
    return float(np.median(heights[np.abs(heights - level) < 1.5 * LEVEL_TOLERANCE]))


def find_holes(
    height_maps: Sequence[RackHeightMap], nominal_centres: Sequence[Sequence[float]] | None
) -> tuple[RackHoles, list[np.ndarray]]:
    """Return the holes, and for each scan the rotation that resolves the half-turn ambiguity of its rack pose.

    If the scans show another number of holes than `nominal_centres`, the walls are too thin to measure, and
    `nominal_centres` are used.
    """
    wall_votes, half_turns = _accumulate_wall_votes(height_maps)
    wall_distances = _compute_wall_distances(wall_votes > MIN_WALL_VOTE_FRACTION * len(height_maps))
    # Only a hole's core counts, so that two holes do not join through a gap in the wall between them.
    core_mask = wall_distances > max(CORE_FRACTION * wall_distances.max(), MIN_HOLE_WIDTH / 2)
    cores = find_components(core_mask)
    centres = _convert_cells_to_metres(cores.centroids[1:], np.array(wall_votes.shape[::-1]))
    widths = [2 * wall_distances[cores.labels == label].max() for label in range(1, cores.label_count)]
    width = float(np.median(widths or [0]))
    core_depths = [
        (height_map.top_height - height_map.heights)[np.flip(core_mask) if is_turned else core_mask]
        for height_map, is_turned in zip(height_maps, half_turns, strict=True)
    ]
    depth = _estimate_hole_depth(np.concatenate(core_depths))
    rotations = [HALF_TURN if is_turned else np.eye(4) for is_turned in half_turns]
    if nominal_centres is None or len(nominal_centres) == len(centres):
        return RackHoles(centres, width, depth, is_measured=True), rotations
    pitch = float(pdist(nominal_centres).min(initial=min(wall_votes.shape) * CELL_SIZE))
    width = min(width or pitch, MAX_WIDTH_TO_PITCH * pitch)
    return RackHoles(np.array(nominal_centres), width, depth, is_measured=False), rotations


def _accumulate_wall_votes(height_maps: Sequence[RackHeightMap]) -> tuple[np.ndarray, list[bool]]:
    """Count the scans that show a wall in each cell. Also return which scans agree better after a half turn."""
    votes = np.zeros(height_maps[0].heights.shape)
    half_turns = []
    for height_map in height_maps:
        wall_mask = height_map.wall_mask
        is_turned = bool(votes[np.flip(wall_mask)].sum() > votes[wall_mask].sum())
        votes += np.flip(wall_mask) if is_turned else wall_mask
        half_turns.append(is_turned)
    return votes, half_turns


def _compute_wall_distances(wall_mask: np.ndarray) -> np.ndarray:
    """Return each cell's distance to a wall, or 0 if it is open to the outside, as above the rim of a wide foot."""
    distances = cv2.distanceTransform((~wall_mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * CELL_SIZE
    _, labels = label_components(np.pad(distances > MIN_HOLE_WIDTH / 2, 1, constant_values=True))
    return np.where(labels[1:-1, 1:-1] == labels[0, 0], 0, distances)


def _estimate_hole_depth(depths: np.ndarray) -> float | None:
    """Return the deepest level that many rays reach. Shelves lie above it, and few rays pass it to the table."""
    depths = depths[depths > LEVEL_TOLERANCE]
    if len(depths) < MIN_FLOOR_CELLS:
        return None
    level = np.percentile(depths, FLOOR_PERCENTILE, method="nearest")
    return float(np.median(depths[np.abs(depths - level) < LEVEL_TOLERANCE]))


def _convert_cells_to_metres(cells: np.ndarray, cell_count: int | np.ndarray) -> np.ndarray:
    """Convert grid coordinates to offsets from the grid's centre."""
    return (cells - (cell_count - 1) / 2) * CELL_SIZE
