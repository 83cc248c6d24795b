"""The YuMi's IRC5 controller: checking its state, and loading, starting and stopping `InHand.mod` on it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...shared.errors import CellError
from ..vendors import RETRY_ADVICE
from .rws import NoResponseError, RequestRejectedError, RwsClient

MODULE_NAME = "InHand"
ARM_TASKS = ("T_ROB_L", "T_ROB_R")
EXECUTION_PATH = "/rw/rapid/execution"
MASTERSHIP_PATH = "/rw/mastership/rapid"
START_FORM = {
    "regain": "clear",  # the arms must not return to an interrupted path
    "execmode": "continue",
    "cycle": "once",
    "condition": "none",
    "stopatbp": "disabled",
    "alltaskbytsp": "false",  # "true" would also start stopped background tasks
}
STOP_FORM = {"stopmode": "stop", "usetsp": "normal"}
BACKGROUND_TASK_TYPES = ("stat", "semi")  # prefixes of static and semistatic, which start, stop and reset ignore
ERROR_EVENT_TYPE = "3"
POLL_INTERVAL_S = 0.1
MESSAGE_BY_FAULT_STATE = {
    "init": "The controller is still starting; wait for it",
    "guardstop": "A safety stop is active; close the guard, and switch the motors on",
    "emergencystop": "The emergency stop is pressed; when all is safe, release it, and switch the motors on",
    "emergencystopreset": "The emergency stop has been released; switch the motors on at the FlexPendant",
    "sysfail": "The controller has a system failure; read its event log, and restart it",
}


class Irc5Controller:
    """Each `check_` method returns a description of the state, or raises a `CellError` with the remedy.

    An IRC5 acknowledges a request before it takes effect, so each state change is polled for `transition_timeout_s`.
    """

    def __init__(self, client: RwsClient, transition_timeout_s: float) -> None:
        self._client = client
        self._transition_timeout_s = transition_timeout_s
        self._start_requested = False
        self._start_deadline = 0.0  # until this monotonic time, an unconfirmed start may still take effect

    def check_mode(self) -> str:
        """Require automatic mode."""
        if self._client.get("/rw/panel/opmode")[0]["opmode"] != "AUTO":
            raise CellError("The controller is in manual mode; switch it to automatic at the FlexPendant")
        return "automatic"

    def check_motors(self) -> str:
        """Require that no stop or failure is active, and return "on" or "off"."""
        state = self._client.get("/rw/panel/ctrlstate")[0]["ctrlstate"]
        if state not in ("motoron", "motoroff"):
            raise CellError(
                MESSAGE_BY_FAULT_STATE.get(state, f"The controller is in the state {state}; see the FlexPendant")
            )
        return state.removeprefix("motor")

    def check_tasks(self) -> str:
        """Require both arms' tasks, with no other program module in them and no other normal task enabled."""
        tasks = self._read_tasks()
        if missing_tasks := set(ARM_TASKS) - set(tasks):
            raise CellError(
                f"The controller has no task {min(missing_tasks)}, so it is not a dual-arm YuMi; check address="
            )
        other_tasks = [name for name, task in tasks.items() if name not in ARM_TASKS and _is_enabled_normal_task(task)]
        if other_tasks:
            raise CellError(
                f"Starting the arms would also reset and run other RAPID tasks: {', '.join(other_tasks)}; stop and "
                "deactivate them in RobotStudio or at the FlexPendant"
            )
        for task_name in ARM_TASKS:
            if other_modules := set(self._list_program_modules(task_name)) - {MODULE_NAME}:
                raise CellError(
                    f"{task_name} holds the program module {min(other_modules)}, which inhand will not run or replace; "
                    "save it, and unload it at the FlexPendant"
                )
        return "both arms, with no other program"

    def read_slowdown_factor(self) -> float:
        """Return the factor by which the FlexPendant's speed override lengthens a move."""
        speed_percent = float(self._client.get("/rw/panel/speedratio")[0]["speedratio"])
        return 100 / max(speed_percent, 1)

    def is_running(self) -> bool:
        """Return whether both arms' tasks run. Each is read, because a collision stops only one."""
        tasks = self._read_tasks()
        return all(_is_task_running(tasks[name]) for name in ARM_TASKS)

    def find_stop_reason(self) -> str:
        """Describe why the program stopped, from the controller's state or else its event log."""
        try:
            self.check_motors()
            self.check_mode()
        except CellError as error:
            return str(error)
        for event in self._client.get("/rw/elog/0", lang="en", order="lifo", limit="10"):
            if event["msgtype"] == ERROR_EVENT_TYPE:
                return f"The controller's last error is {event['code']}, {event['title']}; remove its cause"
        return "The program was stopped at the controller"

    def load_module(self) -> None:
        """Load `InHand.mod` into both arms' tasks and activate them.

        An earlier copy is stopped and unloaded, so that the module matches this release and has no old state.
        """
        if not self._is_stopped():
            self._stop_program()
        module_path = f"$home/{MODULE_NAME}.mod"
        self._client.put(f"/fileservice/{module_path}", Path(__file__).with_name(f"{MODULE_NAME}.mod").read_bytes())
        with self._hold_mastership():
            for name in ARM_TASKS:
                if MODULE_NAME in self._list_program_modules(name):
                    self._client.post(f"/rw/rapid/tasks/{name}", "unloadmod", {"module": MODULE_NAME})
            for name in ARM_TASKS:
                self._client.post(f"/rw/rapid/tasks/{name}", "loadmod", {"modulepath": module_path, "replace": "true"})
        for name, task in self._read_tasks().items():
            if name in ARM_TASKS and task["active"] != "On":
                self._client.post(f"/rw/rapid/tasks/{name}", "activate", is_idempotent=True)
        self._wait_until(
            lambda: all(self._read_tasks()[name]["active"] == "On" for name in ARM_TASKS), "activate the arms' tasks"
        )

    def start_program(self) -> None:
        """Switch the motors on and start both tasks from their main routines. Returns once both run."""
        if self.check_motors() == "off":
            self._client.post("/rw/panel/ctrlstate", "setctrlstate", {"ctrl-state": "motoron"}, is_idempotent=True)
            self._wait_until(lambda: self.check_motors() == "on", "switch the motors on")
        self.check_tasks()  # another client may have activated a task while the module loaded
        self._client.post(EXECUTION_PATH, "resetpp", is_idempotent=True)
        self._start_requested = True
        self._start_deadline = time.monotonic() + self._transition_timeout_s
        try:
            with suppress(NoResponseError):  # polling shows whether the request arrived
                self._client.post(EXECUTION_PATH, "start", START_FORM)
        except RequestRejectedError:
            self._start_deadline = 0.0
            raise
        self._wait_until(self._has_started, "start the program")
        self._start_deadline = 0.0

    def halt_program(self) -> None:
        """Stop the program and reset its pointers, so that Play cannot resume an interrupted path.

        Never raises `CellError`: if the requests fail, the missing heartbeat stops the arms.
        """
        if not self._start_requested:  # the requests would affect only other clients' tasks
            return
        try:
            self._stop_and_reset()
        except KeyboardInterrupt:  # it arrived between the stop and the reset; a second one aborts
            self._stop_and_reset()
            raise

    def _read_tasks(self) -> dict[str, dict[str, str]]:
        return {task["name"]: task for task in self._client.get("/rw/rapid/tasks")}

    def _list_program_modules(self, task_name: str) -> list[str]:
        modules = self._client.get("/rw/rapid/modules", task=task_name)
        return [module["name"] for module in modules if module["type"] == "ProgMod"]

    def _is_stopped(self) -> bool:
        return self._client.get(EXECUTION_PATH)[0]["ctrlexecstate"] == "stopped"

    def _has_started(self) -> bool:
        """Raises `CellError` on a safety stop, after which the program cannot start."""
        self.check_motors()
        return self.is_running()

    @contextmanager
    def _hold_mastership(self) -> Iterator[None]:
        """Hold exclusive write access to RAPID for the block."""
        try:
            self._client.post(MASTERSHIP_PATH, "request")
            yield
        except BaseException:
            with suppress(CellError):  # a request without a response may have been granted
                self._client.post(MASTERSHIP_PATH, "release")
            raise
        self._client.post(MASTERSHIP_PATH, "release")

    def _stop_program(self) -> None:
        self._client.post(EXECUTION_PATH, "stop", STOP_FORM, is_idempotent=True)
        self._wait_until(self._is_stopped, "stop the program")

    def _stop_and_reset(self) -> None:
        with suppress(CellError):
            # A stop may not cancel a pending start. No command has been sent in that state, so waiting is safe.
            while time.monotonic() < self._start_deadline and self._is_stopped() and self.check_motors() == "on":
                time.sleep(POLL_INTERVAL_S)
        self._start_deadline = 0.0
        with suppress(CellError):
            self._stop_program()
            self._client.post(EXECUTION_PATH, "resetpp", is_idempotent=True)

    def _wait_until(self, condition: Callable[[], bool], action: str) -> None:
        """Poll `condition`. On a timeout, raise a `CellError` that says the controller did not do `action`."""
        deadline = time.monotonic() + self._transition_timeout_s
        while not condition():
            if time.monotonic() > deadline:
                raise CellError(
                    f"The controller did not {action} within cell.robot.transition_timeout_s="
                    f"{self._transition_timeout_s:g}; read its event log, and {RETRY_ADVICE}"
                )
            time.sleep(POLL_INTERVAL_S)


def _is_task_running(task: dict[str, str]) -> bool:
    return task["excstate"].startswith("star")  # RWS abbreviates "started"


def _is_enabled_normal_task(task: dict[str, str]) -> bool:
    """Return whether a start, stop or reset would affect `task`. An unknown type counts as normal."""
    is_background = task["type"].lower().startswith(BACKGROUND_TASK_TYPES)
    return not is_background and (task.get("active") != "Off" or _is_task_running(task))
