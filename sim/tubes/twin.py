"""The twin of `scene=tubes`, assembled as a `Cell`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...shared.cell import Cell
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import parse_settings
from ...shared.tubes.setup import TubeSetup
from ..model.perturbations import Perturbations
from ..physics.robot import PushableBox, TwinRobot
from ..sensors.scanner import TwinScanner
from .contacts import RackContacts
from .gripper import TubeGripper
from .observer import RackObserver
from .operator import TwinRackOperator
from .world import TubeWorld

RACK_MASS_KG = 0.2


class TubeTwin:
    """A simulated cell. The pipeline gets only its `cell`; `world` and `scanner` hold the ground truth.

    `flaws` holds the keys of `Perturbations`.
    """

    def __init__(self, setup: TubeSetup, seed: int = 0, flaws: Perturbations | Mapping[str, Any] | None = None) -> None:
        self.world = TubeWorld(setup, parse_settings(Perturbations, flaws or {}, "cell.flaws"), seed)
        self.scanner = TwinScanner(self.world, derive_rng(seed, "scanner"))
        contacts = RackContacts(self.world)
        self.robot = TwinRobot(self.world, contacts, _make_pushable_rack(self.world))
        grippers = {name: TubeGripper(self.world, arm, contacts) for arm, name in enumerate(setup.robot.arms)}
        self.operator = TwinRackOperator(self.world, grippers)
        self.cell = Cell(
            robot=self.robot,
            grippers=grippers,
            sensor=self.scanner,
            operator=self.operator,
            calibration=setup.calibration,
            rendered=True,
            observer=RackObserver(self.world, contacts),
        )


@contextmanager
def connect(setup: TubeSetup, seed: int, flaws: Mapping[str, Any] | None = None) -> Iterator[Cell]:
    """Yield the devices of a new `TubeTwin`. This is the `_target_` of `cell=sim scene=tubes`."""
    yield TubeTwin(setup, seed, flaws).cell


def _make_pushable_rack(world: TubeWorld) -> PushableBox:
    def set_pose(T_base_rack: np.ndarray) -> None:
        world.T_base_rack = T_base_rack

    return PushableBox("the rack", world.rack.mesh.extents, RACK_MASS_KG, lambda: world.T_base_rack, set_pose)
