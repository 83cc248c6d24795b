"""The operator for `sensor=emulated`, who puts tubes and racks into the emulator's twin."""

import sys
from collections.abc import Callable
from pathlib import Path

from ...shared.cell import Gripper, Setup
from ...shared.tubes.pattern import RackPattern
from ..connection import Connection
from ..emulated import EmulatedSensor, has_separate_sensor_address
from ..terminal_operator import ask_in_terminal
from .operator import RackTerminalOperator


class EmulatedOperator(RackTerminalOperator):
    """Prompts as usual, and carries out each request in the twin too.

    Racks exist only in the twin, where the sensor sees them, so there are no prompts for them.
    """

    def __init__(self, setup: Setup, sensor: EmulatedSensor, ask: Callable[[str], str]) -> None:
        super().__init__(setup, ask)
        self._sensor = sensor

    def hand_over(self, arm: str, name: str, gripper: Gripper) -> None:
        self._sensor.send_action("hand_over", arm=arm, name=name)
        super().hand_over(arm, name, gripper)

    def take_back(self, arm: str, gripper: Gripper) -> None:
        super().take_back(arm, gripper)
        self._sensor.send_action("take_back", arm=arm)

    def place_rack(self) -> None:
        self._sensor.send_action("place_rack")

    def fill_rack(self, pattern: RackPattern, sheet: Path) -> None:
        self._sensor.send_action("fill_rack", holes=pattern.holes.tolist(), names=pattern.names)

    def bring_rack(self, pattern: RackPattern) -> None:
        self._sensor.send_action("bring_rack", holes=pattern.holes.tolist(), names=pattern.names)

    def clear_table(self) -> None:
        super().clear_table()
        self._sensor.send_action("clear_table")


def create_operator(setup: Setup, connection: Connection, sensor: EmulatedSensor) -> EmulatedOperator:
    """Create the operator. It answers its own prompts only if there is no terminal and the robot is emulated too."""
    is_unattended = not has_separate_sensor_address(connection) and not sys.stdin.isatty()
    return EmulatedOperator(setup, sensor, (lambda _: "yes") if is_unattended else ask_in_terminal)
