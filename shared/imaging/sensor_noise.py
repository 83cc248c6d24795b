"""Simulated camera sensor noise."""

from functools import cache

import cv2
import numpy as np

TILE_SIDE_PX = 256
TILE_MEAN = 128
TILE_STD = 32


def add_sensor_noise(image: np.ndarray, std: float, rng: np.random.Generator) -> np.ndarray:
    """Return the 8-bit RGB `image` plus Gaussian noise with a standard deviation of `std` grey levels."""
    height, width = image.shape[:2]
    top, left = rng.integers(TILE_SIDE_PX, size=2)
    tiles = cv2.repeat(_generate_noise_tile(), height // TILE_SIDE_PX + 2, width // TILE_SIDE_PX + 2)
    noise = tiles[top : top + height, left : left + width]
    return cv2.addWeighted(image, 1, noise, std / TILE_STD, -TILE_MEAN * std / TILE_STD)


@cache
def _generate_noise_tile() -> np.ndarray:
    """Return the tile that every image repeats, since sampling each pixel would take longer than compositing it."""
    # The cast truncates, which the added 0.5 turns into rounding.
    samples = np.random.default_rng(0).normal(TILE_MEAN + 0.5, TILE_STD, (TILE_SIDE_PX, TILE_SIDE_PX, 3))
    return samples.clip(0, 255).astype(np.uint8)
