"""Drawing the axes of a coordinate frame on an image."""

import cv2
import numpy as np

AXIS_LENGTH = 0.03
AXIS_POINTS = AXIS_LENGTH * np.eye(4, 3, -1)  # the origin, then the tips of the x, y and z axes


def draw_axes(image: np.ndarray, pixels: np.ndarray) -> None:
    """Draw x in red, y in green and z in blue on an RGB `image`, in place. `pixels` (4, 2) projects `AXIS_POINTS`."""
    origin, *tips = pixels
    for tip, colour in zip(tips, 255 * np.eye(3), strict=True):
        cv2.polylines(image, [np.rint([origin, tip]).astype(np.int32)], False, colour.tolist(), 2, cv2.LINE_AA)
