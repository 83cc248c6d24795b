"""Reads a mesh or CAD file of any supported format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np
import trimesh

from ..errors import InputError
from ..runtime.units import METRES_PER_UNIT, LengthUnit
from .assets import RANDOM_COLOUR_NOTE, AssetResolver
from .formats import MAX_FILE_BYTES, MAX_PIECES, MAX_TRIANGLES, MESH_SUFFIXES
from .gltf import read_gltf
from .obj import read_obj
from .pieces import MeshMaterial, MeshPiece, get_corner_colours, get_corner_uv
from .threemf import read_3mf

UnitSource = Literal["file", "convention", "none"]


@dataclass(frozen=True)
class MeshFile:
    """The content of a mesh file.

    `pieces` and their `bounds` (2, 3) are in metres if `unit_source` is "file", and otherwise as stored.
    By "convention" the stored values are metres too, but exporters often write the CAD model's own unit.
    `asset_paths` are the other files that were read. `skipped` reports what could not be used.
    """

    path: Path
    pieces: list[MeshPiece]
    bounds: np.ndarray
    unit_source: UnitSource
    asset_paths: set[Path]
    skipped: list[dict[str, str]]

    @property
    def extents(self) -> np.ndarray:
        """The size along x, y and z, in the unit of `bounds`."""
        return self.bounds[1] - self.bounds[0]

    def get_scale(self, unit: LengthUnit) -> float:
        """Return the metres per stored value. `unit` is ignored if the file declares its own."""
        return 1.0 if self.unit_source == "file" else METRES_PER_UNIT[unit]


def read_mesh_file(path: Path) -> MeshFile:
    """Read `path` with its materials. Raises `InputError` if it is unreadable, has no triangles or exceeds a limit."""
    if not path.is_file() or path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path} must be a mesh file ({', '.join(MESH_SUFFIXES)}); check the path")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; export it more coarsely")
    assets = AssetResolver(path)
    try:
        stored_pieces, unit_source = _read_pieces(assets)
        pieces = _collect_pieces(stored_pieces)
    except Exception as error:  # the parsers raise many types of exception
        cause = f"{error!s:.200}" if type(error) is ValueError else f"{error!r:.200}"
        raise InputError(f"{path} has no triangles that can be read ({cause}); export it again") from None
    points = np.vstack([piece.vertices for piece in pieces])
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    return MeshFile(path, pieces, bounds, unit_source, assets.used_paths, assets.skipped)


def _read_pieces(assets: AssetResolver) -> tuple[Iterable[MeshPiece], UnitSource]:
    match assets.mesh_path.suffix.lower():
        case ".stl":
            return _read_stl(assets.mesh_path), "none"
        case ".obj":
            return read_obj(assets), "none"
        case ".ply":
            return _read_ply(assets), "none"
        case ".glb" | ".gltf":
            return read_gltf(assets.mesh_path.read_bytes(), assets), "convention"
        case ".3mf":
            return _scale_pieces(*read_3mf(assets)), "file"
        case ".dae":
            from .collada import read_collada

            pieces, scale = read_collada(assets)
            return _scale_pieces(pieces, scale), "convention" if scale == 1 else "file"
        case _:
            return read_gltf(_tessellate_step(assets.mesh_path.read_bytes()), assets), "file"


def _scale_pieces(pieces: Iterable[MeshPiece], scale: float) -> Iterator[MeshPiece]:
    return (replace(piece, vertices=piece.vertices * scale) for piece in pieces)


def _collect_pieces(stored_pieces: Iterable[MeshPiece]) -> list[MeshPiece]:
    """Drop unreferenced vertices and non-finite triangles. Check limits early, since instancing multiplies size."""
    pieces = []
    triangle_count = 0
    for piece in stored_pieces:
        triangle_count += len(piece.faces)
        if triangle_count > MAX_TRIANGLES or len(pieces) >= MAX_PIECES:
            raise ValueError(f"the limits are {MAX_TRIANGLES} triangles and {MAX_PIECES} pieces")
        if len(piece.faces) and (is_finite := np.isfinite(piece.vertices[piece.faces]).all(axis=(1, 2))).any():
            piece = piece.select_corners(is_finite)
            vertex_indices, faces = np.unique(piece.faces, return_inverse=True)
            vertices = np.array(piece.vertices[vertex_indices], float)
            pieces.append(replace(piece, vertices=vertices, faces=faces.reshape(-1, 3)))
    if not any(np.ptp(piece.vertices, axis=0).any() for piece in pieces):
        raise ValueError("it contains no surface")
    return pieces


def _read_stl(path: Path) -> Iterator[MeshPiece]:
    for name, mesh in trimesh.load_scene(path, "stl").geometry.items():
        yield MeshPiece(mesh.vertices, mesh.faces, (name,))


def _read_ply(assets: AssetResolver) -> Iterator[MeshPiece]:
    """With several `TextureFile` comments, the face property `texnumber` selects one, as MeshLab writes it."""
    content = assets.mesh_path.read_bytes()
    header = trimesh.util.decode_text(content.partition(b"end_header")[0])
    references = re.findall(r"(?im)^comment\s+TextureFile\s+(.*\S)", header)
    mesh: Any = trimesh.load_scene(BytesIO(content), "ply", skip_materials=True, process=False).geometry.popitem()[1]
    if not isinstance(mesh, trimesh.Trimesh):
        raise ValueError("it is a point cloud")
    piece = MeshPiece(mesh.vertices, mesh.faces, colours=get_corner_colours(mesh), uv=get_corner_uv(mesh))
    texture_indices = np.zeros(len(mesh.faces), int)
    if len(references) > 1:
        face_element = mesh.metadata["_ply_raw"]["face"]
        if "texnumber" in face_element["properties"] and face_element["length"] == len(mesh.faces):
            texture_indices = np.ravel(face_element["data"]["texnumber"])
        else:
            assets.report_problem(
                f"it has {len(references)} textures, but no texnumber for each triangle; {RANDOM_COLOUR_NOTE}"
            )
            references = []
    for index in np.unique(texture_indices).tolist():
        subset = piece.select_corners(texture_indices == index)
        if 0 <= index < len(references):
            # Vertex colours beside a texture are placeholders.
            material = MeshMaterial(texture=assets.read_texture(references[index]))
            subset = assets.apply_material(replace(subset, colours=None), material)
        yield subset


def _tessellate_step(content: bytes) -> bytes:
    """Convert STEP to a GLB in metres. The tolerance is relative, so the triangle count is independent of size."""
    import cascadio

    if not re.search(rb"ISO-10303-21\s*;", content[:4096]) or b"END-ISO-10303-21" not in content:
        raise ValueError("it is not a complete STEP file")
    if reference := re.search(rb"(?i)DOCUMENT_FILE\s*\(\s*'([^']+\.ste?p)'", content):
        raise ValueError(f"it references {reference[1].decode('latin-1')}, but an assembly must be a single file")
    content = content.removeprefix(b"\xef\xbb\xbf")
    if not (glb := cascadio.load(content, tol_linear=0.01, tol_angular=0.25, tol_relative=True, use_parallel=False)):
        raise ValueError("OpenCASCADE found no solid or surface in it")
    return glb
