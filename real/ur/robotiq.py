"""The driver of a Robotiq 2F-85, through the server that its URCap runs on the robot's controller.

Registers: ACT activates, STA is the activation status, POS the position from 0 (open) to 255, PRE the last requested
position, SPE the speed, FOR the force, GTO starts a move, OBJ is the object detection status, and FLT the fault code.
"""

import math
import socket
import time
from collections.abc import Callable

from ...shared.errors import CellError
from ..connection import RobotConnection
from ..vendors import RETRY_ADVICE, translate_errors

REMEDY = f"check that its URCap is installed and its cable is in; then {RETRY_ADVICE}"
POLL_INTERVAL_S = 0.02
MAX_RESPONSE_BYTES = 256

STA_RESET = 0
STA_ACTIVE = 3
OBJ_MOVING = 0
OBJ_CONTACT_WHILE_CLOSING = 2

STROKE = 0.085
OPEN_POSITION = 3
CLOSED_POSITION = 230
CLOSE_REQUESTS = (255, 254)  # both are past CLOSED_POSITION
MAX_HOLDING_POSITION = 227  # a gap of about 1.3 mm; from 228 on, the pads may be touching each other
# Each pad swings on a link of this length, in metres, whose angle from the gripper's axis is linear in POS.
LINK_LENGTH = 0.05715
OPEN_LINK_ANGLE = 0.7078
CLOSED_LINK_ANGLE = math.asin(math.sin(OPEN_LINK_ANGLE) - STROKE / 2 / LINK_LENGTH)


def convert_width_to_position(width: float) -> int:
    """Return the POS at which the pads are `width` metres apart. A linear map would open them up to 3 mm too wide."""
    link_angle = math.asin(math.sin(CLOSED_LINK_ANGLE) + min(width, STROKE) / 2 / LINK_LENGTH)
    open_fraction = (link_angle - CLOSED_LINK_ANGLE) / (OPEN_LINK_ANGLE - CLOSED_LINK_ANGLE)
    return round(CLOSED_POSITION - open_fraction * (CLOSED_POSITION - OPEN_POSITION))


class RobotiqGripper:
    """A `Gripper` on a TCP connection to `hostname`. Call `disconnect` when done."""

    def __init__(self, hostname: str, connection: RobotConnection) -> None:
        self._connection = connection
        with translate_errors("The gripper does not answer", REMEDY, OSError):
            self._socket = socket.create_connection((hostname, connection.gripper_port), connection.timeout_s)

    def disconnect(self) -> None:
        self._socket.close()

    def is_activated(self) -> bool:
        return self._read_register("STA") == STA_ACTIVE

    def activate(self) -> None:
        """Reset and activate the gripper. The fingers close and open to find their limits."""
        self._write_registers(ACT=0)
        self._wait_for_register("STA", lambda status: status == STA_RESET)
        self._write_registers(ACT=1)
        self._wait_for_register("STA", lambda status: status == STA_ACTIVE)

    def open(self, width: float | None = None) -> None:
        self._move_fingers(0 if width is None else convert_width_to_position(width))

    def close(self) -> None:
        """The request differs from the previous one, so that the gripper acts on it and PRE acknowledges it."""
        previous_request = self._read_register("PRE")
        self._move_fingers(next(request for request in CLOSE_REQUESTS if request != previous_request))

    def holding(self) -> bool:
        """OBJ still reports contact after a part has dropped, so fingers that were closed are closed again first."""
        if not self.is_activated() or self._read_register("PRE") <= CLOSED_POSITION:
            return False
        self.close()
        has_contact = self._read_register("OBJ") == OBJ_CONTACT_WHILE_CLOSING
        return has_contact and self._read_register("POS") <= MAX_HOLDING_POSITION

    def _move_fingers(self, position: int) -> None:
        """Request `position`, and wait until the fingers reach it or an object stops them."""
        settings = self._connection
        self._write_registers(POS=position, SPE=settings.gripper_speed, FOR=settings.gripper_force, GTO=1)
        self._wait_for_register("PRE", lambda request: request == position)  # until then, OBJ is of the previous move
        self._wait_for_register("OBJ", lambda status: status != OBJ_MOVING)

    def _wait_for_register(self, name: str, condition: Callable[[int], bool]) -> None:
        timeout_s = self._connection.gripper_timeout_s
        deadline = time.monotonic() + timeout_s
        while not condition(self._read_register(name)):
            if time.monotonic() > deadline:
                raise CellError(
                    f"The gripper did not finish within cell.robot.gripper_timeout_s={timeout_s:g}, and its fault "
                    f"code is {self._read_register('FLT')}; check it at the pendant"
                )
            time.sleep(POLL_INTERVAL_S)

    def _read_register(self, name: str) -> int:
        response = self._send_command(f"GET {name}")
        if not (value := response.removeprefix(f"{name} ")).isdigit():
            raise CellError(f"The gripper answered {response!r} to GET {name}; {REMEDY}")
        return int(value)

    def _write_registers(self, **values: int) -> None:
        command = "SET " + " ".join(f"{name} {value}" for name, value in values.items())
        if (response := self._send_command(command)) != "ack":
            raise CellError(f"The gripper answered {response!r} to {command}; {REMEDY}")

    def _send_command(self, command: str) -> str:
        try:
            with translate_errors("The gripper does not answer", REMEDY, OSError):
                self._socket.sendall(f"{command}\n".encode())
                return self._socket.recv(MAX_RESPONSE_BYTES).decode(errors="replace").strip()
        except BaseException:
            self.disconnect()  # or a late response would be taken for the next command's
            raise
