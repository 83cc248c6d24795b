"""The twin's parallel gripper."""

import numpy as np

from ...shared.cell.board import THICKNESS_MM
from ...shared.runtime.settings import MM
from ..model.world import World
from .contacts import ContactSimulation

MIN_HELD_WIDTH = 1 * MM


class TwinGripper:
    """A `Gripper` that closes on an object of `contacts`, or else on what the operator offers.

    `offered_board` is the `T_hand_board` of a calibration board that the next `close` takes.
    """

    def __init__(self, world: World, arm: int, contacts: ContactSimulation) -> None:
        self._world = world
        self._arm = arm
        self._contacts = contacts
        self._is_closed_among_objects = False
        self.offered_board: np.ndarray | None = None

    def open(self, width: float | None = None) -> None:
        """Open to `width` metres, or else fully, and release what is held."""
        links = self._world.robot.links.values()
        max_opening = 2 * max(np.linalg.norm(link.slide) for link in links if link.arm == self._arm)
        opening = float(max_opening if width is None else min(width, max_opening))
        self._is_closed_among_objects = False
        if not self._contacts.set_opening(self._arm, opening):
            self._world.openings[self._arm] = opening
        self._world.boards.pop(self._arm, None)

    def close(self) -> None:
        """Close until the fingers meet an object or each other."""
        self._is_closed_among_objects = self._contacts.set_opening(self._arm, 0)
        if not self._is_closed_among_objects:
            self._world.openings[self._arm] = self._grip_offered_object()

    def holding(self) -> bool:
        """Return whether the fingers are closed on an object."""
        if self._arm in self._world.boards:
            return True
        return self._is_closed_among_objects and self._world.openings[self._arm] > MIN_HELD_WIDTH

    def _grip_offered_object(self) -> float:
        """Attach any offered object to the hand, and return the width in metres of what the hand then holds."""
        if self.offered_board is not None:
            self._world.boards[self._arm] = self.offered_board
            self.offered_board = None
        return THICKNESS_MM * MM if self._arm in self._world.boards else 0.0
