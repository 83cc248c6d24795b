"""Samples resting poses: tubes that tilt in a rack's holes, or objects side by side on a flat surface.

Lengths are in metres, in the base frame. A slope is a horizontal distance divided by a vertical one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ...geometry.viewing import convert_slopes_to_axes
from ...runtime.settings import MM
from .view_atlas import ObjectDimensions

MAX_TILT_SLOPE = 0.2
TILT_FACTOR_RANGE = (0.6, 1.4)  # relative to a wall-to-wall tilt; the corners of a square hole allow more
HEIGHT_STD = 1.0 * MM
MIN_RADIAL_CLEARANCE = 0.3 * MM
MIN_INSERTED_LENGTH = 10 * MM
SEPARATION_ITERATIONS = 4

GRID_CELL_SIZE = 2 * MM
CANDIDATES_PER_OBJECT = 200
NEIGHBOURHOOD_RADII = 4  # distances to an object are tracked up to this many times the largest radius
CLUSTERING_PROBABILITY = 0.5
AREA_PER_OBJECT = 6  # in squared radii
MAX_SURFACE_CAPACITY = 60


class Arrangement(NamedTuple):
    """The poses of the N objects that were placed."""

    placed_indices: np.ndarray
    """(N,): their indices among the requested objects."""
    top_positions: np.ndarray
    """(N, 3): the centres of their top faces."""
    axes: np.ndarray
    """(N, 3): their unit axes, pointing up."""
    body_lengths: np.ndarray
    """(N,): the length of each tube's body between its cap and the top of the rack."""

    def select_rows(self, rows: np.ndarray) -> Arrangement:
        """Return the objects that an index array or a boolean mask selects."""
        return Arrangement(*(column[rows] for column in self))


