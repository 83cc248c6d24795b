"""Scans as backgrounds. A scan's alpha channel marks its foreground: the fixture that objects are pasted onto."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.image_io import read_image
from .compositor import Sprite


class ScanBackground(NamedTuple):
    """A scan, cropped or padded to the dataset's image size. All positions are (x, y) in pixels."""

    image: np.ndarray
    crop_origin: tuple[int, int]
    """The top-left corner of `image` in the full scan."""
    foreground: Sprite
    foreground_corner: tuple[int, int]
    """The top-left corner of `foreground` in `image`."""
    foreground_pixels: np.ndarray
    """(N, 2): the position of each foreground pixel in `image`."""

    @classmethod
    def load(cls, path: str, size: tuple[int, int]) -> ScanBackground:
        """Crop or pad the scan to `size` around its foreground. Scaling it would mismatch the cut-outs' scale."""
        rgba = read_image(Path(path), "RGBA")
        x, y, width, height = _find_foreground_box(rgba)
        left = max(min(x + (width - size[0]) // 2, rgba.shape[1] - size[0]), 0)
        top = max(min(y + (height - size[1]) // 2, rgba.shape[0] - size[1]), 0)
        rgba = rgba[top : top + size[1], left : left + size[0]]
        rgba = cv2.copyMakeBorder(rgba, 0, size[1] - rgba.shape[0], 0, size[0] - rgba.shape[1], cv2.BORDER_CONSTANT)
        x, y, width, height = _find_foreground_box(rgba)
        foreground = Sprite.from_rgba(cv2.cvtColor(rgba[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA))
        foreground_pixels = np.argwhere(foreground.mask.T) + np.array([x, y])
        return cls(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), (left, top), foreground, (x, y), foreground_pixels)

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of `image`."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def nbytes(self) -> int:
        return self.image.nbytes + self.foreground.nbytes + self.foreground_pixels.nbytes

    def sample_position(self, rng: np.random.Generator, height: int, width: int) -> tuple[int, int]:
        """Return the top-left corner that centres a sprite of this size on a random foreground pixel."""
        x, y = self.foreground_pixels[int(rng.random() * len(self.foreground_pixels))].tolist()
        return x - width // 2, y - height // 2


def _find_foreground_box(rgba: np.ndarray) -> tuple[int, int, int, int]:
    """Return the foreground's (x, y, width, height), or the whole image if it has no foreground."""
    x, y, width, height = cv2.boundingRect(rgba[..., 3].copy())
    return (x, y, width, height) if width else (0, 0, rgba.shape[1], rgba.shape[0])
