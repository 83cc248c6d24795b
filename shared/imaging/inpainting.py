"""Smooth inpainting with an image pyramid (pull-push)."""

import cv2
import numpy as np

CONFIDENCE_GAIN = 8  # a level fully determines a pixel once 1/8 of that pixel's footprint is known


def inpaint_smoothly(image: np.ndarray, known_mask: np.ndarray) -> np.ndarray:
    """Return a float `image` (H, W, C) with each pixel outside `known_mask` set to a mean of the nearest known ones."""
    weights = known_mask.astype(np.float32)
    return _inpaint_level(image * weights[..., None], weights)


def _inpaint_level(weighted_image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Normalise one pyramid level, and fill the pixels of low weight from the next coarser level."""
    if max(weights.shape) <= 2:
        mean = weighted_image.sum((0, 1)) / max(weights.sum(), 1e-9)
        return np.broadcast_to(mean, weighted_image.shape).astype(np.float32)
    coarse = cv2.resize(_inpaint_level(cv2.pyrDown(weighted_image), cv2.pyrDown(weights)), weights.shape[::-1])
    confidence = np.minimum(CONFIDENCE_GAIN * weights, 1)[..., None]
    return confidence * weighted_image / np.maximum(weights, 1e-9)[..., None] + (1 - confidence) * coarse
