"""Bounding boxes in images, as (x0, y0, x1, y1)."""

import numpy as np


def compute_box_iou(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Return the intersection over union of two arrays of boxes (..., 4), which broadcast. Empty boxes give 0."""
    top_left = np.maximum(first_xyxy[..., :2], second_xyxy[..., :2])
    bottom_right = np.minimum(first_xyxy[..., 2:], second_xyxy[..., 2:])
    intersection = np.clip(bottom_right - top_left, 0, None).prod(axis=-1)
    union = _compute_area(first_xyxy) + _compute_area(second_xyxy) - intersection
    return intersection / np.maximum(union, 1e-9)


def _compute_area(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]).prod(axis=-1)
