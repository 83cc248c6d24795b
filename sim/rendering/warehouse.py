"""Arrangements of pallets: single, stacked or in racking, with and without loads. Lengths are in metres."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...shared.geometry.transforms import make_transform
from .materials import TextureLibrary, sample_colour, sample_wood_colour
from .pallets import PalletDesign, build_pallet
from .primitives import make_boxes
from .scene import ObjectArrangement, SceneObject, compute_bounds

RACKING_COLOURS = np.array([(1.1, 0.5, 0.1), (0.1, 0.3, 0.8), (0.6, 0.6, 0.62), (1.1, 0.9, 0.15), (0.8, 0.15, 0.1)])
PAINTED_PROBABILITY = 0.07  # as a pallet pool paints its own
MATCHING_COLOUR_PROBABILITY = 0.7
UPSIDE_DOWN_PROBABILITY = 0.12
OCCUPIED_SLOT_PROBABILITY = 0.75
STACK_COUNT_PROBABILITIES = (0.6, 0.17, 0.15, 0.08)  # of one to four stacks in a row
MAX_LOAD_HEIGHT = 1.2
SLOT_CLEARANCE = 0.1
LOAD_HEADROOM = 0.2
BEAM_WIDTH = 0.05
BEAM_HEIGHT = 0.1


class WarehouseGenerator:
    """Arranges the pallets of one scene, which share a design and mostly a colour."""

    def __init__(self, textures: TextureLibrary, rng: np.random.Generator) -> None:
        self._rng = rng
        self._design = PalletDesign(rng)
        self._colour = sample_wood_colour(rng)
        self._wood_textures = [textures.sample_texture(rng, "wood") for _ in range(2)]
        self._carton_texture = textures.sample_texture(rng, "plaster", "concrete", "clutter")
        if rng.random() < PAINTED_PROBABILITY:
            self._colour = sample_colour(rng, 0)

    def sample_pallet(self) -> SceneObject:
        """Return one pallet at the origin."""
        rng = self._rng
        is_matching = rng.random() < MATCHING_COLOUR_PROBABILITY
        colour = self._colour * rng.lognormal(0, 0.1) if is_matching else sample_wood_colour(rng)
        return build_pallet(self._design, colour, self._wood_textures[rng.integers(2)], rng)

    def arrange_single(self) -> ObjectArrangement:
        """Return a row of single pallets on the floor, some upside down."""
        return self._arrange_row(lambda: 1, elevation_deg=(0, 90))

    def arrange_stacked(self) -> ObjectArrangement:
        """Return a row of stacks of two to nine pallets."""
        return self._arrange_row(lambda: 2 + int(8 * self._rng.random() ** 3), elevation_deg=(0, 50))

    def arrange_racked(self) -> ObjectArrangement:
        """Return pallets in racking of one to three bays, beam levels and slots per bay."""
        rng = self._rng
        depth, width, height = self._design.size
        bay_count, level_count, slot_count = rng.integers(1, 4, 3).tolist()
        bay_width = slot_count * (width + SLOT_CLEARANCE) + SLOT_CLEARANCE
        level_height = height + rng.uniform(0.4, 1.3)
        post_width = rng.uniform(0.05, 0.1)
        objects = []
        slot_bounds = []
        for bay, level, slot in np.ndindex(bay_count, level_count + 1, slot_count):
            if rng.random() < OCCUPIED_SLOT_PROBABILITY or not objects:
                y = bay * bay_width + (slot + 0.5) * bay_width / slot_count
                position = (rng.normal(0, 0.02), y, level * level_height)
                stored = [self.sample_pallet(), *self._sample_load(height, level_height - height - LOAD_HEADROOM, 0.7)]
                objects += [item.transform(make_transform(position, (0, 0, rng.normal(0, 0.02)))) for item in stored]
                half_size = (depth / 2, bay_width / 2, level_height / 2)
                slot_bounds.append(np.add(position, np.outer((-1, 1), half_size)).clip((-np.inf, -np.inf, 0)))
        objects.append(self._build_racking(bay_count, bay_width, level_count, level_height, post_width))
        return ObjectArrangement(objects, [*slot_bounds[:3], compute_bounds(objects)], (-10, 25))

    def _build_racking(
        self, bay_count: int, bay_width: float, level_count: int, level_height: float, post_width: float
    ) -> SceneObject:
        frame_xs = (-0.42 * self._design.length, 0.42 * self._design.length)
        height = (level_count + 0.6) * level_height
        length = bay_count * bay_width
        posts = [(x, bay * bay_width, height / 2) for x in frame_xs for bay in range(bay_count + 1)]
        beams = [
            (x, length / 2, level * level_height - BEAM_HEIGHT / 2)
            for x in frame_xs
            for level in range(1, level_count + 1)
        ]
        surfaces = []
        for centres, size in ((posts, (post_width, post_width, height)), (beams, (BEAM_WIDTH, length, BEAM_HEIGHT))):
            boxes = make_boxes(centres, size, self._rng.choice(RACKING_COLOURS), (1, 1), self._rng)
            surfaces.append(replace(boxes, texture=self._carton_texture, gloss=0.5))
        return SceneObject.from_surfaces(surfaces)

    def _arrange_row(
        self, sample_stack_size: Callable[[], int], elevation_deg: tuple[float, float]
    ) -> ObjectArrangement:
        rng = self._rng
        gap = rng.choice([rng.uniform(0.01, 0.08), rng.uniform(0.1, 0.8)])
        stacks = []
        row_length = 0.0
        for _ in range(rng.choice([1, 2, 3, 4], p=STACK_COUNT_PROBABILITIES)):
            quarter_turns = rng.integers(2)
            stack_width = self._design.size[1 - quarter_turns]
            position = (rng.normal(0, gap / 2), row_length + stack_width / 2, 0)
            T_base_stack = make_transform(position, (0, 0, quarter_turns * np.pi / 2 + rng.normal(0, gap / 6)))
            stacks.append([item.transform(T_base_stack) for item in self._build_stack(sample_stack_size())])
            row_length += stack_width + gap
        objects = [item for stack in stacks for item in stack]
        row_bounds = compute_bounds(item for item in objects if item.name)
        first_stack_bounds = compute_bounds(item for item in stacks[0] if item.name)
        # The whole row is the camera's target twice as often as one stack.
        return ObjectArrangement(objects, [row_bounds, row_bounds, first_stack_bounds], elevation_deg)

    def _build_stack(self, pallet_count: int) -> list[SceneObject]:
        rng = self._rng
        height = self._design.size[2]
        misalignment = rng.uniform(0.002, 0.03)
        stack = []
        for level in range(pallet_count):
            pose = make_transform(
                (*rng.normal(0, misalignment, 2), level * height), (0, 0, rng.normal(0, misalignment))
            )
            pallet = self.sample_pallet()
            if rng.random() < UPSIDE_DOWN_PROBABILITY:
                pose = pose @ make_transform((0, 0, height), (np.pi, 0, 0))
            stack.append(pallet.transform(pose))
        return stack + self._sample_load(pallet_count * height, MAX_LOAD_HEIGHT, 0.2 if pallet_count == 1 else 0.08)

    def _sample_load(self, bottom: float, max_height: float, probability: float) -> list[SceneObject]:
        """Return, with `probability`, one object of up to 4 × 4 × 4 cartons that stands at the height `bottom`."""
        rng = self._rng
        if rng.random() > probability:
            return []
        counts = rng.integers(1, 5, 3)
        size = np.array([*self._design.size[:2] * rng.uniform(0.6, 1, 2), max_height * rng.uniform(0.3, 1)]) / counts
        centres = (np.array(list(np.ndindex(*counts))) + 0.5 - counts * (0.5, 0.5, 0)) * size + (0, 0, bottom)
        colour = sample_wood_colour(rng) if rng.random() < 0.6 else sample_colour(rng)
        tints = colour * rng.lognormal(0, 0.06, (len(centres), 1))
        cartons = make_boxes(centres, size * (0.97, 0.97, 1), tints, (1, 1), rng)
        return [SceneObject.from_surfaces([replace(cartons, texture=self._carton_texture)])]
