"""Boxes, convex solids and smooth grids as renderable surfaces."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from ...shared.geometry.shapes import make_prism_corners
from .scene import RenderSurface

BOX_FACE_COUNT = 6
ELLIPSOID_PROBABILITY = 0.4
FRUSTUM_SIDE_COUNTS = [3, 4, 4, 6, 20, 20]


def _build_unit_box() -> np.ndarray:
    square = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, -1), (1, 1, 1), (1, -1, 1)]) / 2
    faces = [np.roll(face, axis, axis=1) for axis in range(3) for face in (square, -square[::-1])]
    return np.reshape(faces, (2 * BOX_FACE_COUNT, 3, 3))


UNIT_BOX = _build_unit_box()
"""Two triangles for each of the faces at +x, -x, +y, -y, +z and -z, counter-clockwise from outside."""


def compute_flat_normals(corners: np.ndarray) -> np.ndarray:
    """Return the unit normals (T, 1, 3) of the triangles `corners` (T, 3, 3)."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return (normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30))[:, None]


def project_uv(corners: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return texture coordinates (T, 3, 2) by box mapping: each triangle is projected along its normal's main axis."""
    plane_axes = np.array([(1, 2), (0, 2), (0, 1)])[np.abs(normals[:, 0]).argmax(axis=1)]
    return np.take_along_axis(corners, plane_axes[:, None], axis=2)


def make_boxes(
    centres: ArrayLike, sizes: ArrayLike, tints: ArrayLike, texture_size: tuple[float, float], rng: np.random.Generator
) -> RenderSurface:
    """Return axis-aligned boxes as one surface. `sizes` and `tints` are broadcast to `centres` (N, 3).

    Each face shows a random region of a texture that covers `texture_size`, with its rows along the face's long side.
    """
    centres = np.reshape(centres, (-1, 3))
    sizes = np.broadcast_to(sizes, centres.shape)
    tints = np.broadcast_to(tints, centres.shape)
    local_corners = (UNIT_BOX * sizes[:, None, None]).reshape(-1, 3, 3)
    normals = np.tile(compute_flat_normals(UNIT_BOX), (len(centres), 1, 1))
    uv = project_uv(local_corners, normals)
    is_tall = np.diff(np.ptp(uv, axis=1), axis=1)[:, None] > 0
    uv = np.where(is_tall, uv[..., ::-1], uv)
    uv_offsets = np.repeat(rng.uniform(0, 2, (BOX_FACE_COUNT * len(centres), 1, 2)), 2, axis=0)
    box_indices = np.repeat(np.arange(len(centres)), len(UNIT_BOX))
    corners = local_corners + centres[box_indices, None]
    return RenderSurface(corners, normals, uv / texture_size + uv_offsets, tints[box_indices, None])


def make_convex_solid(points: np.ndarray, tint: ArrayLike, texture_size: float) -> RenderSurface:
    """Return the convex hull of `points` (N, 3), on which a texture covers a square of side `texture_size`."""
    hull = ConvexHull(points)
    corners = points[hull.simplices]
    normals = hull.equations[:, None, :3]
    is_clockwise = (compute_flat_normals(corners) * normals).sum(axis=2, keepdims=True) < 0
    corners = np.where(is_clockwise, corners[:, ::-1], corners)
    return RenderSurface(corners, normals, project_uv(corners, normals) / texture_size, np.asarray(tint))


def make_grid_surface(points: np.ndarray) -> RenderSurface:
    """Return a smooth surface through a grid of `points` (rows, columns, 3), which one texture covers."""
    row_count, column_count = points.shape[:2]
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    uv = np.stack(np.meshgrid(np.linspace(0, 1, row_count), np.linspace(0, 1, column_count), indexing="ij"), axis=2)
    cell_origins = np.arange(row_count * column_count).reshape(row_count, column_count)[:-1, :-1].ravel()
    cell_offsets = np.array([0, column_count, column_count + 1, 0, column_count + 1, 1])
    faces = (cell_origins[:, None] + cell_offsets).reshape(-1, 3)
    return RenderSurface(
        points.reshape(-1, 3)[faces], normals.reshape(-1, 3)[faces], uv.reshape(-1, 2)[faces], np.ones(3)
    )


def sample_convex_points(size: float, rng: np.random.Generator) -> np.ndarray:
    """Return the vertices (N, 3) of a rough ellipsoid or a frustum, about `size` long, that stands on z = 0."""
    if rng.random() < ELLIPSOID_PROBABILITY:
        points = rng.normal(size=(rng.integers(8, 60), 3))
        points /= 2 * np.linalg.norm(points, axis=1, keepdims=True)
    else:
        points = make_prism_corners(0.5, -0.5, 0.5, int(rng.choice(FRUSTUM_SIDE_COUNTS)))
        points[points[:, 2] > 0, :2] *= rng.uniform(0.2, 0.9)
    points = points * size * rng.permutation([1, *rng.uniform(0.15, 1, 2)])
    return points - (0, 0, points[:, 2].min())
