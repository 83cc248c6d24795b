"""The driver of a suction cup whose valve and vacuum switch are on a UR controller's standard digital I/O."""

import time
from typing import Annotated, Any

from pydantic import Field

from ...shared.errors import CellError
from ...shared.runtime.settings import Settings
from ..vendors import RETRY_ADVICE

Pin = Annotated[int, Field(ge=0, le=7)]
POLL_INTERVAL_S = 0.01


class SuctionSettings(Settings):
    """The `robot.driver.suction` keys."""

    valve: Pin
    """The standard digital output that opens the vacuum valve, from 0 to 7."""
    switch: Pin
    """The standard digital input of the vacuum switch, which is high under vacuum."""
    seal_s: Annotated[float, Field(gt=0, le=10)] = 1
    """Seconds that the vacuum may take to build up or to release."""


class SuctionGripper:
    """A `Gripper` that closes by opening the vacuum valve. Closing on nothing is not an error."""

    def __init__(self, io_interface: Any, receive_interface: Any, settings: SuctionSettings) -> None:
        self._io = io_interface
        self._receiver = receive_interface
        self._settings = settings

    def open(self, width: float | None = None) -> None:
        self._set_vacuum(False)
        if self.holding():
            raise CellError("The vacuum switch stays on with the valve off; check robot.driver.suction and the hoses")

    def close(self) -> None:
        self._set_vacuum(True)

    def holding(self) -> bool:
        if not self._receiver.isConnected():
            raise CellError(f"The connection to the robot is lost; check the network, and {RETRY_ADVICE}")
        return bool(self._receiver.getDigitalInState(self._settings.switch))

    def _set_vacuum(self, is_on: bool) -> None:
        """Switch the valve, and wait up to `seal_s` for the vacuum switch to follow."""
        if not self._io.setStandardDigitalOut(self._settings.valve, is_on):
            raise CellError("The controller did not switch the suction; check that no fieldbus holds its outputs")
        deadline = time.monotonic() + self._settings.seal_s
        while self.holding() != is_on and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_S)
