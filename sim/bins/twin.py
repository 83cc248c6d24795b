"""The twin of `scene=bin`: one arm, a stereo camera, and an operator who brings bins and judges each pick."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...shared.cell import Cell, Setup
from ...shared.cell.interface import PickReport
from ...shared.errors import InputError
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import parse_settings
from ..model.perturbations import Perturbations
from ..model.world import World
from ..physics.gripper import TwinGripper
from ..physics.operator import TwinOperator
from ..physics.robot import TwinRobot
from ..rendering.materials import TextureLibrary
from ..rendering.scene import RenderSurface, list_surfaces
from ..sensors.stereo_camera import StereoCamera
from .contacts import BinContacts
from .filling import BinItem, FilledBin, FillingSettings, sample_filled_bin
from .observer import BinObserver, Footprints, compute_footprints, find_item, report_delivery, report_missed


class TwinSuctionCup(TwinGripper):
    """A `Gripper` by suction. It holds a calibration board as if that were clamped to it."""

    def __init__(self, world: World, contacts: BinContacts) -> None:
        super().__init__(world, 0, contacts)
        self._bin_contacts = contacts

    def open(self, width: float | None = None) -> None:
        """Switch the vacuum off. `width` is not used."""
        self._bin_contacts.set_vacuum(False)
        self._world.boards.clear()

    def close(self) -> None:
        """Take an offered board, or else switch the vacuum on."""
        if self.offered_board is None:
            self._bin_contacts.set_vacuum(True)
        else:
            super().close()

    def holding(self) -> bool:
        """Return whether it is sealed on an item, or holds the board."""
        return bool(self._bin_contacts.seal or self._world.boards)


class BinTwin(TwinOperator):
    """A simulated cell, and the `BinOperator` of its own `cell`. `world` and `contacts` hold the ground truth.

    `flaws` holds the keys of `Perturbations`, and `filling` those of `FillingSettings`.
    """

    def __init__(self, setup: Setup, seed: int, flaws: Mapping[str, Any], filling: Mapping[str, Any]) -> None:
        if (arm_count := len(setup.robot.arms)) != 1:
            raise InputError(
                f"scene=bin is for a single arm, but robot has {arm_count}; use robot=ur10e, ur10e_suction, or your own"
            )
        self.world = world = World(setup, parse_settings(Perturbations, flaws, "cell.flaws"), seed)
        self._filling = parse_settings(FillingSettings, filling, "scene.filling")
        self._bin_count = 0
        self._unjudged_parts: list[BinItem] = []
        self._footprints_before_pick: Footprints = []
        self.contacts = contacts = BinContacts(world)
        self._observer = BinObserver(contacts)
        self.robot = TwinRobot(world, contacts)
        self.camera = StereoCamera(world, self._list_bin_surfaces)
        gripper = TwinSuctionCup(world, contacts) if contacts.has_cup else TwinGripper(world, 0, contacts)
        grippers = dict.fromkeys(setup.robot.arms, gripper)
        super().__init__(world, grippers)
        self.cell = Cell(
            robot=self.robot,
            grippers=grippers,
            sensor=self.camera,
            operator=self,
            calibration=setup.calibration,
            rendered=True,
            observer=self._observer,
        )

    def place_bin(self, filled_bin: FilledBin) -> None:
        """Replace the current bin by `filled_bin`."""
        self.contacts.load_bin(filled_bin)
        self.robot.set_obstacle("the bin", filled_bin.T_base_bin, filled_bin.slabs)
        self._unjudged_parts = [item for item in filled_bin.items if item.part.name]
        self._observer.untracked = list(self._unjudged_parts)
        self._footprints_before_pick = compute_footprints(self.contacts)

    def bring_bin(self) -> None:
        """Place a new random bin, in new lighting."""
        self._bin_count += 1
        rng = derive_rng(self.world.seed, "bin", self._bin_count)
        self.camera.randomize_lighting(rng)
        textures = TextureLibrary(self.world.seed, "cell")
        self.place_bin(sample_filled_bin(self._filling, self.world.setup.work_area.bounds, textures, rng))

    def judge(self, point: np.ndarray) -> PickReport:
        """Report on the part that lay at `point` before the pick, and remove it if it is still in the bin."""
        item = find_item(self._footprints_before_pick, point)
        report = PickReport("no part")
        if item in self._unjudged_parts:
            self._unjudged_parts.remove(item)
            self.contacts.remove_item(item)
            report = report_delivery(item, self.contacts)
        self._footprints_before_pick = compute_footprints(self.contacts)
        return report

    def left_in_bin(self) -> list[PickReport]:
        """Return the parts that were never judged, including any that left the bin by accident."""
        return report_missed(self._unjudged_parts)

    def _list_bin_surfaces(self) -> list[RenderSurface]:
        filled_bin = self.contacts.bin
        return [*list_surfaces(filled_bin.list_objects()), filled_bin.table] if filled_bin else []


@contextmanager
def connect(setup: Setup, seed: int, flaws: Mapping[str, Any], filling: Mapping[str, Any]) -> Iterator[Cell]:
    """Yield the devices of a new `BinTwin`. This is the `_target_` of `cell=sim scene=bin`."""
    yield BinTwin(setup, seed, flaws, filling).cell
