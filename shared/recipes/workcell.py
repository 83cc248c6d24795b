"""The configured cell: its setup, the planner's model of it, and its devices."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..cell import Cell, Setup
from ..cell.calibration_result import CalibrationResult
from ..errors import InputError
from ..runtime.filesystem import SUMMARY_FILE
from ..runtime.nested import merge_nested
from ..runtime.settings import parse_settings
from ..runtime.targets import DRIVER_KEYS, bind_target, describe_target, import_target
from .cell_settings import CellSettings, RobotConfig, SceneSettings, SensorConfig
from .task import Component, Seed

if TYPE_CHECKING:
    from ..planning.model import CellModel


class Workcell(Component):
    """The keys that describe a cell."""

    title = "The cell"
    shorthands = ("cell.calibration", "cell.robot.address", "cell.robot.speed")

    scene: SceneSettings
    """What the cell works on: racks of tubes, or a bin of parts under a UR10e and a colour camera."""
    cell: CellSettings
    """The twin or the hardware, and its layout."""
    robot: RobotConfig
    """The robot."""
    sensor: SensorConfig
    """The scanner or depth camera."""
    objects: dict[str, Any] = {}
    """For `scene=tubes`: the tube types and their rack."""
    seed: Seed = 0

    @cached_property
    def setup(self) -> Setup:
        """The nominal cell with its calibration, as the scene's subclass of `Setup`."""
        setup_type = import_target(self.scene.setup)
        layout = self.cell.model_dump(include={"table", "work_area", "obstacles"}, exclude_none=True)
        values = {
            **merge_nested(self.scene.layout, layout),
            "robot": self.robot.model_dump(exclude=DRIVER_KEYS, exclude_unset=True),
            "sensor": self.sensor.model_dump(exclude=DRIVER_KEYS, exclude_unset=True),
            "measured": self.cell.calibration and CalibrationResult.load(self.cell.calibration),
        }
        if "objects" in setup_type.model_fields:
            values["objects"] = self.objects
        return parse_settings(setup_type, values)

    @property
    def device_identity(self) -> dict[str, Any]:
        """The devices as stage records store them."""
        return describe_target(self.cell.devices) if self.cell.devices else {}

    def with_calibration(self, directory: Path | None) -> Self:
        return self.replace(cell=self.cell.replace(calibration=directory))

    def build_model(self) -> CellModel:
        """The planner's model, from the settings and the calibration alone."""
        return bind_target(self.scene.model)(self.setup)

    def connect(self) -> AbstractContextManager[Cell]:
        """Open the devices. Raises `InputError` if the cell has none."""
        if self.cell.devices is None:
            raise InputError("This cell has no devices; use cell=sim or cell=real")
        return bind_target(self.cell.devices)(self.setup, self.seed)

    def check_ready(self, output_directory: Path) -> None:
        """Raise `InputError` unless the robot may move. Call it before anything is planned or connected."""
        if self.cell.devices is None:
            raise InputError("This cell has no devices; give `run` or `cut` what was recorded, as captures=")
        if self.cell.live and self.setup.measured is None:
            raise InputError(
                "A real cell needs a calibration; run `inhand calibrate` on it, and give that directory as calibration="
            )
        self.check_not_stale(output_directory)

    def check_not_stale(self, output_directory: Path) -> None:
        """Raise `InputError` if a finished command's captures would be reused for hardware that may have changed."""
        if self.cell.live and (output_directory / SUMMARY_FILE).exists():
            raise InputError(
                f"{output_directory} is finished, and the cell may have changed since. Give another out= to capture "
                "anew; `inhand run captures=` takes a run's captures as they are"
            )
