"""Locates the part on a photo's grid of DINOv2 patches, without labels.

The part is what differs from the photo's border, and resembles what differs in the other photos of its class.
`features` are unit vectors (rows, columns, D) throughout, and a `prototype` is one unit vector (D,).
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...imaging.components import label_components
from ..record import RejectedError

SAMPLES_PER_SIDE = 8  # colour samples along each side of a patch
BORDER_RANK = 8  # a patch is background if it resembles this many border patches, since a cable may cross a few
NOVELTY_EXPONENT = 8
CENTRE_PRIOR_EXPONENT = 4  # with less, larger objects around it outweigh a small part in the centre
CONSENSUS_EXPONENT = 4
BACKGROUND_PERCENTILE = 70  # of the border patches' scores, which maps to probability 0
PEAK_PATCH_COUNT = 4  # the mean of so many highest scores maps to probability 1
MIN_CONTRAST = 0.12  # between those two scores
CORE_PROBABILITY = 0.8  # the region above it is about as wide as the part
MAX_SMALL_PART_PATCHES = 8
CLOSE_UP_MARGIN_PATCHES = 2


class CoarseLocalization(NamedTuple):
    """On the patch grid: the `probabilities` that each patch shows the class, and the `mask` of the main region."""

    probabilities: np.ndarray
    mask: np.ndarray

    @property
    def grid_size(self) -> np.ndarray:
        """The number of (columns, rows)."""
        return np.array(self.mask.shape[::-1])


def estimate_foreground_prototype(image: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the mean feature of the patches of `image` that are unlike its border, textured and near its centre."""
    border_similarities = features @ _get_border(features).T
    border_similarity = np.partition(border_similarities, -BORDER_RANK, axis=2)[..., -BORDER_RANK]
    # DINOv2 stores global information in isolated background patches, which the median removes.
    novelty = cv2.medianBlur(1 - border_similarity, 3)
    centre_prior = _make_centre_prior(features.shape) ** CENTRE_PRIOR_EXPONENT
    weights = (novelty / max(novelty.max(), 1e-9)) ** NOVELTY_EXPONENT * centre_prior
    weights *= (sample_patches(image, features.shape).std(axis=2).mean(axis=2) + 1) ** 2
    return _normalize_vector(np.tensordot(weights, features, 2))


def merge_prototypes(prototypes: Sequence[np.ndarray]) -> np.ndarray:
    """Return a robust mean of `prototypes`, in which an outlier has little weight."""
    stacked = np.array(prototypes)
    weights = (stacked @ _normalize_vector(stacked.mean(axis=0))).clip(0) ** CONSENSUS_EXPONENT
    return _normalize_vector(weights @ stacked)


def localize_part(features: np.ndarray, prototype: np.ndarray) -> CoarseLocalization:
    """Find the region that resembles the class `prototype`. Raises `RejectedError` if there is none."""
    background_prototype = _normalize_vector(np.median(_get_border(features), axis=0))
    scores = features @ (prototype - background_prototype / 2)
    background_score = np.percentile(_get_border(scores[..., None]), BACKGROUND_PERCENTILE)
    contrast = np.sort(scores, axis=None)[-PEAK_PATCH_COUNT:].mean() - background_score
    if contrast < MIN_CONTRAST:
        raise RejectedError("nothing in it stands out from the background as the part does in the other photos")
    probabilities = ((scores - background_score) / contrast).clip(0, 1)
    weights = probabilities**2 * _make_centre_prior(probabilities.shape)
    return CoarseLocalization(probabilities, _select_heaviest_component(probabilities > 0.5, weights))


def is_small_region(patch_mask: np.ndarray) -> bool:
    """Whether the region spans at most `MAX_SMALL_PART_PATCHES` patches."""
    return max(cv2.boundingRect(patch_mask.view(np.uint8))[2:]) <= MAX_SMALL_PART_PATCHES


def find_close_up_window(localization: CoarseLocalization, image_size: tuple[int, ...]) -> tuple[slice, slice] | None:
    """Return the pixel rows and columns around a small part in a photo of `image_size` (W, H), or None if it is large.

    The features of a few patches are not distinctive: any neighbouring object resembles them, and joins their region.
    """
    probabilities = localization.probabilities
    weights = (probabilities - CORE_PROBABILITY) * _make_centre_prior(probabilities.shape) ** CENTRE_PRIOR_EXPONENT
    core = _select_heaviest_component(probabilities > CORE_PROBABILITY, weights)
    if not is_small_region(core):
        return None
    x, y, width, height = cv2.boundingRect(core.view(np.uint8))
    centre = np.array([x + width / 2, y + height / 2])
    radius = max(width, height) / 2 + CLOSE_UP_MARGIN_PATCHES
    corners = (np.array([centre - radius, centre + radius]) / localization.grid_size).clip(0, 1)
    (x0, y0), (x1, y1) = np.rint(corners * image_size).astype(int).tolist()
    return slice(y0, y1), slice(x0, x1)


def sample_patches(image: np.ndarray, grid_shape: tuple[int, ...]) -> np.ndarray:
    """Resample `image` to float32 (rows, columns, `SAMPLES_PER_SIDE`², channels), for a grid of (rows, columns)."""
    rows, columns = grid_shape[:2]
    size = (SAMPLES_PER_SIDE * columns, SAMPLES_PER_SIDE * rows)
    samples = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    patches = samples.reshape(rows, SAMPLES_PER_SIDE, columns, SAMPLES_PER_SIDE, -1).swapaxes(1, 2)
    return patches.reshape(rows, columns, SAMPLES_PER_SIDE**2, -1)


def _get_border(features: np.ndarray) -> np.ndarray:
    return np.vstack([features[0], features[-1], features[1:-1, 0], features[1:-1, -1]])


def _normalize_vector(vector: np.ndarray) -> np.ndarray:
    return (vector / max(np.linalg.norm(vector), 1e-9)).astype(np.float32)


def _make_centre_prior(grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return a Gaussian weight for each patch, since photographers centre their subject."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, count) for count in grid_shape[:2]), indexing="ij")
    return np.exp(-(rows**2 + columns**2))


def _select_heaviest_component(mask: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the connected component of `mask` with the highest sum of `weights`."""
    _, labels = label_components(mask)
    return labels == 1 + np.bincount(labels.ravel(), weights.ravel())[1:].argmax()
