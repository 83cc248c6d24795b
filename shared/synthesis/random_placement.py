"""The in-hand paper's placement: cut-outs at random positions, subject to a limit on occlusion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .compositor import Canvas
from .scans import ScanBackground
from .settings import SynthSettings
from .sprites import SpriteAugmenter

MAX_PLACEMENT_ATTEMPTS = 30  # per object, before it is dropped

# Maps a sprite's height and width to the (x, y) of its top-left corner.
_PositionSampler = Callable[[int, int], tuple[int, int]]


@dataclass(frozen=True)
class RandomPlacer:
    """Pastes augmented cut-outs onto one canvas by rejection sampling."""

    canvas: Canvas
    augmenter: SpriteAugmenter
    settings: SynthSettings
    rng: np.random.Generator

    def paste_distractors(self, paths: list[str]) -> None:
        """Paste `distractor_count` unlabelled cut-outs anywhere in the image."""
        if not paths:
            return
        for _ in range(self.rng.integers(*self.settings.distractor_count, endpoint=True)):
            self._try_paste_cutout(paths, self._sample_image_position)

    def paste_objects(self, paths_by_class: dict[str, list[str]], scan: ScanBackground | None) -> dict[str, int]:
        """Paste objects on the foreground of `scan`, or anywhere. Return the `requested` and `placed` counts."""
        class_names = list(paths_by_class)
        requested_count = int(self.rng.integers(*self.settings.count or (0, 0), endpoint=True))
        sample_position = partial(scan.sample_position, self.rng) if scan else self._sample_image_position
        placed_count = 0
        for class_id in self.rng.integers(len(class_names), size=requested_count).tolist():
            class_name = class_names[class_id]
            placed_count += self._try_paste_cutout(paths_by_class[class_name], sample_position, class_name)
        return {"requested": requested_count, "placed": placed_count}

    def _sample_image_position(self, height: int, width: int) -> tuple[int, int]:
        # The sprite's one-pixel border may lie outside the image, so x ranges from -1 to image_width - width + 1.
        image_height, image_width = self.canvas.image.shape[:2]
        x = int(self.rng.random() * (image_width + 3 - width)) - 1
        y = int(self.rng.random() * (image_height + 3 - height)) - 1
        return x, y

    def _try_paste_cutout(
        self, paths: list[str], sample_position: _PositionSampler, class_name: str | None = None
    ) -> bool:
        path = paths[int(self.rng.random() * len(paths))]
        sprite = self.augmenter.sample_sprite(path, self.settings.augment, self.rng)
        max_occlusion = self.settings.get_max_occlusion(class_name)
        return any(
            self.canvas.try_paste(sprite, *sample_position(*sprite.mask.shape), class_name, max_occlusion)
            for _ in range(MAX_PLACEMENT_ATTEMPTS)
        )
