"""Post-processing of a YOLO network's raw output: non-maximum suppression, and masks as cropped logits."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate, one_hot

from ...datasets.masks import Patch
from ...errors import InputError
from ..predictions import Predictions
from .upstream import DetectionPredictor, non_max_suppression, scale_boxes

UNLIMITED = 2**30
CANDIDATES_PER_DETECTION = 300  # before NMS, where the caller limits the detections
WEAK_SCORE = 0.05
CONFIDENT_SCORE = 0.25
MASK_NMS_IOU = 0.5
BOX_NMS_IOU_WITH_MASKS = 0.95  # crossing cables have nearly the same box, so their masks decide
LOGIT_MARGIN_CELLS = 2
CERTAIN_LOGIT = 20


class ArrayPredictor(DetectionPredictor):
    """Leaves the output for the last image in `predictions`, without upsampling every mask to the image's size.

    `multi_label` and `max_per_class` are those of `PredictionOptions`.
    """

    multi_label = False
    max_per_class: int | None = None
    predictions: Predictions
    model: Any

    def postprocess(self, preds: Any, img: Any, orig_imgs: Any, **kwargs: Any) -> Any:
        if self.args.task == "semantic":
            probabilities = _compute_class_probabilities(preds, len(self.model.names), img.shape[2:])
            self.predictions = Predictions(np.empty((0, 6)), class_probabilities=probabilities)
        else:
            self.predictions = self._decode_instances(preds, img.shape[2:], orig_imgs[0].shape[:2])
        return self.construct_results([torch.empty(0, 6)], img, orig_imgs)

    def _decode_instances(self, output: Any, input_shape: Any, image_shape: tuple[int, int]) -> Predictions:
        """`input_shape` is the height and width of the network's input, to which the image was letterboxed."""
        if self.args.task != "segment":
            rows = self._suppress_duplicate_boxes(output, self.args.iou, input_shape)
            return Predictions(_map_rows_to_image(rows, input_shape, image_shape))
        output, prototypes = output[0] if isinstance(output[0], tuple) else output
        rows = self._suppress_duplicate_boxes(output, BOX_NMS_IOU_WITH_MASKS, input_shape)
        grid_scale = prototypes.shape[-1] / input_shape[1]
        rows, logits, origins = _suppress_duplicate_masks(rows, prototypes[0].float(), grid_scale, self.max_per_class)
        height, width = image_shape
        letterbox_scale = min(input_shape[0] / height, input_shape[1] / width)
        padding = (np.array(input_shape[::-1]) - (width * letterbox_scale, height * letterbox_scale)) / 2
        return Predictions(
            _map_rows_to_image(rows, input_shape, image_shape),
            logits,
            gain=letterbox_scale * grid_scale,
            shift=tuple(padding * grid_scale),
            origins=origins,
        )

    def _suppress_duplicate_boxes(self, output: Any, iou: float, input_shape: Any) -> Any:
        """Return rows of x0, y0, x1, y1, score, class id and any mask coefficients, by falling score."""
        is_end_to_end = getattr(self.model, "end2end", False)
        if is_end_to_end:
            check_capacity(output[0][..., 4].flatten().cpu().numpy(), self.args.conf)
        return non_max_suppression(
            output,
            conf_thres=self.args.conf,
            iou_thres=iou,
            max_det=UNLIMITED,
            max_nms=CANDIDATES_PER_DETECTION * self.max_per_class if self.max_per_class else UNLIMITED,
            max_wh=4 * max(input_shape),  # the offset that keeps classes from suppressing each other
            nc=len(self.model.names),
            multi_label=self.multi_label,
            end2end=is_end_to_end,
        )[0]


def check_capacity(scores: np.ndarray, min_score: float) -> None:
    """Raise `InputError` if all the `scores` of a model with a fixed number of outputs are confident detections."""
    if scores.min() >= max(min_score, CONFIDENT_SCORE):
        raise InputError(
            f"This model outputs at most {len(scores)} objects, and the image may have more; use a model with NMS"
        )


