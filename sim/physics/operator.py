"""The twin's operator, as far as every scene has one."""

from collections.abc import Callable, Mapping
from pathlib import Path

from ...shared.cell import Gripper
from ...shared.cell.board import BOARD_NAME, T_HAND_BOARD
from ...shared.errors import InputError
from ...shared.runtime.rng import derive_rng
from ..model.perturbations import sample_pose_error
from ..model.world import World
from .gripper import TwinGripper

# A card is handed over less precisely than a small object.
BOARD_ERROR_MM = 3
BOARD_ERROR_DEG = 4


class TwinOperator:
    """An `Operator` who approves every motion and hands over the calibration board. A scene's subclass adds more."""

    def __init__(self, world: World, grippers: Mapping[str, TwinGripper]) -> None:
        self._seed = world.seed
        self._grippers = grippers

    def approve(self, preview: Callable[[], Path]) -> None:
        """Approve the motion, without writing its preview."""

    def hand_over(self, arm: str, name: str, gripper: Gripper) -> None:
        """Put the board into the gripper of `arm`, with a random pose error. Raises `InputError` for other names."""
        if name != BOARD_NAME:
            raise InputError(f"This scene has no object {name} to hand over; use scene=tubes")
        error = sample_pose_error(BOARD_ERROR_MM, BOARD_ERROR_DEG, derive_rng(self._seed, "handover", arm, name))
        self._grippers[arm].offered_board = T_HAND_BOARD @ error
        gripper.close()

    def take_back(self, arm: str, gripper: Gripper) -> None:
        """Open the gripper, which removes its object from the cell."""
        gripper.open()

    def clear_table(self) -> None:
        """Do nothing, since this operator puts nothing on the table."""
