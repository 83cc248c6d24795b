"""ultralytics' instance segmentation loss, changed so that it also learns long, thin objects."""

import math
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, max_pool2d

from .upstream import TaskAlignedAssigner, v8SegmentationLoss

BOX_TOLERANCE_PX = 0.01  # absorbs the rounding error of normalized boxes


class MaskAssigner(TaskAlignedAssigner):
    """Assigns an anchor to an object if it lies on that object's mask and on no other of its class.

    By boxes, crossing cables would share anchors. `anchor_masks` (objects, anchors) must be set for each batch.
    """

    anchor_masks: torch.Tensor

    def get_pos_mask(self, *args: torch.Tensor, first_indices: torch.Tensor) -> Any:  # type: ignore
        """`first_indices` has each image's first row of `anchor_masks`. A crowded batch arrives in chunks of images."""
        self._classes = args[2][..., 0]
        self._object_indices = first_indices[:, None] + torch.arange(self.n_max_boxes).to(first_indices)
        return super().get_pos_mask(*args)

    def select_candidates_in_gts(self, anchors: torch.Tensor, boxes: torch.Tensor, is_valid: torch.Tensor) -> Any:  # type: ignore
        """An object that has no anchor to itself keeps the shared ones."""
        candidates = super().select_candidates_in_gts(anchors, boxes, is_valid) & is_valid
        candidates &= self.anchor_masks[self._object_indices.clamp(max=len(self.anchor_masks) - 1)]
        is_same_class = self._classes[:, :, None] == self._classes[:, None]
        exclusive = candidates & (is_same_class.float() @ candidates.float() == 1)
        return torch.where(exclusive.any(2, keepdim=True), exclusive, candidates)


class MaskLoss(v8SegmentationLoss):
    """Assigns anchors by masks, and adds a Dice term to the mask loss."""

    assigner_class = MaskAssigner
    assigner: Any

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._mask_gain = model.args.box

    def loss(self, preds: dict[str, Any], batch: dict[str, Any]) -> Any:
        """Return the box, mask, class, DFL and (zero) semantic losses of the batch, and their means by name."""
        masks = batch["masks"].to(self.device)
        batch_size = len(preds["proto"])
        if len(masks):
            levels = [max_pool2d(masks, masks.shape[-1] // level.shape[-1]).flatten(1) for level in preds["feats"]]
            self.assigner.anchor_masks = torch.cat(levels, 1) > 0
        # The assigner numbers objects within each image, and the batch lists them image by image.
        image_indices = batch["batch_idx"].to(self.device)
        first_indices = torch.searchsorted(image_indices, torch.arange(batch_size).to(image_indices))
        assignment, losses, _ = self.get_assigned_targets_and_loss(preds, batch, first_indices=first_indices)
        is_foreground, assigned_objects, *_ = assignment
        box_loss, class_loss, dfl_loss = losses
        object_indices = (assigned_objects + first_indices[:, None])[is_foreground]
        coefficients = preds["mask_coefficient"].permute(0, 2, 1)[is_foreground]
        total = _sum_mask_losses(batch | {"masks": masks}, object_indices, coefficients, preds["proto"])
        mask_loss = self._mask_gain * total / max(len(object_indices), 1)
        losses = torch.stack([box_loss, mask_loss, class_loss, dfl_loss, torch.zeros_like(box_loss)])
        return losses * batch_size, dict(zip(self.loss_names, losses.detach(), strict=True))


def _sum_mask_losses(
    batch: dict[str, Any], object_indices: torch.Tensor, coefficients: torch.Tensor, prototypes: torch.Tensor
) -> torch.Tensor:
    """Sum over the foreground anchors, each with its object in `object_indices` and its row of `coefficients`."""
    masks = batch["masks"]
    boxes = (batch["bboxes"] * masks.shape[-1]).tolist()
    image_indices = batch["batch_idx"].long().tolist()
    sorted_indices, order = object_indices.sort()
    unique_indices, anchor_counts = sorted_indices.unique_consecutive(return_counts=True)
    coefficient_groups = coefficients[order].split(anchor_counts.tolist())
    image_prototypes = prototypes.unbind()
    total = 0 * prototypes[0, 0, 0, 0]  # keeps the prototypes in the graph of a batch with no objects
    for index, group in zip(unique_indices.tolist(), coefficient_groups, strict=False):
        total = total + _compute_object_loss(masks[index], boxes[index], group, image_prototypes[image_indices[index]])
    return total


def _compute_object_loss(
    mask: torch.Tensor, box_xywh: list[float], coefficients: torch.Tensor, prototypes: torch.Tensor
) -> torch.Tensor:
    """Return the mean of cross-entropy and Dice loss within one object's box, summed over its anchors.

    To cross-entropy alone, a cable has too few pixels to matter. ultralytics draws each mask over the whole crop, which
    on a CPU is a quarter of a step.
    """
    x, y, width, height = box_xywh
    stride = len(mask) // prototypes.shape[1]
    edges = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    x0, y0, x1, y1 = (math.ceil(edge - BOX_TOLERANCE_PX) for edge in edges)
    left = max(x0 // stride - 1, 0)
    top = max(y0 // stride - 1, 0)
    cropped_prototypes = prototypes[:, top : y1 // stride + 2, left : x1 // stride + 2]
    coarse_logits = (cropped_prototypes.permute(1, 2, 0) @ coefficients.T).permute(2, 0, 1)
    logits = interpolate(coarse_logits[None], scale_factor=stride, mode="bilinear")[0]
    logits = logits[:, y0 - stride * top : y1 - stride * top, x0 - stride * left : x1 - stride * left]
    target = mask[y0:y1, x0:x1]
    entropy = binary_cross_entropy_with_logits(logits, target.expand_as(logits), reduction="sum") / (width * height)
    probabilities = logits.sigmoid()
    dice = 1 - (2 * (probabilities * target).sum((1, 2)) + 1) / (probabilities.sum((1, 2)) + mask.sum() + 1)
    return (entropy + dice.sum()) / 2
