"""Interactive segmentation with SAM: a part's mask from the user's clicks on its photo."""

import cv2
import numpy as np

from ...datasets.masks import Patch
from ...learning.foundation_models import Sam, SamPrompt
from ..matting import MaskLogits
from .segmentation import CONTEXT_FRACTION, MAX_BORDER_FRACTION

MIN_WHOLE_OBJECT_RATIO = 0.6  # of the area of the largest prediction
CONTEXT_PX = 8
Click = tuple[float, float, bool]  # x and y in the photo's pixels, and whether the point is on the part


class ClickSegmenter:
    """Segments the RGB `image`, or only the surroundings of the mask `focus` in it.

    The constructor embeds the image, which takes seconds. `predict_masks` is then fast.
    `top_left` and `bottom_right` are the (x, y) corners of the embedded `window`.
    """

    def __init__(self, sam: Sam, image: np.ndarray, focus: Patch | None = None) -> None:
        image_size = np.array(image.shape[1::-1])
        self.top_left = np.zeros_like(image_size)
        self.bottom_right = image_size
        if focus is not None:
            margin = round(CONTEXT_FRACTION * max(focus.mask.shape)) + CONTEXT_PX
            self.top_left = np.maximum(np.subtract(focus.box[:2], margin), 0)
            self.bottom_right = np.minimum(np.add(focus.box[2:], margin), image_size)
        self.window = np.s_[self.top_left[1] : self.bottom_right[1], self.top_left[0] : self.bottom_right[0]]
        self._sam = sam
        self._embedding = sam.embed_image(image[self.window])

    def predict_masks(self, clicks: list[Click]) -> list[MaskLogits]:
        """Return SAM's masks for `clicks`, best first. Clicks outside the window are ignored."""
        points = (np.array([click[:2] for click in clicks]) - self.top_left) / (self.bottom_right - self.top_left)
        in_window = np.all((points >= 0) & (points < 1), axis=1)
        points = points[in_window]
        is_positive = np.array([click[2] for click in clicks])[in_window]
        predictions = self._sam.predict_masks(self._embedding, SamPrompt(points[is_positive], points[~is_positive]))

        masks = np.array([prediction.logits > 0 for prediction in predictions])
        x, y = (points * masks.shape[1]).astype(int).T
        satisfied_counts = (masks[:, y, x] == is_positive).sum(axis=1)
        border_fractions = np.mean([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], axis=(0, 2))
        # SAM is most confident of a clicked chip, but the user means its whole board, and not the table.
        areas = masks.sum(axis=(1, 2)) * (border_fractions <= MAX_BORDER_FRACTION)
        is_whole_object = areas > MIN_WHOLE_OBJECT_RATIO * areas.max()
        predicted_ious = np.array([prediction.predicted_iou for prediction in predictions])
        order = np.lexsort([predicted_ious, is_whole_object, satisfied_counts])[::-1]
        return [MaskLogits(predictions[index].logits, *self.window) for index in order]


def find_interior_click(patch: Patch) -> Click:
    """Return a positive click at the pixel of `patch` that is farthest from its boundary."""
    distances = cv2.distanceTransform(np.pad(patch.mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = np.unravel_index(distances.argmax(), distances.shape)
    return float(patch.x + x), float(patch.y + y), True
