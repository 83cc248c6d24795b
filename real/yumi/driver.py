"""The driver of the ABB YuMi and its two SmartGrippers."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from ...shared.cell import Setup
from ...shared.errors import CellError, InputError
from ...shared.runtime.diagnostics import Check
from ..connection import Connection, RobotConnection
from ..locks import lock_robot
from .commands import MAX_WAYPOINTS, CommandChannel, CommandKind
from .controller import Irc5Controller
from .rws import RwsClient

SUFFIX_BY_ARM = {"left": "L", "right": "R"}  # of the names of mechanical units and signals
JOINT_FIELDS = ("rax_1", "rax_2", "eax_a", "rax_3", "rax_4", "rax_5", "rax_6")  # ABB's axis 7 is the third joint
JOINT_INDICES_IN_ABB_ORDER = [0, 1, 3, 4, 5, 6, 2]
MAX_JOINT_SPEEDS_DEG_S = np.array([180, 180, 180, 180, 400, 400, 400])
MIN_SEGMENT_S = 0.05
SAME_POSITION_TOLERANCE_DEG = 0.05
COMMAND_DECIMALS = 4

GRIP_DURATION_S = 1.0
CALIBRATION_DURATION_S = 4.0
FINGER_TRAVEL_MM = 25
FINGER_MM_PER_WIDTH_M = 500  # each finger moves half the width
POSITION_COUNTS_PER_MM = 10
MAX_GRIP_WIDTH_MM = 46


class SmartGripper:
    """A `Gripper` that detects an object by the width between the fingers, which falls to zero if it is dropped."""

    def __init__(self, client: RwsClient, channel: CommandChannel, arm: str, min_grip_width_mm: float) -> None:
        self._client = client
        self._channel = channel
        self._arm_index = list(SUFFIX_BY_ARM).index(arm)
        self._suffix = SUFFIX_BY_ARM[arm]
        self._min_grip_width_mm = min_grip_width_mm
        self._is_open_to_width = False

    def is_calibrated(self) -> bool:
        return self._read_signal("StatusCalibrated") == 1

    def calibrate(self) -> None:
        """Close the fingers to find their zero position."""
        self._channel.run_command(CommandKind.CALIBRATE, self._arm_index, expected_s=CALIBRATION_DURATION_S)

    def open(self, width: float | None = None) -> None:
        self._is_open_to_width = width is not None
        if width is None:
            self._channel.run_command(CommandKind.OPEN, self._arm_index, expected_s=GRIP_DURATION_S)
            return
        finger_mm = round(min(width * FINGER_MM_PER_WIDTH_M, FINGER_TRAVEL_MM), 1)
        self._channel.run_command(CommandKind.OPEN_TO_WIDTH, self._arm_index, [finger_mm], expected_s=GRIP_DURATION_S)

    def close(self) -> None:
        self._is_open_to_width = False
        self._channel.run_command(CommandKind.CLOSE, self._arm_index, expected_s=GRIP_DURATION_S)

    def holding(self) -> bool:
        if self._is_open_to_width:
            return False
        width_mm = self._read_signal("ActualPosition") / POSITION_COUNTS_PER_MM * 2
        return self._min_grip_width_mm < width_mm < MAX_GRIP_WIDTH_MM

    def _read_signal(self, name: str) -> float:
        return float(self._client.get(f"/rw/iosystem/signals/hand_{name}_{self._suffix}")[0]["lvalue"])


class YuMiDriver:
    """A `RobotDriver` for both arms. The controller rejects a path unless they are where they were last measured."""

    def __init__(self, client: RwsClient, connection: RobotConnection) -> None:
        self._client = client
        self._connection = connection
        self._controller = Irc5Controller(client, connection.transition_timeout_s)
        self._channel = CommandChannel(client, self._controller, connection)
        self.grippers = {
            arm: SmartGripper(client, self._channel, arm, connection.min_grip_width_mm) for arm in SUFFIX_BY_ARM
        }
        self._last_joints_deg = np.degrees(self.joints())

    def joints(self) -> np.ndarray:
        targets = [
            self._client.get(f"/rw/motionsystem/mechunits/ROB_{suffix}/jointtarget")[0]
            for suffix in SUFFIX_BY_ARM.values()
        ]
        self._last_joints_deg = np.array([[float(target[field]) for field in JOINT_FIELDS] for target in targets])
        return np.radians(self._last_joints_deg)

    def follow(self, path: np.ndarray) -> None:
        path_deg = np.array([self._last_joints_deg, *np.degrees(path)])
        if not np.isfinite(path_deg).all():
            raise CellError("The robot was given a path with NaN or infinite joint angles")
        if len(path_deg) > 2 and np.abs(path_deg[1] - path_deg[0]).max() < SAME_POSITION_TOLERANCE_DEG:
            path_deg = np.delete(path_deg, 1, axis=0)  # the first waypoint repeats the current position
        for start_index in range(0, len(path_deg) - 1, MAX_WAYPOINTS):
            self._run_move(path_deg[start_index : start_index + MAX_WAYPOINTS + 1])

    def checks(self) -> list[Check]:
        return [
            ("mode", self._controller.check_mode),
            ("motors", self._controller.check_motors),
            ("tasks", self._controller.check_tasks),
            ("grippers", self._describe_grippers),
        ]

    @contextmanager
    def controlled(self, confirm: Callable[[str], None]) -> Iterator[None]:
        with lock_robot(self._connection.host):
            for _, check in self.checks():
                check()
            try:
                self._controller.load_module()
                self._channel.open()
                for arm, gripper in self.grippers.items():
                    if not gripper.is_calibrated():
                        confirm(f"The {arm} fingers will close to find their zero, so they must be empty.")
                        gripper.calibrate()
                yield
            finally:
                self._controller.halt_program()

    def _run_move(self, path_deg: np.ndarray) -> None:
        """Run one move command. `path_deg` (1 + waypoints, arms, joints) begins with the expected start."""
        min_durations_s = (np.abs(np.diff(path_deg, axis=0)) / MAX_JOINT_SPEEDS_DEG_S).max(axis=(1, 2))
        durations_s = np.maximum(min_durations_s / self._connection.speed, MIN_SEGMENT_S)
        angles_deg = path_deg[..., JOINT_INDICES_IN_ABB_ORDER].reshape(len(path_deg), -1)
        values = np.append(angles_deg[0], np.column_stack([durations_s, angles_deg[1:]])).round(COMMAND_DECIMALS)
        total_s = float(durations_s.sum())
        self._channel.run_command(CommandKind.MOVE, len(durations_s), values.tolist(), expected_s=total_s)
        self._last_joints_deg = path_deg[-1]

    def _describe_grippers(self) -> str:
        is_calibrated = all(gripper.is_calibrated() for gripper in self.grippers.values())
        return "calibrated" if is_calibrated else "they will be calibrated at the first run"


@contextmanager
def connect(setup: Setup, connection: Connection) -> Iterator[YuMiDriver]:
    """Log in to the controller at `cell.robot.address`, and log out after the block."""
    joint_counts = [(name, len(arm.home_deg)) for name, arm in setup.robot.arms.items()]
    if joint_counts != [(arm, len(JOINT_FIELDS)) for arm in SUFFIX_BY_ARM]:
        raise InputError("The YuMi's driver needs robot.arms to be left and then right, with seven joints each")
    with closing(RwsClient(connection.robot)) as client:
        yield YuMiDriver(client, connection.robot)
