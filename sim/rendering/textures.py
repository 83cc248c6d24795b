"""Procedural textures. All but `clutter` are pale, so that a tint sets their colour.

Each generator returns float RGB (H, W, 3) with a mean near 1.
"""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ...shared.runtime.rng import derive_rng

SIDE_PX = 384
VARIANTS_PER_KIND = 60
MEAN_LEVEL = 0.8  # of a pale texture, which leaves headroom for its highlights
OCTAVE_COUNT = 7
COARSEST_OCTAVE_SIDE = 3


def _sample_noise(rng: np.random.Generator, column_count: int, row_count: int | None = None) -> np.ndarray:
    """Return smooth noise, interpolated from a grid of standard normal values that is square by default."""
    grid = rng.standard_normal((row_count or column_count, column_count), np.float32)
    return cv2.resize(grid, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _sample_fractal_noise(rng: np.random.Generator, persistence: float) -> np.ndarray:
    """Return a sum of octaves of noise, each `persistence` times as strong as the next coarser one."""
    weights = persistence ** np.arange(float(OCTAVE_COUNT))
    noise = np.zeros((1, 1), np.float32)
    for octave, weight in enumerate(weights / np.linalg.norm(weights)):
        size = (COARSEST_OCTAVE_SIDE << octave,) * 2
        upsampled = cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
        noise = upsampled + float(weight) * rng.standard_normal(size, np.float32)
    return cv2.resize(noise, (SIDE_PX, SIDE_PX))


def _colourize(levels: np.ndarray, rng: np.random.Generator, warmth: float = 0.0) -> np.ndarray:
    """Convert grey `levels` to RGB with a drifting hue. With `warmth`, dark regions lose blue first, as in wood."""
    levels = np.maximum(levels, 0.02)
    drift = _sample_noise(rng, 5) * rng.uniform(0, 0.04)
    return np.dstack([levels ** (1 - warmth) * (1 + drift), levels, levels ** (1 + warmth) * (1 - drift)])


def _add_wear(levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return grey `levels` with stains, scratches and specks."""
    stain_field = _sample_fractal_noise(rng, 0.7) + 0.5 * _sample_noise(rng, 5, 40)
    threshold = rng.uniform(0.6, 3)
    sharpness = rng.uniform(1, 4)
    stains = np.clip((stain_field - threshold) * sharpness, 0, 1)
    levels = np.ascontiguousarray(levels * (1 - rng.uniform(-0.3, 0.8) * stains), np.float32)
    for _ in range(rng.integers(25)):
        start = rng.integers(SIDE_PX, size=2)
        end = start + rng.normal(0, (25, 4)).astype(int) * rng.integers(2)  # half of them are specks
        cv2.line(levels, start.tolist(), end.tolist(), (rng.uniform(0.2, 1.2),), int(rng.integers(1, 4)))
    return levels


def _generate_wood(rng: np.random.Generator) -> np.ndarray:
    """Return wood whose grain runs along the rows."""
    rings = np.linspace(0, rng.uniform(8, 50), SIDE_PX, dtype=np.float32)[:, None]
    rings = rings + _sample_noise(rng, 3, 8) * rng.uniform(0.3, 2.5) + 0.15 * _sample_noise(rng, 12, 40)
    knots = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for x, y, radius in rng.integers((0, 0, 2), (SIDE_PX, SIDE_PX, 9), (rng.integers(7), 3)).tolist():
        cv2.ellipse(knots, (x, y), (radius, 2 * radius), 0, 0, 360, (1,), cv2.FILLED)
    rings += 3 * cv2.blur(knots, (31, 31))
    fibres = _sample_noise(rng, 8, 200) * rng.uniform(0.02, 0.1) + _sample_noise(rng, 3, 20) * rng.uniform(0.02, 0.12)
    saw_marks = _sample_noise(rng, 160, 14) * rng.uniform(0, 0.2) ** 2
    roughness = saw_marks + _sample_fractal_noise(rng, 0.9) * rng.uniform(0.02, 0.1)
    levels = (1 - rng.uniform(0, 0.3) * (rings % 1) ** 2 + fibres + roughness) * (1 - 0.5 * cv2.blur(knots, (3, 3)))
    return _colourize(_add_wear(levels, rng), rng, rng.uniform(0, 0.4))


def _generate_plaster(rng: np.random.Generator) -> np.ndarray:
    return _colourize(1 + _sample_fractal_noise(rng, rng.uniform(0.4, 0.9)) * rng.uniform(0.005, 0.04), rng)


def _generate_concrete(rng: np.random.Generator) -> np.ndarray:
    levels = 1 + _sample_fractal_noise(rng, rng.uniform(0.6, 1.3)) * rng.uniform(0.03, 0.2)
    return _colourize(_add_wear(levels, rng), rng)


def _generate_tiles(rng: np.random.Generator) -> np.ndarray:
    """Return square tiles, or staggered bricks or floorboards."""
    row_count = rng.integers(1, 14)
    column_count = rng.integers(1, 6)
    if rng.random() < 0.6:
        row_count = column_count
    is_staggered = row_count != column_count
    y, x = np.indices((SIDE_PX, SIDE_PX), np.float32) / SIDE_PX
    y = y * row_count
    x = x * column_count + (np.floor(y) % 2) * 0.5 * is_staggered
    levels = 1 + rng.normal(0, rng.uniform(0, 0.12), (row_count, column_count + 1))[y.astype(int), x.astype(int)]
    joint_width = rng.uniform(1, 4) / SIDE_PX
    levels[(y % 1 < joint_width * row_count) | (x % 1 < joint_width * column_count)] = rng.uniform(0.3, 1.2)
    generate_material = _generate_wood if is_staggered and rng.random() < 0.5 else _generate_concrete
    return generate_material(rng) * levels[..., None]


def _generate_stones(rng: np.random.Generator) -> np.ndarray:
    """Return gravel or cobbles, as domed Voronoi cells."""
    non_seeds = (rng.random((SIDE_PX, SIDE_PX)) > rng.uniform(0.02, 0.12) ** 2).view(np.uint8)
    distances, nearest_seeds = cv2.distanceTransformWithLabels(non_seeds, cv2.DIST_L2, 3)
    cells = np.asarray(nearest_seeds, int)
    domes = np.clip(1.5 - distances / distances.mean(), 0, 0.5)
    relief = cv2.Sobel(domes, cv2.CV_32F, 0, 1) * rng.uniform(0, 0.6)
    levels = 0.8 + domes * rng.normal(rng.uniform(-0.3, 0.5), 0.4, cells.max() + 1)[cells] + relief
    return _generate_concrete(rng) * levels[..., None]


def _generate_clutter(rng: np.random.Generator) -> np.ndarray:
    """Return overlapping shapes of all sizes (a dead-leaves model), which have the statistics of a cluttered photo."""
    image = np.full((SIDE_PX, SIDE_PX, 3), rng.uniform(0, 1), np.float32)
    chroma = rng.uniform(0.02, 0.25)
    palette = rng.uniform(0, 1, (12, 1)) + rng.normal(0, chroma, (12, 3))
    for size in np.sort(SIDE_PX * 0.6 * rng.uniform(0.1, 1, rng.integers(15, 250)) ** 3)[::-1]:
        centre = rng.uniform(0, SIDE_PX, 2)
        colour = (rng.choice(palette) * rng.uniform(0.7, 1.1)).tolist()
        rectangle = (centre.tolist(), (size, size * rng.uniform(0.03, 1)), rng.choice([0, 90, rng.uniform(0, 180)]))
        if rng.random() < 0.3:
            cv2.ellipse(image, rectangle, colour, int(rng.choice([cv2.FILLED, cv2.FILLED, 2, 6])))
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(rectangle).astype(np.int32), colour)
    return image * (1.1 + 0.12 * _sample_fractal_noise(rng, 0.7)[..., None])


TEXTURE_GENERATORS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "wood": _generate_wood,
    "plaster": _generate_plaster,
    "concrete": _generate_concrete,
    "tiles": _generate_tiles,
    "stones": _generate_stones,
    "clutter": _generate_clutter,
}


@lru_cache(len(TEXTURE_GENERATORS) * VARIANTS_PER_KIND)
def generate_texture(kind: str, seed: int, split: str, variant: int) -> np.ndarray:
    """Return a cached 8-bit RGB texture of a `kind` in `TEXTURE_GENERATORS`. No two splits share one."""
    levels = TEXTURE_GENERATORS[kind](derive_rng(seed, "texture", kind, split, variant))
    return cv2.convertScaleAbs(np.maximum(levels, 0), alpha=255 * MEAN_LEVEL)
