"""The `cell`, `scene`, `robot` and `sensor` groups. Their `_target_`s are the only choice of a twin or a driver."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..cell.setup import RobotSettings, SensorSettings
from ..runtime.settings import Settings, UserPath
from ..runtime.targets import Target
from .task import INTERNAL

PresetTarget = Annotated[Target | None, INTERNAL]


class CellSettings(Settings):
    """The devices, and the layout around the robot."""

    devices: PresetTarget = None
    scenes: PresetTarget = None
    checks: PresetTarget = None
    emulator: PresetTarget = None
    booth: PresetTarget = None
    booth_scenes: PresetTarget = None
    live: Annotated[bool, INTERNAL] = False
    """Whether it is hardware, whose view may change although no setting does."""
    calibration: UserPath | None = None
    """The directory that `calibrate` wrote. `cell=real` requires one."""
    acceptance: Annotated[int, Field(ge=0, le=50)] = 0
    """How many racks the operator fills to a pattern, to test the model on. `cell=real` sets 3."""
    table: Any = None
    """The extent of the table top, which is z = 0 of the base frame."""
    work_area: Any = None
    """The part of the table that the sensor sees and lights, where racks and bins may stand."""
    obstacles: Any = None
    """Boxes that the robot keeps clear of, by name."""
    flaws: dict[str, Any] = {}
    """For `cell=sim`: how the twin deviates from the nominal cell."""
    painted: Any = None
    """For `cell=sim`: the object in the twin's UV booth."""
    robot: Any = None
    """For `cell=real`: the connection to the robot's controller."""
    sensor: Any = None
    """For `cell=real`: the connection to the sensor."""
    lights: Any = None
    """For `cell=real`: the connection to the lamps of the UV booth."""

    @model_validator(mode="after")
    def _check_connection_is_live(self) -> Self:
        if (self.robot or self.sensor or self.lights) and not self.live:
            raise ValueError("an address, a speed or a device is for cell=real, or for a file with `like: real`")
        return self


class SceneSettings(Settings):
    """The application: what the cell works on."""

    setup: Annotated[Target, INTERNAL]
    model: Annotated[Target, INTERNAL]
    operator: Annotated[Target, INTERNAL]
    twin: Annotated[Target, INTERNAL]
    pick: Annotated[Target, INTERNAL]
    scenes: Annotated[Target, INTERNAL]
    detect: PresetTarget = None
    held_object: PresetTarget = None
    emulator: PresetTarget = None
    layout: Annotated[dict[str, Any], INTERNAL] = {}
    """Defaults of `cell.table` and `cell.work_area`."""
    photos: Target | None = None
    """For `scene=bin`: `scene.photos.count` (12) is how many photos the twin takes of each rigid part."""
    filling: Any = None
    """For `scene=bin`: how the twin fills its bins."""

    @model_validator(mode="after")
    def _check_filling_is_for_bins(self) -> Self:
        if self.filling and not self.photos:
            raise ValueError("scene.filling is for scene=bin")
        return self


class RobotConfig(RobotSettings):
    """The robot's description and its driver."""

    driver: Target | None = None
    """`{_target_: module.function}`: the function that connects to it under `cell=real`."""


class SensorConfig(SensorSettings):
    """The sensor's description and its driver."""

    driver: Target | None = None
    """`{_target_: module.function}`: the function that connects to it under `cell=real`."""
    stand_in: PresetTarget = None
    """An emulated operator."""
