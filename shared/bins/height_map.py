"""A height map of the work area, from which the bin's rim, its floor and collision geometry are derived."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..cell import Capture
from ..errors import CellError
from ..geometry.planes import fit_height_plane
from ..geometry.shapes import make_box_corners
from ..geometry.transforms import transform_points
from ..imaging.components import find_components, label_components
from ..planning.model import ConvexSolid
from ..runtime.settings import MM

# Lengths are in metres.
CELL_SIZE = 2 * MM
MAP_MARGIN = 0.1  # around the work area
MIN_HEIGHT = -0.05
MAX_HEIGHT = 1
MAX_BIN_HEIGHT = 0.2  # bounds the part of the image that is unprojected
UNKNOWN_HEIGHT = -1
EDGE_HEIGHT = 8 * MM  # a larger step within a cell is an edge, and not noise
MAX_SHADOW_CELLS = 8  # the widest gap in depth beside an object
MIN_BIN_AREA_M2 = 0.02
TILE_SIDE_CELLS = 8
HAND_RADIUS = 0.11
# The floor is sought in a band around a part, near the grasp.
BAND_INNER_DISTANCE = 5 * MM
BAND_OUTER_DISTANCE = 25 * MM
FLOOR_SEARCH_RADIUS = 0.05
MIN_BAND_CELLS = 50
FLOOR_PERCENTILE = 35
FLOOR_SAMPLE_STEP = 3
FLOOR_FIT_ITERATIONS = 4
FLOOR_SOLID_THICKNESS = 0.05
STD_PER_MEDIAN_DEVIATION = 1.48
UNIT_SQUARE = make_box_corners((-1, -1), (1, 1))


class Floor(NamedTuple):
    """The surface that a part lies on, in metres. Nothing within `noise` above `height` can be told from it."""

    height: float
    noise: float


@dataclass(frozen=True)
class HeightMap:
    """`heights[i, j]` is the base-frame z, in metres, of the cell whose low corner is `origin + (i, j) * CELL_SIZE`.

    A cell that is not `is_measured` takes the height of its neighbours, or within a large gap that of the tallest cell.
    A cell mask is a boolean array of the same shape.
    """

    origin: np.ndarray
    heights: np.ndarray
    is_measured: np.ndarray

    @classmethod
    def from_capture(cls, capture: Capture, T_base_cam: np.ndarray, work_area: np.ndarray) -> Self:
        """Map `work_area`, the low and high (x, y), with a margin. Raises `CellError` if the capture misses it."""
        origin = work_area[0] - MAP_MARGIN
        far_corner = work_area[1] + MAP_MARGIN
        shape = np.ceil((far_corner - origin) / CELL_SIZE).astype(int)
        points = _extract_points(capture, T_base_cam, origin, far_corner)
        flat_indices = ((points[:, :2] - origin) / CELL_SIZE).astype(int) @ (shape[1], 1)

        def sum_neighborhoods(weights: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(flat_indices, weights, shape.prod()).reshape(shape)
            return cv2.boxFilter(sums.astype(np.float32), -1, (3, 3), normalize=False)

        counts = sum_neighborhoods(None)
        means = sum_neighborhoods(points[:, 2]) / np.maximum(counts, 1)
        maxima = np.full(shape, UNKNOWN_HEIGHT, np.float32)
        np.maximum.at(maxima.ravel(), flat_indices, points[:, 2])
        is_measured = counts > 0.5
        heights = np.where(is_measured, np.where(maxima > means + EDGE_HEIGHT / 2, maxima, means), UNKNOWN_HEIGHT)
        for _ in range(MAX_SHADOW_CELLS):
            heights = np.where(heights > UNKNOWN_HEIGHT, heights, cv2.dilate(heights, np.ones((3, 3), np.uint8)))
        return cls(origin, np.where(heights > UNKNOWN_HEIGHT, heights, heights.max()), is_measured)

    @property
    def bounding_solid(self) -> ConvexSolid:
        """One prism around everything on the table, for moves that stay away from the bin."""
        max_height = self.heights.max()
        cells = np.argwhere(self.heights >= min(EDGE_HEIGHT, max_height))
        return self._build_prism("the bin", cells, bottom=0, top=max_height, margin=0)

    def rasterize_points(self, points: np.ndarray) -> np.ndarray:
        """Return the mask of the cells that `points` (N, 2 or 3) lie in."""
        indices = self._compute_indices(points)
        mask = np.zeros(self.heights.shape, bool)
        mask[*indices[np.all((indices >= 0) & (indices < mask.shape), axis=1)].T] = True
        return mask

    def get_cell_centers(self, mask: np.ndarray) -> np.ndarray:
        """Return the (x, y) of each cell in `mask`, as (N, 2)."""
        return self.origin + (np.argwhere(mask) + 0.5) * CELL_SIZE

    def get_heights(self, points: np.ndarray) -> np.ndarray:
        """Return the height under each of `points` (N, 2 or 3). One outside the map gets that of the nearest edge."""
        return self.heights[*self._compute_indices(points).clip(0, np.subtract(self.heights.shape, 1)).T]

    def replace_heights(self, mask: np.ndarray, height: float | np.ndarray) -> HeightMap:
        """Return a copy in which the cells of `mask` have `height`."""
        return replace(self, heights=np.where(mask, height, self.heights))

    def crop_around(self, point: np.ndarray) -> HeightMap:
        """Return the square that a hand at `point` can touch."""
        low = np.maximum((point[:2] - HAND_RADIUS - self.origin) / CELL_SIZE, 0).astype(int)
        high = np.maximum((point[:2] + HAND_RADIUS - self.origin) / CELL_SIZE, 0).astype(int)
        slices = np.s_[low[0] : high[0], low[1] : high[1]]
        return HeightMap(self.origin + low * CELL_SIZE, self.heights[slices], self.is_measured[slices])

    def find_rim(self, min_wall_height: float) -> np.ndarray | None:
        """Return the corners (N, 3) of a bin's top edge, if the largest tall object encloses more than it covers."""
        is_tall = (self.heights > min_wall_height) & self.is_measured
        components = find_components(dilate_cells(is_tall, 2 * CELL_SIZE))
        if components.label_count < 2:
            return None
        is_wall = is_tall & (components.labels == 1 + components.areas[1:].argmax())
        hull = cv2.convexHull(self.get_cell_centers(is_wall).astype(np.float32))[:, 0]
        enclosed_area = cv2.contourArea(hull)
        if enclosed_area < MIN_BIN_AREA_M2 or is_wall.sum() * CELL_SIZE**2 > enclosed_area / 2:
            return None
        return np.insert(hull, 2, np.percentile(self.heights[is_wall], 90), axis=1)

    def fit_floor(
        self, part_mask: np.ndarray, point: np.ndarray, *, noise_sigmas: float, min_noise: float
    ) -> Floor | None:
        """Fit the surface that the part in `part_mask` lies on at `point`. Returns None if too little is measured.

        Its `noise` is `noise_sigmas` standard deviations of the residuals, and at least `min_noise`.
        """
        is_near_part = dilate_cells(part_mask, BAND_INNER_DISTANCE)
        band = dilate_cells(part_mask, BAND_OUTER_DISTANCE) & ~is_near_part & self.is_measured
        band_distances = np.linalg.norm(self.get_cell_centers(band) - point[:2], axis=1)
        band_heights = self.heights[band][band_distances < FLOOR_SEARCH_RADIUS + BAND_OUTER_DISTANCE]
        if len(band_heights) < MIN_BAND_CELLS:
            return None
        initial_height = np.percentile(band_heights, FLOOR_PERCENTILE)
        # Fingertips pass within a millimetre of the floor, so the noise is averaged over all of it that is connected.
        _, labels = label_components((self.heights < initial_height + EDGE_HEIGHT) & self.is_measured)
        is_floor = (labels == 1 + np.bincount(labels[band], minlength=2)[1:].argmax()) & ~is_near_part
        heights = self.heights[is_floor][::FLOOR_SAMPLE_STEP]
        offsets = np.insert(self.get_cell_centers(is_floor)[::FLOOR_SAMPLE_STEP] - point[:2], 2, 1, axis=1)
        plane = np.array([0, 0, initial_height])
        noise = EDGE_HEIGHT / 2
        for _ in range(FLOOR_FIT_ITERATIONS):
            is_inlier = np.abs(heights - offsets @ plane) < noise
            plane = fit_height_plane(offsets[is_inlier, :2], heights[is_inlier])
            residuals = offsets @ plane - heights
            residuals = residuals[residuals > 0]  # objects on the floor do not bias the cells below the plane
            median_residual = float(np.median(residuals)) if len(residuals) else 0
            noise = max(noise_sigmas * STD_PER_MEDIAN_DEVIATION * median_residual, min_noise)
        return Floor(float(plane[2]), noise)

    def is_floor_consistent(self, floor: Floor, part_mask: np.ndarray, point: np.ndarray, *, tolerance: float) -> bool:
        """Return whether the flat surface around a part at `point` is at most `tolerance` above `floor`.

        It is higher where the table beside a bin was mistaken for the bin's floor.
        """
        is_flat = self.is_measured & (self.heights < floor.height + floor.noise + EDGE_HEIGHT / 2)
        is_nearby = dilate_cells(self.rasterize_points(point[None]), FLOOR_SEARCH_RADIUS)
        heights = self.heights[is_flat & is_nearby & ~dilate_cells(part_mask, BAND_INNER_DISTANCE)]
        return len(heights) > 0 and bool(np.median(heights) < floor.height + tolerance)

    def build_solids(self, floor: Floor, margin: float) -> list[ConvexSolid]:
        """Return a box for the floor and, for each tile of the map, a prism around its obstacles, grown by `margin`."""
        far_corner = self.origin + np.array(self.heights.shape) * CELL_SIZE
        corners = make_box_corners((*self.origin, floor.height - FLOOR_SOLID_THICKNESS), (*far_corner, floor.height))
        solids = [ConvexSolid("the floor", corners)]
        obstacle_cells = np.argwhere(self.heights > floor.height + floor.noise)
        tile_ids = obstacle_cells // TILE_SIDE_CELLS @ (self.heights.shape[1], 1)
        for tile_id in np.unique(tile_ids):
            cells = obstacle_cells[tile_ids == tile_id]
            top = self.heights[*cells.T].max()
            solids.append(self._build_prism("something in the bin", cells, bottom=floor.height, top=top, margin=margin))
        return solids

    def build_outer_solids(self, inner: HeightMap) -> list[ConvexSolid]:
        """Return up to four boxes that together cover everything outside `inner`, a crop of this map."""
        x_count, y_count = self.heights.shape
        x0, y0 = np.rint((inner.origin - self.origin) / CELL_SIZE).astype(int)
        x1, y1 = np.add((x0, y0), inner.heights.shape)
        spans = [(0, 0, x0, y_count), (x1, 0, x_count, y_count), (x0, 0, x1, y0), (x0, y1, x1, y_count)]
        solids = []
        for low, high in np.reshape(spans, (4, 2, 2)):
            heights = self.heights[low[0] : high[0], low[1] : high[1]]
            if heights.size:
                low_corner = (*self.origin + low * CELL_SIZE, MIN_HEIGHT)
                high_corner = (*self.origin + high * CELL_SIZE, heights.max())
                solids.append(ConvexSolid("the bin", make_box_corners(low_corner, high_corner)))
        return solids

    def _compute_indices(self, points: np.ndarray) -> np.ndarray:
        return ((points[:, :2] - self.origin) // CELL_SIZE).astype(int)

    def _build_prism(self, name: str, cells: np.ndarray, *, bottom: float, top: float, margin: float) -> ConvexSolid:
        """Return the convex prism over the cell indices (N, 2), grown sideways and upwards by `margin`."""
        centers = self.origin + (cv2.convexHull(cells.astype(np.int32))[:, 0] + 0.5) * CELL_SIZE
        outline = (centers[:, None] + UNIT_SQUARE * (CELL_SIZE / 2 + margin)).reshape(-1, 2)
        return ConvexSolid(name, np.vstack([np.insert(outline, 2, z, axis=1) for z in (bottom, top + margin)]))


def dilate_cells(mask: np.ndarray, distance: float) -> np.ndarray:
    """Return the cells within `distance`, in metres, of any cell in `mask`."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= distance / CELL_SIZE


def _extract_points(capture: Capture, T_base_cam: np.ndarray, low_xy: np.ndarray, high_xy: np.ndarray) -> np.ndarray:
    """Return the capture's measured base-frame points (N, 3) above a rectangle of the table."""
    corners = make_box_corners((*low_xy, 0), (*high_xy, MAX_BIN_HEIGHT))
    rows, columns = capture.camera.get_bounding_slices(transform_points(np.linalg.inv(T_base_cam), corners))
    points = capture.crop(rows, columns).to_points(T_base_cam).reshape(-1, 3)
    points = points[cv2.inRange(points[None], (*low_xy, MIN_HEIGHT), (*high_xy - MM, MAX_HEIGHT))[0] > 0]  # type: ignore
    points = points[np.isfinite(points[:, 2])]
    if not len(points):
        raise CellError("The scan shows nothing of cell.work_area; check it, and the calibration")
    return points
