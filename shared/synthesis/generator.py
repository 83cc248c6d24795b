"""Generates pasted images. Each one depends only on the sources, the settings, the seed, its split and its index."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial

import cv2
import numpy as np

from ..datasets.writer import DatasetSample, SampleBatch
from ..runtime.byte_limited_cache import ByteLimitedCache
from ..runtime.rng import derive_rng
from .backgrounds import Background, crop_randomly, load_background, read_native_size
from .compositor import Canvas
from .extension import GeometricPlacer, load_extension
from .random_placement import RandomPlacer
from .scans import ScanBackground
from .settings import SynthSettings
from .sources import SplitSources
from .sprites import CACHE_BYTES, SpriteAugmenter
from .staged.lighting import apply_camera_effects, camouflage_background
from .staged.scene import StagedScene
from .staged.warping import ImagePyramid
from .staging_settings import SceneAugmentation

TEXTURE_SIZE = (192, 192)  # of the backgrounds from which decoys are cut


@dataclass(frozen=True)
class PasteGenerator:
    """The picklable sample generator that `write_dataset` calls for each batch."""

    sources: dict[str, SplitSources] = field(compare=False)
    settings: SynthSettings = field(compare=False)
    size: tuple[int, int]
    is_grey: bool
    seed: int
    cache_key: str
    """Unique to a dataset. Generators that compare equal share their decoded files within a process."""

    def order_indices(self, split: str, image_count: int) -> list[int]:
        """Return the image indices grouped by background, so that each background is decoded about once."""
        background_count = len(self.sources[split].backgrounds)
        return sorted(range(image_count), key=lambda index: self._get_layout_index(index) % background_count)

    def __call__(self, batch: SampleBatch) -> Iterator[DatasetSample]:
        """Yield the batch's samples. A sample's image is valid only until the next one is requested."""
        backgrounds = self.sources[batch.split].backgrounds
        staging = self.settings.staging
        for image_index in batch.indices:
            layout_index = self._get_layout_index(image_index)
            rng = derive_rng(self.seed, "paste", batch.split, layout_index)
            background = backgrounds[layout_index % len(backgrounds)]
            if staging:
                yield from self._generate_staged(staging, image_index, batch.split, background, rng)
            else:
                yield from self._generate_at_native_scale(batch.split, background, rng)

    def _get_layout_index(self, image_index: int) -> int:
        """Consecutive images show the same layout, once in each blend mode."""
        return image_index // self.settings.blend_count

    def _generate_at_native_scale(
        self, split: str, background: Background, rng: np.random.Generator
    ) -> Iterator[DatasetSample]:
        """Yield one sample of random or geometric placement, and then restore the cached background."""
        settings = self.settings
        sources = self.sources[split]
        assets = _get_asset_cache(self)
        placement = assets.get_geometric_placer(split).sample_scan(rng) if settings.geometric else None
        if placement:
            scan = assets.load_scan(placement.path)
        elif settings.onto == "background":
            scan = None
        else:
            scan = assets.load_scan(str(rng.choice(sources.scans)))
        uses_background = scan is None or (settings.onto != "table" and rng.random() < settings.swap_background)
        if scan and not uses_background:
            image = scan.image
        else:
            image = crop_randomly(assets.load_background(background, self.size), self.size, rng)
        with Canvas(image) as canvas:
            if scan and uses_background:
                canvas.try_paste(scan.foreground, *scan.foreground_corner)
            random_placer = RandomPlacer(canvas, assets.augmenter, settings, rng)
            random_placer.paste_distractors(sources.distractors)
            if placement:
                counters = assets.get_geometric_placer(split).paste_objects(canvas, placement, settings, rng)
            else:
                counters = random_placer.paste_objects(sources.cutouts, scan)
            yield self._make_sample(image, canvas, counters)

    def _generate_staged(
        self, staging: SceneAugmentation, image_index: int, split: str, background: Background, rng: np.random.Generator
    ) -> Iterator[DatasetSample]:
        """Yield one sample with scene augmentation, and then restore the cached background."""
        sources = self.sources[split]
        assets = _get_asset_cache(self)
        size = self.size
        if staging.native_size and not self.settings.size:
            size = assets.read_native_size(background) or size

        def sample_texture(rng: np.random.Generator) -> np.ndarray:
            return assets.load_texture(sources.backgrounds[rng.integers(len(sources.backgrounds))])

        image = crop_randomly(assets.load_background(background, size), size, rng)
        if staging.look.camouflage and rng.random() < staging.look.camouflage:
            paths = sources.cutouts[str(rng.choice(list(sources.cutouts)))]
            thumbnail = assets.load_pyramid(paths[rng.integers(len(paths))]).levels[-1]
            image = camouflage_background(image, thumbnail, rng)
        with Canvas(image) as canvas:
            scene = StagedScene(
                canvas,
                self.settings,
                staging,
                blend_mode=staging.blends[image_index % len(staging.blends)],
                layout_rng=rng,
                blend_rng=derive_rng(self.seed, "blend", split, image_index),
            )
            counters = scene.paste_objects(sources.cutouts, sources.distractors, assets.load_pyramid, sample_texture)
            yield self._make_sample(apply_camera_effects(canvas.image, staging.look, rng), canvas, counters)

    def _make_sample(self, image: np.ndarray, canvas: Canvas, counters: dict[str, int]) -> DatasetSample:
        labels = canvas.compute_labels(with_masks=self.settings.task != "detect")
        return DatasetSample(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if self.is_grey else image, labels, counters)


class _AssetCache:
    """The files that this process has decoded for one dataset. It outlives a batch."""

    def __init__(self, generator: PasteGenerator) -> None:
        self._generator = generator
        self.augmenter = SpriteAugmenter(soft_edges=generator.settings.soft_edges)
        self.load_scan = ByteLimitedCache(partial(ScanBackground.load, size=generator.size), 2 * CACHE_BYTES)
        self.load_background = lru_cache(maxsize=1)(load_background)
        self.read_native_size = lru_cache(maxsize=1)(read_native_size)
        # No object is pasted larger than the image, so larger cut-outs are cached downscaled.
        self.load_pyramid = ByteLimitedCache(partial(ImagePyramid.load, max_side=max(generator.size)), 4 * CACHE_BYTES)
        self.load_texture = ByteLimitedCache(partial(load_background, size=TEXTURE_SIZE), CACHE_BYTES)
        self.get_geometric_placer = cache(self._create_geometric_placer)

    def _create_geometric_placer(self, split: str) -> GeometricPlacer:
        sources = self._generator.sources[split]
        return load_extension().create_geometric_placer(
            sources.cutouts, sources.scans, onto=self._generator.settings.onto, load_scan=self.load_scan
        )


_get_asset_cache = lru_cache(maxsize=1)(_AssetCache)
