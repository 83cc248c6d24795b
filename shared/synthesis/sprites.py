"""Loads and augments cut-outs. Colour is premultiplied by alpha, so that resampling leaves no halo."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import InputError
from ..imaging.image_io import open_image, read_image
from ..runtime.byte_limited_cache import ByteLimitedCache
from .compositor import ALPHA_THRESHOLD, Sprite
from .settings import CutoutAugmentation

CACHE_BYTES = 150_000_000
MIN_BILINEAR_SCALE = 0.7  # bilinear sampling aliases when it shrinks an image more than this
_MIN_SIDE_PX = 3


def check_cutout(path: Path) -> None:
    """Raise `InputError` unless the file is an image with transparency and at least one opaque pixel."""
    with open_image(path) as image:
        if not image.has_transparency_data:
            raise InputError(f"{path} has no transparency, so it is not a cut-out; save it as an RGBA PNG")
        if np.asarray(image.convert("RGBA"))[..., 3].max() < ALPHA_THRESHOLD:
            raise InputError(f"{path} is fully transparent")


def read_premultiplied(path: Path, *, soft_edges: bool = True) -> np.ndarray:
    """Read a cut-out as premultiplied RGBA, cropped to the object plus a transparent 1-pixel border for blur."""
    rgba = read_image(path, "RGBA")
    if not soft_edges:
        rgba[..., 3] = (rgba[..., 3] >= ALPHA_THRESHOLD) * 255
    x, y, width, height = cv2.boundingRect(rgba[..., 3].copy())
    premultiplied = cv2.cvtColor(rgba[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA)
    return cv2.copyMakeBorder(premultiplied, 1, 1, 1, 1, cv2.BORDER_CONSTANT)


def compute_factor(uniform_sample: float, probability: float, bounds: tuple[float, float]) -> float:
    """Map one sample in [0, 1) to a factor that is uniform within `bounds` with `probability`, and 1 otherwise."""
    if uniform_sample >= probability:
        return 1.0
    return bounds[0] + uniform_sample / probability * (bounds[1] - bounds[0])


class _DecodedCutout(NamedTuple):
    rgba: np.ndarray
    mean_grey_level: float

    @property
    def nbytes(self) -> int:
        return self.rgba.nbytes


class SpriteAugmenter:
    """Makes augmented sprites from files. It caches resized versions, since each cut-out has only a few sizes."""

    def __init__(self, *, soft_edges: bool) -> None:
        self._soft_edges = soft_edges
        self._get_decoded = ByteLimitedCache(self._decode_cutout, CACHE_BYTES)
        self._get_resized = ByteLimitedCache(self._resize_cutout, CACHE_BYTES)

    def sample_sprite(self, path: str, augmentation: CutoutAugmentation, rng: np.random.Generator) -> Sprite:
        """Apply the paper's four random changes to a cut-out: scale, blur, brightness and contrast."""
        rgba, mean_grey_level = self._get_decoded(path)
        scale_sample, blur_sample, gain_sample, contrast_sample = rng.random(4).tolist()
        probability = augmentation.chance
        longer_side = round(max(rgba.shape[:2]) * compute_factor(scale_sample, probability, augmentation.scale))
        sprite = self._get_resized(path, longer_side, blur_sample < probability)
        gain = compute_factor(gain_sample, probability, augmentation.brightness)
        contrast = compute_factor(contrast_sample, probability, augmentation.contrast)
        if gain == contrast == 1:
            return sprite
        return sprite.adjust_levels(gain * contrast, gain * (1 - contrast) * mean_grey_level)

    def _decode_cutout(self, path: str) -> _DecodedCutout:
        rgba = read_premultiplied(Path(path), soft_edges=self._soft_edges)
        channel_sums = cv2.sumElems(rgba)
        return _DecodedCutout(rgba, 255 * sum(channel_sums[:3]) / 3 / channel_sums[3])

    def _resize_cutout(self, path: str, longer_side: int, is_blurred: bool) -> Sprite:
        rgba = self._get_decoded(path).rgba
        scale = longer_side / max(rgba.shape[:2])
        if scale != 1:
            size = max(round(rgba.shape[1] * scale), _MIN_SIDE_PX), max(round(rgba.shape[0] * scale), _MIN_SIDE_PX)
            interpolation = cv2.INTER_AREA if scale < MIN_BILINEAR_SCALE else cv2.INTER_LINEAR
            rgba = cv2.resize(rgba, size, interpolation=interpolation)
        if is_blurred:
            rgba = cv2.GaussianBlur(rgba, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)
        return Sprite.from_rgba(rgba)
