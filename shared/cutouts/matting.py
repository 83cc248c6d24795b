"""Alpha matting: from a coarse or a known mask to an RGBA cut-out whose edges contain no background colour."""

from typing import NamedTuple

import cv2
import numpy as np

from ..datasets.masks import Patch
from ..imaging.components import find_components
from ..imaging.image_io import downscale_image
from ..imaging.inpainting import inpaint_smoothly
from .record import RejectedError

ALPHA_THRESHOLD = 128  # the lowest alpha of a pixel that belongs to the object's mask
WORKING_SIZE_PX = 1280  # the longer side at which alpha is estimated; a larger photo has no finer detail
MIN_FRAGMENT_FRACTION = 0.1  # of the area of an object that fills its bounding box
MIN_HOLE_FRACTION = 0.001  # of the object's area
MIN_LENGTH_PX = 12
# Colour and mask have equal weight where the squared contrast is NOISE_WEIGHT * variance + MIN_SQUARED_CONTRAST.
NOISE_WEIGHT = 8
MIN_SQUARED_CONTRAST = 400
MASK_BLUR_PX = 0.7
RIM_WIDTH_PX = 1.5


class MaskLogits(NamedTuple):
    """A low-resolution mask. `logits` are positive on the object, and cover `rows` and `columns` of the photo."""

    logits: np.ndarray
    rows: slice
    columns: slice


class Matte(NamedTuple):
    """An RGBA image, and the position (x, y) of its top-left corner in the source image."""

    rgba: np.ndarray
    x: int
    y: int

    @property
    def patch(self) -> Patch:
        """The binary mask in the source image."""
        return Patch(self.x, self.y, self.rgba[..., 3] >= ALPHA_THRESHOLD)


