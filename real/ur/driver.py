"""The driver of Universal Robots arms, through `ur-rtde`."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from ...shared.cell import Setup
from ...shared.errors import CellError, InputError
from ...shared.runtime.diagnostics import Check
from ...shared.runtime.settings import parse_settings
from ..connection import Connection, RobotConnection
from ..locks import lock_robot
from ..vendors import RETRY_ADVICE, import_vendor_library, translate_errors
from .robotiq import RobotiqGripper
from .suction import SuctionGripper, SuctionSettings

JOINT_COUNT = 6
MAX_JOINT_SPEED = np.radians(120)  # per second, of the slowest joints
MIN_MOVE_ANGLE = np.radians(0.01)  # a shorter move is not sent
MOVE_TIMEOUT_FACTOR = 10  # on a move's nominal duration, because the pendant's speed slider may slow it
KICKS_PER_HEARTBEAT = 5
MOVE_POLL_INTERVAL_S = 0.005
STATE_POLL_INTERVAL_S = 0.001
ROBOT_MODE_RUNNING = 7  # powered, with the brakes released
IDLE_RUNTIME_STATES = (0, 1)  # stopping and stopped; in all others a program is running or paused
# After a failed send, ur_rtde silently reconnects, uploads a new script, which has no watchdog, and resends the
# command. A script numbers its moves from 0 and wraps after MAX_OPERATION_ID, so a new one is at 0, or at 1 after a
# resent move. The driver keeps its script's ID at MIN_OPERATION_ID or above, and treats a lower one as a reconnect.
MIN_OPERATION_ID = 2
MAX_OPERATION_ID = 127

_import_rtde_module = partial(import_vendor_library, extra="ur", config_key="robot")
_translate_rtde_errors = partial(
    translate_errors, "The robot does not answer", f"check the network, and {RETRY_ADVICE}", RuntimeError
)


class UrDriver:
    """A `RobotDriver` for one UR arm.

    It stops at each waypoint, so that the executed path is the one that was checked. After any failure it stops the
    arm and rejects further moves.
    """

    def __init__(
        self,
        receive_interface: Any,
        dashboard: Any,
        grippers: Mapping[str, RobotiqGripper | SuctionGripper],
        connection: RobotConnection,
    ) -> None:
        self.grippers = grippers
        self._receiver = receive_interface
        self._dashboard = dashboard
        self._connection = connection
        self._position_tolerance = np.radians(connection.position_tolerance_deg)
        self._control: Any = None
        self._control_lock = threading.RLock()  # the control interface is not thread-safe
        self._detects_reconnect = False
        self._stop_message = "The robot has been stopped"
        self._last_joints = self.joints()[0]

    def joints(self) -> np.ndarray:
        """Wait for a new state message first, because a lost connection keeps returning its last values."""
        with _translate_rtde_errors():
            timestamp = self._receiver.getTimestamp()
            deadline = time.monotonic() + self._connection.heartbeat_s
            while self._receiver.getTimestamp() == timestamp:
                if time.monotonic() > deadline:
                    raise RuntimeError("its state no longer changes")
                time.sleep(STATE_POLL_INTERVAL_S)
            self._last_joints = np.array(self._receiver.getActualQ(), float)
        return self._last_joints[None].copy()

    def follow(self, path: np.ndarray) -> None:
        if not np.isfinite(path).all():
            raise CellError("The robot was given a path with NaN or infinite joint angles")
        try:
            for (goal,) in path:
                self._move_to_waypoint(goal)
        except BaseException:
            self._halt()
            raise

    def checks(self) -> list[Check]:
        return [
            ("mode", self._check_remote_control),
            ("motors", self._check_safety),
            ("program", self._check_no_program),
            ("gripper", self._describe_grippers),
        ]

    @contextmanager
    def controlled(self, confirm: Callable[[str], None]) -> Iterator[None]:
        with lock_robot(self._connection.host):
            for _, check in self.checks():
                check()
            for gripper in self._list_inactive_grippers():
                confirm("The fingers will close and open to find their limits, so they must be empty.")
                self._check_no_program()  # one may have started while the operator was asked
                gripper.activate()
            self._check_no_program()
            with _translate_rtde_errors():
                hostname = _get_hostname(self._connection)
                self._control = _import_rtde_module("rtde_control").RTDEControlInterface(hostname)
            try:
                self._enable_watchdog()
                threading.Thread(target=self._send_heartbeats, daemon=True).start()
                yield
            finally:
                self._halt()

    def _call_control(self, method_name: str, *arguments: Any) -> Any:
        """Call the control interface. Raises `CellError` once the arm is halted, and halts it after a reconnect."""
        with self._control_lock, _translate_rtde_errors():
            if self._control is not None:
                result = getattr(self._control, method_name)(*arguments)
                operation_id = self._control.getAsyncOperationProgressEx().operationId()
                if operation_id >= MIN_OPERATION_ID or not self._detects_reconnect:
                    return result
                self._stop_message = (
                    "The robot has been stopped, because ur_rtde lost its connection and restarted the control script "
                    "without the watchdog; check the network"
                )
                self._halt()
            raise CellError(f"{self._stop_message}; {RETRY_ADVICE}")

    def _get_operation_id(self) -> int:
        return self._call_control("getAsyncOperationProgressEx").operationId()

    def _enable_watchdog(self) -> None:
        """Advance the operation ID with moves of zero length, then set the watchdog of the script with that ID."""
        self._detects_reconnect = False
        for _ in range(MIN_OPERATION_ID + 1):
            self._execute_move(self.joints()[0], 0)  # before the first, the ID may be an earlier script's
            if MIN_OPERATION_ID <= self._get_operation_id() < MAX_OPERATION_ID:
                break
        self._detects_reconnect = True
        if not self._call_control("setWatchdog", 1 / self._connection.heartbeat_s):
            raise CellError(
                f"The controller refused the watchdog, so it would not stop if the connection were lost; {RETRY_ADVICE}"
            )

    def _send_heartbeats(self) -> None:
        """Kick the watchdog until the arm is halted. It runs in a thread, so it continues during operator prompts."""
        with suppress(CellError):
            while True:
                self._call_control("kickWatchdog")
                time.sleep(self._connection.heartbeat_s / KICKS_PER_HEARTBEAT)

    def _move_to_waypoint(self, goal: np.ndarray) -> None:
        """Move to `goal`, provided that the arm is still where it was last measured."""
        start = self._last_joints
        if (deviation := self._measure_deviation(start)) > self._position_tolerance:
            raise CellError(
                f"The robot was not where its path starts ({self._describe_deviation(deviation)}), and did not move; "
                f"{RETRY_ADVICE}"
            )
        if self._get_operation_id() == MAX_OPERATION_ID:
            self._enable_watchdog()
        if (max_rotation := np.abs(goal - start).max()) >= MIN_MOVE_ANGLE:
            self._execute_move(goal, max_rotation)

    def _execute_move(self, goal: np.ndarray, max_rotation: float) -> None:
        """Send one moveJ and wait for its end. `max_rotation` is that of the joint which moves farthest."""
        speed = self._connection.speed * MAX_JOINT_SPEED
        acceleration = self._connection.acceleration_rad_s2
        timeout_s = self._connection.timeout_s + MOVE_TIMEOUT_FACTOR * (max_rotation / speed + speed / acceleration)
        deadline = time.monotonic() + timeout_s
        previous_id = self._get_operation_id()
        is_accepted = self._call_control("moveJ", goal.tolist(), float(speed), acceleration, True)  # asynchronous
        while True:
            status = self._call_control("getAsyncOperationProgressEx")
            if is_accepted and status.operationId() != previous_id and not status.isAsyncOperationRunning():
                break
            self._check_safety()
            if not is_accepted or not self._call_control("isProgramRunning"):
                raise CellError(f"The robot's program has stopped; check the pendant's log, and {RETRY_ADVICE}")
            if time.monotonic() > deadline:
                raise CellError(
                    f"moveJ timed out after {timeout_s:.1f} s at speed={self._connection.speed:g}; check the speed "
                    f"slider on the teach pendant, and {RETRY_ADVICE}"
                )
            self.joints()  # raises if the connection is lost
            time.sleep(MOVE_POLL_INTERVAL_S)
        if (deviation := self._measure_deviation(goal)) > self._position_tolerance:
            self._check_safety()
            raise CellError(
                f"The robot stopped short of its goal ({self._describe_deviation(deviation)}); check the pendant's "
                f"log, and {RETRY_ADVICE}"
            )

    def _measure_deviation(self, expected_joints: np.ndarray) -> float:
        """Return the largest difference between a measured and an expected joint angle, in radians."""
        return np.abs(self.joints()[0] - expected_joints).max()

    def _describe_deviation(self, deviation: float) -> str:
        tolerance_deg = self._connection.position_tolerance_deg
        return f"{np.degrees(deviation):.1f}° off, over cell.robot.position_tolerance_deg={tolerance_deg:g}"

    def _halt(self) -> None:
        """Stop the arm, end the control script and disconnect. If these calls fail, the watchdog stops the arm."""
        with self._control_lock:
            control = self._control
            self._control = None
            if control is None:
                return
            with suppress(RuntimeError):
                control.stopJ(self._connection.stop_deceleration_rad_s2)
            with suppress(RuntimeError):
                control.stopScript()
            with suppress(RuntimeError):
                control.disconnect()

    def _check_remote_control(self) -> str:
        with _translate_rtde_errors():
            if not self._dashboard.isInRemoteControl():
                raise CellError(
                    f"The robot is in local control; switch its pendant to Remote Control, and {RETRY_ADVICE}"
                )
        return "remote control"

    def _check_safety(self) -> str:
        """Raise `CellError` for a stop. The driver never clears one, because a person must find its cause first."""
        with _translate_rtde_errors():
            if self._receiver.isEmergencyStopped():
                raise CellError(f"The emergency stop is pressed; release it, power the arm on, and {RETRY_ADVICE}")
            if self._receiver.isProtectiveStopped():
                raise CellError(
                    f"The robot made a protective stop; find out why, clear it at the pendant, and {RETRY_ADVICE}"
                )
            if self._receiver.getRobotMode() != ROBOT_MODE_RUNNING:
                raise CellError(
                    f"The arm is not powered with its brakes released; do that at the pendant, and {RETRY_ADVICE}"
                )
        return "on, with no stop"

    def _check_no_program(self) -> str:
        """Raise `CellError` if a program is running or paused, because opening the control interface would end it."""
        with _translate_rtde_errors():
            if self._receiver.getRuntimeState() not in IDLE_RUNTIME_STATES:
                raise CellError(
                    f"A program is running or paused on the robot; stop it at the pendant, and {RETRY_ADVICE}"
                )
        return "none is running"

    def _describe_grippers(self) -> str:
        return "it will be activated at the first run" if self._list_inactive_grippers() else "ready"

    def _list_inactive_grippers(self) -> list[RobotiqGripper]:
        grippers = self.grippers.values()
        return [gripper for gripper in grippers if isinstance(gripper, RobotiqGripper) and not gripper.is_activated()]


def _get_hostname(connection: RobotConnection) -> str:
    return connection.host.partition(":")[0]


@contextmanager
def connect(setup: Setup, connection: Connection, suction: Mapping[str, Any] | None = None) -> Iterator[UrDriver]:
    """Connect to the arm and its gripper: a cup if `suction` holds `SuctionSettings` keys, and otherwise a Robotiq."""
    if [len(arm.home_deg) for arm in setup.robot.arms.values()] != [JOINT_COUNT]:
        raise InputError("The UR driver needs robot.arms to be one arm of six joints")
    suction_settings = parse_settings(SuctionSettings, suction, "robot.driver.suction") if suction else None
    hostname = _get_hostname(connection.robot)
    with ExitStack() as stack:

        def open_interface(module_name: str, class_name: str) -> Any:
            interface = getattr(_import_rtde_module(module_name), class_name)(hostname)
            stack.callback(interface.disconnect)
            return interface

        with _translate_rtde_errors():
            receiver = open_interface("rtde_receive", "RTDEReceiveInterface")
            dashboard = open_interface("dashboard_client", "DashboardClient")
            dashboard.connect()
            if suction_settings:
                gripper = SuctionGripper(open_interface("rtde_io", "RTDEIOInterface"), receiver, suction_settings)
            else:
                gripper = RobotiqGripper(hostname, connection.robot)
                stack.callback(gripper.disconnect)
        yield UrDriver(receiver, dashboard, dict.fromkeys(setup.robot.arms, gripper), connection.robot)
