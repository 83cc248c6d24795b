"""Segments an object with SAM, from a coarse localization or a labelled box."""

import cv2
import numpy as np

from ...geometry.boxes import compute_box_iou
from ...learning.foundation_models import MaskPrediction, Sam, SamPrompt
from ..matting import MaskLogits
from ..record import RejectedError
from .localization import CoarseLocalization
from .prompts import compute_colour_contrast, make_prompts, score_agreement

# SAM's crop extends beyond the object by a fraction of its size, plus a few patches.
CONTEXT_FRACTION = 0.3
CONTEXT_PATCHES = 2
# For a labelled box, the crop's half side is a multiple of the box's longer side.
BOX_CROP_RATIO = 3
MIN_BOX_CROP_RADIUS_PX = 32
MIN_PREDICTED_IOU = 0.7
MIN_AGREEMENT = 0.35
MIN_BOX_IOU = 0.6
MAX_BORDER_FRACTION = 0.15  # of the image's border that a mask may cover


def segment_localized_part(sam: Sam, image: np.ndarray, localization: CoarseLocalization) -> MaskLogits:
    """Segment the part in the RGB `image`. Raises `RejectedError` if its mask is unreliable or truncated.

    SAM's masks have only 256 pixels a side, so it gets a crop around the part, unless the part extends beyond that.
    """
    grid_size = localization.grid_size
    x, y, width, height = cv2.boundingRect(localization.mask.astype(np.uint8))
    margin = round(CONTEXT_FRACTION * max(width, height)) + CONTEXT_PATCHES
    start = np.maximum((x - margin, y - margin), 0)
    stop = np.minimum((x + width + margin, y + height + margin), grid_size)
    mask = _segment_crop(sam, image, localization, start, stop)
    is_inner_edge = np.append(start > 0, stop < grid_size)
    if _measure_edge_coverage(mask.logits)[is_inner_edge].any():
        mask = _segment_crop(sam, image, localization, np.zeros_like(grid_size), grid_size)
    if _measure_edge_coverage(mask.logits).mean() > MAX_BORDER_FRACTION:
        raise RejectedError("much of the part lies beyond the photo's edge; take it from farther away")
    return mask


def segment_boxes(sam: Sam, image: np.ndarray, boxes: np.ndarray) -> list[MaskLogits | None]:
    """Return the mask for each of the `boxes` (N, 4) in pixels, as (x0, y0, x1, y1), or None if it is unreliable.

    An embedding takes seconds, so the crop around a box is reused for all larger boxes inside it.
    """
    masks: dict[int, MaskLogits | None] = {}
    longer_sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    for crop_index in np.argsort(longer_sides).tolist():
        if crop_index in masks:
            continue
        centre = (boxes[crop_index, :2] + boxes[crop_index, 2:]) / 2
        radius = max(BOX_CROP_RATIO * longer_sides[crop_index], MIN_BOX_CROP_RADIUS_PX)
        start = np.maximum(centre - radius, 0).astype(int)
        stop = np.minimum(centre + radius, np.array(image.shape[1::-1])).astype(int)
        rows = slice(start[1], stop[1])
        columns = slice(start[0], stop[0])
        embedding = sam.embed_image(image[rows, columns])
        normalized_boxes = (boxes - np.tile(start, 2)) / np.tile(stop - start, 2)
        for index, box in enumerate(normalized_boxes):
            if index not in masks and (index == crop_index or (box.min() >= 0 and box.max() <= 1)):
                logits = _select_box_prediction(sam.predict_masks(embedding, SamPrompt(box=box)), box)
                masks[index] = None if logits is None else MaskLogits(logits, rows, columns)
    return [masks[index] for index in range(len(boxes))]


def _segment_crop(
    sam: Sam, image: np.ndarray, localization: CoarseLocalization, start: np.ndarray, stop: np.ndarray
) -> MaskLogits:
    """Segment the crop between the (column, row) positions `start` and `stop` on the patch grid."""
    corners = np.array([start, stop]) / localization.grid_size * image.shape[1::-1]
    (x0, y0), (x1, y1) = np.rint(corners).astype(int).tolist()
    patches = np.s_[start[1] : stop[1], start[0] : stop[0]]
    cropped = CoarseLocalization(localization.probabilities[patches], localization.mask[patches])
    return MaskLogits(_predict_best_mask(sam, image[y0:y1, x0:x1], cropped), slice(y0, y1), slice(x0, x1))


def _measure_edge_coverage(logits: np.ndarray) -> np.ndarray:
    """Return the fraction of the left, top, right and bottom edge that the mask covers."""
    return np.array([(edge > 0).mean() for edge in (logits[:, 0], logits[0], logits[:, -1], logits[-1])])


def _predict_best_mask(sam: Sam, image: np.ndarray, localization: CoarseLocalization) -> np.ndarray:
    """Return the logits that rank best by predicted IoU, agreement with `localization`, and support from the others."""
    embedding = sam.embed_image(image)
    contrast = compute_colour_contrast(image, localization)
    prompts = make_prompts(contrast, localization)
    predictions = [prediction for prompt in prompts for prediction in sam.predict_masks(embedding, prompt)]
    masks = np.array([prediction.logits > 0 for prediction in predictions])
    agreements = np.array([score_agreement(mask, contrast, localization) for mask in masks])
    scores = agreements * [prediction.predicted_iou for prediction in predictions]
    best_index = int(np.argmax(scores * (_compute_pairwise_iou(masks) @ scores) ** 0.5))
    if predictions[best_index].predicted_iou < MIN_PREDICTED_IOU or agreements[best_index] < MIN_AGREEMENT:
        raise RejectedError("its outline is unclear; put the part alone on a background of another colour")
    return predictions[best_index].logits


def _compute_pairwise_iou(masks: np.ndarray) -> np.ndarray:
    flattened = masks.reshape(len(masks), -1).astype(np.float32)
    intersections = flattened @ flattened.T
    areas = intersections.diagonal()
    return intersections / np.maximum(areas[:, None] + areas - intersections, 1)


def _select_box_prediction(predictions: list[MaskPrediction], box: np.ndarray) -> np.ndarray | None:
    """Return the logits of the prediction that best fills the normalized `box`, or None if it is unreliable."""
    best = max(predictions, key=lambda prediction: prediction.predicted_iou * _compute_bounds_iou(prediction, box))
    is_reliable = best.predicted_iou >= MIN_PREDICTED_IOU and _compute_bounds_iou(best, box) >= MIN_BOX_IOU
    return best.logits if is_reliable else None


def _compute_bounds_iou(prediction: MaskPrediction, box: np.ndarray) -> float:
    x, y, width, height = cv2.boundingRect((prediction.logits > 0).view(np.uint8))
    return float(compute_box_iou(np.array([x, y, x + width, y + height]) / len(prediction.logits), box))
