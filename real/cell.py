"""The entry points of `cell=real`: connecting to a cell of hardware, and checking it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Protocol

import numpy as np

from ..shared.cell import Cell, Gripper, Robot, Sensor, Setup
from ..shared.collection.table import check_table_height
from ..shared.errors import CellError, InputError
from ..shared.runtime.diagnostics import Check, Checks
from ..shared.runtime.settings import MM, parse_settings
from .connection import Connection
from .terminal_operator import TerminalOperator

DOCTOR_SCAN_COUNT = 2  # some faults of a stream or trigger appear only after the first scan
DOCTOR_MIN_DEPTH_FRACTION = 0.05


class RobotDriver(Robot, Protocol):
    """A `Robot` on hardware. Connecting only logs in: nothing on the controller changes outside `controlled`."""

    @property
    def grippers(self) -> Mapping[str, Gripper]:
        """The gripper of each arm, by the arm's name."""
        ...

    def checks(self) -> list[Check]:
        """List the read-only checks that must pass before the robot can be controlled."""
        ...

    def controlled(self, confirm: Callable[[str], None]) -> AbstractContextManager[None]:
        """Take control of the robot for the block, and stop it afterwards.

        If preparing it moves anything, call `confirm` with a description first. That raises if the operator declines.
        """
        ...


RobotConnector = Callable[[Setup, Connection], AbstractContextManager[RobotDriver]]
SensorConnector = Callable[[Setup, Connection, Robot | None], AbstractContextManager[Sensor]]
StandInFactory = Callable[[Setup, Connection, Any], TerminalOperator]  # the last argument is the connected sensor


@contextmanager
def connect(
    setup: Setup,
    seed: int,
    *,
    robot: RobotConnector | None,
    sensor: SensorConnector,
    stand_in: StandInFactory | None,
    connection: Mapping[str, Any],
    operator: Callable[[Setup], TerminalOperator] = TerminalOperator,
) -> Iterator[Cell]:
    """Connect to the robot and the sensor, and take control of the robot for the block.

    A sensor that renders its frames has a `stand_in`. That replaces `operator`, and also carries out each request to
    the operator in the sensor's simulation. `seed` is unused: it is part of every cell's entry point.
    """
    settings = parse_settings(Connection, connection, "cell")
    is_rendered = stand_in is not None
    _check_calibration_source(setup, is_rendered=is_rendered)
    with _connect_robot(robot, setup, settings) as driver, sensor(setup, settings, driver) as scanner:
        cell_operator = stand_in(setup, settings, scanner) if stand_in else operator(setup)
        with driver.controlled(cell_operator.confirm):
            yield Cell(driver, driver.grippers, scanner, cell_operator, setup.calibration, is_rendered)


def iterate_checks(
    setup: Setup,
    *,
    robot: RobotConnector | None,
    sensor: SensorConnector,
    stand_in: StandInFactory | None,
    connection: Mapping[str, Any],
) -> Checks:
    """Yield the checks of `inhand doctor`. Each device is checked even if the other fails.

    Run each check before requesting the next: the driver's own checks are yielded only after a successful login.
    """
    settings = parse_settings(Connection, connection, "cell")
    driver: RobotDriver | None = None

    def log_in() -> str:
        nonlocal driver
        driver = stack.enter_context(_connect_robot(robot, setup, settings))
        return f"at {settings.robot.host}"

    with ExitStack() as stack:
        yield "calibration", lambda: _check_calibration(setup, is_rendered=stand_in is not None)
        yield "robot", log_in
        if driver is not None:
            yield from driver.checks()
        yield "sensor", lambda: _check_sensor(sensor, setup, settings)


def _connect_robot(
    connector: RobotConnector | None, setup: Setup, settings: Connection
) -> AbstractContextManager[RobotDriver]:
    if connector is None:
        raise InputError("This robot= names no driver; docs/drivers.md says how to add one")
    return connector(setup, settings)


def _check_calibration_source(setup: Setup, *, is_rendered: bool) -> None:
    """Reject a calibration from rendered frames for a real sensor."""
    if setup.measured and setup.measured.rendered and not is_rendered:
        raise InputError("calibration= was made on renders; run `inhand calibrate` with this cell's own sensor")


def _check_calibration(setup: Setup, *, is_rendered: bool) -> str:
    if setup.measured is None:
        raise InputError("calibration= is not set; run `inhand calibrate` on this cell, and give its output directory")
    _check_calibration_source(setup, is_rendered=is_rendered)
    return f"{setup.measured.held_out_mm:.2f} mm on held-out views"


def _check_sensor(connector: SensorConnector, setup: Setup, settings: Connection) -> str:
    """Check that scans have depth and, if the cell is calibrated, that the table is at its calibrated height."""
    with connector(setup, settings, None) as scanner:
        captures = [scanner.capture() for _ in range(DOCTOR_SCAN_COUNT)]
    depth_fraction = min(np.isfinite(capture.depth).mean() for capture in captures)
    if depth_fraction < DOCTOR_MIN_DEPTH_FRACTION:
        raise CellError(f"Only {depth_fraction:.0%} of a scan has depth; check the laser, the lens cap and the range")
    capture = captures[-1]
    if setup.measured:
        check_table_height(capture, setup, settings.sensor.table_tolerance_mm * MM)
    return f"{capture.camera.width}×{capture.camera.height}, with depth at {depth_fraction:.0%} of the pixels"
