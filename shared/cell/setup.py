"""The settings that describe a cell. The planner's model and the twin are both built from them."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..geometry.camera import Camera
from ..geometry.transforms import make_transform
from ..imaging.image_io import GreyMapping
from ..runtime.settings import MM, Interval, NonNegative, Positive, Settings, UnitInterval, UserPath, Vector3
from ..runtime.stage_cache import compute_fingerprint
from .calibration_result import CalibrationResult
from .capture import Calibration

MIN_OBSTACLE_SIZE_MM = 5  # catches a box that was typed in metres
# At these values the fields are left out of stage records, which then match those stored before the fields existed.
DEFAULT_HANDOVER_TOLERANCE_MM = 4
DEFAULT_HANDOVER_TOLERANCE_DEG = 4

FieldOfView = Annotated[float, Field(gt=5, lt=120)]
ImageSide = Annotated[int, Field(ge=64, le=8192)]


class ArmSettings(Settings):
    """One arm of the robot."""

    flange: str
    """The URDF link that carries the gripper."""
    home_deg: list[float]
    """The home joint angles in chain order, in degrees. They must be collision-free and out of the scanner's view."""


class RobotSettings(Settings):
    """The robot's kinematics, its hand frame, and its tolerances.

    The hand frame lies between the fingers, with x the direction they point and z along the held object's axis.
    """

    urdf: UserPath | None = None
    """The robot's URDF file. If unset, `built_in` is used."""
    built_in: str = "yumi/yumi.urdf"
    """The URDF among inhand's assets that is used when `urdf` is unset."""
    arms: Annotated[dict[str, ArmSettings], Field(min_length=1, max_length=2)]
    """One or two arms by name, each with the same number of revolute joints, six or more."""
    hand_xyz_mm: Vector3
    """The position of the hand frame in the flange frame, in millimetres. It lies between the fingers."""
    hand_rpy_deg: Vector3
    """The roll, pitch and yaw of the hand frame in the flange frame, in degrees. Its x axis points along the fingers,
    and its z axis along a held tube, towards the cap."""
    cap_rise_mm: Positive = 20
    """How far above the hand frame the operator leaves the cap's lower rim, in millimetres."""
    handover_tolerance_mm: Annotated[
        float, Field(ge=0, le=20, exclude_if=lambda value: value == DEFAULT_HANDOVER_TOLERANCE_MM)
    ] = DEFAULT_HANDOVER_TOLERANCE_MM
    """How far from its nominal position a handover may leave the object, in millimetres. The planner allows for it."""
    handover_tolerance_deg: Annotated[
        float, Field(ge=0, le=20, exclude_if=lambda value: value == DEFAULT_HANDOVER_TOLERANCE_DEG)
    ] = DEFAULT_HANDOVER_TOLERANCE_DEG
    """How far a handover may leave the object tilted in the hand, in degrees. The planner allows for it."""
    arrival_tolerance_deg: Annotated[float, Field(gt=0, le=5)] = 0.5
    """The largest joint error at the start or end of a move, in degrees. A move that ends farther off stops the run."""
    standstill_tolerance_deg: Annotated[float, Field(gt=0, le=1)] = 0.05
    """A move is skipped if every joint is already this close to its goal, in degrees."""

    @property
    def T_flange_hand(self) -> np.ndarray:
        return make_transform(np.multiply(self.hand_xyz_mm, MM), np.radians(self.hand_rpy_deg))


class SensorSettings(Settings):
    """A structured-light scanner: a bar with a camera at one end and a projector at the other, both tilted inwards."""

    native_size: tuple[ImageSide, ImageSide] = (2064, 1544)
    """The width and height of the sensor's frames before binning, in pixels."""
    binning: Annotated[int, Field(ge=1, le=2)] = 2
    """2 halves the width and height of each frame. `sensor=phoxi_full` sets it to 1."""
    fov_deg: tuple[FieldOfView, FieldOfView] = (48.7, 37.4)
    """The camera's horizontal and vertical field of view, in degrees."""
    projector_fov_deg: tuple[FieldOfView, FieldOfView] = (47.5, 36)
    """The projector's horizontal and vertical field of view, in degrees."""
    baseline_mm: Positive = 350
    """The distance between the camera and the projector, in millimetres."""
    projector_side: Literal["left", "right"] = "left"
    """The side of the image on which the projector is mounted."""
    tilt_deg: float = 11.75
    """The angle by which the camera and the projector are each tilted inwards, in degrees."""
    position_mm: Vector3 = (273, 0, 1085)
    """The centre of the bar between the camera and the projector, in millimetres in the base frame."""
    yaw_deg: float = 0
    """The bar's rotation about the vertical, in degrees. At 0, the robot is at the top of the image."""
    scan_s: NonNegative = 1.0
    """The time that one frame takes, in seconds, for `robot_seconds`. A PhoXi is reported to take 0.25 to 2.5."""
    grey: GreyMapping = GreyMapping(white=4095, gamma=2.2)
    """The mapping from raw counts to 8 bits."""
    min_depth_fraction: UnitInterval = 0.001
    """A scan with depth at a smaller fraction of its pixels stops the run. A black table returns almost none."""

    @property
    def native_camera(self) -> Camera:
        """The nominal intrinsics before binning."""
        return Camera.from_fov(*self.native_size, *np.radians(self.fov_deg))

    @property
    def projector(self) -> Camera:
        """The projector as a pinhole camera."""
        return Camera.from_fov(*self.native_size, *np.radians(self.projector_fov_deg))

    @property
    def T_base_bar(self) -> np.ndarray:
        return make_transform(np.multiply(self.position_mm, MM), (np.pi, 0, np.radians(90 + self.yaw_deg)))

    def get_nominal_calibration(self) -> Calibration:
        """Return the poses of the camera and the projector that these settings imply."""
        camera_side = 1 if self.projector_side == "left" else -1
        return Calibration(self._get_bar_end_pose(camera_side), self._get_bar_end_pose(-camera_side))

    def _get_bar_end_pose(self, side: int) -> np.ndarray:
        position = (side * self.baseline_mm * MM / 2, 0, 0)
        return self.T_base_bar @ make_transform(position, (0, -side * np.radians(self.tilt_deg), 0))


