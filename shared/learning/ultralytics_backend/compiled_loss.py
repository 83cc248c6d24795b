"""ultralytics' detection loss and its gradient, compiled for the CPU.

The upstream code makes hundreds of passes over every anchor, although few anchors lie within an object. With a small
network, that is a fifth of a training step.

A network predicts each side of a box (left, top, right, bottom) as logits over distances of 0, 1, 2... strides from its
anchor. A row of `targets` is a box (x0, y0, x1, y1), then the width, height and minimum stride that limit its candidate
anchors.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import njit
from torch.nn.functional import binary_cross_entropy_with_logits

from .upstream import make_anchors, xywh2xyxy

EPSILON = 1e-7
FINITE_DIFFERENCE_STEP = 1e-6
ASSIGNER_EPSILON = 1e-9
# The rows of the assigner's state: the object that selected an anchor, and the object that overlaps it most.
SELECTED = 0
BEST_OVERLAP = 1
_compile = njit(cache=True, error_model="numpy", fastmath={"contract", "arcp", "afn"})


class CompiledLoss:
    """Replaces a `v8DetectionLoss` that uses distribution focal loss (DFL), and takes its hyperparameters."""

    def __init__(self, upstream_loss: Any) -> None:
        assigner = upstream_loss.assigner
        self._upstream = upstream_loss
        self._assigner_parameters = (assigner.topk, float(assigner.alpha), float(assigner.beta))

    def __call__(self, output: dict[str, Any], batch: dict[str, Any]) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """Return the box, class and DFL losses of the whole batch, and their means by name."""
        upstream = self._upstream
        side_logits = output["boxes"]
        class_logits = output["scores"]
        anchors, strides = make_anchors(output["feats"], upstream.stride)
        boxes = xywh2xyxy(batch["bboxes"]) * torch.tensor(2 * batch["img"].shape[:1:-1])
        sizes = boxes[:, 2:] - boxes[:, :2]
        min_strides = upstream.assigner.widen_thin_boxes(sizes, 1)  # also modifies `sizes`
        targets = torch.hstack([boxes, sizes, min_strides])
        tensors = side_logits, class_logits, anchors * strides, strides[:, 0], batch["batch_idx"], batch["cls"][:, 0]
        arguments: Any = [
            *(tensor.detach().numpy() for tensor in (*tensors, targets)),
            self._assigner_parameters,
            (float(upstream.hyp.box), float(upstream.hyp.dfl)),
        ]
        target_scores, side_gradients, box_loss, dfl_loss = _compute_box_losses(*arguments)
        # Its value is subtracted again; its gradient is that of the box and DFL losses together.
        surrogate = torch.dot(side_logits.flatten(), torch.from_numpy(side_gradients).flatten())
        entropy = binary_cross_entropy_with_logits(class_logits, torch.from_numpy(target_scores), reduction="sum")
        class_loss = upstream.hyp.cls * entropy
        losses = torch.stack([surrogate - surrogate.detach() + box_loss, class_loss, class_loss.new_tensor(dfl_loss)])
        losses = losses / max(float(target_scores.sum()), 1)
        return losses * len(class_logits), dict(zip(upstream.loss_names, losses.detach(), strict=True))


@_compile
def _compute_ciou(a: np.ndarray, b: np.ndarray, aspect_weight: float = -1.0) -> tuple[float, float]:
    """Return the complete IoU of two boxes, and the weight of its aspect ratio penalty, computed unless it is given."""
    width_a = a[2] - a[0]
    height_a = a[3] - a[1] + EPSILON
    width_b = b[2] - b[0]
    height_b = b[3] - b[1] + EPSILON
    intersection = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    iou = intersection / (width_a * height_a + width_b * height_b - intersection + EPSILON)
    diagonal_squared = (max(a[2], b[2]) - min(a[0], b[0])) ** 2 + (max(a[3], b[3]) - min(a[1], b[1])) ** 2 + EPSILON
    distance_squared = ((b[0] + b[2] - a[0] - a[2]) ** 2 + (b[1] + b[3] - a[1] - a[3]) ** 2) / 4
    angle = math.atan2(width_b * height_a - width_a * height_b, height_a * height_b + width_a * width_b)
    aspect_penalty = (2 / math.pi * angle) ** 2
    if aspect_weight < 0:
        aspect_weight = aspect_penalty / (1 - iou + aspect_penalty + EPSILON)
    return iou - distance_squared / diagonal_squared - aspect_weight * aspect_penalty, aspect_weight


@_compile
def _decode_box(
    side_logits: np.ndarray, anchor: np.ndarray, stride: float, probabilities: np.ndarray, box: np.ndarray
) -> None:
    """Fill in `probabilities` (4, bins), the softmax of one anchor's `side_logits`, and `box`, their expected value."""
    bin_count = probabilities.shape[1]
    for side in range(4):
        max_logit = side_logits[side * bin_count]
        total = 0.0
        distance = 0.0
        for bin_index in range(bin_count):
            max_logit = max(max_logit, side_logits[side * bin_count + bin_index])
        for bin_index in range(bin_count):
            probabilities[side, bin_index] = math.exp(side_logits[side * bin_count + bin_index] - max_logit)
            total += probabilities[side, bin_index]
        for bin_index in range(bin_count):
            probabilities[side, bin_index] /= total
            distance += bin_index * probabilities[side, bin_index]
        box[side] = anchor[side % 2] + (-1 if side < 2 else 1) * distance * stride


