"""Interpolates the mask of a moving object between the UV frames before and after a regular frame."""

import cv2
import numpy as np

from ...datasets.masks import Patch
from ..record import RejectedError

MIN_AREA_RATIO = 0.7  # interpolated over original; the area vanishes if an object moves by more than its width
PREVIOUS_FRAME_WEIGHT = 0.99  # breaks ties in favour of the next frame, so a shift of one pixel loses no area


def interpolate_paint_maps(previous_map: np.ndarray, next_map: np.ndarray) -> np.ndarray:
    """Return the paint map halfway between two, by averaging each paint's signed distance fields.

    Raises `RejectedError` if a paint moved too far.
    """
    paint_map = np.zeros_like(next_map)
    for paint_number in range(1, max(previous_map.max(), next_map.max()) + 1):
        previous_mask = previous_map == paint_number
        next_mask = next_map == paint_number
        union = Patch(0, 0, previous_mask | next_mask).trimmed()
        if not union.mask.size:
            continue
        x0, y0, x1, y1 = union.box
        window = np.s_[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1]
        previous_distance = _compute_signed_distance(previous_mask[window])
        mask = PREVIOUS_FRAME_WEIGHT * previous_distance + _compute_signed_distance(next_mask[window]) > 0
        if np.count_nonzero(mask) < MIN_AREA_RATIO * min(np.count_nonzero(previous_mask), np.count_nonzero(next_mask)):
            raise RejectedError("the paint moved further than it is wide; move it more slowly")
        paint_map[window][mask] = paint_number
    return paint_map


def _compute_signed_distance(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the boundary of `mask`, positive inside it."""
    inside = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    outside = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    return np.where(mask, inside - 0.5, 0.5 - outside)
