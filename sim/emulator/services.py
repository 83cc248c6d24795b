"""The resources of Robot Web Services 1.0 that the emulator serves, with their documented errors."""

import json
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np

from .controller import ARM_TASKS, AXIS_INDICES_IN_CHAIN_ORDER, EmulatedController

RESOURCE_HELD = -1073445862
MASTERSHIP_REQUIRED = -1073445859
WRONG_STATE = -1073442809
SYMBOL_NOT_FOUND = -1073414146
BAD_ARGUMENT = -1073445879
AXIS_FIELDS = ("rax_1", "rax_2", "rax_3", "rax_4", "rax_5", "rax_6", "eax_a")
UNUSED_AXES = {f"eax_{letter}": "9E+09" for letter in "bcdef"}
POSITION_COUNTS_PER_M = 10_000
DEFAULT_EVENT_LIMIT = 100
EXECUTION_STATE_MESSAGE = "The operation is not allowed in the current execution state"

RwsResponse = list[dict[str, Any]] | bytes | None  # a resource's items, a raw body, or no content


class RwsRequest(NamedTuple):
    """An authenticated request. `fields` merges the query string and the form."""

    method: str
    path: str
    fields: dict[str, str]
    body: bytes
    session_id: str


class RwsError(Exception):
    """An error response, with an HTTP `status` and the controller's own `code`."""

    def __init__(self, status: int, code: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class RwsServices:
    """Routes requests to `controller`. `master_session_id` has write access to RAPID, and is empty if none has."""

    def __init__(self, controller: EmulatedController) -> None:
        self.master_session_id = ""
        self._controller = controller
        # Each pattern matches "METHOD path action", and its groups are passed to the handler after the request.
        self._routes: dict[str, Callable[..., RwsResponse]] = {
            r"GET /rw/panel/ctrlstate": self._get_controller_state,
            r"GET /rw/panel/opmode": self._get_operating_mode,
            r"GET /rw/panel/speedratio": self._get_speed_ratio,
            r"POST /rw/panel/ctrlstate setctrlstate": self._set_motors,
            r"GET /rw/rapid/execution": self._get_execution_state,
            r"POST /rw/rapid/execution (start|stop|resetpp)": self._control_execution,
            r"GET /rw/rapid/tasks": self._list_tasks,
            r"GET /rw/rapid/modules": self._list_modules,
            r"POST /rw/rapid/tasks/(\w+) (activate|deactivate)": self._set_task_activation,
            r"POST /rw/rapid/tasks/(T_ROB_[LR]) (loadmod|unloadmod)": self._change_modules,
            r"GET /rw/motionsystem/mechunits/ROB_([LR])/jointtarget": self._get_joint_target,
            r"(?:GET|POST) /rw/rapid/symbol/data/RAPID/(\w+)/(?:\w+/)?(\w+)(?: set)?": self._access_symbol,
            r"GET /rw/iosystem/signals/(?:\w+/\w+/)?hand_(ActualPosition|StatusCalibrated)_([LR])": self._get_signal,
            r"POST /rw/mastership/rapid (request|release)": self._change_mastership,
            r"(?:GET|PUT|DELETE) /fileservice/(.+)": self._access_file,
            r"GET /rw/elog/0": self._list_events,
        }

    def handle_request(self, request: RwsRequest) -> RwsResponse:
        """Serve `request` under the controller's lock. Raises `RwsError` for an error response."""
        route = f"{request.method} {request.path.rstrip('/')} {request.fields.get('action', '')}".strip()
        for pattern, handler in self._routes.items():
            if match := re.fullmatch(pattern, route):
                with self._controller.lock:
                    return handler(request, *match.groups())
        raise RwsError(HTTPStatus.NOT_FOUND, BAD_ARGUMENT, "Resource not found")

    def _check_write_access(self, request: RwsRequest, *, needs_mastership: bool = False) -> None:
        """Most writes take mastership implicitly if it is free; with `needs_mastership` it must have been requested."""
        if self._controller.mode != "AUTO" or self.master_session_id not in ("", request.session_id):
            raise RwsError(HTTPStatus.FORBIDDEN, RESOURCE_HELD, "Requested resource is held by someone else")
        if needs_mastership and not self.master_session_id:
            message = "The user does not have required mastership for the operation"
            raise RwsError(HTTPStatus.FORBIDDEN, MASTERSHIP_REQUIRED, message)

    def _change_mastership(self, request: RwsRequest, action: str) -> None:
        self._check_write_access(request, needs_mastership=action == "release")
        self.master_session_id = request.session_id if action == "request" else ""

    def _get_controller_state(self, _: RwsRequest) -> RwsResponse:
        return [{"_type": "pnl-ctrlstate", "ctrlstate": self._controller.state}]

    def _get_operating_mode(self, _: RwsRequest) -> RwsResponse:
        return [{"_type": "pnl-opmode", "opmode": self._controller.mode}]

    def _get_speed_ratio(self, _: RwsRequest) -> RwsResponse:
        return [{"_type": "pnl-speedratio", "speedratio": str(self._controller.speed_percent)}]

    def _set_motors(self, request: RwsRequest) -> None:
        controller = self._controller
        if controller.state not in ("motoron", "motoroff") or controller.mode != "AUTO":
            raise RwsError(HTTPStatus.BAD_REQUEST, WRONG_STATE, "The operation is not allowed in this state")
        if request.fields["ctrl-state"] == "motoron":
            controller.request_motors_on()
        else:
            controller.state = "motoroff"
            controller.stop_tasks()

    def _get_execution_state(self, _: RwsRequest) -> RwsResponse:
        state = "running" if self._controller.is_executing() else "stopped"
        return [{"_type": "rap-execution", "ctrlexecstate": state, "cycle": "once"}]

    def _control_execution(self, request: RwsRequest, action: str) -> None:
        controller = self._controller
        if action == "stop":
            controller.request_stop()
            return
        self._check_write_access(request)
        if action == "resetpp" and not controller.is_executing():
            controller.reset_program_pointers()
        elif action == "start" and not self.master_session_id and controller.can_start():
            controller.request_start(include_background=request.fields["alltaskbytsp"] == "true")
        else:
            raise RwsError(HTTPStatus.BAD_REQUEST, WRONG_STATE, EXECUTION_STATE_MESSAGE)

    def _list_tasks(self, _: RwsRequest) -> RwsResponse:
        controller = self._controller
        return [
            {
                "_type": "rap-task-li",
                "name": task,
                "type": task_type,
                "taskstate": "link",
                "excstate": "star" if controller.is_task_running[task] else "stop",
                "active": "On" if controller.is_task_active[task] else "Off",
                "motiontask": "TRUE" if task in ARM_TASKS else "FALSE",
            }
            for task, task_type in controller.task_types.items()
        ]

    def _list_modules(self, request: RwsRequest) -> RwsResponse:
        module_types = {"BASE": "SysMod"} | dict.fromkeys(self._controller.modules[request.fields["task"]], "ProgMod")
        return [{"_type": "rap-module-info-li", "name": name, "type": module_types[name]} for name in module_types]

    def _set_task_activation(self, _: RwsRequest, task: str, action: str) -> None:
        if task not in self._controller.task_types:
            raise RwsError(HTTPStatus.NOT_FOUND, BAD_ARGUMENT, "Resource not found")
        self._controller.is_task_active[task] = action == "activate"

    def _change_modules(self, request: RwsRequest, task: str, action: str) -> None:
        controller = self._controller
        self._check_write_access(request, needs_mastership=True)
        if controller.is_executing():
            raise RwsError(HTTPStatus.BAD_REQUEST, WRONG_STATE, EXECUTION_STATE_MESSAGE)
        if action == "unloadmod":
            controller.unload_module(task, request.fields["module"])
            return
        source = controller.files[request.fields["modulepath"].lower()].decode("latin-1")
        if not controller.load_module(task, source):
            raise RwsError(HTTPStatus.BAD_REQUEST, BAD_ARGUMENT, "The module has syntax errors")

    def _get_joint_target(self, _: RwsRequest, side: str) -> RwsResponse:
        joints = self._controller.twin.world.joints["LR".index(side)]
        angles_deg = np.degrees(joints)[np.argsort(AXIS_INDICES_IN_CHAIN_ORDER)]
        axes = {field: str(np.float32(angle)) for field, angle in zip(AXIS_FIELDS, angles_deg, strict=True)}
        return [{"_type": "ms-jointtarget", **axes, **UNUSED_AXES}]

    def _access_symbol(self, request: RwsRequest, task: str, name: str) -> RwsResponse:
        if name not in self._controller.symbols or not self._controller.modules.get(task):
            raise RwsError(HTTPStatus.BAD_REQUEST, SYMBOL_NOT_FOUND, "The symbol was not found")
        value = self._controller.symbols[name]
        if request.method == "GET":
            text = ",".join(f"{element:.7G}" for element in value.ravel())
            return [{"_type": "rap-data", "value": f"[{text}]" if value.ndim else text}]
        self._check_write_access(request)
        new_value = np.array(json.loads(request.fields["value"]), np.float32)
        if new_value.shape != value.shape:
            raise RwsError(HTTPStatus.BAD_REQUEST, BAD_ARGUMENT, "The value does not match the symbol's type")
        self._controller.write_symbol(name, new_value)
        return None

    def _get_signal(self, _: RwsRequest, name: str, side: str) -> RwsResponse:
        arm_index = "LR".index(side)
        if name == "ActualPosition":  # of one finger
            value = self._controller.twin.world.openings[arm_index] / 2 * POSITION_COUNTS_PER_M
        else:
            value = self._controller.is_gripper_calibrated[arm_index]
        return [{"_type": "ios-signal", "name": f"hand_{name}_{side}", "lvalue": f"{value:.0f}"}]

    def _access_file(self, request: RwsRequest, path: str) -> RwsResponse:
        files = self._controller.files
        path = path.lower()
        if request.method == "PUT":
            files[path] = request.body
            return None
        if path not in files:
            raise RwsError(HTTPStatus.NOT_FOUND, BAD_ARGUMENT, "File not found")
        if request.method == "GET":
            return files[path]
        del files[path]
        return None

    def _list_events(self, request: RwsRequest) -> RwsResponse:
        events = [
            {
                "_type": "elog-message-li",
                "_title": f"/rw/elog/0/{sequence_number}",
                "msgtype": str(event.event_type),
                "code": str(event.code),
                "title": event.title,
                "tstamp": f"{event.time:%Y-%m-%d T  %H:%M:%S}",
                "argc": "0",
                **dict.fromkeys(("desc", "conseqs", "causes", "actions"), ""),
            }
            for sequence_number, event in enumerate(self._controller.events, start=1)
        ]
        if request.fields.get("order") != "fifo":
            events.reverse()
        return events[: int(request.fields.get("limit", DEFAULT_EVENT_LIMIT))]