def _map_rows_to_image(rows: Any, input_shape: Any, image_shape: tuple[int, int]) -> np.ndarray:
    rows[:, :4] = scale_boxes(input_shape, rows[:, :4], image_shape)
    return rows[:, :6].cpu().numpy().astype(float)


def _compute_class_probabilities(output: Any, class_count: int, shape: tuple[int, int]) -> np.ndarray:
    """Return the probability of the background and of each class at each pixel of the network's input."""
    logits = (output[0] if isinstance(output, tuple | list) else output)[0]
    if logits.ndim == 2:  # an exported model outputs class ids
        logits = CERTAIN_LOGIT * one_hot(logits.long(), max(class_count, 2)).permute(2, 0, 1)
    elif class_count == 1:
        logits = torch.cat([torch.zeros_like(logits), logits])
    probabilities = interpolate(logits[None].float(), shape, mode="bilinear")[0].softmax(0)
    return probabilities.roll(int(class_count > 1), 0).cpu().numpy()  # with several classes, the background was last


def _suppress_duplicate_masks(
    rows: torch.Tensor, prototypes: torch.Tensor, grid_scale: float, max_per_class: int | None
) -> tuple[torch.Tensor, list[np.ndarray], list[tuple[int, int]]]:
    """Apply non-maximum suppression by mask IoU within each class. `grid_scale` is prototype cells per input pixel.

    Returns the kept rows, their logits cropped around each box, and the origins of those crops.
    """
    candidates = rows.cpu().numpy()
    planes = prototypes.cpu().numpy()
    grid_size = planes.shape[:0:-1] * 2
    boxes = np.clip(candidates[:, :4] * grid_scale + (0, 0, 1, 1), 0, grid_size).astype(int)
    is_kept = np.zeros(len(candidates), bool)
    patches: dict[int, Patch] = {}
    class_counts = Counter()
    logits = []
    origins = []
    for index, (row, box) in enumerate(zip(candidates, boxes, strict=True)):
        score, class_id = row[4:6]
        if max_per_class and class_counts[class_id] >= max_per_class and score < WEAK_SCORE:
            continue
        x0, y0, x1, y1 = box.tolist()
        left = max(x0 - LOGIT_MARGIN_CELLS, 0)
        top = max(y0 - LOGIT_MARGIN_CELLS, 0)
        crop = np.tensordot(row[6:], planes[:, top : y1 + LOGIT_MARGIN_CELLS, left : x1 + LOGIT_MARGIN_CELLS], 1)
        patch = Patch(x0, y0, crop[y0 - top : y1 - top, x0 - left : x1 - left] > 0)
        kept_indices = np.flatnonzero(is_kept)
        overlaps = np.all((boxes[kept_indices, :2] < box[2:]) & (boxes[kept_indices, 2:] > box[:2]), axis=1)
        neighbors = kept_indices[overlaps & (candidates[kept_indices, 5] == class_id)]
        if patch.mask.any() and all(_compute_mask_iou(patch, patches[other]) <= MASK_NMS_IOU for other in neighbors):
            is_kept[index] = True
            patches[index] = patch
            class_counts[class_id] += 1
            logits.append(crop)
            origins.append((left, top))
    return rows[list(patches)], logits, origins


def _compute_mask_iou(first: Patch, second: Patch) -> float:
    """Return the IoU of two masks whose boxes overlap."""
    x0 = max(first.x, second.x)
    y0 = max(first.y, second.y)
    x1, y1 = np.minimum(first.box[2:], second.box[2:]).astype(int)
    crops = [patch.mask[y0 - patch.y : y1 - patch.y, x0 - patch.x : x1 - patch.x] for patch in (first, second)]
    intersection = np.count_nonzero(crops[0] & crops[1])
    return float(intersection / (np.count_nonzero(first.mask) + np.count_nonzero(second.mask) - intersection))
