"""Read users' meshes as renderable models, with their own colours and named parts."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...shared.datasets.records import normalize_class_name
from ...shared.errors import InputError
from ...shared.geometry.transforms import align_z_axis, make_transform_from_rotation
from ...shared.meshes.formats import MESH_SUFFIXES
from ...shared.meshes.loader import MeshFile, read_mesh_file
from ...shared.meshes.pieces import MeshPiece
from ...shared.meshes.units import assign_units, format_class_key
from ...shared.runtime.filesystem import list_visible_files
from ...shared.runtime.settings import suggest_choice
from ...shared.synthesis.render_settings import RenderSettings
from .materials import TextureLibrary, sample_colour
from .mesh_surfaces import build_surface
from .scene import WHITE_TEXTURE, SceneObject

MAX_FILES = 500
MAX_RENDERED_TRIANGLES = 30_000  # more would not be visible
MIN_TRIANGLES_PER_PIECE = 200
MAX_LENGTH_RATIO = 50  # within a scene; the shorter object would otherwise cover too few pixels
METAL_PROBABILITY = 0.25
COLOUR_CHANGE_PROBABILITY = 0.5  # from one uncoloured piece to the next
CAD_SUFFIXES = (".iges", ".igs", ".fbx", ".sldprt", ".sldasm", ".ipt", ".iam", ".f3d", ".x_t", ".blend", ".usdz")


@dataclass(frozen=True)
class MeshModel:
    """One mesh file, centred on its bounding box. `is_uncoloured` marks each surface that has no colour of its own."""

    scene_object: SceneObject
    is_uncoloured: list[bool]

    @property
    def length(self) -> float:
        """The longest side of its bounding box."""
        return float(np.ptp(self.scene_object.outline, axis=(0, 1)).max())

    def sample_finish(self, textures: TextureLibrary, rng: np.random.Generator) -> SceneObject:
        """Return it in a random finish. Its own colours stay, since they may be all that distinguishes its class."""
        colour = sample_colour(rng, 0.5)
        texture = textures.sample_texture(rng, "plaster", "plaster", "concrete", "wood")
        gloss = rng.random()
        is_metal = rng.random() < METAL_PROBABILITY
        surfaces = []
        for surface, is_uncoloured in zip(self.scene_object.surfaces, self.is_uncoloured, strict=True):
            material = {"tint": colour, "texture": texture, "is_metal": is_metal} if is_uncoloured else {}
            surfaces.append(replace(surface, gloss=gloss, **material))
            if rng.random() < COLOUR_CHANGE_PROBABILITY:
                colour = sample_colour(rng, 0.5)
        return replace(self.scene_object, surfaces=surfaces)


@dataclass(frozen=True)
class MeshModelSet:
    """`models` by class. Only the classes within one of `size_groups` share a scene, and a scale.

    `asset_paths` are the material, texture and buffer files that were read, and `skipped` describes each unused file.
    """

    models: dict[str, list[MeshModel]]
    size_groups: list[list[str]]
    asset_paths: list[Path]
    skipped: list[dict[str, str]]


def read_models(source: Path, settings: RenderSettings) -> MeshModelSet:
    """Read the mesh file or directory `source`, and scale each size group's median length to 1.

    A class is a file's stem, or its directory below `source`. Raises `InputError` for an unreadable mesh, inconsistent
    units, or a class or part in `settings` that no mesh has.
    """
    paths = [source] if source.is_file() else list_visible_files(source)
    class_by_path = _assign_classes(source, paths)
    settings = _resolve_class_keys(sorted(set(class_by_path.values())), settings)
    files = []
    unit_models = []
    for path, name in class_by_path.items():
        file = read_mesh_file(path)
        unit_models.append(_build_model(file, name, settings))
        files.append((name, replace(file, pieces=[])))  # 500 meshes at full resolution would not fit in memory
    models = defaultdict[str, list[MeshModel]](list)
    for mesh, model in zip(assign_units(files, settings.unit, settings.units), unit_models, strict=True):
        models[mesh.class_name].append(_scale_model(model, mesh.extents_mm[0]))
    _check_parts(models, settings)
    size_groups = _group_by_size(models)
    for group in size_groups:
        median_length = float(np.median([model.length for name in group for model in models[name]]))
        models |= {name: [_scale_model(model, 1 / median_length) for model in models[name]] for name in group}
    asset_paths = {path for _, file in files for path in file.asset_paths}
    unused_paths = [path for path in paths if path not in class_by_path and path.resolve() not in asset_paths]
    skipped = [entry for _, file in files for entry in file.skipped] + [_describe_unused(path) for path in unused_paths]
    return MeshModelSet(dict(sorted(models.items())), size_groups, sorted(asset_paths), skipped)


def list_class_names(models: dict[str, list[MeshModel]]) -> list[str]:
    """Return the sorted classes of `models` and of their parts."""
    part_names = {name for variants in models.values() for model in variants for name in model.scene_object.part_names}
    return sorted({*models, *part_names})


def _assign_classes(source: Path, paths: list[Path]) -> dict[Path, str]:
    class_by_path = {
        path: normalize_class_name(path.stem if source in (path, path.parent) else path.relative_to(source).parts[0])
        for path in paths
        if path.suffix.lower() in MESH_SUFFIXES
    }
    if not 0 < len(class_by_path) <= MAX_FILES:
        raise InputError(
            f"{source} must hold 1 to {MAX_FILES} meshes ({', '.join(MESH_SUFFIXES)}), but holds {len(class_by_path)}; "
            "export CAD files in one of those formats"
        )
    return class_by_path


def _describe_unused(path: Path) -> dict[str, str]:
    if path.suffix.lower() in CAD_SUFFIXES:
        return {"file": str(path), "reason": "its format is not supported; export it as STEP, 3MF, GLB or STL"}
    return {"file": str(path), "reason": "it is neither a mesh nor the material or colour texture of one"}


def _resolve_class_keys(class_names: list[str], settings: RenderSettings) -> RenderSettings:
    """Return `settings` with `colours` and `units` keyed by class name, also where `format_class_key` spelled one."""
    keys = {name: format_class_key(name) for name in class_names}
    resolved = {}
    for field in ("colours", "units"):
        values = getattr(settings, field)
        if unknown := sorted(values.keys() - {*keys, *keys.values()}):
            suggestion = suggest_choice(unknown[0], keys.values())
            raise InputError(f"render.{field}: there is no class {unknown[0]}; {suggestion}")
        resolved[field] = {name: values[key] for name in class_names for key in (keys[name], name) if key in values}
    return settings.model_copy(update=resolved)


def _check_parts(models: dict[str, list[MeshModel]], settings: RenderSettings) -> None:
    part_classes = set(list_class_names(models)) - models.keys()
    for part in settings.parts:
        if part_classes.isdisjoint(f"{name}_{part}" for name in models):
            raise InputError(f"render.parts: no mesh has an object, group or material called {part}; an STL has none")


def _group_by_size(models: dict[str, list[MeshModel]]) -> list[list[str]]:
    """Return class names in groups whose lengths, in millimetres, are within `MAX_LENGTH_RATIO` of each other."""
    lengths = {name: sorted(model.length for model in variants) for name, variants in models.items()}
    groups: list[list[str]] = []
    for name in sorted(lengths, key=lengths.__getitem__):
        if lengths[name][-1] > MAX_LENGTH_RATIO * lengths[name][0]:
            raise InputError(
                f"The meshes of class {name} are {lengths[name][0]:.4g} to {lengths[name][-1]:.4g} mm long, over "
                f"{MAX_LENGTH_RATIO} times apart; export them in one unit, or as separate classes"
            )
        if not groups or lengths[name][-1] > MAX_LENGTH_RATIO * lengths[groups[-1][0]][0]:
            groups.append([])
        groups[-1].append(name)
    return [sorted(group) for group in groups]


def _scale_model(model: MeshModel, factor: float) -> MeshModel:
    return replace(model, scene_object=model.scene_object.transform(np.diag([factor, factor, factor, 1])))


def _build_model(file: MeshFile, name: str, settings: RenderSettings) -> MeshModel:
    """Return `file` as a model of the class `name`: centred, of length 1, and with `settings.up` along z."""
    class_colour = settings.colours.get(name)
    triangle_count = sum(len(piece.faces) for piece in file.pieces)
    surfaces = []
    is_uncoloured = []
    part_ids = []
    id_by_part: dict[tuple[str, str], int] = {}
    for piece in file.pieces:
        normalized = replace(piece, vertices=(piece.vertices - file.bounds.mean(axis=0)) / file.extents.max())
        max_triangles = max(MAX_RENDERED_TRIANGLES * len(piece.faces) // triangle_count, MIN_TRIANGLES_PER_PIECE)
        surface = build_surface(normalized, max_triangles)
        if class_colour:
            surface = replace(surface, tint=np.divide(class_colour, 255), texture=WHITE_TEXTURE)
        part = _find_part(piece, settings.parts)
        part_id = id_by_part.setdefault(part, len(id_by_part) + 1) if part else 0
        part_ids.append(np.full(len(surface.corners), part_id))
        surfaces.append(surface)
        is_uncoloured.append(piece.colours is None and piece.texture is None and not class_colour)
    scene_object = SceneObject.from_surfaces(surfaces, name)
    if id_by_part:
        part_names = tuple(f"{name}_{part_name}" for part_name, _ in id_by_part)
        scene_object = replace(scene_object, part_ids=np.concatenate(part_ids), part_names=part_names)
    rotation = align_z_axis(_parse_axis(settings.up or "z")).T
    return MeshModel(scene_object.transform(make_transform_from_rotation(rotation)), is_uncoloured)


def _parse_axis(axis: str) -> np.ndarray:
    """Return the unit vector of an axis such as `z` or `-y`."""
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis.startswith("-") else 1)


def _find_part(piece: MeshPiece, parts: list[str]) -> tuple[str, str] | None:
    """Return the entry of `parts` that `piece` belongs to, and its instance's name, which CAD programs number."""
    for instance_name in map(normalize_class_name, piece.names):
        for part in parts:
            if re.fullmatch(rf"(?i)(.*[\W_])?{re.escape(part)}([\W_].*|\d+)?", instance_name):
                return part, instance_name
    return None
