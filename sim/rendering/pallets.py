"""Wooden pallets of the common designs, with varied boards and wood. Lengths are in metres."""

from dataclasses import replace

import numpy as np

from .materials import sample_colour, sample_wood_colour
from .primitives import BOX_FACE_COUNT, UNIT_BOX, make_boxes
from .scene import SceneObject

PALLET_CLASS = "pallet"
FACE_CLASS = "pallet_face"
STANDARD_SIZES = ((1.2, 0.8), (1.2, 1.0), (1.219, 1.016), (1.1, 1.1), (0.8, 0.6))  # EUR, ISO, GMA, Asian and half
STANDARD_SIZE_PROBABILITY = 0.55
BLOCK_PALLET_PROBABILITY = 0.4
BOTTOM_DECK_PROBABILITY = 0.9
PERIMETER_BASE_PROBABILITY = 0.4
BOARD_POSITION_STD = 0.002
ALONG_X, ALONG_Y = 0, 1


class PalletDesign:
    """A random design of pallet, which stands on z = 0 with its bearers along x.

    `boards` holds each board's centre and size, and forks can enter at `open_side_count` sides.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        custom_size = rng.uniform(0.45, 1.3) * np.array([1, rng.uniform(0.65, 1.4)])
        is_standard = rng.random() < STANDARD_SIZE_PROBABILITY
        self.length, self.width = STANDARD_SIZES[rng.integers(len(STANDARD_SIZES))] if is_standard else custom_size
        self._board_thickness = rng.uniform(0.014, 0.026)
        self._board_width = rng.uniform(0.06, 0.145)
        self._height = 0.0
        self.boards: list[tuple[tuple[float, ...], tuple[float, ...]]] = []
        has_blocks = rng.random() < BLOCK_PALLET_PROBABILITY
        self.open_side_count = 4 if has_blocks else 2
        fork_clearance = rng.uniform(0.07, 0.115)
        if has_blocks:
            self._build_block_pallet(fork_clearance)
        else:
            self._build_stringer_pallet(fork_clearance)
        self.size = np.array([self.length, self.width, self._height])

    def _build_stringer_pallet(self, fork_clearance: float) -> None:
        rng = self._rng
        stringer_count = 2 if self.width < rng.uniform(0.6, 1.15) else 3
        if rng.random() < BOTTOM_DECK_PROBABILITY:
            self._add_layer(ALONG_Y, int(rng.integers(2, 6)), self._board_width, self._board_thickness)
            if rng.random() < PERIMETER_BASE_PROBABILITY:
                self._height = 0
                inner_length = self.length - 2 * self._board_width
                self._add_layer(ALONG_X, stringer_count, self._board_width, self._board_thickness, inner_length)
        self._add_layer(ALONG_X, stringer_count, rng.uniform(0.03, 0.075), fork_clearance)
        self._add_top_deck(ALONG_Y)

    def _build_block_pallet(self, fork_clearance: float) -> None:
        block_width = min(self._board_width * 1.2, self.width / 6, self.length / 6)
        self._add_layer(ALONG_X, 3, block_width, self._board_thickness)
        if self._rng.random() < PERIMETER_BASE_PROBABILITY:
            self._height = 0
            inner_width = self.width - 2 * block_width
            self._add_layer(ALONG_Y, 2, block_width * 0.98, self._board_thickness * 0.98, inner_width)
        self.boards += [
            ((x, y, self._height + fork_clearance / 2), (block_width, block_width, fork_clearance))
            for x in _space_evenly(self.length, 3, block_width)
            for y in _space_evenly(self.width, 3, block_width)
        ]
        self._height += fork_clearance
        self._add_layer(ALONG_Y, 3, block_width, self._board_thickness)
        self._add_top_deck(ALONG_X)

    def _add_top_deck(self, axis: int) -> None:
        span = self.width if axis == ALONG_X else self.length
        count = max(int(span / self._board_width * self._rng.uniform(0.55, 0.99)), 3)
        self._add_layer(axis, count, min(self._board_width, span / count * 0.97), self._board_thickness)

    def _add_layer(self, axis: int, count: int, width: float, thickness: float, length: float | None = None) -> None:
        """Stack `count` evenly spaced, slightly misplaced boards along `axis`, of full length by default."""
        extents = (self.length, self.width)
        for position in _space_evenly(extents[1 - axis], count, width):
            error_along, error_across = self._rng.normal(0, BOARD_POSITION_STD, 2)
            centre = (error_along, position + error_across)
            size = (length or extents[axis], width * self._rng.uniform(0.88, 1))
            if axis == ALONG_Y:
                centre = centre[::-1]
                size = size[::-1]
            self.boards.append(((*centre, self._height + thickness / 2), (*size, thickness)))
        self._height += thickness


def build_pallet(
    design: PalletDesign, colour: np.ndarray, texture: np.ndarray, rng: np.random.Generator
) -> SceneObject:
    """Return a pallet whose mask is its bounding box, gaps included, as annotators label pallets.

    Each side of that box at which forks enter is a part of the class `FACE_CLASS`.
    """
    centres, sizes = np.array(design.boards).swapaxes(0, 1)
    tints = _sample_board_tints(centres[:, 2], colour, rng)
    surface = make_boxes(centres, sizes, tints, (rng.uniform(0.5, 1.2), rng.uniform(0.2, 0.5)), rng)
    face_weathering = np.repeat(rng.lognormal(0, 0.1, (BOX_FACE_COUNT * len(centres), 1, 1)), 2, axis=0)
    surface = replace(surface, tint=surface.tint * face_weathering, texture=texture, gloss=rng.uniform(0, 0.3))
    face_ids = np.repeat(np.arange(1, BOX_FACE_COUNT + 1), 2)
    return SceneObject(
        [surface],
        outline=(UNIT_BOX + np.array([0, 0, 0.5])) * design.size,
        name=PALLET_CLASS,
        part_ids=face_ids * (face_ids <= design.open_side_count),
        part_names=(FACE_CLASS,) * design.open_side_count,
    )


def _space_evenly(extent: float, count: int, width: float) -> np.ndarray:
    """Return the centres of `count` boards of `width`, of which the outer two are flush with `extent`."""
    return np.linspace(-1, 1, count) * (extent - width) / 2


def _sample_board_tints(heights: np.ndarray, colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return tints (N, 3) near `colour`, except for replaced, dirty or painted boards, mostly of one layer."""
    tints = colour * rng.lognormal(0, rng.uniform(0.03, 0.2), (len(heights), 1))
    for _ in range(rng.integers(4)):
        candidates = [sample_wood_colour(rng), colour * rng.uniform(0.25, 0.7), sample_colour(rng)]
        tint = rng.choice(candidates, p=(0.55, 0.3, 0.15))
        is_eligible = np.isclose(heights, rng.choice(heights)) | (rng.random() < 0.3)
        tints[is_eligible & (rng.random(len(heights)) < rng.uniform(0.2, 1.2))] = tint
    return tints
