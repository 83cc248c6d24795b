"""The client of `InHand.mod`: numbered commands, each sent once, with a heartbeat while one runs.

The comments of `InHand.mod` give the layout of its variables `ih_order`, `ih_state` and `ih_beat`.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from ...shared.errors import CellError
from ..connection import RobotConnection
from ..vendors import RETRY_ADVICE
from .controller import ARM_TASKS, MODULE_NAME, Irc5Controller
from .rws import NoResponseError, RwsClient

COMMAND_LENGTH = 199
MAX_WAYPOINTS = 12  # per command
SYMBOL_PATH = f"/rw/rapid/symbol/data/RAPID/{ARM_TASKS[0]}/{MODULE_NAME}"  # both tasks share the variables
HEARTBEAT_MODULUS = 1_000_000  # a RAPID num is a 32-bit float, which is exact only for small integers
BEATS_PER_HEARTBEAT_TIMEOUT = 3
# A beat takes three requests. Reserving six leaves half of the rate limit for the burst between two moves.
REQUEST_BUDGET_PER_BEAT = 6
COMMAND_TIMEOUT_FACTOR = 3  # on a command's expected duration
MESSAGE_BY_ERROR_CODE = {
    1: f"The robot was not where its path starts, and did not move; {RETRY_ADVICE}",
    2: f"The robot stopped because it received no heartbeat from this computer; check the network, and {RETRY_ADVICE}",
    3: f"A gripper failed; check it at the FlexPendant, and {RETRY_ADVICE}",
}


class CommandKind(IntEnum):
    """The command codes of `InHand.mod`."""

    MOVE = 1
    OPEN = 2
    CLOSE = 3
    CALIBRATE = 4
    OPEN_TO_WIDTH = 5


class _ProgramState(NamedTuple):
    """`ih_state`, with one entry for each arm."""

    accepted_ids: list[int]
    finished_ids: list[int]
    error_codes: list[int]


class CommandChannel:
    """Runs one command at a time on both arms' tasks. After any failure it halts the program and rejects commands."""

    def __init__(self, client: RwsClient, controller: Irc5Controller, connection: RobotConnection) -> None:
        self._client = client
        self._controller = controller
        self._connection = connection
        self._beat_interval_s = min(
            connection.heartbeat_s / BEATS_PER_HEARTBEAT_TIMEOUT, REQUEST_BUDGET_PER_BEAT / connection.requests_per_s
        )
        self._command_id = 0
        self._beat_count = 0
        self._slowdown_factor = 1.0
        self._is_ready = False

    def open(self) -> None:
        """Start the loaded program, and wait until both tasks accept commands."""
        self._slowdown_factor = self._controller.read_slowdown_factor()
        self._write_symbol("ih_order", [0] * COMMAND_LENGTH)
        self._write_symbol("ih_state", [-1, -1, 0] * len(ARM_TASKS))
        self._controller.start_program()
        self._wait_for_completion(expected_s=0)
        self._is_ready = True

    def run_command(self, kind: CommandKind, argument: int, values: Sequence[float] = (), *, expected_s: float) -> None:
        """Send a command and wait until both tasks have finished it. Raises `CellError` if it fails or times out.

        `argument` is the waypoint count of a move, or the arm index of a gripper command.
        """
        if not self._is_ready:
            raise CellError(f"The robot has been stopped; {RETRY_ADVICE}")
        self._is_ready = False
        self._command_id += 1
        fields = [self._command_id, int(kind), argument, self._connection.heartbeat_s, *values]
        padding = [0] * (COMMAND_LENGTH - 1 - len(fields))
        try:
            with suppress(NoResponseError):  # the state shows whether it arrived
                self._write_symbol("ih_order", [*fields, *padding, self._command_id], is_idempotent=False)
            self._wait_for_completion(expected_s=expected_s)
        except BaseException:
            self._controller.halt_program()
            raise
        self._is_ready = True

    def _wait_for_completion(self, *, expected_s: float) -> None:
        """Send heartbeats and poll the state until both tasks have finished the current command."""
        start_time = time.monotonic()
        last_beat_time = start_time
        while True:
            time.sleep(self._compute_poll_delay(start_time + expected_s - time.monotonic()))
            is_running = True
            if time.monotonic() - last_beat_time >= self._beat_interval_s:
                last_beat_time = time.monotonic()
                self._send_heartbeat()
                is_running = self._controller.is_running()
            state = self._read_state()
            if min(state.accepted_ids) == self._command_id and (error_code := max(state.error_codes)):
                raise CellError(MESSAGE_BY_ERROR_CODE[error_code])
            if state.finished_ids == [self._command_id] * len(ARM_TASKS):
                return
            if not is_running:
                raise CellError(f"The robot stopped. {self._controller.find_stop_reason()}, and {RETRY_ADVICE}")
            self._check_progress(state, elapsed_s=time.monotonic() - start_time, expected_s=expected_s)

    def _compute_poll_delay(self, remaining_s: float) -> float:
        """Poll once a beat until the command is due, then quickly, backing off as it becomes overdue."""
        if remaining_s > 0:
            return min(remaining_s, self._beat_interval_s)
        min_delay_s = self._beat_interval_s / 12
        max_delay_s = self._beat_interval_s / 2.5
        return min(min_delay_s - remaining_s, max_delay_s)

    def _check_progress(self, state: _ProgramState, *, elapsed_s: float, expected_s: float) -> None:
        """Raise `CellError` if the current command was superseded, was not accepted in time, or has timed out."""
        is_superseded = max(state.accepted_ids) > self._command_id
        is_ignored = min(state.accepted_ids) < self._command_id and elapsed_s > self._connection.timeout_s
        if is_superseded or is_ignored:
            raise CellError(
                f"The controller did not accept command {self._command_id}; check whether another client uses it, and "
                f"{RETRY_ADVICE}"
            )
        timeout_s = self._connection.timeout_s + COMMAND_TIMEOUT_FACTOR * expected_s * self._slowdown_factor
        if elapsed_s > timeout_s:
            raise CellError(
                f"Command {self._command_id} timed out after {timeout_s:.1f} s at speed={self._connection.speed:g}; "
                f"check the speed at the FlexPendant, and {RETRY_ADVICE}"
            )

    def _send_heartbeat(self) -> None:
        self._beat_count = self._beat_count % HEARTBEAT_MODULUS + 1
        self._write_symbol("ih_beat", self._beat_count)

    def _read_state(self) -> _ProgramState:
        values = json.loads(self._client.get(f"{SYMBOL_PATH}/ih_state")[0]["value"])
        return _ProgramState(values[0::3], values[1::3], values[2::3])

    def _write_symbol(self, name: str, value: float | Sequence[float], *, is_idempotent: bool = True) -> None:
        form = {"value": json.dumps(value, separators=(",", ":"))}
        self._client.post(f"{SYMBOL_PATH}/{name}", "set", form, is_idempotent=is_idempotent)
