"""The driver of the scanner that `inhand emulate` serves."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from io import BytesIO
from typing import Any

import numpy as np

from ..shared.cell import Capture, Robot, Setup
from ..shared.cell.frames import as_stated
from ..shared.errors import CellError
from ..shared.geometry.camera import Camera
from .connection import Connection
from .yumi.rws import RequestRejectedError, RwsClient


class EmulatedSensor:
    """A `Sensor` whose frames the emulator renders.

    Before each scan the twin copies the joints of `mirrored_robot`, if given, which may be a real robot.
    """

    def __init__(self, client: RwsClient, setup: Setup, mirrored_robot: Robot | None) -> None:
        self._client = client
        self._settings = setup.sensor
        self._mirrored_robot = mirrored_robot

    def send_action(self, action: str, **arguments: Any) -> bytes:
        """Run `action` in the twin and return the response body. Raises `CellError` if the server is no emulator."""
        try:
            return self._client.post("/emulator", action, {key: json.dumps(value) for key, value in arguments.items()})
        except RequestRejectedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            raise CellError("sensor=emulated needs `inhand emulate` at address= or at cell.sensor.address") from None

    def capture(self) -> Capture:
        joints = None if self._mirrored_robot is None else self._mirrored_robot.joints().tolist()
        frame = np.load(BytesIO(self.send_action("scan", joints=joints)))
        image = frame["raw"]
        height, width = image.shape
        camera = Camera(width, height, *frame["intrinsics"].tolist())
        return as_stated(Capture(image, frame["depth"], camera, self._settings.grey), self._settings)


def has_separate_sensor_address(connection: Connection) -> bool:
    """Return whether the emulator serves only the sensor, in which case the robot may be real."""
    return connection.sensor.address not in (None, connection.robot.address)


@contextmanager
def connect(setup: Setup, connection: Connection, robot: Robot | None = None) -> Iterator[EmulatedSensor]:
    """Connect to the emulator at `cell.sensor.address`, or else at the robot's address."""
    address = connection.sensor.address or connection.robot.host
    settings = connection.robot.model_copy(update={"address": address, "timeout_s": connection.sensor.timeout_s})
    with closing(RwsClient(settings)) as client:
        sensor = EmulatedSensor(client, setup, robot if has_separate_sensor_address(connection) else None)
        sensor.send_action("greet")  # fails before any motion if the server is a real controller
        yield sensor
