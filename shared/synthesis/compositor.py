"""Alpha-composites sprites in order, and tracks each object's visible pixels, from which the labels are computed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..datasets.masks import Patch, encode_rle
from ..datasets.records import MIN_VISIBLE_FRACTION, Label

ALPHA_THRESHOLD = 128  # a pixel with at least this alpha belongs to an object's mask
GRID_CELL_PX = 128  # of the spatial hash that finds overlapping objects


class Sprite(NamedTuple):
    """An image that is ready to composite: result = `colour` + background × `transmittance` / 255."""

    colour: np.ndarray
    """(H, W, 3) uint8, premultiplied by alpha."""
    transmittance: np.ndarray
    """(H, W, 3) uint8."""
    mask: np.ndarray
    """(H, W) bool: the pixels that are labelled, and that occlude earlier objects."""
    area: int
    """The pixel count of `mask`."""

    @classmethod
    def from_rgba(cls, premultiplied_rgba: np.ndarray) -> Sprite:
        """Split a premultiplied RGBA image into colour, transmittance and mask."""
        alpha = cv2.extractChannel(premultiplied_rgba, 3)
        colour = cv2.cvtColor(premultiplied_rgba, cv2.COLOR_RGBA2RGB)
        transmittance = cv2.cvtColor(255 - alpha, cv2.COLOR_GRAY2RGB)
        mask = alpha >= ALPHA_THRESHOLD
        return cls(colour, transmittance, mask, int(np.count_nonzero(mask)))

    @property
    def nbytes(self) -> int:
        return self.colour.nbytes + self.transmittance.nbytes + self.mask.nbytes

    def adjust_levels(self, gain: float, offset: float) -> Sprite:
        """Return a copy in which each 8-bit level of the object is `gain * level + offset`."""
        colour = cv2.addWeighted(self.colour, gain, self.transmittance, -offset / 255, offset)
        return Sprite(colour, self.transmittance, self.mask, self.area)


@dataclass(slots=True)
class _PastedObject:
    """The bounds and `visible_mask` are clipped to the image; `full_area` is not."""

    class_name: str | None
    left: int
    top: int
    right: int
    bottom: int
    visible_mask: np.ndarray
    visible_area: int
    full_area: int
    max_occlusion: float


# An earlier object, a view of its visible mask, the pixels of that view to hide, and its remaining visible area.
_Occlusion = tuple[_PastedObject, np.ndarray, np.ndarray, int]


class Canvas:
    """Pastes sprites into an RGB image in place. As a context manager, it restores the image on exit.

    Each paste touches only its own region, because one copy of the whole image costs as much as ten pastes.

    In all methods, (x, y) is the sprite's top-left corner. A sprite without a `class_name` occludes other objects
    but gets no label. `max_occlusion` is the fraction of the sprite that later pastes may cover.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self._objects: list[_PastedObject] = []
        self._object_indices_by_cell: dict[tuple[int, int], list[int]] = {}
        self._undo_log: list[tuple[np.ndarray, np.ndarray]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for region, original in reversed(self._undo_log):
            region[:] = original

    @property
    def size(self) -> tuple[int, int]:
        """The image's (width, height)."""
        return self.image.shape[1], self.image.shape[0]

    def try_paste(
        self, sprite: Sprite, x: int, y: int, class_name: str | None = None, max_occlusion: float = 1.0
    ) -> bool:
        """Paste `sprite` if it fits in the image and within all occlusion limits. Return whether it was pasted.

        It may extend one pixel beyond each edge, which is the width of a sprite's transparent border.
        """
        right = x + sprite.mask.shape[1]
        bottom = y + sprite.mask.shape[0]
        if x < -1 or y < -1 or right > self.image.shape[1] + 1 or bottom > self.image.shape[0] + 1 or not sprite.area:
            return False
        return self._paste_object(sprite, x, y, class_name, max_occlusion)

    def paste(self, sprite: Sprite, x: int, y: int, class_name: str | None = None, max_occlusion: float = 1.0) -> None:
        """Paste `sprite` at a position that `can_paste` accepts, clipped to the image.

        A sprite with an empty mask, such as a shadow, is blended without occluding anything.
        """
        if sprite.area:
            self._paste_object(sprite, x, y, class_name, max_occlusion)
        else:
            self._blend_sprite(sprite, x, y)

    def can_paste(self, sprite: Sprite, x: int, y: int) -> bool:
        """Return whether the paste would keep every earlier object within its `max_occlusion`."""
        return self._find_occlusions(sprite, x, y) is not None

    def edit_region(self, rows: slice, columns: slice) -> np.ndarray:
        """Return a writable view of the image, whose changes are undone on exit."""
        region = self.image[rows, columns]
        self._undo_log.append((region, region.copy()))
        return region

    def compute_labels(self, *, with_masks: bool = False) -> list[Label]:
        """Label the visible pixels of each object of which at least `MIN_VISIBLE_FRACTION` is visible."""
        labels = []
        for pasted in self._objects:
            visible_fraction = pasted.visible_area / pasted.full_area
            if pasted.class_name is not None and visible_fraction >= MIN_VISIBLE_FRACTION:
                patch = Patch(pasted.left, pasted.top, pasted.visible_mask).trimmed()
                rle = encode_rle(patch, self.size) if with_masks else None
                labels.append(Label(pasted.class_name, patch.box, visible_fraction, rle))
        return labels

    def _find_occlusions(self, sprite: Sprite, x: int, y: int) -> list[_Occlusion] | None:
        """Return what a paste would hide of earlier objects, or None if it would exceed an object's limit."""
        right = x + sprite.mask.shape[1]
        bottom = y + sprite.mask.shape[0]
        cells = _list_grid_cells(x, y, right, bottom)
        occlusions = []
        for index in {index for cell in cells for index in self._object_indices_by_cell.get(cell, ())}:
            other = self._objects[index]
            if other.left >= right or x >= other.right or other.top >= bottom or y >= other.bottom:
                continue
            x0 = max(x, other.left)
            y0 = max(y, other.top)
            x1 = min(right, other.right)
            y1 = min(bottom, other.bottom)
            visible = other.visible_mask[y0 - other.top : y1 - other.top, x0 - other.left : x1 - other.left]
            hidden = visible & sprite.mask[y0 - y : y1 - y, x0 - x : x1 - x]
            remaining_area = other.visible_area - int(np.count_nonzero(hidden))
            if remaining_area < other.visible_area and remaining_area < (1 - other.max_occlusion) * other.full_area:
                return None
            occlusions.append((other, visible, hidden, remaining_area))
        return occlusions

    def _paste_object(self, sprite: Sprite, x: int, y: int, class_name: str | None, max_occlusion: float) -> bool:
        if (occlusions := self._find_occlusions(sprite, x, y)) is None:
            return False
        for other, visible, hidden, remaining_area in occlusions:
            visible ^= hidden
            other.visible_area = remaining_area
        self._track_object(sprite, x, y, class_name, max_occlusion)
        self._blend_sprite(sprite, x, y)
        return True

    def _track_object(self, sprite: Sprite, x: int, y: int, class_name: str | None, max_occlusion: float) -> None:
        height, width = sprite.mask.shape
        for cell in _list_grid_cells(x, y, x + width, y + height):
            self._object_indices_by_cell.setdefault(cell, []).append(len(self._objects))
        left = max(x, 0)
        top = max(y, 0)
        right = max(min(x + width, self.image.shape[1]), left)
        bottom = max(min(y + height, self.image.shape[0]), top)
        mask = sprite.mask[top - y : bottom - y, left - x : right - x].copy()
        visible_area = sprite.area if mask.shape == sprite.mask.shape else int(np.count_nonzero(mask))
        self._objects.append(
            _PastedObject(class_name, left, top, right, bottom, mask, visible_area, sprite.area, max_occlusion)
        )

    def _blend_sprite(self, sprite: Sprite, x: int, y: int) -> None:
        height, width = sprite.mask.shape
        region = self.image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
        if not region.size:
            return
        colour = sprite.colour
        transmittance = sprite.transmittance
        if region.shape != colour.shape:
            inside = np.s_[max(-y, 0) : max(-y, 0) + region.shape[0], max(-x, 0) : max(-x, 0) + region.shape[1]]
            colour = colour[inside]
            transmittance = transmittance[inside]
        original = region.copy()
        self._undo_log.append((region, original))
        cv2.add(cv2.multiply(original, transmittance, scale=1 / 255), colour, region)


def _list_grid_cells(left: int, top: int, right: int, bottom: int) -> list[tuple[int, int]]:
    return [
        (column, row)
        for column in range(left // GRID_CELL_PX, right // GRID_CELL_PX + 1)
        for row in range(top // GRID_CELL_PX, bottom // GRID_CELL_PX + 1)
    ]
