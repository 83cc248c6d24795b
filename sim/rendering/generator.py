"""Generate a dataset's labelled images from random arrangements, rooms, views and lighting."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from ...shared.datasets.records import Label
from ...shared.datasets.writer import DatasetSample, SampleBatch
from ...shared.runtime.rng import derive_rng
from ...shared.synthesis.render_settings import RenderSettings
from ...shared.synthesis.sprites import read_premultiplied
from .arrangers import ObjectArranger
from .labels import compute_labels
from .materials import TextureLibrary
from .photography import apply_camera_effects, sample_lighting, sample_view
from .renderer import get_renderer
from .room import sample_surroundings
from .scene import ObjectArrangement, RenderSurface, RenderView, SceneObject, compute_bounds, list_surfaces

MAX_VIEW_ATTEMPTS = 20
MIN_CAMERA_HEIGHT = 0.04
MIN_BEST_VISIBLE_FRACTION = 0.3
EMPTY_SCENE_PROBABILITY = 0.04
MAX_DISTRACTOR_COUNT = 3
DISTRACTOR_SIZE_RANGE = (0.1, 0.4)  # of the image's shorter side
MIN_OCCLUDING_ALPHA = 128


@dataclass(frozen=True)
class RenderScene:
    """An arrangement in its room.

    `objects` are the arrangement's, unless the scene is empty, and then the room's. `shell` is the walls and the floor.
    """

    arrangement: ObjectArrangement
    objects: list[SceneObject]
    shell: list[RenderSurface]

    @property
    def surfaces(self) -> list[RenderSurface]:
        """All that is drawn."""
        return list_surfaces(self.objects) + self.shell


@dataclass(frozen=True)
class RenderGenerator:
    """A `SampleGenerator`. Each image depends only on `seed`, its split and its index.

    `backgrounds` and `distractors` hold the user's image files by split.
    """

    arranger: ObjectArranger
    settings: RenderSettings
    seed: int
    backgrounds: dict[str, list[Path]] = field(default_factory=dict)
    distractors: dict[str, list[Path]] = field(default_factory=dict)

    def __call__(self, batch: SampleBatch) -> Iterator[DatasetSample]:
        """Yield the samples of `batch`. Each scene serves `settings.views` consecutive indices."""
        renderer = get_renderer()
        for scene_index, image_indices in groupby(batch.indices, lambda index: index // self.settings.views):
            scene = self.build_scene(batch.split, scene_index)
            renderer.set_surfaces(scene.surfaces)
            for index in image_indices:
                rng = derive_rng(self.seed, "view", batch.split, index)
                overlay = self._sample_overlay(batch.split, rng)
                occlusion_mask = None if overlay is None else overlay[..., 3] >= MIN_OCCLUDING_ALPHA
                view, labels = self.sample_labelled_view(scene, rng, occlusion_mask)
                image = renderer.render(view, sample_lighting(view, rng))
                if overlay is not None:
                    image = _composite_overlay(image, overlay)
                yield DatasetSample(apply_camera_effects(image, rng), labels)

    def build_scene(self, split: str, scene_index: int) -> RenderScene:
        """Return one scene of `split`. A few hold only the room, as negative examples."""
        rng = derive_rng(self.seed, "scene", split, scene_index)
        textures = self.get_textures(split)
        arrangement = self.arranger.arrange_scene(textures, rng)
        obstruction_count = int(rng.integers(*self.settings.obstructions, endpoint=True))
        room_objects, shell = sample_surroundings(compute_bounds(arrangement.objects), obstruction_count, textures, rng)
        is_empty = bool(room_objects) and rng.random() < EMPTY_SCENE_PROBABILITY
        return RenderScene(arrangement, room_objects if is_empty else arrangement.objects + room_objects, shell)

    def get_textures(self, split: str) -> TextureLibrary:
        """Return the textures and backgrounds of `split`."""
        return TextureLibrary(self.seed, split, tuple(self.backgrounds.get(split, ())))

    def sample_labelled_view(
        self, scene: RenderScene, rng: np.random.Generator, occlusion_mask: np.ndarray | None = None
    ) -> tuple[RenderView, list[Label]]:
        """Return a view from above the floor in which some object is well visible, and its labels.

        The last of `MAX_VIEW_ATTEMPTS` views is accepted regardless, and is raised above the floor.
        """
        has_masks = self.settings.task != "detect"
        is_empty = scene.objects[0].name is None
        for _ in range(MAX_VIEW_ATTEMPTS - 1):
            view = self._sample_view(scene.arrangement, rng)
            if view.T_base_cam[2, 3] <= MIN_CAMERA_HEIGHT:
                continue
            labels = compute_labels(scene.objects, view, masks=has_masks, occlusion_mask=occlusion_mask)
            if is_empty or any(label.visible_fraction > MIN_BEST_VISIBLE_FRACTION for label in labels):
                return view, labels
        view = self._sample_view(scene.arrangement, rng)
        view.T_base_cam[2, 3] = max(view.T_base_cam[2, 3], MIN_CAMERA_HEIGHT)
        return view, compute_labels(scene.objects, view, masks=has_masks, occlusion_mask=occlusion_mask)

    def _sample_view(self, arrangement: ObjectArrangement, rng: np.random.Generator) -> RenderView:
        bounds = arrangement.target_bounds[rng.integers(len(arrangement.target_bounds))]
        return sample_view(bounds, self.settings.size, arrangement.elevation_deg, self.settings.fill, rng)

    def _sample_overlay(self, split: str, rng: np.random.Generator) -> np.ndarray | None:
        """Return a premultiplied RGBA image of the user's distractors at random poses, or None if there are none."""
        if not (paths := self.distractors.get(split)):
            return None
        image_size = self.settings.size
        overlay = np.zeros((*image_size[::-1], 4), np.uint8)
        for _ in range(rng.integers(MAX_DISTRACTOR_COUNT + 1)):
            sprite = read_premultiplied(paths[rng.integers(len(paths))])
            scale = min(image_size) * rng.uniform(*DISTRACTOR_SIZE_RANGE) / max(sprite.shape[:2])
            sprite_size = [int(side * scale) + 1 for side in sprite.shape[1::-1]]
            sprite = cv2.resize(sprite, sprite_size, interpolation=cv2.INTER_AREA)
            matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)
            matrix[:, 2] = rng.uniform(0, image_size)
            warped = cv2.warpAffine(sprite, matrix, image_size)
            overlay = np.where(warped[..., 3:] > overlay[..., 3:], warped, overlay)
        return overlay


def _composite_overlay(image: np.ndarray, overlay: np.ndarray) -> np.ndarray:
    transparency = cv2.cvtColor(255 - overlay[..., 3], cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.multiply(image, transparency, scale=1 / 255), overlay[..., :3].copy())
