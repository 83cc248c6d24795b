"""Conversion between instance labels and semantic class maps, which hold one class for each pixel."""

from collections.abc import Iterable, Sequence

import numpy as np

from .masks import Patch, Size, decode_mask
from .records import Label

MAX_SEMANTIC_CLASSES = 254  # the values of a byte, less 0 for the background and ultralytics' ignore index 255


def decode_masks_by_area(labels: Iterable[Label], size: Size) -> list[tuple[int, Patch]]:
    """Return the index and mask of each label, largest first. Drawing them in this order puts smaller ones in front."""
    indexed_patches = enumerate(decode_mask(label.mask or [], size) for label in labels)
    return sorted(indexed_patches, key=lambda entry: -np.count_nonzero(entry[1].mask))


def draw_class_map(labels: Sequence[Label], names: list[str], size: Size) -> np.ndarray:
    """Return a `uint8` map (H, W) with 0 for the background, and elsewhere the class's index in `names` plus 1."""
    class_map = np.zeros(size[::-1], np.uint8)
    for label_index, patch in decode_masks_by_area(labels, size):
        class_map[patch.slices][patch.mask] = names.index(labels[label_index].name) + 1
    return class_map


def extract_class_regions(class_map: np.ndarray, names: list[str]) -> list[tuple[str, Patch]]:
    """Return the name and pixels of each class that occurs in `class_map`, which is numbered as by `draw_class_map`."""
    regions = ((name, Patch(0, 0, class_map == value).trimmed()) for value, name in enumerate(names, start=1))
    return [(name, patch) for name, patch in regions if patch.mask.size]
