"""The state of an emulated IRC5 controller, and the behaviour of `InHand.mod` on it.

No RAPID is executed: only the module's declarations are parsed, and its logic is reimplemented here.
"""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

import numpy as np

from ...shared.cell import Cell
from ...shared.errors import CellError
from ..model.world import World
from ..physics.robot import TwinRobot

ARM_TASKS: tuple[str, ...] = ("T_ROB_L", "T_ROB_R")
AXIS_INDICES_IN_CHAIN_ORDER = [0, 1, 6, 2, 3, 4, 5]  # ABB's axis 7 is the third joint
NORMAL_TASK = "norm"
SEMISTATIC_TASK = "semi"
INFORMATION_EVENT = 1
ERROR_EVENT = 3
MIN_ERROR_CODE = 20000
GRIP_DURATION_S = 1.0
FINGER_MM_PER_WIDTH_M = 500  # each finger moves half the width
JOINT_COUNT = 7
ANGLE_COUNT = JOINT_COUNT * len(ARM_TASKS)
STATE_FIELD_COUNT = 3  # of each arm in `ih_state`
ACCEPTED_IDS = np.s_[0::STATE_FIELD_COUNT]
FINISHED_IDS = np.s_[1::STATE_FIELD_COUNT]
ERROR_CODES = np.s_[2::STATE_FIELD_COUNT]


class EmulatedTwin(Protocol):
    """The twin that the controller moves."""

    @property
    def world(self) -> World: ...

    @property
    def robot(self) -> TwinRobot: ...

    @property
    def cell(self) -> Cell: ...


@dataclass(frozen=True)
class TransitionDelays:
    """Seconds from the acknowledgement of a request to its effect."""

    stop_s: float = 0.2
    start_s: float = 0.6
    motors_on_s: float = 0.5


class LogEvent(NamedTuple):
    """An entry of the controller's event log."""

    event_type: int
    code: int
    title: str
    time: datetime


class _Command(NamedTuple):
    """The fields of `ih_order`. `argument` is a move's waypoint count, or a gripper command's arm index."""

    command_id: float
    kind: float
    argument: int
    heartbeat_timeout_s: float
    values: np.ndarray

    @classmethod
    def from_array(cls, array: np.ndarray) -> _Command:
        fields = array.astype(float)
        return cls(fields[0], fields[1], int(fields[2]), fields[3], fields[4:])


