"""Scans of randomly filled racks with true labels, on which detectors are evaluated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...shared.datasets.records import MIN_VISIBLE_FRACTION, Label
from ...shared.errors import InputError
from ...shared.geometry.transforms import make_transform, transform_points
from ...shared.runtime.rng import derive_rng
from ...shared.tubes.setup import TubeSetup
from .rack_simulation import RackSimulation
from .twin import TubeTwin
from .world import PlacedTube, TubeWorld

MIN_FILL_FRACTION = 0.4  # 20 to 50 tubes in 50 holes


def place_random_rack(
    world: TubeWorld, simulation: RackSimulation, rng: np.random.Generator, class_names: Sequence[str] = ()
) -> None:
    """Place a rack of random tubes at a random pose in the work area. Classes are drawn from `class_names`, or all.

    Raises `InputError` if the rack does not fit into the work area at the drawn yaw.
    """
    hole_count = len(world.rack.holes)
    tube_count = rng.integers(max(round(MIN_FILL_FRACTION * hole_count), 1), hole_count + 1)
    names = rng.choice(list(class_names or world.tube_types), tube_count)
    tubes = [world.sample_tube(str(name), rng) for name in names]
    poses = simulation.settle_tubes(tubes, rng.choice(hole_count, tube_count, replace=False), rng)
    world.racked_tubes = [PlacedTube(tube, T_rack_tube) for tube, T_rack_tube in zip(tubes, poses, strict=True)]
    rotation = make_transform(rpy=(0, 0, rng.uniform(0, 2 * np.pi)))
    half_extents = np.abs(transform_points(rotation, world.rack.mesh.vertices)[:, :2]).max(axis=0)
    low, high = world.setup.work_area.bounds
    if np.any(high - low < 2 * half_extents):
        raise InputError("The rack is too large to rotate within cell.work_area; enlarge that, or check objects.rack")
    world.T_base_rack = make_transform((*rng.uniform(low + half_extents, high - half_extents), 0)) @ rotation


class RackSceneGenerator:
    """A `SceneRenderer` of whole frames. Each frame depends only on `seed`, its split and its index."""

    def __init__(self, setup: TubeSetup, seed: int, flaws: Mapping[str, Any] | None = None) -> None:
        self._setup = setup
        self._seed = seed
        self._flaws = flaws

    def __call__(self, split: str, indices: Iterable[int]) -> Iterator[tuple[np.ndarray, list[Label]]]:
        """Yield the image and the visible caps' labels for each of `indices`."""
        scanner = self._twin.scanner
        for index in indices:
            scanner.rng = derive_rng(self._seed, "scene", split, index)
            place_random_rack(self._twin.world, self._simulation, scanner.rng)
            image = scanner.capture().to_image()
            labels = scanner.compute_true_labels()
            yield image, [label for label in labels if label.visible_fraction >= MIN_VISIBLE_FRACTION]

    # Both are created on first use, since a generator is pickled for each worker process.
    @cached_property
    def _twin(self) -> TubeTwin:
        return TubeTwin(self._setup, self._seed, self._flaws)

    @cached_property
    def _simulation(self) -> RackSimulation:
        return RackSimulation(self._twin.world.rack)
