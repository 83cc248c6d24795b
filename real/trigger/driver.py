"""The driver of the trigger box, whose firmware is `trigger.ino`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from ...shared.errors import CellError, InputError
from ..connection import LightsConnection
from ..vendors import RETRY_ADVICE, translate_errors

BAUD_RATE = 115_200
HANDSHAKE_RESPONSE = "INHAND TRIGGER 1"
MAX_RESPONSE_BYTES = 200
REMEDY = f"check its cable and cell.lights.port, and that no other program holds it; then {RETRY_ADVICE}"


class TriggerBox:
    """`Lights` on an open serial port."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def wait_until_ready(self, timeout_s: float) -> None:
        """Repeat the handshake until it succeeds, because opening the port restarts an Arduino."""
        deadline = time.monotonic() + timeout_s
        while (response := self._send_command("HELLO")) != HANDSHAKE_RESPONSE:
            if time.monotonic() > deadline:
                raise CellError(
                    f"The trigger box answered {response!r}, not {HANDSHAKE_RESPONSE!r}; check its firmware, {REMEDY}"
                )

    def switch(self, regular: bool, uv: bool) -> None:
        command = f"SET {regular:d} {uv:d}"
        if (response := self._send_command(command)) != f"OK {command}":
            raise CellError(f"The trigger box answered {response!r} to {command}; {REMEDY}")

    def _send_command(self, command: str) -> str:
        """Return the response, which is empty after a timeout."""
        with translate_errors("The trigger box is disconnected", REMEDY, OSError):
            self._port.read(self._port.in_waiting)  # discards a late response to an earlier command
            self._port.write(f"{command}\n".encode())
            return self._port.read_until(size=MAX_RESPONSE_BYTES).decode(errors="replace").strip()


@contextmanager
def connect(connection: LightsConnection) -> Iterator[TriggerBox]:
    """Open the box, and switch the UV lamp off however the block ends. If the link fails, the firmware does that."""
    if connection.port is None:
        raise InputError("Give cell.lights.port=, the trigger box's serial port, such as /dev/ttyACM0")
    timeout_s = connection.response_timeout_s
    with translate_errors("The trigger box cannot be opened", REMEDY, OSError):
        port = serial.Serial(connection.port, BAUD_RATE, timeout=timeout_s, write_timeout=timeout_s, exclusive=True)
    with port:
        box = TriggerBox(port)
        box.wait_until_ready(connection.timeout_s)
        try:
            yield box
        finally:
            with suppress(CellError):
                box.switch(regular=True, uv=False)