@_compile
def _assign_anchors(
    side_logits: np.ndarray,
    class_logits: np.ndarray,
    anchors: np.ndarray,
    strides: np.ndarray,
    classes: np.ndarray,
    targets: np.ndarray,
    assigner_parameters: tuple[int, float, float],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply task-aligned assignment to one image. Returns the foreground anchors, their objects and target scores."""
    top_k, alpha, beta = assigner_parameters
    anchor_count = len(anchors)
    selection_counts = np.zeros(anchor_count, np.int64)
    candidates = np.empty(anchor_count, np.int64)
    candidate_metrics = np.empty(anchor_count)
    candidate_ious = np.empty(anchor_count)
    objects = np.zeros((2, anchor_count), np.int64)
    ious = np.zeros((2, anchor_count))
    metrics = np.zeros((2, anchor_count))
    probabilities = np.empty((4, len(side_logits) // 4))
    box = np.empty(4)
    for object_index, target in enumerate(targets):
        x = (target[0] + target[2]) / 2
        y = (target[1] + target[3]) / 2
        half_width = target[4] / 2
        half_height = target[5] / 2
        candidate_count = 0
        for anchor in range(anchor_count):
            if (
                abs(anchors[anchor, 1] - y) < half_height
                and abs(anchors[anchor, 0] - x) < half_width
                and strides[anchor] >= target[6]
            ):
                _decode_box(side_logits[:, anchor], anchors[anchor], strides[anchor], probabilities, box)
                iou = max(_compute_ciou(target, box)[0], 0.0)
                score = 1 / (1 + math.exp(-class_logits[classes[object_index], anchor]))
                candidates[candidate_count] = anchor
                candidate_ious[candidate_count] = iou
                candidate_metrics[candidate_count] = score**alpha * iou**beta
                if iou > ious[BEST_OVERLAP, anchor]:
                    objects[BEST_OVERLAP, anchor] = object_index
                    ious[BEST_OVERLAP, anchor] = iou
                    metrics[BEST_OVERLAP, anchor] = candidate_metrics[candidate_count]
                candidate_count += 1
        for candidate in np.argsort(-candidate_metrics[:candidate_count])[:top_k]:
            if candidate_metrics[candidate] > 0:
                anchor = candidates[candidate]
                selection_counts[anchor] += 1
                objects[SELECTED, anchor] = object_index
                ious[SELECTED, anchor] = candidate_ious[candidate]
                metrics[SELECTED, anchor] = candidate_metrics[candidate]
    foreground = np.flatnonzero(selection_counts)
    max_ious = np.zeros(len(targets))
    max_metrics = np.zeros(len(targets))
    for anchor in foreground:
        row = BEST_OVERLAP if selection_counts[anchor] > 1 else SELECTED
        object_index = objects[row, anchor]
        objects[SELECTED, anchor] = object_index
        metrics[SELECTED, anchor] = metrics[row, anchor]
        max_ious[object_index] = max(max_ious[object_index], ious[row, anchor])
        max_metrics[object_index] = max(max_metrics[object_index], metrics[row, anchor])
    assigned = objects[SELECTED][foreground]
    scores = metrics[SELECTED][foreground] * max_ious[assigned] / (max_metrics[assigned] + ASSIGNER_EPSILON)
    return foreground, assigned, scores


@_compile
def _compute_box_losses(
    side_logits: np.ndarray,
    class_logits: np.ndarray,
    anchors: np.ndarray,
    strides: np.ndarray,
    image_indices: np.ndarray,
    classes: np.ndarray,
    targets: np.ndarray,
    assigner_parameters: tuple[int, float, float],
    gains: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return a batch's target class scores, the gradient of `side_logits`, and the sums of the box and DFL losses."""
    box_gain, dfl_gain = gains
    target_scores = np.zeros_like(class_logits)
    gradients = np.zeros_like(side_logits)
    bin_count = side_logits.shape[1] // 4
    probabilities = np.empty((4, bin_count))
    box = np.empty(4)
    box_loss = 0.0
    dfl_loss = 0.0
    for image in range(len(side_logits)):
        image_classes = classes[image_indices == image].astype(np.int64)
        image_targets = targets[image_indices == image].astype(np.float64)
        foreground, object_indices, scores = _assign_anchors(
            side_logits[image], class_logits[image], anchors, strides, image_classes, image_targets, assigner_parameters
        )
        for anchor, object_index, score in zip(foreground, object_indices, scores):  # noqa: B905
            target = image_targets[object_index]
            target_scores[image, image_classes[object_index], anchor] = score
            _decode_box(side_logits[image, :, anchor], anchors[anchor], float(strides[anchor]), probabilities, box)
            ciou, aspect_weight = _compute_ciou(box, target)
            box_loss += box_gain * score * (1 - ciou)
            dfl_weight = dfl_gain * score / 4
            for side in range(4):
                signed_stride = (-1 if side < 2 else 1) * strides[anchor]
                box[side] += FINITE_DIFFERENCE_STEP
                ciou_decrease = ciou - _compute_ciou(box, target, aspect_weight)[0]
                box[side] -= FINITE_DIFFERENCE_STEP
                distance_gradient = box_gain * score * ciou_decrease / FINITE_DIFFERENCE_STEP * signed_stride
                distance = (box[side] - anchors[anchor, side % 2]) / signed_stride
                target_distance = (target[side] - anchors[anchor, side % 2]) / signed_stride
                target_distance = min(max(target_distance, 0), bin_count - 1.01)
                for bin_index in range(bin_count):
                    probability = probabilities[side, bin_index]
                    # DFL's target puts all probability on the two bins around the true distance.
                    target_probability = max(1 - abs(bin_index - target_distance), 0)
                    box_gradient = distance_gradient * probability * (bin_index - distance)
                    dfl_gradient = dfl_weight * (probability - target_probability)
                    gradients[image, side * bin_count + bin_index, anchor] = box_gradient + dfl_gradient
                    if target_probability:
                        dfl_loss -= dfl_weight * target_probability * math.log(probability + 1e-300)
    return target_scores, gradients, box_loss, dfl_loss
