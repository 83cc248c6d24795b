"""The twin's operator in a cell with tubes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...shared.cell import Gripper
from ...shared.cell.board import BOARD_NAME
from ...shared.geometry.transforms import make_transform
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import MM
from ...shared.tubes.pattern import RackPattern
from ..model.perturbations import sample_pose_error
from ..physics.operator import TwinOperator
from .gripper import TubeGripper
from .rack_simulation import RackSimulation
from .world import PlacedTube, TubeWorld

MAX_EMPTY_RACK_OFFSET = 0.03  # metres from the centre of the work area, along each axis


class TwinRackOperator(TwinOperator):
    """A `RackOperator` whose pose errors depend only on the world's seed and on each call's arguments."""

    def __init__(self, world: TubeWorld, grippers: Mapping[str, TubeGripper]) -> None:
        super().__init__(world, grippers)
        self._world = world
        self._tube_grippers = grippers
        self._brought_rack_count = 0

    def hand_over(self, arm: str, name: str, gripper: Gripper) -> None:
        """Put a new tube of the class `name`, or the board, into the gripper of `arm`, with a random pose error."""
        if name == BOARD_NAME:
            super().hand_over(arm, name, gripper)
            return
        world = self._world
        rng = derive_rng(world.seed, "handover", arm, name)
        tube = world.sample_tube(name, rng)
        error_mm = rng.uniform(*world.perturbations.handover_mm)
        error_deg = rng.uniform(*world.perturbations.handover_deg)
        error = sample_pose_error(error_mm, error_deg, rng)
        foot_height_mm = world.setup.robot.cap_rise_mm - (tube.nominal.length_mm - tube.nominal.cap.height_mm)
        T_hand_tube = error @ make_transform((0, 0, foot_height_mm * MM), (0, 0, rng.uniform(0, 2 * np.pi)))
        self._tube_grippers[arm].offered_tube = PlacedTube(tube, T_hand_tube)
        gripper.close()

    def place_rack(self) -> None:
        """Place the rack near the centre of the work area, at a random yaw."""
        rng = derive_rng(self._world.seed, "rack")
        centre = self._world.setup.work_area.bounds.mean(axis=0)
        x, y = centre + rng.uniform(-MAX_EMPTY_RACK_OFFSET, MAX_EMPTY_RACK_OFFSET, 2)
        self._world.T_base_rack = make_transform((x, y, 0), (0, 0, rng.uniform(0, 2 * np.pi)))

    def fill_rack(self, pattern: RackPattern, sheet: Path) -> None:
        """Fill the rack to `pattern`, and place it at a random pose in the work area. `sheet` is not read."""
        world = self._world
        rng = derive_rng(world.seed, "pattern", *map(str, pattern.names))
        tubes = [world.sample_tube(name, rng) for name in pattern.names if name]
        hole_indices = np.flatnonzero([bool(name) for name in pattern.names])
        poses = RackSimulation(world.rack).settle_tubes(tubes, hole_indices, rng)
        world.racked_tubes = [PlacedTube(tube, T_rack_tube) for tube, T_rack_tube in zip(tubes, poses, strict=True)]
        low, high = world.setup.work_area.bounds
        max_offset = np.maximum((high - low - np.hypot(*world.rack.mesh.extents[:2])) / 2, 0)
        x, y = rng.uniform(-max_offset, max_offset) + (low + high) / 2
        world.T_base_rack = make_transform((x, y, 0), (0, 0, rng.uniform(0, 2 * np.pi)))

    def bring_rack(self, pattern: RackPattern) -> None:
        """Place a rack that holds the tubes of `pattern` in a random order."""
        self._brought_rack_count += 1
        order = derive_rng(self._world.seed, "unsorted", self._brought_rack_count).permutation(len(pattern.names))
        self.fill_rack(RackPattern(pattern.holes, [pattern.names[index] for index in order]), Path())

    def clear_table(self) -> None:
        """Remove the rack and its tubes."""
        self._world.T_base_rack = None
        self._world.racked_tubes = []
