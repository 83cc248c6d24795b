"""Reads 3MF, with its materials and production extensions. trimesh's reader drops the colours."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BytesIO
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

import numpy as np

from .assets import RANDOM_COLOUR_NOTE, AssetResolver
from .formats import MAX_PIECES
from .pieces import MeshMaterial, MeshPiece

MAX_UNPACKED_BYTES = 500_000_000
MAX_NESTING_DEPTH = 30
METRES_PER_3MF_UNIT = {
    "micron": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
PROPERTY_GROUPS = ("basematerials", "colorgroup", "texture2d", "texture2dgroup", "multiproperties")
PROPERTIES = ("base", "color", "tex2coord", "multi")
PRUSA_CONFIG = "metadata/slic3r_pe_model.config"
NO_PROPERTY = -1
Attributes = dict[str, str]


@dataclass
class _Resource:
    """An object, a property group or the build. `triangles` has v1, v2, v3, pid, p1, p2 and p3 for each."""

    tag: str
    attributes: Attributes
    children: list[Attributes] = field(default_factory=list)
    vertices: array[float] = field(default_factory=lambda: array("d"))
    triangles: array[int] = field(default_factory=lambda: array("q"))


class _ModelPart:
    """One model file of the package. It is streamed, since a tree of its triangles would take gigabytes."""

    def __init__(self, content: bytes) -> None:
        self.metres_per_unit = METRES_PER_3MF_UNIT["millimeter"]
        self.resources: dict[int, _Resource] = {}
        self.build = _Resource("build", {})
        self._current = self.build
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start_element
        parser.Parse(content, True)

    def _start_element(self, qualified_tag: str, attributes: Attributes) -> None:
        tag = qualified_tag.rpartition(":")[2]
        if tag == "vertex":
            self._current.vertices.extend(float(attributes[axis]) for axis in "xyz")
        elif tag == "triangle":
            defaults = self._current.attributes
            group_id = attributes.get("pid", defaults.get("pid", NO_PROPERTY))
            first = attributes.get("p1", defaults.get("pindex", 0))
            indices = [attributes["v1"], attributes["v2"], attributes["v3"], group_id, first]
            self._current.triangles.extend(map(int, [*indices, *(attributes.get(key, first) for key in ("p2", "p3"))]))
        elif tag == "model":
            self.metres_per_unit = METRES_PER_3MF_UNIT[attributes.get("unit", "millimeter")]
        elif tag in ("object", *PROPERTY_GROUPS):
            self._current = self.resources[int(attributes["id"])] = _Resource(tag, attributes)
        elif tag in ("item", "component", *PROPERTIES):
            owner = self.build if tag == "item" else self._current
            owner.children.append({name.rpartition(":")[2]: value for name, value in attributes.items()})


class _Package:
    """The ZIP archive of a 3MF file. Its model parts are parsed on demand."""

    def __init__(self, archive: ZipFile, assets: AssetResolver) -> None:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
        self._archive = archive
        self._assets = assets
        self._entries = {_normalize_name(name): name for name in archive.namelist()}
        self._parts: dict[str, _ModelPart] = {}
        self._pieces: dict[tuple[str, int], list[MeshPiece]] = {}
        self._instance_count = 0
        self._modifier_ranges = self._read_modifier_ranges()
        relationships = ElementTree.fromstring(self._read_entry("_rels/.rels"))
        targets = [entry.attrib["Target"] for entry in relationships if entry.get("Type", "").endswith("/3dmodel")]
        self.root_name = _normalize_name(targets[0])

    def _read_entry(self, name: str) -> bytes:
        if _normalize_name(name) not in self._entries:
            raise ValueError(f"its part {name} is missing")
        return self._archive.read(self._entries[_normalize_name(name)])

    def _read_modifier_ranges(self) -> dict[int, list[slice]]:
        """Return the triangle ranges of modifier and support volumes, by object id. PrusaSlicer stores them inline."""
        if PRUSA_CONFIG not in self._entries:
            return {}
        return {
            int(element.attrib["id"]): [
                slice(int(volume.attrib["firstid"]), int(volume.attrib["lastid"]) + 1)
                for volume in element.iter("volume")
                if volume.find("metadata[@key='volume_type'][@value!='ModelPart']") is not None
            ]
            for element in ElementTree.fromstring(self._read_entry(PRUSA_CONFIG)).iter("object")
        }

    def get_part(self, name: str) -> _ModelPart:
        if name not in self._parts:
            self._parts[name] = _ModelPart(self._read_entry(name))
        return self._parts[name]

    def iterate_instances(
        self, part_name: str, parent: _Resource, T_build_parent: np.ndarray, names: tuple[str, ...]
    ) -> Iterator[MeshPiece]:
        """Yield the pieces of `parent`'s items or components, in the frame and the unit of the build."""
        for reference in parent.children:
            if len(names) > MAX_NESTING_DEPTH or self._instance_count > MAX_PIECES:
                raise ValueError(f"its components exceed {MAX_NESTING_DEPTH} levels or {MAX_PIECES} instances")
            child_part = _normalize_name(reference["path"]) if "path" in reference else part_name
            object_id = int(reference["objectid"])
            if (child := self.get_part(child_part).resources.get(object_id)) is None:
                raise ValueError(f"{child_part} has no object {object_id}")
            name = child.attributes.get("name", str(object_id))
            self._instance_count += 1
            if child.attributes.get("type", "model") not in ("model", "surface"):
                self._assets.report_problem(f"object `{name}` is a support or a modifier, which is not rendered")
                continue
            T_build_child = T_build_parent @ _parse_transform(reference.get("transform"))
            child_names = (*names, f"{name}_{self._instance_count}")
            if (child_part, object_id) not in self._pieces:
                self._pieces[child_part, object_id] = list(self._split_by_property(child_part, object_id))
            for piece in self._pieces[child_part, object_id]:
                yield replace(piece, names=child_names + piece.names).apply_transform(T_build_child)
            yield from self.iterate_instances(child_part, child, T_build_child, child_names)

    def _split_by_property(self, part_name: str, object_id: int) -> Iterator[MeshPiece]:
        resources = self.get_part(part_name).resources
        vertices = np.reshape(resources[object_id].vertices, (-1, 3))
        triangles = np.array(resources[object_id].triangles, int).reshape(-1, 7)
        is_rendered = np.ones(len(triangles), bool)
        for index_range in self._modifier_ranges.get(object_id, ()):
            is_rendered[index_range] = False
            self._assets.report_problem(f"object {object_id} has a support or a modifier volume, which is not rendered")
        for group_id in np.unique(triangles[is_rendered, 3]).tolist():
            rows = triangles[is_rendered & (triangles[:, 3] == group_id)]
            yield from self._apply_properties(MeshPiece(vertices, rows[:, :3]), resources, group_id, rows[:, 4:])

    def _apply_properties(
        self, piece: MeshPiece, resources: dict[int, _Resource], group_id: int, indices: np.ndarray
    ) -> Iterator[MeshPiece]:
        """`indices` (F, 3) select a property of the group for each corner."""
        group = resources.get(group_id)
        if group and group.tag == "multiproperties":
            # The top layer covers the others, since transparency is not rendered.
            layer_ids = group.attributes["pids"].split()
            layers = [[*entry["pindices"].split(), *["0"] * len(layer_ids)] for entry in group.children]
            indices = np.array([int(layer[len(layer_ids) - 1]) for layer in layers])[indices]
            group = resources.get(int(layer_ids[-1]))
        if group is None:
            if group_id != NO_PROPERTY:
                self._assets.report_problem(
                    f"property group {group_id} is undefined or unsupported; {RANDOM_COLOUR_NOTE}"
                )
            yield piece
        elif group.tag == "basematerials":
            for index in np.unique(indices[:, 0]).tolist():
                base = group.children[index]
                material = MeshMaterial(base.get("name", ""), _parse_colour(base["displaycolor"]))
                yield self._assets.apply_material(piece.select_corners(indices[:, 0] == index), material)
        elif group.tag == "colorgroup":
            yield replace(piece, colours=np.array([_parse_colour(entry["color"]) for entry in group.children])[indices])
        else:
            uv = np.array([(entry["u"], entry["v"]) for entry in group.children], float)[indices]
            texture = self._read_texture(resources[int(group.attributes["texid"])].attributes["path"])
            yield replace(piece, texture=texture, uv=uv)

    def _read_texture(self, name: str) -> np.ndarray | None:
        if _normalize_name(name) in self._entries:
            return self._assets.decode_texture(self._read_entry(name))
        self._assets.report_missing_file(name)
        return None


def read_3mf(assets: AssetResolver) -> tuple[Iterator[MeshPiece], float]:
    """Return the pieces of every build item, and the metres per unit."""
    package = _Package(ZipFile(BytesIO(assets.mesh_path.read_bytes())), assets)
    root = package.get_part(package.root_name)
    return package.iterate_instances(package.root_name, root.build, np.eye(4), ()), root.metres_per_unit


def _normalize_name(name: str) -> str:
    return unquote(name).lstrip("/").casefold()


def _parse_transform(text: str | None) -> np.ndarray:
    """Parse the 12 numbers of a matrix for row vectors, with the translation last."""
    T = np.eye(4)
    if text:
        T[:3] = np.array(text.split(), float).reshape(4, 3).T
    return T


def _parse_colour(text: str) -> np.ndarray:
    """Parse sRGB from `#RRGGBB` or `#RRGGBBAA`. Alpha is ignored: SolidWorks writes 0 for opaque parts."""
    return np.frombuffer(bytes.fromhex(text.strip()[1:7]), np.uint8) / 255