def add_alpha_channel(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the grey (H, W) or RGB `image` as RGBA, with the uint8 `alpha` (H, W)."""
    return cv2.merge([image] * (3 if image.ndim == 2 else 1) + [alpha])


def extract_matte_from_logits(image: np.ndarray, coarse_mask: MaskLogits) -> Matte:
    """Cut the object of `coarse_mask` out of the RGB `image`, refining its edges by colour.

    Raises `RejectedError` if the object is too small.
    """
    crop = image[coarse_mask.rows, coarse_mask.columns]
    pixels = downscale_image(crop, WORKING_SIZE_PX).astype(np.float32)
    mask = _remove_speckles(cv2.resize(coarse_mask.logits, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC) > 0)
    uncertainty_px = max(max(mask.shape) / len(coarse_mask.logits), 2)
    alpha = _estimate_alpha(pixels, mask, uncertainty_px)
    alpha *= cv2.dilate(_remove_speckles(alpha >= 0.5).view(np.uint8), np.ones((3, 3), np.uint8))
    return _make_matte(crop, np.rint(255 * alpha).astype(np.uint8), coarse_mask.columns.start, coarse_mask.rows.start)


def extract_matte_from_mask(image: np.ndarray, patch: Patch) -> Matte:
    """Cut the exact mask `patch` out of the RGB `image`. Raises `RejectedError` if it is empty or too small."""
    if not patch.mask.size:
        raise RejectedError("its mask is empty")
    return _make_matte(image[patch.slices], patch.mask * np.uint8(255), patch.x, patch.y)


def _estimate_alpha(pixels: np.ndarray, mask: np.ndarray, uncertainty_px: float) -> np.ndarray:
    """Return alpha from 0 to 1, for a `mask` whose boundary is accurate to `uncertainty_px`.

    Near the boundary, a pixel's colour is projected onto the line between the local foreground and background
    colours. Where those two are similar, the blurred mask is used instead.
    """
    is_foreground = _find_interior(_compute_boundary_distance(mask), uncertainty_px)
    is_background = _compute_boundary_distance(~mask) > uncertainty_px
    foreground, foreground_variance = _estimate_local_colour(pixels, is_foreground)
    background, background_variance = _estimate_local_colour(pixels, is_background)
    squared_contrast = np.square(foreground - background).sum(axis=2) + 1e-6
    projection = ((pixels - background) * (foreground - background)).sum(axis=2) / squared_contrast
    colour_alpha = _stretch_contrast(projection, gain=1.5).clip(0, 1)
    mask_alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), MASK_BLUR_PX)
    variance = foreground_variance + background_variance
    colour_weight = squared_contrast / (squared_contrast + NOISE_WEIGHT * variance + MIN_SQUARED_CONTRAST)
    alpha = _stretch_contrast(colour_weight * colour_alpha + (1 - colour_weight) * mask_alpha, gain=2)
    return np.where(is_foreground, 1, np.where(is_background, 0, alpha)).clip(0, 1).astype(np.float32)


def _stretch_contrast(alpha: np.ndarray, *, gain: float) -> np.ndarray:
    return (alpha - 0.5) * gain + 0.5


def _compute_boundary_distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def _find_interior(distances: np.ndarray, margin_px: float) -> np.ndarray:
    """Return the pixels that are more than `margin_px` inside a mask, and the centre line of its thinner parts."""
    kernel_size = 2 * int(margin_px) + 1
    local_maxima = cv2.dilate(distances, np.ones((kernel_size, kernel_size), np.uint8))
    return (distances > margin_px) | ((distances > 0) & (distances >= 0.8 * local_maxima))


def _estimate_local_colour(pixels: np.ndarray, is_known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean (H, W, 3) and the total variance (H, W) of the known pixels near each pixel."""
    moments = inpaint_smoothly(np.dstack([pixels, np.square(pixels).sum(axis=2)]), is_known)
    mean = moments[..., :3]
    return mean, (moments[..., 3] - np.square(mean).sum(axis=2)).clip(0)


def _remove_speckles(mask: np.ndarray) -> np.ndarray:
    """Remove small fragments, and fill small holes.

    A cable's mask is often fragmented, so the less of its bounding box a mask fills, the smaller the fragments kept.
    """
    area = np.count_nonzero(mask)
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    fragment_fraction = MIN_FRAGMENT_FRACTION * area / max(width * height, 1)
    for value, min_fraction in ((True, fragment_fraction), (False, MIN_HOLE_FRACTION)):
        components = find_components(mask == value)
        is_small = components.areas < min_fraction * area
        mask = mask ^ (is_small[components.labels] & (components.labels > 0))
    return mask


def _make_matte(image: np.ndarray, alpha: np.ndarray, x: int, y: int) -> Matte:
    """Crop `image`, which is at (x, y) in its source, to `alpha`, which covers it at any resolution."""
    alpha = cv2.resize(alpha, image.shape[1::-1])
    left, top, width, height = cv2.boundingRect(alpha)
    if max(width, height) < MIN_LENGTH_PX or alpha.max() < ALPHA_THRESHOLD:
        raise RejectedError(f"the part is under {MIN_LENGTH_PX} pixels long; take it from closer")
    window = np.s_[top : top + height, left : left + width]
    rgba = np.dstack([image[window], alpha[window]])
    rgba[..., :3] = _decontaminate_rim(rgba)
    return Matte(rgba, int(x + left), int(y + top))


def _decontaminate_rim(rgba: np.ndarray) -> np.ndarray:
    """Return RGB in which the outermost pixels, which contain background colour, take the colour from just inside."""
    size = rgba.shape[1::-1]
    downscaled = downscale_image(rgba, WORKING_SIZE_PX)
    is_opaque = np.pad(downscaled[..., 3] >= 0.9 * downscaled[..., 3].max(), 1)
    interior = _find_interior(_compute_boundary_distance(is_opaque), RIM_WIDTH_PX)[1:-1, 1:-1]
    extrapolated = np.rint(inpaint_smoothly(downscaled[..., :3].astype(np.float32), interior)).astype(np.uint8)
    rim = cv2.resize((~interior).view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.copyTo(cv2.resize(extrapolated, size), rim, rgba[..., :3].copy())
