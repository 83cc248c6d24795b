"""Triangle surfaces with the normals and materials that the simulated scanner needs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ...shared.geometry.transforms import transform_points

CREASE_ANGLE = np.radians(35)
# The columns of `ScanSurface.materials`.
REFLECTANCE, GLOSS, SHININESS, IS_TABLE = range(4)
PROJECTOR_SPECTRUM = (0.8, 0.2, 0)  # the weights of R, G and B in the projector's red light
MIN_REFLECTANCE = 0.03
REFLECTANCE_RANGE = 0.87
SRGB_GAMMA = 2.2


def compute_reflectance(colour: ArrayLike) -> float:
    """Return the fraction of the projector's red light that an 8-bit sRGB `colour` reflects.

    Blue and purple give nearly the same value.
    """
    return MIN_REFLECTANCE + REFLECTANCE_RANGE * float(np.dot(colour, PROJECTOR_SPECTRUM) / 255) ** SRGB_GAMMA


@dataclass(frozen=True)
class ScanSurface:
    """T triangles, as the scanner renders them."""

    corners: np.ndarray
    """Vertex positions (T, 3, 3), in metres."""
    normals: np.ndarray
    """Vertex normals (T, 3, 3)."""
    materials: np.ndarray
    """(T, 4), with the columns `REFLECTANCE`, `GLOSS`, `SHININESS` and `IS_TABLE`."""
    colours: np.ndarray
    """8-bit RGB (T, 3)."""
    labels: np.ndarray
    """Instance ids (T,), from 1; 0 is the background."""

    @classmethod
    def from_mesh(
        cls, mesh: trimesh.Trimesh, colour: ArrayLike, gloss: float = 0.2, shininess: float = 30
    ) -> ScanSurface:
        """Convert a mesh of one material, with normals that are smooth except across its creases."""
        mesh = trimesh.Trimesh(mesh.vertices, mesh.faces[mesh.nondegenerate_faces()])
        triangle_count = len(mesh.faces)
        material = np.array([compute_reflectance(colour), gloss, shininess, 0], np.float32)
        return cls(
            corners=np.asarray(mesh.triangles, np.float32),
            normals=_compute_corner_normals(mesh).astype(np.float32),
            materials=np.tile(material, (triangle_count, 1)),
            colours=np.tile(np.asarray(colour, np.uint8), (triangle_count, 1)),
            labels=np.zeros(triangle_count, np.int32),
        )

    @classmethod
    def concatenate(cls, surfaces: Sequence[ScanSurface]) -> ScanSurface:
        """Join `surfaces`, which may be empty, in order."""
        surfaces = [EMPTY_SURFACE, *surfaces]
        return cls(*(np.concatenate([getattr(surface, field.name) for surface in surfaces]) for field in fields(cls)))

    def transform(self, T: np.ndarray) -> ScanSurface:
        """Return a copy transformed by `T` (4, 4), which may include a uniform scale."""
        T = T.astype(np.float32)
        corners = transform_points(T, self.corners.reshape(-1, 3))
        normals = self.normals.reshape(-1, 3) @ T[:3, :3].T
        return replace(self, corners=corners.reshape(-1, 3, 3), normals=normals.reshape(-1, 3, 3))


EMPTY_SURFACE = ScanSurface(
    corners=np.empty((0, 3, 3), np.float32),
    normals=np.empty((0, 3, 3), np.float32),
    materials=np.empty((0, 4), np.float32),
    colours=np.empty((0, 3), np.uint8),
    labels=np.empty(0, np.int32),
)


def make_box_mesh(low: ArrayLike, high: ArrayLike) -> trimesh.Trimesh:
    """Return the axis-aligned box between the corners `low` and `high`."""
    return trimesh.creation.box(bounds=np.array([low, high], float))


def _compute_corner_normals(mesh: trimesh.Trimesh) -> np.ndarray:
    """Return, for each corner (T, 3, 3), the area-weighted normal of the faces that meet there without a crease."""
    corner_count = mesh.faces.size
    incidence = csr_array((np.ones(corner_count, bool), (np.arange(corner_count), mesh.faces.ravel())))
    corners, adjacent_corners = (incidence @ incidence.T).nonzero()
    adjacent_faces = adjacent_corners // 3
    normals = mesh.face_normals
    is_smooth = np.einsum("ij,ij->i", normals[corners // 3], normals[adjacent_faces]) > np.cos(CREASE_ANGLE)
    smooth_faces = adjacent_faces[is_smooth]
    weights = csr_array(
        (mesh.area_faces[smooth_faces], (corners[is_smooth], smooth_faces)), (corner_count, len(normals))
    )
    return np.asarray(trimesh.util.unitize(weights @ normals)).reshape(-1, 3, 3)