class Area(Settings):
    """A rectangle on the table, whose top is z = 0 of the base frame."""

    x_mm: Interval
    """The lowest and highest x, in millimetres. The x axis points forwards from the robot."""
    y_mm: Interval
    """The lowest and highest y, in millimetres. The y axis points to the robot's left."""

    @property
    def bounds(self) -> np.ndarray:
        """The low and the high corner (2, 2), in metres."""
        return np.transpose([self.x_mm, self.y_mm]) * MM


class Obstacle(Area):
    """An axis-aligned box that the robot avoids."""

    z_mm: Interval
    """The lowest and highest z, in millimetres above the table."""

    @property
    def bounds(self) -> np.ndarray:
        """The low and the high corner (2, 3), in metres."""
        return np.transpose([self.x_mm, self.y_mm, self.z_mm]) * MM

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if np.ptp(self.bounds, axis=0).max() < MIN_OBSTACLE_SIZE_MM * MM:
            raise ValueError(f"it is under {MIN_OBSTACLE_SIZE_MM} mm along every axis; give its spans in millimetres")
        return self


class Setup(Settings):
    """A cell's robot, scanner and surroundings."""

    # These thresholds are in no stage record, so that a run that one of them stopped can resume with another value.
    _UNRECORDED_FIELDS: ClassVar[dict[str, Any]] = {
        "robot": {"arrival_tolerance_deg", "standstill_tolerance_deg"},
        "sensor": {"min_depth_fraction"},
    }

    robot: RobotSettings
    """The robot."""
    sensor: SensorSettings = SensorSettings()
    """The scanner."""
    table: Area = Area(x_mm=(-450, 900), y_mm=(-800, 800))
    """The extent of the table."""
    work_area: Area = Area(x_mm=(150, 590), y_mm=(-380, 380))
    """The free part of the table that the scanner sees and lights. Racks and bins stand within it."""
    obstacles: Annotated[dict[str, Obstacle], Field(max_length=200)] = {}
    """Up to 200 boxes that the robot avoids, by name."""
    measured: CalibrationResult | None = None
    """The result of `inhand calibrate`, which replaces the nominal poses of the scanner and the arms."""

    @model_validator(mode="after")
    def _check_calibrated_arms(self) -> Self:
        if self.measured and self.measured.mounts and self.measured.mounts.keys() != self.robot.arms.keys():
            raise ValueError(
                f"calibration= is of a robot with the arms {', '.join(self.measured.mounts)}, but this one has "
                f"{', '.join(self.robot.arms)}; calibrate anew"
            )
        return self

    @property
    def calibration(self) -> Calibration:
        """The measured poses of the camera and the projector, or the nominal ones if there is no calibration."""
        nominal = self.sensor.get_nominal_calibration()
        if self.measured is None:
            return nominal
        T_base_cam = np.array(self.measured.T_base_cam)
        return Calibration(T_base_cam, T_base_cam @ np.linalg.inv(nominal.T_base_cam) @ nominal.T_base_projector)

    def to_stage_record(self) -> dict[str, Any]:
        """Return these settings and the fingerprints of the files that they name, as the input of a stage."""
        fingerprints = {str(path): compute_fingerprint(path) for path in self._list_files() if path}
        return {**self.model_dump(mode="json", exclude=self._UNRECORDED_FIELDS), "files": fingerprints}

    def _list_files(self) -> list[Path | None]:
        return [self.robot.urdf]
