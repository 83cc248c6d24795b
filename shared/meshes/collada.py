"""Reads COLLADA through pycollada. trimesh's reader hides missing textures and broken references."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from collada import Collada
from collada.common import DaeBrokenRefError, DaeUnsupportedError
from collada.material import Map

from .assets import AssetResolver
from .pieces import MeshMaterial, MeshPiece, normalize_colours


def read_collada(assets: AssetResolver) -> tuple[Iterator[MeshPiece], float]:
    """Return the pieces of `assets.mesh_path`, and the metres per unit."""
    with assets.mesh_path.open("rb") as file:
        document: Any = Collada(file, ignore=[DaeBrokenRefError, DaeUnsupportedError])
    for error in document.errors:
        assets.report_problem(f"an element was ignored: {error.msg}")
    return _read_pieces(document, assets), document.assetInfo.unitmeter or 1.0


def _read_pieces(document: Any, assets: AssetResolver) -> Iterator[MeshPiece]:
    for geometry in document.scene.objects("geometry"):
        for primitive in geometry.primitives():
            triangles = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
            if not getattr(triangles, "ntriangles", 0):
                continue
            uv = triangles.texcoordset[0][triangles.texcoord_indexset[0], :2] if triangles.texcoordset else None
            names = (geometry.original.name or geometry.original.id,)
            piece = MeshPiece(triangles.vertex, triangles.vertex_index, names, _read_vertex_colours(triangles), uv=uv)
            yield assets.apply_material(piece, _read_material(triangles.material, assets))


def _read_vertex_colours(triangles: Any) -> np.ndarray | None:
    if not (inputs := triangles.original.sources.get("COLOR")):
        return None
    offset, *_, source = inputs[0]
    return normalize_colours(source.data)[triangles.index[:, :, offset]]


def _read_material(material: Any, assets: AssetResolver) -> MeshMaterial:
    if material is None:
        return MeshMaterial()
    name = material.name or material.id
    diffuse = material.effect.diffuse
    if isinstance(diffuse, Map):
        return MeshMaterial(name, texture=assets.read_texture(diffuse.sampler.surface.image.path))
    return MeshMaterial(name, None if diffuse is None else np.array(diffuse[:3], float))
