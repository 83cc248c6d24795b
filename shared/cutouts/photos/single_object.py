"""Rejects photos of several objects, whose cut-out would merge them or show the wrong one."""

import cv2
import numpy as np

from ...datasets.masks import Patch
from ...imaging.components import label_components
from ...imaging.image_io import downscale_image
from ...learning.strands.detection import MIN_STRAND_SLENDERNESS, compute_slenderness
from ..record import RejectedError
from .localization import CORE_PROBABILITY, CoarseLocalization

WORKING_SIZE_PX = 1024
MAJOR_FRACTION = 0.15  # of a mask's area; a component this large is an object, however small the gap
MINOR_FRACTION = 0.03  # a component this large is an object if it is farther away than the maximum gap
MAX_GAP_FRACTION = 0.02  # of a compact mask's length
MAX_GAP_WIDTHS = 4  # a highlight or a crossing may interrupt a cable's mask for so many of its widths
MIN_REGION_PROBABILITY = 0.7
MIN_REGION_PATCHES = 6
MIN_RELATIVE_SIMILARITY = 0.86  # to the object's; clutter reaches about 0.8, and another circuit board 0.9


def check_single_component(mask: np.ndarray) -> None:
    """Raise `RejectedError` if the tightly cropped boolean `mask` covers several separate objects."""
    mask = downscale_image(mask.astype(np.uint8), WORKING_SIZE_PX) > 0
    label_count, labels = label_components(mask)
    if label_count <= 2:
        return
    areas = np.bincount(labels[mask])
    aspect_ratio = compute_slenderness(labels == areas.argmax())
    if aspect_ratio >= MIN_STRAND_SLENDERNESS:
        max_gap = MAX_GAP_WIDTHS * np.sqrt(areas.max() / aspect_ratio)
        is_split = False
    else:
        max_gap = MAX_GAP_FRACTION * max(mask.shape)
        is_split = np.count_nonzero(areas > MAJOR_FRACTION * areas.sum()) > 1
    _, cluster_labels = label_components(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= max_gap / 2)
    cluster_areas = np.bincount(cluster_labels[mask])
    if is_split or np.count_nonzero(cluster_areas > MINOR_FRACTION * areas.sum()) > 1:
        raise RejectedError("it shows several separate objects; take one part a photo, with nothing close beside it")


def check_no_similar_region(
    patch: Patch, image_shape: tuple[int, ...], localization: CoarseLocalization, similarities: np.ndarray
) -> None:
    """Raise `RejectedError` if a region outside the object's mask `patch` resembles the class about as much.

    `similarities` are those of the grid patches to the class prototype. Similar parts have similar features, so the
    class name could refer to either.
    """
    probabilities = localization.probabilities
    mask = np.zeros(image_shape[:2], np.uint8)
    mask[patch.slices] = 255 * patch.mask.view(np.uint8)
    coverage = cv2.resize(mask, probabilities.shape[::-1], interpolation=cv2.INTER_AREA)
    is_outside = cv2.dilate(coverage, np.ones((3, 3), np.uint8)) == 0
    label_count, labels = label_components(is_outside & (probabilities > MIN_REGION_PROBABILITY), connectivity=4)
    min_similarity = MIN_RELATIVE_SIMILARITY * similarities[coverage >= coverage.max() / 2].mean()
    if any(
        region.sum() >= MIN_REGION_PATCHES
        and probabilities[region].mean() > CORE_PROBABILITY
        and similarities[region].mean() > min_similarity
        for region in (labels == label for label in range(1, label_count))
    ):
        raise RejectedError("it shows several objects that resemble the part; take one part a photo")
