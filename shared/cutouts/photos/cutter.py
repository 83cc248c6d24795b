"""Cuts the part out of a photo automatically: localization, segmentation, matting and validation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from ...imaging.image_io import GreyMapping, downscale_image, open_image, read_image
from ...runtime.byte_limited_cache import ByteLimitedCache
from ..matting import ALPHA_THRESHOLD, MaskLogits, Matte, extract_matte_from_logits
from ..record import RejectedError
from .localization import (
    CoarseLocalization,
    estimate_foreground_prototype,
    find_close_up_window,
    is_small_region,
    localize_part,
    merge_prototypes,
)
from .models import PhotoModels
from .segmentation import segment_localized_part
from .single_object import check_no_similar_region, check_single_component

MAX_PROTOTYPE_PHOTOS = 30  # per class
PREVIEW_SIZE_PX = 1024
CACHE_BYTES = 300_000_000
PART_LIKE_SIMILARITY = 0.6  # relative to the similarity of the photo's own part to its class
PART_LIKE_PROBABILITY = 0.7
MAX_SMALL_PART_COVERAGE = 0.25  # of a close-up; a small part covers about 0.1, and a large part with a fitting over 0.4
CONFIDENT_LOGIT = 2  # SAM gives lower positive logits to specks of background between neighbouring objects
MIN_TRANSPARENT_FRACTION = 0.02  # of an image that is already a cut-out


class PhotoCutResult(NamedTuple):
    """`part_like_patches` marks the grid patches that may show a part of any class. It is None for an RGBA input."""

    matte: Matte
    part_like_patches: np.ndarray | None


class PhotoCutter:
    """Learns each class's appearance from `paths_by_class`, which must all be readable images, and cuts those photos.

    `get_features(path)` returns the cached DINOv2 features of a photo.
    """

    def __init__(
        self, models: PhotoModels, paths_by_class: Mapping[str, Sequence[Path]], grey: GreyMapping | None = None
    ) -> None:
        self.models = models
        self.get_features = ByteLimitedCache(self._compute_features, CACHE_BYTES)
        self._get_prototype = ByteLimitedCache(self._compute_prototype, CACHE_BYTES)
        self._paths_by_class = paths_by_class
        self._grey = grey

    def cut_photo(self, class_name: str, path: Path, image: np.ndarray) -> PhotoCutResult:
        """Cut the part out of the photo at `path`, whose RGB pixels are `image`.

        Raises `RejectedError` unless the photo shows exactly one whole part.
        """
        if (matte := _read_existing_matte(path)) is not None:
            check_single_component(matte.patch.mask)
            return PhotoCutResult(matte, None)
        features = self.get_features(path)
        prototype = self._get_prototype(class_name)
        localization = localize_part(features, prototype)
        matte = extract_matte_from_logits(image, self._segment_part(image, localization, prototype))
        check_single_component(matte.patch.mask)
        check_no_similar_region(matte.patch, image.shape, localization, features @ prototype)
        return PhotoCutResult(matte, self._find_part_like_patches(features, localization))

    def _read_preview(self, path: Path) -> np.ndarray:
        return downscale_image(read_image(path, "RGB", self._grey, min_side_px=PREVIEW_SIZE_PX), PREVIEW_SIZE_PX)

    def _compute_features(self, path: Path) -> np.ndarray:
        return self.models.encoder.compute_features(self._read_preview(path))

    def _compute_prototype(self, class_name: str) -> np.ndarray:
        paths = self._paths_by_class[class_name]
        sampled_paths = paths[:: ceil(len(paths) / MAX_PROTOTYPE_PHOTOS)]
        return merge_prototypes(
            [estimate_foreground_prototype(self._read_preview(path), self.get_features(path)) for path in sampled_paths]
        )

    def _find_part_like_patches(self, features: np.ndarray, localization: CoarseLocalization) -> np.ndarray:
        prototypes = np.array([self._get_prototype(name) for name, paths in self._paths_by_class.items() if paths])
        similarities = cv2.medianBlur((features @ prototypes.T).max(axis=2), 3)
        min_similarity = PART_LIKE_SIMILARITY * np.median(similarities[localization.mask])
        return (similarities > min_similarity) | (localization.probabilities > PART_LIKE_PROBABILITY)

    def _segment_part(self, image: np.ndarray, localization: CoarseLocalization, prototype: np.ndarray) -> MaskLogits:
        """Segment a small part in a close-up, and any other in the full photo."""
        segment_full_photo = cache(lambda: segment_localized_part(self.models.sam, image, localization))
        window = find_close_up_window(localization, image.shape[1::-1])
        if window is None:
            return segment_full_photo()
        # A small core in a large region is either a small part among other objects, or a fitting on a large part.
        if not is_small_region(localization.mask):
            with suppress(RejectedError):
                if _measure_coverage(segment_full_photo(), *window) > MAX_SMALL_PART_COVERAGE:
                    return segment_full_photo()
        return self._segment_close_up(image, prototype, *window) or segment_full_photo()

    def _segment_close_up(
        self, image: np.ndarray, class_prototype: np.ndarray, rows: slice, columns: slice
    ) -> MaskLogits | None:
        """Localize and segment the part in a crop. Return None if it reaches the crop's border, and so is not small."""
        crop = image[rows, columns]
        features = self.models.encoder.compute_features(crop)
        prototype = merge_prototypes([class_prototype, estimate_foreground_prototype(crop, features)])
        crop_mask = segment_localized_part(self.models.sam, crop, localize_part(features, prototype))
        is_object = crop_mask.logits > 0
        if np.count_nonzero(is_object) > np.count_nonzero(is_object[1:-1, 1:-1]):
            return None
        return MaskLogits(
            crop_mask.logits, _offset_slice(crop_mask.rows, rows.start), _offset_slice(crop_mask.columns, columns.start)
        )


def _measure_coverage(mask: MaskLogits, rows: slice, columns: slice) -> float:
    """Return the fraction of the photo's window (`rows`, `columns`) that `mask` covers confidently."""
    coordinates = (
        (np.linspace(window.start, window.stop) - extent.start) / (extent.stop - extent.start) * len(mask.logits)
        for window, extent in ((rows, mask.rows), (columns, mask.columns))
    )
    logits = map_coordinates(mask.logits, np.meshgrid(*coordinates, indexing="ij"), order=0)
    return float(np.mean(logits > CONFIDENT_LOGIT))


def _offset_slice(indices: slice, offset: int) -> slice:
    return slice(indices.start + offset, indices.stop + offset)


def _read_existing_matte(path: Path) -> Matte | None:
    """Return the image at `path` as a matte if its background is already transparent."""
    with open_image(path) as image:
        if not image.has_transparency_data:
            return None
    rgba = read_image(path, "RGBA")
    alpha = rgba[..., 3].copy()
    if (alpha < ALPHA_THRESHOLD).mean() < MIN_TRANSPARENT_FRACTION:
        return None
    if alpha.max() < ALPHA_THRESHOLD:
        raise RejectedError("it is wholly transparent")
    x, y, width, height = cv2.boundingRect(alpha)
    return Matte(rgba[y : y + height, x : x + width], x, y)
