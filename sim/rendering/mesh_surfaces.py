"""Convert a piece of a mesh file to a renderable surface: decimation, smooth normals and texture coordinates."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...shared.meshes.pieces import MeshPiece
from .primitives import compute_flat_normals, project_uv
from .scene import RenderSurface
from .textures import MEAN_LEVEL

CREASE_COSINE = np.cos(np.radians(30))
# Cells per side of the vertex-clustering grid.
MAX_GRID_CELLS = 1024
MIN_GRID_CELLS = 40
GRID_COARSENING_RATIO = 0.7
WELD_CELLS = 1e5  # vertices within one cell of this grid count as the same


def build_surface(piece: MeshPiece, max_triangles: int) -> RenderSurface:
    """Return `piece`, which must lie within ±0.5 of the origin, decimated to about `max_triangles`."""
    corners, face_indices = _decimate_mesh(piece.vertices, piece.faces, max_triangles)
    piece = piece.select_corners(face_indices)
    normals = _compute_smooth_normals(corners)
    default_tint = np.full(3, MEAN_LEVEL if piece.texture is None else 1.0)
    tint = default_tint if piece.colours is None else piece.colours
    if piece.texture is None or piece.uv is None:
        return RenderSurface(corners, normals, project_uv(corners, compute_flat_normals(corners)), tint)
    return RenderSurface(corners, normals, piece.uv, tint, piece.texture, is_mirrored=False)


def _decimate_mesh(vertices: np.ndarray, faces: np.ndarray, max_triangles: int) -> tuple[np.ndarray, np.ndarray]:
    """Decimate by vertex clustering. Return the remaining triangles (T, 3, 3), and their indices into `faces`."""
    face_indices = np.arange(len(faces))
    clustered = vertices
    cell_count = MAX_GRID_CELLS
    key_weights = (2 * MAX_GRID_CELLS) ** np.arange(3)
    while len(face_indices) > max_triangles and cell_count > MIN_GRID_CELLS:
        cell_ids = np.unique(np.floor((vertices + 0.5) * cell_count) @ key_weights, return_inverse=True)[1]
        centroids = np.column_stack([np.bincount(cell_ids, axis) / np.bincount(cell_ids) for axis in vertices.T])
        clustered = centroids[cell_ids]
        face_indices = np.flatnonzero((cell_ids[faces] != np.roll(cell_ids[faces], 1, axis=1)).all(axis=1))
        cell_count *= GRID_COARSENING_RATIO
    return clustered[faces[face_indices]], face_indices


def _compute_smooth_normals(corners: np.ndarray) -> np.ndarray:
    """Return, for each corner (T, 3, 3), the area-weighted normal of the triangles that meet there without a crease."""
    flat_normals = compute_flat_normals(corners)[:, 0]
    area_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    vertex_ids = np.unique(np.rint((corners + 0.5) * WELD_CELLS) @ (1, 2**17, 2**34), return_inverse=True)[1].ravel()
    corner_count = len(vertex_ids)
    next_corners = np.roll(np.arange(corner_count).reshape(-1, 3), -1, axis=1).ravel()
    # An edge is its two corners in the order of their vertex ids, so that sorting brings shared edges together.
    edges = np.column_stack([np.arange(corner_count), next_corners])
    edges = np.take_along_axis(edges, vertex_ids[edges].argsort(axis=1), axis=1)
    edges = edges[np.lexsort(vertex_ids[edges].T)]
    is_shared = (vertex_ids[edges[:-1]] == vertex_ids[edges[1:]]).all(axis=1)
    cosines = (flat_normals[edges[:-1, 0] // 3] * flat_normals[edges[1:, 0] // 3]).sum(axis=1)
    is_smooth = is_shared & (cosines > CREASE_COSINE)
    links = (edges[:-1][is_smooth].ravel(), edges[1:][is_smooth].ravel())
    adjacency = coo_array((np.ones(len(links[0])), links), (corner_count, corner_count))
    group_ids = connected_components(adjacency, directed=False)[1]
    sums = np.column_stack([np.bincount(group_ids, np.repeat(axis, 3)) for axis in area_normals.T])
    return (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30))[group_ids].reshape(-1, 3, 3)
