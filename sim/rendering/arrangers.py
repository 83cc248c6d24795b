"""The sources of objects to render: the built-in pallets, or users' meshes."""

from pathlib import Path
from typing import Protocol

import numpy as np

from ...shared.synthesis.render_settings import RenderSettings
from .drop_simulation import select_hull_points, simulate_drop
from .materials import TextureLibrary
from .meshes import list_class_names, read_models
from .pallets import FACE_CLASS, PALLET_CLASS
from .primitives import sample_convex_points
from .room import sample_clutter_surface
from .scene import ObjectArrangement, SceneObject, compute_bounds
from .warehouse import WarehouseGenerator

OBSTRUCTION_SIZE_RANGE = (0.4, 1.3)
SPREAD_RATIO_RANGE = (0.3, 1)  # from a heap to well apart
PALLET_ARRANGEMENTS = {
    "single": WarehouseGenerator.arrange_single,
    "stacked": WarehouseGenerator.arrange_stacked,
    "racked": WarehouseGenerator.arrange_racked,
}


class ObjectArranger(Protocol):
    """Poses objects that are about 1 unit long on the floor."""

    class_names: list[str]
    """All classes, including those of parts."""
    object_class_names: list[str]
    """The classes of whole objects."""
    skipped: list[dict[str, str]]
    """The `file` and `reason` of each input that was not used."""
    asset_paths: list[Path]
    """The files besides the meshes on which the images depend."""

    def arrange_scene(self, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return the objects of one random scene."""
        ...

    def arrange_object(self, class_name: str, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return exactly one object, of one of `object_class_names`."""
        ...


class PalletArranger:
    """An `ObjectArranger` of pallets."""

    def __init__(self, settings: RenderSettings) -> None:
        self.class_names = [PALLET_CLASS, FACE_CLASS]
        self.object_class_names = [PALLET_CLASS]
        self.skipped: list[dict[str, str]] = []
        self.asset_paths: list[Path] = []
        self._arrangement_weights = settings.arrangements

    def arrange_scene(self, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return one of `settings.arrangements`, drawn by its weight."""
        weights = np.array(list(self._arrangement_weights.values()))
        kind = rng.choice(list(self._arrangement_weights), p=weights / weights.sum())
        return PALLET_ARRANGEMENTS[kind](WarehouseGenerator(textures, rng))

    def arrange_object(self, class_name: str, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return one pallet at the origin."""
        objects = [WarehouseGenerator(textures, rng).sample_pallet()]
        return ObjectArrangement(objects, [compute_bounds(objects)], (0, 90))


class MeshArranger:
    """An `ObjectArranger` that drops the meshes in `source` on the floor."""

    def __init__(self, source: Path, settings: RenderSettings) -> None:
        model_set = read_models(source, settings)
        self.class_names = list_class_names(model_set.models)
        self.object_class_names = list(model_set.models)
        self.skipped = model_set.skipped
        self.asset_paths = model_set.asset_paths
        self._settings = settings
        self._size_groups = model_set.size_groups
        self._models_with_hulls = {
            name: [(model, select_hull_points(model.scene_object)) for model in variants]
            for name, variants in model_set.models.items()
        }

    def arrange_scene(self, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return `settings.count` objects of one size group, among `settings.obstructions` unlabelled solids."""
        object_count = int(rng.integers(*self._settings.count, endpoint=True))
        obstruction_count = int(rng.integers(*self._settings.obstructions, endpoint=True))
        group = self._sample_size_group(rng)
        class_names = [group[index] for index in rng.integers(len(group), size=object_count)]
        return self._drop_objects(class_names, obstruction_count, textures, rng)

    def arrange_object(self, class_name: str, textures: TextureLibrary, rng: np.random.Generator) -> ObjectArrangement:
        """Return one object of `class_name` at rest on the floor."""
        return self._drop_objects([class_name], 0, textures, rng)

    def _sample_size_group(self, rng: np.random.Generator) -> list[str]:
        """Draw a group in proportion to its class count, so that all classes are equally frequent."""
        if len(self._size_groups) == 1:
            return self._size_groups[0]
        class_name = self.object_class_names[rng.integers(len(self.object_class_names))]
        return next(group for group in self._size_groups if class_name in group)

    def _drop_objects(
        self, class_names: list[str], obstruction_count: int, textures: TextureLibrary, rng: np.random.Generator
    ) -> ObjectArrangement:
        models = []
        hulls = []
        for name in class_names:
            variants = self._models_with_hulls[name]
            model, hull = variants[rng.integers(len(variants))]
            models.append(model)
            hulls.append(hull)
        obstructions = [
            sample_convex_points(rng.uniform(*OBSTRUCTION_SIZE_RANGE), rng) for _ in range(obstruction_count)
        ]
        concrete = textures.sample_texture(rng, "concrete")
        objects = [model.sample_finish(textures, rng) for model in models]
        objects += [
            SceneObject.from_surfaces([sample_clutter_surface(points, [concrete], rng)]) for points in obstructions
        ]
        is_upright = [self._settings.up is not None] * len(models) + [False] * obstruction_count
        spread = np.sqrt(sum(model.length**2 for model in models) + obstruction_count) * rng.uniform(
            *SPREAD_RATIO_RANGE
        )
        poses = simulate_drop([*hulls, *obstructions], is_upright, spread, rng)
        objects = [scene_object.transform(pose) for scene_object, pose in zip(objects, poses, strict=True)]
        # The camera aims at all labelled objects, or at about half of them.
        target_bounds = [compute_bounds(objects[: len(models)]), compute_bounds(objects[: len(models) // 2 + 1])]
        return ObjectArrangement(objects, target_bounds, self._settings.elevation_deg)


def create_arranger(settings: RenderSettings) -> ObjectArranger:
    """Return the arranger of `settings.meshes`, or else that of pallets."""
    return MeshArranger(settings.meshes, settings) if settings.meshes else PalletArranger(settings)
