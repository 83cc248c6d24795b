"""Loads the user's background images, or generates procedural ones."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.image_io import read_image, read_image_size
from ..runtime.rng import derive_rng

GENERATED_BACKGROUND_COUNT = 60
MIN_NATIVE_SIDE_PX = 16
MAX_NATIVE_SIDE_PX = 2048
_COLOUR_GRID_SIDE = 6
_CHANNEL_STD = 25


class ProceduralBackground(NamedTuple):
    """Identifies one generated background."""

    seed: int
    background_index: int


Background = Path | ProceduralBackground


def load_background(background: Background, size: tuple[int, int]) -> np.ndarray:
    """Return an RGB image that covers `size` (width, height). A file is scaled with its aspect ratio preserved."""
    if isinstance(background, ProceduralBackground):
        return _generate_background(size, derive_rng(background.seed, "background", background.background_index))
    image = read_image(background, min_side_px=max(size))
    height, width = image.shape[:2]
    scale = max(size[0] / width, size[1] / height)
    # Keep at most twice `size`: an elongated image would be huge after upscaling.
    image = image[: int(2 * size[1] / scale) + 1, : int(2 * size[0] / scale) + 1]
    scaled_size = max(round(image.shape[1] * scale), size[0]), max(round(image.shape[0] * scale), size[1])
    return cv2.resize(image, scaled_size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def read_native_size(background: Background) -> tuple[int, int] | None:
    """Return a file's (width, height), limited to the supported range, or None for a procedural background."""
    if isinstance(background, ProceduralBackground):
        return None
    size = np.array(read_image_size(background))
    scale = min(MAX_NATIVE_SIDE_PX / size.max(), 1)
    width, height = np.rint(size * scale).clip(MIN_NATIVE_SIDE_PX).astype(int).tolist()
    return width, height


def crop_randomly(image: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a view of `size` (width, height) at a random position in `image`."""
    width, height = size
    y = rng.integers(image.shape[0] - height + 1)
    x = rng.integers(image.shape[1] - width + 1)
    return image[y : y + height, x : x + width]


def _generate_background(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Draw colour gradients, shapes and noise: edges and blobs that a detector must learn to ignore."""
    colours = np.array([_sample_colour(rng) for _ in range(_COLOUR_GRID_SIDE**2)], np.uint8)
    image = cv2.resize(colours.reshape(_COLOUR_GRID_SIDE, _COLOUR_GRID_SIDE, 3), size, interpolation=cv2.INTER_CUBIC)
    shape_count = rng.integers(5, 60)
    for _ in range(shape_count):
        _draw_random_shape(image, size, rng)
    return _add_coarse_noise(image, size, rng)


def _sample_colour(rng: np.random.Generator) -> list[float]:
    return np.clip(rng.uniform(0, 255) + rng.normal(0, _CHANNEL_STD, 3), 0, 255).tolist()


def _draw_random_shape(image: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> None:
    centre = rng.uniform(0, size)
    radius = max(size) * rng.uniform(0.1, 0.5) ** 2
    vertex_count = rng.integers(3, 7)
    vertices = rng.normal(centre, radius, (vertex_count, 2)).astype(np.int32)
    is_filled = rng.random() < 0.5
    colour = _sample_colour(rng)
    if is_filled:
        cv2.fillConvexPoly(image, cv2.convexHull(vertices), colour, cv2.LINE_AA)
    else:
        cv2.polylines(image, [vertices], False, colour, thickness=int(rng.integers(1, 9)), lineType=cv2.LINE_AA)


def _add_coarse_noise(image: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    width, height = size
    grain_px = rng.integers(2, 12)
    noise = rng.integers(0, 256, (height // grain_px + 1, width // grain_px + 1), np.uint8)
    weight = rng.uniform(0, 0.25)
    return cv2.addWeighted(image, 1, cv2.cvtColor(cv2.resize(noise, size), cv2.COLOR_GRAY2RGB), weight, -128 * weight)
