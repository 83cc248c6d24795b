"""The format-independent result of a reader: triangles with one material each."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from ..geometry.transforms import transform_points


@dataclass(frozen=True)
class MeshPiece:
    """Triangles that share a material. `names` run from the outermost node to the material.

    `colours` are sRGB from 0 to 1: one (3,), or one per corner (F, 3, 3). They multiply the RGB `texture`, whose `uv`
    (F, 3, 2) has its origin at the bottom left. With neither, the piece has no colour of its own.
    """

    vertices: np.ndarray
    faces: np.ndarray
    names: tuple[str, ...] = ()
    colours: np.ndarray | None = None
    texture: np.ndarray | None = None
    uv: np.ndarray | None = None

    def apply_transform(self, T: np.ndarray) -> Self:
        """Return a transformed copy. A reflection reverses the corners, so that the normals still point outwards."""
        piece = self.select_corners(np.s_[:, ::-1]) if np.linalg.det(T[:3, :3]) < 0 else self
        return replace(piece, vertices=transform_points(T, self.vertices))

    def select_corners(self, index: Any) -> Self:
        """Return a copy with `index` applied to `faces` and to each per-corner array."""
        colours = self.colours if self.colours is None or self.colours.ndim == 1 else self.colours[index]
        return replace(self, faces=self.faces[index], colours=colours, uv=None if self.uv is None else self.uv[index])


@dataclass(frozen=True)
class MeshMaterial:
    """`colour` is sRGB from 0 to 1. `texture` is None if it is absent or unreadable. `uv_transform` is (2, 3)."""

    name: str = ""
    colour: np.ndarray | None = None
    texture: np.ndarray | None = None
    uv_transform: np.ndarray = field(default_factory=lambda: np.eye(2, 3))


def convert_linear_to_srgb(linear: ArrayLike) -> np.ndarray:
    """Apply the transfer function of IEC 61966-2-1 to values from 0 to 1."""
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def get_corner_uv(mesh: trimesh.Trimesh) -> np.ndarray | None:
    """Return the texture coordinates (F, 3, 2) of each triangle's corners, if any."""
    uv = getattr(mesh.visual, "uv", None)
    return None if uv is None else np.asarray(uv)[mesh.faces, :2]


def get_corner_colours(mesh: Any) -> np.ndarray | None:
    """Return the vertex or face colours (F, 3, 3) from 0 to 1, in the file's colour space."""
    # trimesh moves them to the attributes if the mesh also has a material or texture coordinates.
    kind = mesh.visual.kind
    vertex_colours = mesh.visual.vertex_colors if kind == "vertex" else mesh.vertex_attributes.get("color")
    face_colours = mesh.visual.face_colors if kind == "face" else mesh.face_attributes.get("color")
    if vertex_colours is not None:
        return normalize_colours(vertex_colours)[mesh.faces]
    return None if face_colours is None else normalize_colours(face_colours)[:, None].repeat(3, axis=1)


def normalize_colours(colours: np.ndarray) -> np.ndarray:
    """Convert RGB or RGBA in 8 bits, 16 bits or floating point to RGB from 0 to 1."""
    rgb = np.asarray(colours)[..., :3]
    if rgb.dtype == np.uint16:
        return rgb / 65535
    is_8_bit = rgb.dtype == np.uint8 or rgb.max(initial=0) > 1
    return rgb / (255 if is_8_bit else 1)
