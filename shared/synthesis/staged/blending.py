"""Blend modes for an object's edges. They change its colour and transmittance, but never its mask."""

import cv2
import numpy as np

from ..compositor import Sprite
from ..staging_settings import BlendMode

BORDER_PX = 6  # transparent margin around a sprite, into which blur spreads
EDGE_SIGMA_PX = 0.9
MAX_MOTION_BLUR_PX = 9


def blend_sprite(
    rgba: np.ndarray, sprite: Sprite, mode: BlendMode, background: np.ndarray, rng: np.random.Generator
) -> Sprite:
    """Apply `mode` to `sprite`, which was made from the premultiplied `rgba`.

    `background` is the RGB region below the sprite. Only the `poisson` mode reads it.
    """
    if mode == "none":
        opaque = cv2.cvtColor(rgba, cv2.COLOR_mRGBA2RGBA)
        opaque[..., 3] = 255
        blended = cv2.copyTo(opaque, sprite.mask.view(np.uint8))
    elif mode == "gaussian":
        blurred = cv2.GaussianBlur(rgba, (5, 5), EDGE_SIGMA_PX)
        interior = cv2.extractChannel(blurred, 3) == 255
        blended = cv2.copyTo(rgba, interior.view(np.uint8), blurred)
    elif mode == "motion":
        blended = cv2.filter2D(rgba, -1, _sample_motion_kernel(rng))
    else:
        blended = _clone_seamlessly(rgba, sprite, background)
    return Sprite.from_rgba(blended)._replace(mask=sprite.mask, area=sprite.area)


def _sample_motion_kernel(rng: np.random.Generator) -> np.ndarray:
    radius = int(rng.integers(1, MAX_MOTION_BLUR_PX // 2, endpoint=True))
    angle = rng.uniform(0, np.pi)
    offset = np.rint(radius * np.array([np.cos(angle), np.sin(angle)]))
    kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
    cv2.line(kernel, (radius - offset).astype(int).tolist(), (radius + offset).astype(int).tolist(), (1.0,))
    return kernel / kernel.sum()


def _clone_seamlessly(rgba: np.ndarray, sprite: Sprite, background: np.ndarray) -> np.ndarray:
    """Poisson-blend the object together with a margin whose colour is halfway between its own and the background's.

    Without the margin, an untextured object would vanish and keep its label. With it, the object takes on the
    background's lighting and keeps half of its contrast.
    """
    mask = sprite.mask.view(np.uint8)
    margin_colour = (np.array(cv2.mean(sprite.colour, mask)) + cv2.mean(background))[:3] / 2
    source = cv2.add(sprite.colour, cv2.transform(sprite.transmittance, np.diag(margin_colour / 255)))
    # OpenCV erodes the mask by 3 pixels, and aborts if it touches the border.
    clone_mask = np.pad(cv2.dilate(mask * 255, np.ones((9, 9), np.uint8))[1:-1, 1:-1], 1)
    x, y, width, height = cv2.boundingRect(clone_mask)
    cloned = cv2.seamlessClone(source, background, clone_mask, (x + width // 2, y + height // 2), cv2.NORMAL_CLONE)
    return cv2.cvtColor(np.dstack([cloned, rgba[..., 3]]), cv2.COLOR_RGBA2mRGBA)
