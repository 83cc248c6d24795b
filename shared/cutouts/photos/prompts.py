"""Builds SAM prompts from a coarse localization, and scores how well a predicted mask agrees with it."""

import cv2
import numpy as np

from ...learning.foundation_models import SamPrompt
from .localization import SAMPLES_PER_SIDE, CoarseLocalization, sample_patches

MAX_POINTS = 8
MIN_POSITIVE_PERCENTILE = 40  # of the scores of the region's patches
MAX_NEGATIVE_PROBABILITY = 0.25
MIN_PATCH_COVERAGE = 0.05  # the fraction of a patch that a mask must cover for recall to count it


def compute_colour_contrast(image: np.ndarray, localization: CoarseLocalization) -> np.ndarray:
    """Return the RGB distance (rows, columns, samples) of each patch sample from the colour around the region."""
    region = localization.mask
    samples = sample_patches(image, region.shape)
    surroundings = cv2.dilate(region.astype(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & ~region
    background_colour = np.median(samples[surroundings if surroundings.any() else region], axis=(0, 1))
    return np.linalg.norm(samples - background_colour, axis=3)


def make_prompts(contrast: np.ndarray, localization: CoarseLocalization) -> list[SamPrompt]:
    """Return four prompts: the region's box, its best point, several points, and all of those with negative points.

    Each positive point is at the sample of its patch with the most `contrast`, since a patch is far wider than a cable.
    """
    probabilities, region = localization
    x, y, width, height = cv2.boundingRect(region.astype(np.uint8))
    box = np.array([x, y, x + width, y + height]) / np.tile(localization.grid_size, 2)
    in_box = np.zeros_like(region)
    in_box[y : y + height, x : x + width] = True

    scores = probabilities * contrast.max(axis=2)
    is_positive = region & (scores >= np.percentile(scores[region], MIN_POSITIVE_PERCENTILE))
    is_negative = in_box & (probabilities < MAX_NEGATIVE_PROBABILITY)
    positive_points = _select_points(is_positive, scores, contrast.argmax(axis=2))
    negative_points = _select_points(is_negative, 1 - probabilities, contrast.argmin(axis=2))
    return [
        SamPrompt(box=box),
        SamPrompt(positive_points[:1]),
        SamPrompt(positive_points),
        SamPrompt(positive_points, negative_points, box),
    ]


def score_agreement(mask: np.ndarray, contrast: np.ndarray, localization: CoarseLocalization) -> float:
    """Return how well `mask`, which covers the whole image at any resolution, fits `localization`, from 0 to 1.

    The score includes colour, since the region is wider than a small part, and the background around one would fit too.
    """
    probabilities, region = localization
    sample_coverage = sample_patches(mask.astype(np.float32), region.shape)[..., 0]
    patch_coverage = sample_coverage.mean(axis=2)
    precision = (patch_coverage * (2 * probabilities).clip(0, 1)).sum() / max(patch_coverage.sum(), 1e-9)
    patch_weights = region * (probabilities - 0.5)
    recall = (patch_weights * (patch_coverage > MIN_PATCH_COVERAGE)).sum() / patch_weights.sum()
    colour_weights = region[..., None] * contrast**2 + 1e-6
    colour_recall = (sample_coverage * colour_weights).sum() / colour_weights.sum()
    return float(precision * recall * colour_recall**0.5)


def _select_points(patch_mask: np.ndarray, scores: np.ndarray, sample_indices: np.ndarray) -> np.ndarray:
    """Return normalized points (N, 2) in well-separated patches of `patch_mask`, each at its `sample_indices` entry."""
    rows, columns = np.nonzero(patch_mask)
    if not len(rows):
        return np.empty((0, 2))
    sample_rows, sample_columns = np.divmod(sample_indices[patch_mask], SAMPLES_PER_SIDE)
    offsets = (np.column_stack([sample_columns, sample_rows]) + 0.5) / SAMPLES_PER_SIDE
    points = np.column_stack([columns, rows]) + offsets
    return points[_sample_farthest_points(points, int(scores[patch_mask].argmax()))] / patch_mask.shape[::-1]


def _sample_farthest_points(points: np.ndarray, first_index: int) -> list[int]:
    """Return up to `MAX_POINTS` indices by farthest-point sampling."""
    indices = [first_index]
    distances = np.full(len(points), np.inf)
    while len(indices) < min(MAX_POINTS, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[indices[-1]], axis=1))
        indices.append(int(distances.argmax()))
    return indices
