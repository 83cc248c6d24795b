"""Reads glTF 2 and GLB. trimesh decodes only the geometry, since it drops unreadable textures silently."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from io import StringIO
from typing import Any

import numpy as np
import trimesh

from .assets import RANDOM_COLOUR_NOTE, AssetResolver, read_size_limited_file
from .pieces import MeshMaterial, MeshPiece, convert_linear_to_srgb, get_corner_colours, get_corner_uv

DRACO = "KHR_draco_mesh_compression"
UNSUPPORTED_EXTENSIONS = {"EXT_meshopt_compression", "KHR_meshopt_compression", "EXT_mesh_gpu_instancing"}
GLB_HEADER_BYTES = 12
CHUNK_HEADER_BYTES = 8
FLIP_V = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])


def read_gltf(content: bytes, assets: AssetResolver) -> Iterator[MeshPiece]:
    """Yield one piece for each instance of a primitive, in the scene's frame."""
    header, binary_chunk = _split_container(content)
    if unsupported := UNSUPPORTED_EXTENSIONS.intersection(header.get("extensionsRequired", ())):
        raise ValueError(f"{', '.join(sorted(unsupported))} is not supported")
    buffers = [_read_buffer(buffer.get("uri"), binary_chunk, assets) for buffer in header.get("buffers", ())]
    materials = _read_materials(header, buffers, assets)
    scene = _load_geometry(header, buffers)
    for node in scene.graph.nodes_geometry:
        T_scene_node, geometry_name = scene.graph[node]
        if not isinstance(mesh := scene.geometry[geometry_name], trimesh.Trimesh):
            assets.report_problem("it contains lines or points, which are not rendered")
            continue
        if DRACO in header.get("extensionsUsed", ()) and not mesh.vertices.any():
            raise ValueError("its Draco compression cannot be decoded")
        names = [node]
        while parent := scene.graph.transforms.parents.get(names[0]):
            names.insert(0, parent)
        material = materials[int(mesh.visual.material.name)]  # type: ignore
        piece = MeshPiece(mesh.vertices, mesh.faces, tuple(names[1:]), uv=get_corner_uv(mesh))
        piece = assets.apply_material(piece, material)
        # Vertex colours multiply the base colour. White ones alone are an exporter's default.
        if (colours := get_corner_colours(mesh)) is not None and colours.min() < 1:
            factor = 1 if piece.colours is None else piece.colours
            piece = replace(piece, colours=convert_linear_to_srgb(colours) * factor)
        yield piece.apply_transform(T_scene_node)


def _split_container(content: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the JSON document, and the binary chunk if `content` is a GLB."""
    if not content.startswith(b"glTF"):
        return json.loads(content), b""
    json_start = GLB_HEADER_BYTES + CHUNK_HEADER_BYTES
    json_end = json_start + struct.unpack_from("<I", content, GLB_HEADER_BYTES)[0]
    return json.loads(content[json_start:json_end]), content[json_end + CHUNK_HEADER_BYTES :]


def _decode_data_uri(uri: str) -> bytes:
    return b64decode(uri.partition(",")[2])


def _read_buffer(uri: str | None, binary_chunk: bytes, assets: AssetResolver) -> bytes:
    if uri is None:
        return binary_chunk
    if uri.startswith("data:"):
        return _decode_data_uri(uri)
    if (path := assets.find_file(uri)) is None:
        raise ValueError(f"its buffer {uri} is missing")
    return read_size_limited_file(path)


def _get_base_colour(material: dict[str, Any]) -> tuple[list[float] | None, dict[str, Any]]:
    """Return the linear colour factor and the `textureInfo`."""
    if glossy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return glossy.get("diffuseFactor"), glossy.get("diffuseTexture", {})
    metallic = material.get("pbrMetallicRoughness", {})
    return metallic.get("baseColorFactor"), metallic.get("baseColorTexture", {})


def _get_texture_transform(texture_info: dict[str, Any]) -> dict[str, Any]:
    return texture_info.get("extensions", {}).get("KHR_texture_transform", {})


def _read_materials(header: dict[str, Any], buffers: list[bytes], assets: AssetResolver) -> list[MeshMaterial]:
    """Return the file's materials, followed by a default one for primitives that have none."""

    @cache
    def read_image(index: int) -> np.ndarray | None:
        image = header["images"][index]
        if "bufferView" in image:
            view = header["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            return assets.decode_texture(buffers[view["buffer"]][start : start + view["byteLength"]])
        uri = image["uri"]
        return assets.decode_texture(_decode_data_uri(uri)) if uri.startswith("data:") else assets.read_texture(uri)

    def read_material(material: dict[str, Any]) -> MeshMaterial:
        name = material.get("name", "")
        factor, texture_info = _get_base_colour(material)
        colour = None if factor is None else convert_linear_to_srgb(factor[:3])
        if not texture_info:
            return MeshMaterial(name, colour)
        texture = header["textures"][texture_info["index"]]
        sources = [entry["source"] for entry in (texture, *texture.get("extensions", {}).values()) if "source" in entry]
        if not sources:
            assets.report_problem(f"the texture of material `{name}` has no image; {RANDOM_COLOUR_NOTE}")
        if not sources or (image := read_image(sources[0])) is None:
            return MeshMaterial(name)
        return MeshMaterial(name, colour, image, _make_uv_transform(_get_texture_transform(texture_info)))

    return [*map(read_material, header.get("materials", ())), MeshMaterial()]


def _make_uv_transform(transform: dict[str, Any]) -> np.ndarray:
    """Convert a `KHR_texture_transform`, whose v points down, to a matrix (2, 3) for trimesh's v, which points up."""
    angle = transform.get("rotation", 0)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    matrix = np.eye(3)
    matrix[:2, :2] = rotation * transform.get("scale", (1, 1))
    matrix[:2, 2] = transform.get("offset", (0, 0))
    return (FLIP_V @ matrix @ FLIP_V)[:2]


def _load_geometry(header: dict[str, Any], buffers: list[bytes]) -> trimesh.Scene:
    """Decode the scene with placeholder materials, each named by its index in the result of `_read_materials`."""
    materials = [*header.get("materials", ()), {}]
    for primitive in (primitive for mesh in header.get("meshes", ()) for primitive in mesh["primitives"]):
        texture_info = _get_base_colour(materials[primitive.setdefault("material", len(materials) - 1)])[1]
        # trimesh reads only the first set of texture coordinates.
        uv_name = f"TEXCOORD_{(texture_info | _get_texture_transform(texture_info)).get('texCoord', 0)}"
        for owner in (primitive, primitive.get("extensions", {}).get(DRACO, {})):
            if uv_name in owner.get("attributes", ()):
                owner["attributes"]["TEXCOORD_0"] = owner["attributes"].pop(uv_name)
    geometry_header = header | {
        "images": [],
        "materials": [{"name": str(index)} for index in range(len(materials))],
        "buffers": [{"uri": str(index)} for index in range(len(buffers))],
    }
    resolver = {str(index): buffer for index, buffer in enumerate(buffers)}
    return trimesh.load_scene(StringIO(json.dumps(geometry_header)), "gltf", resolver=resolver)
