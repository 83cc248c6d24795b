"""Settings of the calibration stages."""

from typing import Annotated, Any

from pydantic import Field

from ..runtime.settings import Positive, Settings, UserPath

CornerCount = Annotated[int, Field(ge=3, le=50)]


def _omit_at_default(default: float) -> Any:
    """Declare a field that is serialised only if changed, so that stage records from before it existed still match."""
    return Field(default=default, exclude_if=lambda value: value == default)


class CalibrateSettings(Settings):
    """The `calibrate` keys. A calibration that exceeds a limit is not written."""

    views: Annotated[int, Field(ge=8, le=100)] = 16
    """Number of poses in which each arm shows the board."""
    max_mm: Positive = 5
    """Maximum RMS error on held-out data, in millimetres. The default is under half the usual planning clearance."""
    max_mount_shift_mm: Positive = _omit_at_default(15)
    """Maximum distance of an arm's mount from its URDF position, relative to the mean of all arms, in millimetres."""
    max_mount_rotation_deg: Positive = _omit_at_default(2)
    """Maximum rotation of an arm's mount from its URDF orientation, in degrees."""
    max_base_height_mm: Positive = _omit_at_default(100)
    """Maximum height of the robot's base above or below the table, in millimetres."""


class BoardImageSettings(Settings):
    """The `board` keys: calibrating from saved images of a chessboard on an arm."""

    images: UserPath
    """Directory of up to 200 images from one camera."""
    poses: UserPath
    """File with the flange's pose in the base frame for each image, in the order of the images' names."""
    square_mm: Annotated[float, Field(ge=1, le=500)]
    """Side of one chessboard square, in millimetres."""
    corners: tuple[CornerCount, CornerCount] | None = None
    """Number of inner corners along each side, such as `[9,6]`. If unset, it is detected."""


class PointPairSettings(Settings):
    """The `points` keys: calibrating from six or more points that both the camera and the robot have measured."""

    camera: UserPath
    """File with x, y and z of each point in the camera's frame, in metres or millimetres."""
    robot: UserPath
    """File with the same points, in the same order, in the robot's base frame."""
    confirmed: bool = False
    """Skip the check for swapped files, which a valid cell can fail if either file could be the camera's."""
