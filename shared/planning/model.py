"""The planner's model of a cell. It is built from the settings and the calibration, never from the devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .kinematics import KinematicChain

FIXED = -1  # the `arm` of a solid that does not move
TABLE_NAME = "the table"  # the `name` of the table's solid


@dataclass(frozen=True)
class ConvexSolid:
    """The convex hull of `points` (N, 3), in the frame of `joint` of `arm`, or in the base frame if `arm` is `FIXED`.

    `mount` marks the robot's own fixed links, and `finger` the links that may touch a pushed object.
    """

    name: str
    points: np.ndarray
    arm: int = FIXED
    joint: int = -1
    mount: bool = False
    finger: bool = False


class CellModel(Protocol):
    """The kinematics and collision geometry of a cell."""

    @property
    def chains(self) -> Sequence[KinematicChain]:
        """The arms, in the order of the robot's settings."""
        ...

    def get_solids(self, max_opening: float, min_opening: float = 0) -> list[ConvexSolid]:
        """Return the robot and its surroundings, with the fingers swept over this range of openings, in metres."""
        ...

    def render_overview(self, joints: np.ndarray) -> np.ndarray:
        """Render an RGB image of the whole cell, with the robot at `joints` (arms, joints)."""
        ...
