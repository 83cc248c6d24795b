"""Reads Wavefront OBJ. trimesh parses only the geometry, since it ignores further libraries and texture options."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

import numpy as np
import trimesh
from trimesh.util import decode_text

from .assets import RANDOM_COLOUR_NOTE, AssetResolver, read_size_limited_file
from .pieces import MeshMaterial, MeshPiece, get_corner_colours, get_corner_uv, normalize_colours

STATEMENT_PATTERN = re.compile(r"^[ \t]*(o|g|usemtl|mtllib)(?:[ \t]+(.*))?$", re.MULTILINE)
TEXTURE_OPTION_PATTERN = re.compile(
    r"-(?:(?P<name>[ost]|mm|bm|boost|texres)(?P<values>(?:\s+[-+]?[\d.]+(?:[eE][-+]?\d+)?(?=\s)){1,3})"
    r"|(?:blend[uv]|cc|clamp|imfchan|type|colorspace)\s+\S+)\s+"
)
UNASSIGNED_MATERIALS = ("", "(null)", "None")  # as Blender writes them
PLACEHOLDER_GREY = 0.4  # trimesh and tools built on it export this for a mesh without a material
PLACEHOLDER_TEXTURE = np.full((2, 2, 3), 100)  # likewise


def read_obj(assets: AssetResolver) -> Iterator[MeshPiece]:
    """Yield one piece for each combination of object, group and material."""
    state = {"o": "", "g": "", "usemtl": ""}
    piece_indices = {("", "", ""): 0}
    libraries: list[str] = []

    def rewrite_statement(match: re.Match[str]) -> str:
        keyword = match[1]
        argument = " ".join((match[2] or "").split())
        if keyword == "mtllib":
            libraries.append(argument)
            return ""
        state[keyword] = argument
        if keyword == "o":
            state["g"] = ""
        return f"o {piece_indices.setdefault((state['o'], state['g'], state['usemtl']), len(piece_indices))}"

    text = STATEMENT_PATTERN.sub(rewrite_statement, _read_text(assets.mesh_path))
    scene = trimesh.load_scene(StringIO(f"o 0\n{text}"), "obj", split_objects=True, skip_materials=True, process=False)
    materials, is_library_missing = _read_libraries(libraries, assets)
    for (object_name, group_name, material_name), index in piece_indices.items():
        if not isinstance(mesh := scene.geometry.get(str(index)), trimesh.Trimesh):
            continue
        material = materials.get(material_name) or materials.get(material_name.casefold())
        if material is None and material_name not in UNASSIGNED_MATERIALS and not is_library_missing:
            assets.report_problem(f"no material library defines its material `{material_name}`; {RANDOM_COLOUR_NOTE}")
        names = (f"{object_name}_{group_name}".strip("_"),)
        piece = MeshPiece(mesh.vertices, mesh.faces, names, get_corner_colours(mesh), uv=get_corner_uv(mesh))
        yield assets.apply_material(piece, material or MeshMaterial(material_name))


def _read_text(path: Path) -> str:
    return "\n".join(decode_text(read_size_limited_file(path)).removeprefix("\ufeff").splitlines())


def _read_libraries(references: list[str], assets: AssetResolver) -> tuple[dict[str, MeshMaterial], bool]:
    """Return the materials by name and by case-folded name, and whether a library is missing."""
    paths: list[Path | None] = []
    missing_references = []
    for reference in dict.fromkeys(references):
        # The argument is one name with spaces, or several names.
        names = [reference] if assets.find_file(reference) else re.split(r"(?i)(?<=\.mtl)\s+", reference)
        paths += map(assets.find_file, names)
        missing_references += [name for name in names if assets.find_file(name) is None]
    # Renaming an export leaves the old name in `mtllib`.
    if not any(paths) and (same_stem_path := assets.find_file(f"{assets.mesh_path.stem}.mtl")):
        paths = [same_stem_path]
        missing_references = []
    for reference in missing_references:
        assets.report_missing_file(reference)
    materials = {material.name: material for path in paths if path for material in _read_library(path, assets)}
    return {name.casefold(): material for name, material in materials.items()} | materials, bool(missing_references)


def _read_library(path: Path, assets: AssetResolver) -> Iterator[MeshMaterial]:
    for block in re.split(r"(?im)^[ \t]*newmtl\b", _read_text(path))[1:]:
        title, *lines = block.split("\n")
        name = " ".join(title.split())
        statements = {fields[0].lower(): fields[1].strip() for line in lines if len(fields := line.split(None, 1)) > 1}
        if "map_kd" in statements:
            # Kd is ignored here: exporters write black or grey beside a texture that they show unmodulated.
            reference, uv_transform = _parse_texture_statement(statements["map_kd"].partition(" #")[0])
            texture = assets.read_texture(reference, path.parent)
            is_placeholder = texture is not None and np.array_equal(texture, PLACEHOLDER_TEXTURE)
            yield MeshMaterial(name, None, None if is_placeholder else texture, uv_transform)
        else:
            yield MeshMaterial(name, _parse_colour(statements["kd"], path, assets) if "kd" in statements else None)


def _parse_colour(argument: str, path: Path, assets: AssetResolver) -> np.ndarray | None:
    try:
        values = np.array(argument.partition("#")[0].replace(",", ".").split()[:3], float)
        colour = normalize_colours(np.broadcast_to(values, 3))
    except ValueError:
        assets.report_problem(f"`Kd {argument:.60}` is not an RGB colour; {RANDOM_COLOUR_NOTE}", path)
        return None
    return None if np.allclose(colour, PLACEHOLDER_GREY, rtol=0, atol=1e-6) else colour


def _parse_texture_statement(argument: str) -> tuple[str, np.ndarray]:
    """Return the file name after the options, and the UV transform of the options `-s` and `-o`."""
    uv_transform = np.eye(2, 3)
    while option := TEXTURE_OPTION_PATTERN.match(argument):
        argument = argument[option.end() :]
        if option["name"] in ("s", "o"):
            for axis, value in enumerate(option["values"].split()[:2]):
                uv_transform[axis, axis if option["name"] == "s" else 2] = float(value)
    return argument, uv_transform
