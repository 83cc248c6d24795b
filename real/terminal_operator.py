"""Terminal prompts for the operator of a real cell."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..shared.cell import Gripper, Setup
from ..shared.cell.board import BOARD_NAME
from ..shared.cell.interface import PickReport, PickResult
from ..shared.errors import CellError
from ..shared.runtime.progress import console, pause_progress
from ..shared.runtime.settings import MM
from .vendors import RETRY_ADVICE

STAND_CLEAR_PROMPT = "Take your hands away and stand clear, then press Enter."
PICK_RESULT_BY_KEY: dict[str, PickResult] = {"y": "arrived", "n": "missed", "x": "no part"}


def ask_in_terminal(prompt: str) -> str:
    """Print `prompt` and return the operator's answer. Raises `CellError` if stdin is not an open terminal.

    Input that was typed before the prompt is discarded, because one extra Enter would start the robot.
    """
    import termios  # it does not exist on Windows

    if not sys.stdin.isatty():
        raise CellError("A real cell needs its operator at a terminal; run the command there, with no pipe into it")
    with pause_progress():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        console.print(f"\n{prompt} ", end="", style="bold")
        if not (answer := sys.stdin.readline()):
            raise CellError(f"The terminal was closed before the operator answered; {RETRY_ADVICE}")
    return answer.strip()


class TerminalOperator:
    """A `BinOperator` that prompts a person through `ask`.

    Every request that brings a hand near the robot ends with the prompt to stand clear.
    """

    def __init__(self, setup: Setup, ask: Callable[[str], str] = ask_in_terminal) -> None:
        self._setup = setup
        self._ask = ask

    def confirm(self, description: str) -> None:
        """Ask for consent to the motion in `description`. Raises `CellError` unless the answer is yes."""
        if self._ask(f"{description} Type yes to go on:").lower() not in ("y", "yes"):
            raise CellError("The operator did not agree, so nothing has moved")

    def approve(self, preview: Callable[[], Path]) -> None:
        self.confirm(f"The robot will now move as {preview().as_uri()} shows. Keep the emergency stop within reach.")

    def hand_over(self, arm: str, name: str, gripper: Gripper) -> None:
        self._ask(f"Hold {self._describe_grip(arm, name)}. Press Enter to close them.")
        gripper.close()
        self._ask(STAND_CLEAR_PROMPT)

    def take_back(self, arm: str, gripper: Gripper) -> None:
        self._ask(f"Take hold of what the {arm} hand has. Press Enter to open it.")
        gripper.open()
        self._ask(STAND_CLEAR_PROMPT)

    def clear_table(self) -> None:
        self._request_task("Remove everything from the work area.")

    def bring_bin(self) -> None:
        self._request_task("Stand a bin of parts in the work area.")

    def judge(self, point: np.ndarray) -> PickReport:
        position = f"x={point[0] / MM:.0f}, y={point[1] / MM:.0f} mm"
        key = ""
        while key not in PICK_RESULT_BY_KEY:
            key = self._ask(f"Has the object at {position} arrived? Type yes, no, or x if it is no part:").lower()[:1]
        result = PICK_RESULT_BY_KEY[key]
        if result == "missed":
            self._request_task("Take that part away.")
        return PickReport(result)

    def left_in_bin(self) -> list[PickReport]:
        answer = ""
        while not re.fullmatch("[0-9]{1,3}", answer):
            answer = self._ask("How many parts are left in the bin?")
        return [PickReport("missed")] * int(answer)

    def _request_task(self, instruction: str) -> None:
        """Ask for work inside the cell, and return once the operator stands clear."""
        self._ask(f"{instruction} {STAND_CLEAR_PROMPT}")

    def _describe_grip(self, arm: str, name: str) -> str:
        """Describe how to hold the board, or an object of class `name`, for the handover."""
        if name == BOARD_NAME:
            return f"the board's tab between the {arm} fingers, print up and pointing straight away from them"
        return f"a {name} between the {arm} fingers"
