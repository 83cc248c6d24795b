"""Exact strand masks from a network's coarse ones, and the selection of the classes that are strands."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from ...datasets.masks import Patch, decode_mask
from ...datasets.records import LabelledImage
from ...geometry.boxes import compute_box_iou
from ...imaging.components import find_components
from ...imaging.image_io import downscale_image
from ...imaging.inpainting import inpaint_smoothly
from ..predictions import Predictions
from .tracing import trace_strands

MIN_STRAND_SCORE = 0.02  # of the detections that contribute to the combined mask
MIN_STRAND_SLENDERNESS = 30
MAX_TRACING_SIDE_PX = 1024
SAMPLES_PER_CLASS = 30
MIN_SAMPLE_VISIBLE_FRACTION = 0.95
MIN_STRAND_SAMPLE_FRACTION = 0.6
MIN_MAIN_STRAND_AREA_FRACTION = 0.85
FULL_CONFIDENCE_PROBABILITY = 0.25  # of a mask, from which a pixel gets its detection's whole score
MIN_SEARCH_PROBABILITY = 0.15
EDGE_CONTRAST_FRACTION = 0.45  # of the local peak, at which a strand's edge lies
CLUTTER_WEIGHT = 3
NOISE_CONTRAST = 30  # in 8-bit levels


class _CombinedMask(NamedTuple):
    """The per-pixel maxima over one class's detections, and their boxes."""

    probabilities: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray


def find_strand_classes(images: Sequence[LabelledImage]) -> list[str]:
    """Return the classes whose masks are long and thin, and mostly trace as one strand, unlike a mesh or a comb."""
    samples: defaultdict[str, list[bool]] = defaultdict(list)
    for image in images:
        for label in image.labels:
            is_usable = label.visible_fraction > MIN_SAMPLE_VISIBLE_FRACTION
            if label.mask and is_usable and len(samples[label.name]) < SAMPLES_PER_CLASS:
                samples[label.name].append(_is_strand(decode_mask(label.mask, image.size).mask))
    return sorted(name for name, is_strand in samples.items() if np.mean(is_strand) > MIN_STRAND_SAMPLE_FRACTION)


def compute_slenderness(mask: np.ndarray) -> float:
    """Return about the length of a boolean mask over its width, which is 3 or 4 for a compact shape."""
    contours = cv2.findContours(np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return (sum(map(len, contours)) / 2) ** 2 / max(np.count_nonzero(mask), 1)


def find_strands(
    image: np.ndarray, predictions: Predictions, class_id: int, scale: np.ndarray
) -> Iterator[tuple[Patch, float]]:
    """Yield the mask and score of each strand of one class in an RGB `image`, which was resized by `scale` (x, y)."""
    reduced = downscale_image(image, MAX_TRACING_SIDE_PX)
    zoom = np.divide(image.shape[1::-1], reduced.shape[1::-1])
    cell_px = float(1 / (predictions.gain * scale * zoom).mean())  # the width of a cell of the network's masks
    combined = _combine_masks(predictions, class_id, reduced.shape[:2], scale * zoom, cell_px)
    if not len(combined.boxes):
        return
    labels, strand_count = trace_strands(_snap_to_edges(reduced, combined.probabilities, cell_px), reduced)
    for label in range(1, strand_count + 1):
        patch = Patch(0, 0, labels == label).trimmed()
        if patch.mask.any():
            x0, y0, x1, y1 = np.rint(patch.box * np.tile(zoom, 2)).astype(int).tolist()
            mask = cv2.resize(255 * patch.mask.view(np.uint8), (x1 - x0, y1 - y0)) > 127
            yield Patch(x0, y0, mask), _score_strand(patch, combined)


def _is_strand(mask: np.ndarray) -> bool:
    if compute_slenderness(mask) < MIN_STRAND_SLENDERNESS:
        return False
    labels, _ = trace_strands(mask, np.zeros((*mask.shape, 3), np.uint8))
    return np.bincount(labels[mask])[1:].max(initial=0) > MIN_MAIN_STRAND_AREA_FRACTION * mask.sum()


def _combine_masks(
    predictions: Predictions, class_id: int, shape: tuple[int, int], scale: np.ndarray, cell_px: float
) -> _CombinedMask:
    """Draw the class's masks in an image of `shape`, which times `scale` is the size that the network was given."""
    probabilities = np.zeros(shape, np.float32)
    scores = np.zeros(shape, np.float32)
    boxes = []
    for index, row in enumerate(predictions.rows):
        box = row[:4] / np.tile(scale, 2)
        padded_box = np.clip(box + cell_px * np.array([-1, -1, 1, 1]), 0, shape[::-1] * 2)
        if row[5] == class_id and row[4] >= MIN_STRAND_SCORE and np.all(padded_box[:2] < padded_box[2:]):
            x, y, logits = predictions.upsample_logits(index, padded_box, scale)
            slices = Patch(x, y, logits).slices
            mask_probabilities = expit(logits)
            mask_scores = row[4] * np.minimum(mask_probabilities / FULL_CONFIDENCE_PROBABILITY, 1)
            np.maximum(probabilities[slices], mask_probabilities, out=probabilities[slices])
            np.maximum(scores[slices], mask_scores, out=scores[slices])
            boxes.append(box)
    return _CombinedMask(probabilities, scores, np.array(boxes))


def _score_strand(patch: Patch, combined: _CombinedMask) -> float:
    """A short fragment scores less, and so does a strand that fills none of the network's boxes.

    The square root puts a sound strand above the usual thresholds.
    """
    length_factor = min(compute_slenderness(patch.mask) / (2 * MIN_STRAND_SLENDERNESS), 1)
    box_iou = compute_box_iou(np.array(patch.box), combined.boxes).max()
    return float(np.sqrt(length_factor * box_iou * combined.scores[patch.slices][patch.mask].mean()))


def _snap_to_edges(image: np.ndarray, probabilities: np.ndarray, cell_px: float) -> np.ndarray:
    """Return a binary mask whose edges come from `image` wherever the strands contrast with the background.

    A strand may be thinner than a cell of the network's masks, so `probabilities` decide only where contrast is low.
    """

    def dilate_by_cells(values: np.ndarray, cell_count: float) -> np.ndarray:
        size = (2 * round(cell_count * cell_px) + 1,) * 2
        return cv2.dilate(values, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, size))

    pixels = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7)
    is_searched = dilate_by_cells(probabilities, 1) > MIN_SEARCH_PROBABILITY
    contrast = np.linalg.norm(pixels - inpaint_smoothly(pixels, ~is_searched), axis=2)
    # How well inpainting predicts a band of true background measures the background's clutter.
    band = ~is_searched & (dilate_by_cells(is_searched.view(np.uint8), 1) > 0)
    inpainting_error = np.abs(pixels - inpaint_smoothly(pixels, ~is_searched & ~band))
    clutter = np.linalg.norm(inpaint_smoothly(inpainting_error, band), axis=2)
    peak = dilate_by_cells(contrast * is_searched, 0.7)
    image_weight = np.square(peak) / (np.square(peak) + np.square(CLUTTER_WEIGHT * clutter) + NOISE_CONTRAST**2)
    image_evidence = contrast / (peak + 1) - EDGE_CONTRAST_FRACTION
    evidence = image_weight * image_evidence + (1 - image_weight) * (probabilities - 0.5)
    mask = (cv2.GaussianBlur(evidence, (0, 0), 0.8) > 0) & is_searched
    holes = find_components(~mask, connectivity=4)
    return mask | (holes.areas < cell_px**2 / 2)[holes.labels]  # a highlight or a speck would be traced as a loop