@dataclass(frozen=True)
class RackSurface:
    """The holes of a scanned rack."""

    hole_centres: np.ndarray
    """(N, 2)."""
    neighbour_pairs: np.ndarray
    """(2, M): the indices of holes whose tubes might touch."""
    hole_width: float
    floor_height: float
    top_height: float

    @classmethod
    def from_holes(cls, centres: np.ndarray, *, width: float, floor_height: float, top_height: float) -> RackSurface:
        """Find the neighbouring pairs among the hole `centres` (N, 2)."""
        distances = np.linalg.norm(centres[:, None] - centres, axis=2)
        neighbour_pairs = np.array(np.nonzero(np.triu(distances < 2 * width, 1)))
        return cls(centres, neighbour_pairs, width, floor_height, top_height)

    def estimate_capacity(self, dimensions: ObjectDimensions) -> int:
        """Return the number of holes."""
        return len(self.hole_centres)

    def arrange_objects(self, dimensions: ObjectDimensions, rng: np.random.Generator) -> Arrangement:
        """Put one tube per row of `dimensions` into a random hole with a random tilt, until the rack is full."""
        hole_indices = rng.permutation(len(self.hole_centres))[: len(dimensions.radius)]
        tube_count = len(hole_indices)
        placed_indices = np.arange(tube_count)
        dimensions = dimensions.select_rows(placed_indices)

        # A short tube hangs by its cap if the cap is wider than the hole.
        hanging_heights = np.where(2 * dimensions.radius > self.hole_width, self.top_height + dimensions.height, 0)
        standing_heights = self.floor_height + dimensions.length
        top_heights = np.maximum(standing_heights, hanging_heights) + rng.normal(0, HEIGHT_STD, tube_count)
        protrusions = np.maximum(top_heights - self.top_height, 0)

        # A tube's foot rests against one wall of the hole, and its body against the opposite one.
        clearances = np.maximum(self.hole_width / 2 - dimensions.body_radius, MIN_RADIAL_CLEARANCE)
        inserted_lengths = np.maximum(dimensions.length - protrusions, MIN_INSERTED_LENGTH)
        full_slopes = np.minimum(2 * clearances / inserted_lengths, MAX_TILT_SLOPE)
        full_offsets = clearances + full_slopes * protrusions
        azimuths = rng.uniform(0, 2 * np.pi, tube_count)
        directions = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
        offsets = directions * (full_offsets * rng.uniform(*TILT_FACTOR_RANGE, tube_count))[:, None]
        max_offsets = TILT_FACTOR_RANGE[1] * full_offsets
        offsets = self._separate_neighbours(hole_indices, offsets, top_heights, dimensions, max_offsets)

        return Arrangement(
            placed_indices=placed_indices,
            top_positions=np.column_stack([self.hole_centres[hole_indices] + offsets, top_heights]),
            axes=convert_slopes_to_axes(offsets * (full_slopes / full_offsets)[:, None]),
            body_lengths=np.maximum(protrusions - dimensions.height, 0),
        )

    def _separate_neighbours(
        self,
        hole_indices: np.ndarray,
        offsets: np.ndarray,
        top_heights: np.ndarray,
        dimensions: ObjectDimensions,
        max_offsets: np.ndarray,
    ) -> np.ndarray:
        """Push intersecting tubes apart. `offsets` (N, 2) and the result are from each hole's centre to its cap's."""
        tube_by_hole = np.full(len(self.hole_centres), -1)
        tube_by_hole[hole_indices] = np.arange(len(hole_indices))
        tube_pairs = tube_by_hole[self.neighbour_pairs]
        first, second = tube_pairs[:, (tube_pairs >= 0).all(axis=0)]
        rim_heights = top_heights - dimensions.height

        def get_contact_radii(tubes: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
            # A tube whose cap is entirely above its neighbour touches it with its body.
            is_above = rim_heights[tubes] > top_heights[neighbours]
            return np.where(is_above, dimensions.body_radius[tubes], dimensions.radius[tubes])

        min_distances = get_contact_radii(first, second) + get_contact_radii(second, first)
        # Horizontal vectors are complex numbers from here on.
        hole_vectors = (self.hole_centres[hole_indices[first]] - self.hole_centres[hole_indices[second]]) @ (1, 1j)
        shifts = offsets @ (1, 1j)
        for _ in range(SEPARATION_ITERATIONS):
            cap_vectors = hole_vectors + shifts[first] - shifts[second]
            corrections = cap_vectors * np.maximum(min_distances / np.maximum(np.abs(cap_vectors), 1e-6) - 1, 0) / 2
            np.add.at(shifts, first, corrections)
            np.subtract.at(shifts, second, corrections)
            shifts *= np.minimum(max_offsets / np.maximum(np.abs(shifts), 1e-9), 1)
        return np.column_stack([shifts.real, shifts.imag])


@dataclass(frozen=True)
class FlatSurface:
    """The free space on a table or on a tray's floor, as a grid indexed by [x, y]."""

    grid_origin: np.ndarray
    clearances: np.ndarray
    """Each cell's distance to the nearest obstacle or edge; 0 where the surface was not measured."""
    height: float

    @classmethod
    def from_points(
        cls, surface_points: np.ndarray, obstacle_points: np.ndarray, corners: np.ndarray, height: float
    ) -> FlatSurface:
        """Rasterize points (N, 3) on the surface and above it, within the convex hull of `corners`."""
        grid_origin = corners[:, :2].min(axis=0) - GRID_CELL_SIZE
        shape = ((corners[:, :2].max(axis=0) - grid_origin) / GRID_CELL_SIZE).astype(int) + 2

        def to_cells(points: np.ndarray) -> np.ndarray:
            return np.clip((points[:, :2] - grid_origin) / GRID_CELL_SIZE, 0, shape - 1).astype(np.int32)

        is_free = np.zeros(shape, np.uint8)
        cv2.fillConvexPoly(is_free, cv2.convexHull(to_cells(corners)[:, ::-1].copy()), (1,))
        is_free[*to_cells(obstacle_points).T] = 0
        is_measured = np.zeros(shape, bool)
        is_measured[*to_cells(surface_points).T] = True
        cell_distances = cv2.distanceTransform(is_free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) - 1
        return cls(grid_origin, is_measured * cell_distances * GRID_CELL_SIZE, height)

    def estimate_capacity(self, dimensions: ObjectDimensions) -> int:
        """Return how many objects of the mean radius fit loosely, from 1 to `MAX_SURFACE_CAPACITY`."""
        radius = dimensions.radius.mean()
        free_area = np.count_nonzero(self.clearances > radius) * (GRID_CELL_SIZE / radius) ** 2
        return int(np.clip(free_area / AREA_PER_OBJECT, 1, MAX_SURFACE_CAPACITY))

    def arrange_objects(self, dimensions: ObjectDimensions, rng: np.random.Generator) -> Arrangement:
        """Place one upright object per row of `dimensions` without overlap, and drop those that do not fit.

        Some take the candidate cell nearest to an earlier object, because parts are usually put down in groups.
        """
        margin = int(NEIGHBOURHOOD_RADII * dimensions.radius.max(initial=0) / GRID_CELL_SIZE) + 1
        free_cells = {radius: np.argwhere(self.clearances > radius) for radius in np.unique(dimensions.radius).tolist()}
        # The distance to the edge of the nearest placed object, on the grid padded by `margin` cells.
        object_distances = np.full(np.add(self.clearances.shape, 2 * margin), np.inf, np.float32)
        kernel_side = 2 * margin + 1
        distance_kernel = np.hypot(*np.indices((kernel_side, kernel_side)) - margin) * GRID_CELL_SIZE
        placed_indices = []
        placed_cells = []
        for object_index, radius in enumerate(dimensions.radius.tolist()):
            cells = free_cells[radius]
            candidates = cells[rng.integers(len(cells), size=CANDIDATES_PER_OBJECT if len(cells) else 0)]
            distances = object_distances[*(candidates + margin).T]
            valid = np.flatnonzero(distances >= radius)
            if not len(valid):
                continue
            choice = distances[valid].argmin() if rng.random() < CLUSTERING_PROBABILITY else 0
            x, y = candidates[valid[choice]]
            neighbourhood = object_distances[x : x + kernel_side, y : y + kernel_side]
            np.minimum(neighbourhood, distance_kernel - radius, out=neighbourhood)
            placed_indices.append(object_index)
            placed_cells.append((x, y))
        positions = self.grid_origin + (np.reshape(placed_cells, (-1, 2)) + rng.random(2)) * GRID_CELL_SIZE
        return Arrangement(
            placed_indices=np.array(placed_indices, int),
            top_positions=np.column_stack([positions, self.height + dimensions.height[placed_indices]]),
            axes=convert_slopes_to_axes(np.zeros_like(positions)),
            body_lengths=np.zeros(len(placed_indices)),
        )