class EmulatedController:
    """An IRC5 whose arms are those of `twin`. Motion runs `pace` times as fast; the heartbeat and `delays` do not.

    `lock` guards all attributes and the twin. `moves` lists each path that was started, from the arms' position then.
    `busy_s` is the total time of motion and scans. `pending_count` counts the acknowledged requests that have yet to
    take effect, and `start_count` the starts of the program.
    """

    def __init__(self, twin: EmulatedTwin, pace: float) -> None:
        self.twin = twin
        self.pace = pace
        self.lock = threading.Condition()
        self.mode = "AUTO"
        self.state = "motoroff"
        self.speed_percent = 100
        self.delays = TransitionDelays()
        self.task_types: dict[str, str] = {}
        self.is_task_running: dict[str, bool] = {}
        self.is_task_active: dict[str, bool] = {}
        self.is_pointer_at_main: dict[str, bool] = {}
        self.modules: dict[str, dict[str, str]] = {}
        self.symbols: dict[str, np.ndarray] = {}
        self.files: dict[str, bytes] = {}
        self.events: list[LogEvent] = []
        self.is_gripper_calibrated = [False, False]
        self.moves: list[np.ndarray] = []
        self.busy_s = 0.0
        self.pending_count = 0
        self.start_count = 0
        self._last_heartbeat_time = 0.0
        self._constants: dict[str, float] = {}
        for task in ARM_TASKS:
            self.add_task(task)

    def add_task(self, name: str, task_type: str = NORMAL_TASK, *, is_active: bool = True) -> None:
        """Add a stopped task with no modules. `is_active` is its state in the task selection panel."""
        self.task_types[name] = task_type
        self.is_task_active[name] = is_active
        self.is_task_running[name] = False
        self.is_pointer_at_main[name] = False
        self.modules[name] = {}

    def is_executing(self) -> bool:
        """Return whether any normal task runs. Background tasks do not count towards the execution state."""
        return any(self.is_task_running[task] for task in self._list_normal_tasks())

    def load_module(self, task: str, source: str) -> bool:
        """Declare the persistent variables and constants of a RAPID module. Returns False if `source` is not one."""
        if not (header := re.match(r"\s*MODULE (\w+)", source)):
            return False
        self.modules[task][header[1]] = source
        self.is_pointer_at_main[task] = False
        for name, size in re.findall(r"^\s*PERS num (\w+)(?:\{(\d+)\})?", source, re.MULTILINE):
            self.symbols.setdefault(name, np.zeros(int(size) if size else (), np.float32))
        for name, value in re.findall(r"CONST num (\w+) := ([\d.]+);", source):
            self._constants[name] = float(value)
        return True

    def unload_module(self, task: str, name: str) -> None:
        """Remove a module from `task`. The variables persist while any task has a module."""
        del self.modules[task][name]
        if not any(self.modules.values()):
            self.symbols.clear()

    def write_symbol(self, name: str, value: np.ndarray) -> None:
        """Set a persistent variable, and wake the program."""
        if name == "ih_beat" and value != self.symbols[name]:
            self._last_heartbeat_time = time.monotonic()
        self.symbols[name] = value
        self.lock.notify_all()

    def reset_program_pointers(self) -> None:
        """Move the program pointer of every active normal task to its main routine."""
        self.is_pointer_at_main |= dict.fromkeys(self._select_tasks(), True)

    def request_motors_on(self) -> None:
        """Switch the motors on after the delay, unless a stop is active by then."""

        def switch_on() -> None:
            if self.state == "motoroff":
                self.state = "motoron"

        self._schedule_action(self.delays.motors_on_s, switch_on)

    def can_start(self) -> bool:
        """Return whether both arms' tasks hold only `InHand`, are active and reset, and the controller is ready."""
        are_arms_ready = all(
            list(self.modules[task]) == ["InHand"] and self.is_task_active[task] and self.is_pointer_at_main[task]
            for task in ARM_TASKS
        )
        return are_arms_ready and not self.is_executing() and self.mode == "AUTO" and self.state == "motoron"

    def request_start(self, *, include_background: bool) -> None:
        """Start every active task after the delay, if that is still possible then."""

        def start_tasks() -> None:
            if not self.can_start():
                return
            for task in self._select_tasks(include_background=include_background):
                self.is_task_running[task] = True
                self.is_pointer_at_main[task] = False
            self.start_count += 1
            threading.Thread(target=self._run_program, args=(self.start_count,), daemon=True).start()

        self._schedule_action(self.delays.start_s, start_tasks)

    def request_stop(self) -> None:
        """Stop after the delay, during which motion continues.

        A pending start is not cancelled, which is the worst case for a client.
        """
        if self.is_executing():
            self._schedule_action(self.delays.stop_s, self.stop_tasks)

    def stop_tasks(self, code: int = 10125, title: str = "Program stopped", tasks: Sequence[str] = ()) -> None:
        """Stop `tasks` immediately, or by default all normal tasks, and log the event `code`."""
        with self.lock:
            self.is_task_running |= dict.fromkeys(tasks or self._list_normal_tasks(), False)
            event_type = INFORMATION_EVENT if code < MIN_ERROR_CODE else ERROR_EVENT
            self.events.append(LogEvent(event_type, code, title, datetime.now()))
            self.lock.notify_all()

    def press_emergency_stop(self) -> None:
        self.state = "emergencystop"
        self.stop_tasks(20202, "Emergency Stop open")

    def switch_to_manual(self) -> None:
        self.mode = "MANR"
        self.state = "guardstop"
        self.stop_tasks(10015, "Manual mode selected")

    def trigger_collision(self, detail: str = "") -> None:
        """Stop one arm's task, as motion supervision does. The other stays running, but cannot continue."""
        title = f"Motion supervision: {detail}" if detail else "Motion supervision"
        self.stop_tasks(50204, title, ARM_TASKS[:1])

    def _list_normal_tasks(self) -> list[str]:
        return [task for task, task_type in self.task_types.items() if task_type == NORMAL_TASK]

    def _select_tasks(self, *, include_background: bool = False) -> list[str]:
        candidates = self.task_types if include_background else self._list_normal_tasks()
        return [task for task in candidates if self.is_task_active[task]]

    def _schedule_action(self, delay_s: float, action: Callable[[], None]) -> None:
        def run_action() -> None:
            with self.lock:
                action()
                self.pending_count -= 1

        self.pending_count += 1
        timer = threading.Timer(delay_s, run_action)
        timer.daemon = True
        timer.start()

    def _run_program(self, start_id: int) -> None:
        """Emulate the routine `main` of both tasks, until one is stopped or the program is restarted."""

        def is_stopped() -> bool:
            return self.start_count != start_id or not all(self.is_task_running[task] for task in ARM_TASKS)

        def has_new_command() -> bool:
            fields = self.symbols["ih_order"]
            return fields[0] > self.symbols["ih_state"][0] and fields[0] == fields[-1]

        def sleep_until(deadline: float) -> bool:
            """Release the lock until `deadline`, at least once. Returns False if the program was stopped."""
            self.lock.wait(0)
            return not self.lock.wait_for(is_stopped, deadline - time.monotonic())

        with self.lock:
            if not is_stopped():  # a command from before this start counts as finished
                self.symbols["ih_state"][:] = self.symbols["ih_order"][0] * np.tile([1, 1, 0], len(ARM_TASKS))
            while self.lock.wait_for(lambda: is_stopped() or has_new_command()) and not is_stopped():
                command = _Command.from_array(self.symbols["ih_order"])
                state = self.symbols["ih_state"]
                state[ACCEPTED_IDS] = command.command_id
                state[ERROR_CODES] = 0
                run_command = self._run_move if command.kind == self._constants["IH_MOVE"] else self._run_gripper
                if all(sleep_until(deadline) for deadline in run_command(command, state)):
                    state[FINISHED_IDS] = command.command_id

    def _run_move(self, command: _Command, state: np.ndarray) -> Iterator[float]:
        """Yield the monotonic time at which each small step is due, and take that step when resumed."""
        world = self.twin.world
        waypoints = command.values[ANGLE_COUNT:][: (1 + ANGLE_COUNT) * command.argument].reshape(-1, 1 + ANGLE_COUNT)
        durations_s = waypoints[:, 0]
        angles_deg = np.vstack([command.values[:ANGLE_COUNT], waypoints[:, 1:]])
        start, *path = np.radians(angles_deg.reshape(-1, len(ARM_TASKS), JOINT_COUNT)[..., AXIS_INDICES_IN_CHAIN_ORDER])
        is_displaced = np.degrees(np.abs(start - world.joints)).max(axis=1) > self._constants["IH_START_DEG"]
        if is_displaced.any():
            state[ERROR_CODES] = is_displaced * self._constants["IH_ELSEWHERE"]
            return
        self.moves.append(np.array([world.joints, *path]))
        deadline = self._last_heartbeat_time = time.monotonic()
        try:
            for waypoint_index, fraction in self.twin.robot.iterate_path(np.array(path)):
                step_s = fraction * durations_s[waypoint_index] * 100 / self.speed_percent / self.pace
                self.busy_s += step_s
                deadline += step_s
                yield deadline
                if time.monotonic() - self._last_heartbeat_time > command.heartbeat_timeout_s:
                    state[ERROR_CODES] = self._constants["IH_SILENCE"]
                    self.stop_tasks(10123, "Program stopped by EXIT", ARM_TASKS)
                    yield deadline  # the caller then sees the stop, and does not mark the command as finished
        except CellError as error:
            self.trigger_collision(str(error))
            yield deadline

    def _run_gripper(self, command: _Command, state: np.ndarray) -> Iterator[float]:
        """Move the fingers at once, and yield the monotonic time at which the command finishes."""
        arm_index = command.argument
        gripper = list(self.twin.cell.grippers.values())[arm_index]
        if command.kind == self._constants["IH_CALIBRATE"]:
            self.is_gripper_calibrated[arm_index] = True
        if not self.is_gripper_calibrated[arm_index]:
            state[ERROR_CODES][arm_index] = self._constants["IH_GRIPPER"]
            return
        self.busy_s += GRIP_DURATION_S / self.pace
        if command.kind == self._constants["IH_OPEN"]:
            gripper.open()
        elif command.kind == self._constants["IH_PART"]:
            gripper.open(command.values[0] / FINGER_MM_PER_WIDTH_M)
        else:
            gripper.close()
        yield time.monotonic() + GRIP_DURATION_S / self.pace
