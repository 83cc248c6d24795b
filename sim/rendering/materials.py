"""Random colours, textures and finishes."""

import colorsys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...shared.imaging.image_io import downscale_image, read_image
from .scene import RenderSurface
from .textures import MEAN_LEVEL, VARIANTS_PER_KIND, generate_texture

PHOTO_SIDE_PX = 768
PHOTO_PROBABILITY = 0.5  # that a floor or a wall shows one of the user's images
WOOD_HUE_RANGE_DEG = (18, 42)
# The probability, saturation range and value range of fresh, seasoned, weathered and nearly black wood.
WOOD_KINDS = (
    (0.4, (0.15, 0.45), (0.7, 1)),
    (0.3, (0.3, 0.65), (0.4, 0.8)),
    (0.2, (0.03, 0.25), (0.35, 0.75)),
    (0.1, (0, 0.3), (0.15, 0.35)),
)


def sample_colour(rng: np.random.Generator, grey_probability: float = 0.6) -> np.ndarray:
    """Return an RGB tint for a pale texture. With `grey_probability` it is nearly grey, as most indoor objects are."""
    saturation = rng.uniform(0, 0.15) if rng.random() < grey_probability else rng.uniform(0.15, 0.9)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.12, 1))) / MEAN_LEVEL


def sample_wood_colour(rng: np.random.Generator) -> np.ndarray:
    """Return an RGB tint for one of `WOOD_KINDS`."""
    _, saturation_range, value_range = WOOD_KINDS[rng.choice(len(WOOD_KINDS), p=[kind[0] for kind in WOOD_KINDS])]
    saturation = rng.uniform(*saturation_range)
    value = rng.uniform(*value_range)
    hue = rng.uniform(*WOOD_HUE_RANGE_DEG) / 360
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value)) / MEAN_LEVEL


@dataclass(frozen=True)
class TextureLibrary:
    """The procedural textures of one split, and the user's `photos` for it."""

    seed: int
    split: str
    photos: tuple[Path, ...] = ()

    def sample_texture(self, rng: np.random.Generator, *kinds: str) -> np.ndarray:
        """Return a procedural texture of one of `kinds`. Repeating a kind makes it more likely."""
        kind = kinds[rng.integers(len(kinds))]
        return generate_texture(kind, self.seed, self.split, int(rng.integers(VARIANTS_PER_KIND)))

    def apply_random_texture(self, surface: RenderSurface, rng: np.random.Generator, *kinds: str) -> RenderSurface:
        """Return the floor or wall `surface` with one of the photos, or a tinted texture of one of `kinds`."""
        if self.photos and rng.random() < PHOTO_PROBABILITY:
            texture = _read_photo(self.photos[rng.integers(len(self.photos))])
            tint = np.full(3, rng.uniform(0.7, 1.1))
        else:
            kind = kinds[rng.integers(len(kinds))]
            texture = self.sample_texture(rng, kind)
            tint = _sample_tint(kind, rng)
        return replace(surface, texture=texture, tint=tint, gloss=rng.random() ** 2)


def _sample_tint(kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind == "clutter":
        return np.ones(3)
    return sample_wood_colour(rng) if kind == "wood" else sample_colour(rng, 0.8)


@lru_cache(200)
def _read_photo(path: Path) -> np.ndarray:
    return downscale_image(read_image(path, min_side_px=PHOTO_SIDE_PX), PHOTO_SIDE_PX)
