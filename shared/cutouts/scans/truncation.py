"""Detects objects that continue beyond the measured depth, whose field of view is often smaller than the image's."""

import cv2
import numpy as np

from ...imaging.components import find_components

MAX_MARGIN_FRACTION = 0.1  # of the image's side: the widest border without depth that needs no other evidence
MIN_BACKGROUND_FRACTION = 0.25  # of the image: with less, the background does not outline the sensor's field of view
MAX_PARALLAX_FRACTION = 0.02  # of the image's width: how far a near object's depth may extend beyond the background's
MIN_CONTACT_PX = 3
MAX_SPECKLE_AREA_PX = 16  # the area of an isolated false match


def is_truncated(mask: np.ndarray, is_measured: np.ndarray) -> bool:
    """Whether the object `mask` touches the border of the image, or of the pixels whose depth `is_measured`.

    Both arguments are boolean (H, W). A hole or a shadow with measured pixels beyond it is not a border.
    """
    if mask[[0, -1]].any() or mask[:, [0, -1]].any():
        return True
    components = find_components(is_measured)
    is_valid = is_measured & (components.areas > MAX_SPECKLE_AREA_PX)[components.labels]
    contact_count = 0
    for quarter_turns in range(4):
        rotated_mask = np.rot90(mask, quarter_turns)
        rotated_valid = np.rot90(is_valid, quarter_turns)
        width = rotated_valid.shape[1]
        first_columns = np.where(rotated_valid.any(axis=1), rotated_valid.argmax(axis=1), width)
        # The border pixel itself may be missing from the mask, as a point between two surfaces.
        is_contact = rotated_mask.any(axis=1) & (rotated_mask.argmax(axis=1) <= first_columns + 1)
        contact_columns = first_columns[is_contact & (first_columns < width)]
        margin = first_columns.min()
        if margin <= MAX_MARGIN_FRACTION * width and np.count_nonzero(contact_columns <= margin + 1) >= MIN_CONTACT_PX:
            return True
        contact_count += len(contact_columns)
    return contact_count >= MIN_CONTACT_PX and not _is_silhouetted(mask, is_valid)


def _is_silhouetted(mask: np.ndarray, is_valid: np.ndarray) -> bool:
    """Whether the object is in front of unmeasured space, such as a background that is out of the sensor's range."""
    background = is_valid & ~mask
    if background.mean() < MIN_BACKGROUND_FRACTION:
        return True
    # A rectangle, since a convex hull would exclude an object in a corner.
    corners = cv2.boxPoints(cv2.minAreaRect(cv2.findNonZero(background.view(np.uint8))))
    outside = cv2.fillConvexPoly(np.ones(mask.shape, np.uint8), np.rint(corners).astype(np.int32), (0,))
    return cv2.distanceTransform(outside, cv2.DIST_L2, 3)[mask].max() > MAX_PARALLAX_FRACTION * mask.shape[1]
