"""Settings for connecting to a cell's devices.

None of them determines what is captured, so they may change before a run resumes.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from ..shared.errors import InputError
from ..shared.runtime.settings import Positive, Settings, UserPath

PASSWORD_VARIABLE = "INHAND_ROBOT_PASSWORD"
HTTP_PORT = 80
MAX_PORT = 65535
ADDRESS_PATTERN = r"(?:http://)?(?P<host>[A-Za-z0-9][A-Za-z0-9.-]{0,252})(?::(?P<port>\d{1,5}))?/?"


def _normalize_address(address: str) -> str:
    """Return `host:port`. The error does not quote `address`, which may contain a password."""
    match = re.fullmatch(ADDRESS_PATTERN, address.strip())
    if not match or (port := int(match["port"] or HTTP_PORT)) > MAX_PORT:
        raise ValueError(
            f"give a host and optionally a port, such as 192.168.125.1; the password goes in {PASSWORD_VARIABLE}"
        )
    return f"{match['host'].lower()}:{port}"


Address = Annotated[str, AfterValidator(_normalize_address)]
TimeoutSeconds = Annotated[float, Field(gt=0, le=60)]
FrameCount = Annotated[int, Field(ge=0, le=300)]


class RobotConnection(Settings):
    """The `cell.robot` keys: the robot controller's address, and the driver's speeds, timeouts and tolerances."""

    address: Address | None = None
    """The controller's host, with its port if that is not 80. `address=` is short for this key."""
    user: str = "Default User"
    """YuMi: the controller's user. The password is read only from `INHAND_ROBOT_PASSWORD`."""
    speed: Annotated[float, Field(ge=0.01, le=0.5)] = 0.1
    """Fraction of each joint's maximum speed, up to 0.5. The teach pendant can reduce it further."""
    heartbeat_s: Annotated[float, Field(ge=0.5, le=5)] = 1.0
    """Seconds without a message from this computer after which the controller stops the arms."""
    timeout_s: TimeoutSeconds = 5
    """Seconds to wait for a busy or unresponsive controller."""
    transition_timeout_s: TimeoutSeconds = 10
    """YuMi: seconds that starting, stopping or switching the motors on may take."""
    requests_per_s: Annotated[int, Field(ge=10)] = 18
    """YuMi: the maximum number of requests per second. An IRC5 allows fewer than 20."""
    min_grip_width_mm: Annotated[float, Field(gt=0, le=40)] = 1
    """YuMi: closed fingers count as holding an object if they are more than this many millimetres apart."""
    position_tolerance_deg: Annotated[float, Field(gt=0, le=2)] = 0.5
    """UR: degrees by which a joint may deviate from the start or the goal of a move."""
    acceleration_rad_s2: Annotated[float, Field(gt=0, le=5)] = 1.0
    """UR: joint acceleration of a move, in rad/s²."""
    stop_deceleration_rad_s2: Annotated[float, Field(ge=1, le=20)] = 4.0
    """UR: joint deceleration when a fault or Ctrl-C stops a move, in rad/s²."""
    gripper_port: Annotated[int, Field(ge=1, le=MAX_PORT)] = 63352
    """Robotiq: TCP port of the gripper's server on the robot controller."""
    gripper_timeout_s: TimeoutSeconds = 6
    """Robotiq: seconds that a move of the fingers, or their activation, may take."""
    gripper_speed: Annotated[int, Field(ge=0, le=255)] = 60
    """Robotiq: finger speed, from 0 to 255."""
    gripper_force: Annotated[int, Field(ge=1, le=255)] = 1
    """Robotiq: grip force, from 1 (about 20 N) to 255. 0 is excluded because it disables automatic re-grasping."""

    @property
    def host(self) -> str:
        """`address` as `host:port`. Raises `InputError` if it is unset."""
        if self.address is None:
            raise InputError("Give address=, the robot controller's; on a YuMi's service port that is 192.168.125.1")
        return self.address


class Intrinsics(Settings):
    """A camera's intrinsics in OpenCV's convention."""

    fx: Positive
    """Horizontal focal length, in pixels."""
    fy: Positive
    """Vertical focal length, in pixels."""
    cx: float
    """Column of the principal point, in pixels."""
    cy: float
    """Row of the principal point, in pixels."""
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """Distortion coefficients k1, k2, p1, p2 and k3."""


class SensorConnection(Settings):
    """The `cell.sensor` keys: which device to open, and its driver's options."""

    device: str | None = None
    """The sensor's serial number. Not needed if only one is connected."""
    timeout_s: Annotated[float, Field(gt=0, le=120)] = 10
    """Seconds to wait for a frame."""
    table_tolerance_mm: Positive = 4
    """Millimetres by which the table may deviate from its calibrated height in `inhand doctor`."""
    producer: UserPath | None = None
    """GenICam: the GenTL producer's `.cti` file."""
    intrinsics: Intrinsics | None = None
    """GenICam: the camera's intrinsics. Needed only if no lens model fits its points."""
    recording: UserPath | None = None
    """RealSense: a `.db3` recording to play in place of a camera."""
    warm_up_frames: FrameCount = 30
    """RealSense: frames to discard before the first capture, while the automatic exposure settles."""
    stale_frames: FrameCount = 3
    """RealSense: frames to discard before each later capture, because they may predate the robot's stop."""
    address: Address | None = None
    """Emulated sensor: the address of `inhand emulate`, if it is not the robot's."""


class LightsConnection(Settings):
    """The `cell.lights` keys: the trigger box that switches the lamps."""

    port: str | None = None
    """The trigger box's serial port, such as `/dev/ttyACM0`."""
    timeout_s: TimeoutSeconds = 4
    """Seconds that the box may take to start after its port is opened."""
    response_timeout_s: Annotated[float, Field(gt=0, le=5)] = 0.5
    """Seconds to wait for the response to each command."""


class Connection(Settings):
    """The connection settings that every driver receives."""

    robot: RobotConnection = RobotConnection()
    """The robot controller and its grippers."""
    sensor: SensorConnection = SensorConnection()
    """The depth sensor or camera."""
    lights: LightsConnection = LightsConnection()
    """The trigger box."""
