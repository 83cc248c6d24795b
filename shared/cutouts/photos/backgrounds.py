"""Extracts a background and distractors from a photo, apart from the region of its labelled objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from ...datasets.masks import Patch
from ...imaging.components import find_components
from ...imaging.image_io import downscale_image
from ...imaging.inpainting import inpaint_smoothly
from ...learning.foundation_models import SAM_MASK_SIZE, Sam, SamPrompt
from ..matting import MaskLogits, Matte, extract_matte_from_logits
from ..record import RejectedError
from .click_segmenter import find_interior_click

WORKING_SIZE_PX = 1024
# The margin around an object includes its shadow: some pixels, plus a fraction of the square root of its area.
MARGIN_PX = 4
MARGIN_FRACTION = 0.12
MAX_INPAINTED_FRACTION = 0.7
ILLUMINATION_KERNEL_DIVISOR = 24  # the blur kernel's side is the image's longer side divided by this
MAX_DISTRACTORS = 2  # per photo
MAX_BACKGROUND_SIMILARITY = 0.4  # of a distractor's patches
MIN_DISTRACTOR_PATCHES = 6
MIN_DISTRACTOR_FRACTION = 0.003  # of the photo's area
MAX_DISTRACTOR_FRACTION = 0.2
MIN_DISTRACTOR_PREDICTED_IOU = 0.85


def compute_object_region(
    image_shape: tuple[int, ...], objects: Sequence[Patch], part_like_patches: np.ndarray | None = None
) -> np.ndarray:
    """Return the mask, at most `WORKING_SIZE_PX` long, of a photo's `objects`, their shadows and `part_like_patches`.

    `part_like_patches` is a mask on the patch grid, of regions that may show another part.
    """
    max_scale = min(WORKING_SIZE_PX / max(image_shape[:2]), 1)
    size = np.maximum(np.rint(np.array(image_shape[1::-1]) * max_scale), 1).astype(int)
    scale = size[0] / image_shape[1]
    region = np.zeros(size[::-1], bool)
    for patch in objects:
        matrix = np.array([[scale, 0, patch.x * scale], [0, scale, patch.y * scale]])
        mask = cv2.warpAffine(patch.mask.view(np.uint8), matrix, size.tolist())
        margin = MARGIN_PX + MARGIN_FRACTION * np.count_nonzero(mask) ** 0.5
        region |= cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) < margin
    if part_like_patches is not None:
        dilated = cv2.dilate(part_like_patches.view(np.uint8), np.ones((3, 3), np.uint8))
        region |= cv2.resize(dilated, size.tolist()) > 0
    return region


def inpaint_background(image: np.ndarray, region: np.ndarray) -> np.ndarray | None:
    """Return `image` at the resolution of the mask `region`, with that region inpainted, or None if it is too large.

    The illumination is interpolated, and the texture is copied from beside the region.
    """
    if region.mean() > MAX_INPAINTED_FRACTION:
        return None
    pixels = cv2.resize(image, region.shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
    kernel_size = max(region.shape) // ILLUMINATION_KERNEL_DIVISOR + 1
    illumination = cv2.blur(inpaint_smoothly(pixels, ~region), (kernel_size, kernel_size))
    texture = np.where(region[..., None], 0, pixels - illumination)
    # A larger amplitude is an object's edge, whose copy would be a visible artefact.
    max_amplitude = np.percentile(np.abs(texture[~region][::7]), 90)
    is_missing = region.copy()
    for shift, axis in _list_copy_shifts(region):
        is_filled = is_missing & ~np.roll(is_missing, shift, axis)
        texture[is_filled] = np.roll(texture, shift, axis)[is_filled].clip(-max_amplitude, max_amplitude)
        is_missing &= ~is_filled
    return np.rint(illumination + texture).clip(0, 255).astype(np.uint8)


def _list_copy_shifts(region: np.ndarray) -> list[tuple[int, int]]:
    """Return (shift, axis) pairs for `np.roll`, those that overlap `region` least with itself first."""
    _, _, width, height = cv2.boundingRect(region.view(np.uint8))
    shifts = [
        (sign * side // divisor, axis)
        for divisor in (1, 2, 4)
        for axis, side in enumerate((height, width))
        for sign in (1, -1)
    ]
    return sorted(shifts, key=lambda shift: np.count_nonzero(region & np.roll(region, *shift)))


def extract_distractors(
    sam: Sam, image: np.ndarray, features: np.ndarray, object_region: np.ndarray
) -> Iterator[Matte]:
    """Yield cut-outs of objects outside `object_region` whose DINOv2 `features` differ from the background's."""
    points = _find_distractor_points(features, object_region)
    if not points:
        return
    image = downscale_image(image, WORKING_SIZE_PX)
    embedding = sam.embed_image(image)
    excluded = cv2.resize(object_region.view(np.uint8), (SAM_MASK_SIZE, SAM_MASK_SIZE)) > 0
    for point in points:
        predictions = sam.predict_masks(embedding, SamPrompt(point[None]))
        best = max(predictions, key=lambda prediction: prediction.predicted_iou)
        mask = best.logits > 0
        if (
            best.predicted_iou > MIN_DISTRACTOR_PREDICTED_IOU
            and MIN_DISTRACTOR_FRACTION < mask.mean() < MAX_DISTRACTOR_FRACTION
            and not (mask & excluded).any()
        ):
            with suppress(RejectedError):
                yield extract_matte_from_logits(image, MaskLogits(best.logits, slice(0, None), slice(0, None)))


def _find_distractor_points(features: np.ndarray, object_region: np.ndarray) -> list[np.ndarray]:
    """Return a normalized (x, y) inside each of the largest regions that are unlike the background."""
    grid_size = features.shape[1::-1]
    is_free = cv2.resize(object_region.astype(np.float32), grid_size, interpolation=cv2.INTER_AREA) == 0
    if not is_free.any():
        return []
    background = np.median(features[is_free], axis=0)
    similarities = cv2.medianBlur(features @ (background / np.linalg.norm(background)), 3)
    components = find_components(is_free & (similarities < MAX_BACKGROUND_SIMILARITY))
    labels_by_area = np.argsort(-components.areas[1:]) + 1
    labels = [label for label in labels_by_area if components.areas[label] >= MIN_DISTRACTOR_PATCHES]
    clicks = [find_interior_click(Patch(0, 0, components.labels == label)) for label in labels[:MAX_DISTRACTORS]]
    return [(np.array(click[:2]) + 0.5) / grid_size for click in clicks]
