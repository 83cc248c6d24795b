"""The resource `/emulator`, which no real controller has: the twin's scanner and its operator."""

import json
import time
from io import BytesIO
from typing import Any

import numpy as np

from .controller import EmulatedController
from .services import RwsRequest, RwsResponse


class TwinService:
    """Runs scans and operator actions in the twin of `controller`. An application's subclass adds its own actions."""

    def __init__(self, controller: EmulatedController) -> None:
        self.controller = controller

    def handle_request(self, request: RwsRequest) -> RwsResponse:
        """Run the request's `action`, whose arguments are its other fields, each in JSON."""
        action = request.fields["action"]
        arguments = {key: json.loads(text) for key, text in request.fields.items() if key != "action"}
        if action == "scan":
            return self._scan(arguments.get("joints"))
        with self.controller.lock:
            self._run_operator_action(action, arguments)
        return None

    def _run_operator_action(self, action: str, arguments: dict[str, Any]) -> None:
        """An unknown action does nothing, so a client can use one to test for the emulator."""
        cell = self.controller.twin.cell
        match action:
            case "hand_over":
                cell.operator.hand_over(arguments["arm"], arguments["name"], cell.grippers[arguments["arm"]])
            case "take_back":
                cell.operator.take_back(arguments["arm"], cell.grippers[arguments["arm"]])
            case "clear_table":
                cell.operator.clear_table()

    def _scan(self, joints: list[list[float]] | None) -> bytes:
        """Move the twin to `joints` if given, and return a scan as `.npz` after the sensor's scan time."""
        controller = self.controller
        world = controller.twin.world
        duration_s = world.setup.sensor.scan_s / controller.pace
        end_time = time.monotonic() + duration_s
        with controller.lock:
            if joints:
                world.joints = np.reshape(joints, world.joints.shape)
            capture = controller.twin.cell.sensor.capture()
            controller.busy_s += duration_s
        camera = capture.camera
        buffer = BytesIO()
        np.savez(buffer, raw=capture.raw, depth=capture.depth, intrinsics=[camera.fx, camera.fy, camera.cx, camera.cy])
        time.sleep(max(end_time - time.monotonic(), 0))
        return buffer.getvalue()
