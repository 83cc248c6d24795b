"""Fakes of `ur-rtde`'s four modules and of Robotiq's server, which move the twin."""

import itertools
import socketserver
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from inhand.real.connection import Connection
from inhand.shared.errors import CellError
from rtde_control import AsyncOperationStatus

# RTDE's runtime states.
STOPPED = 1
PLAYING = 2
PAUSED = 4
ROBOT_MODE_RUNNING = 7
OPERATION_ID_COUNT = 128
INTERFACE_BY_MODULE = {
    "rtde_control": "RTDEControlInterface",
    "rtde_receive": "RTDEReceiveInterface",
    "rtde_io": "RTDEIOInterface",
    "dashboard_client": "DashboardClient",
}

STA_ACTIVE = 3
OBJ_CONTACT = 2
OBJ_AT_POSITION = 3
CLOSED_POSITION = 230
# The gap between the pads at each POS from 3 to 230, over which PickNik's driver turns the knuckle linearly by 0.8 rad.
POSITIONS = np.arange(3, CLOSED_POSITION + 1)
KNUCKLE_ANGLES = np.linspace(0, 0.8, len(POSITIONS))
GAPS = 2 * (0.005343 + 0.037157 * np.cos(KNUCKLE_ANGLES) - 0.043422 * np.sin(KNUCKLE_ANGLES))


class FakeUrController:
    """Has the methods of all four interfaces. A move takes one small step each time that its progress is read.

    As in ur_rtde, connecting ends any program, and a failed send uploads a new script and is then repeated.
    `failing_send` names the command whose next send fails. `moves` leaves out those of zero length.
    """

    def __init__(self, twin):
        self.twin = twin
        self.gripper_server = None
        self.is_remote = True
        self.has_protective_stop = False
        self.has_emergency_stop = False
        self.is_disconnected = False
        self.has_watchdog = False
        self.runtime_state = STOPPED
        self.upload_count = 0
        self.operation_id = 0
        self.failing_send = None
        self.moves = []
        self.kick_times = []
        self.on_step = lambda: None
        self._gripper = twin.cell.grippers["only"]
        self._steps = None
        self._timestamps = itertools.count(1)

    def _upload_script(self, hostname=None):
        self.stopScript()
        self.runtime_state = PLAYING
        self.upload_count += 1
        self.operation_id = 0
        return self

    def _send_command(self, command):
        if self.isProgramRunning() and self.failing_send == command:
            self.failing_send = None
            self._upload_script()
        return self.isProgramRunning() and not self.has_protective_stop

    def _advance_move(self):
        self.on_step()
        try:
            if not (self.has_protective_stop or self.has_emergency_stop or self.is_disconnected):
                next(self._steps)
        except StopIteration:
            self._steps = None
        except CellError:
            self.has_protective_stop = True

    def moveJ(self, goal, speed, acceleration, asynchronous):
        if not self._send_command("moveJ"):
            return False
        self.operation_id = (self.operation_id + 1) % OPERATION_ID_COUNT
        if goal != self.getActualQ():
            self.moves.append((goal, speed, acceleration))
            self._steps = self.twin.robot.iterate_path(np.array([[goal]]))
        return True

    def getAsyncOperationProgressEx(self):
        if self._steps is not None and threading.current_thread() is threading.main_thread():
            self._advance_move()
        return AsyncOperationStatus(self.operation_id << 24 | (self._steps is not None) << 15)

    def setWatchdog(self, min_frequency):
        self.has_watchdog = self._send_command("setWatchdog")
        return self.has_watchdog

    def kickWatchdog(self):
        self.kick_times.append(time.monotonic())
        return self._send_command("kickWatchdog")

    def stopJ(self, deceleration):
        self._steps = None

    def stopScript(self):
        self.runtime_state = STOPPED
        self.has_watchdog = False
        self._steps = None

    def setStandardDigitalOut(self, pin, is_on):
        if is_on:
            self._gripper.close()
        else:
            self._gripper.open()
        return True

    def getDigitalInState(self, pin):
        return self._gripper.holding()

    def getActualQ(self):
        return self.twin.world.joints[0].tolist()

    def getTimestamp(self):
        return 0 if self.is_disconnected else next(self._timestamps)

    def getRuntimeState(self):
        return self.runtime_state

    def getRobotMode(self):
        return ROBOT_MODE_RUNNING

    def isConnected(self):
        return not self.is_disconnected

    def isProtectiveStopped(self):
        return self.has_protective_stop

    def isEmergencyStopped(self):
        return self.has_emergency_stop

    def isInRemoteControl(self):
        return self.is_remote

    def isProgramRunning(self):
        return self.runtime_state == PLAYING

    def connect(self):
        pass

    def disconnect(self):
        pass


class FakeRobotiqServer(socketserver.ThreadingTCPServer):
    """The URCap's server, on loopback. With `pads_trigger_contact`, empty pads that touch report an object."""

    def __init__(self, twin):
        super().__init__(("127.0.0.1", 0), FakeRobotiqHandler)
        self.gripper = twin.cell.grippers["only"]
        self.world = twin.world
        self.registers = {"STA": 0, "PRE": 3, "POS": 3, "OBJ": OBJ_AT_POSITION, "FOR": 0, "FLT": 0}
        self.pads_trigger_contact = False


class FakeRobotiqHandler(socketserver.StreamRequestHandler):
    """OBJ changes only with a new request. After a part has dropped, the fingers close only if FOR is above 0."""

    def handle(self):
        for line in self.rfile:
            verb, *tokens = line.decode().split()
            if verb == "GET":
                self.wfile.write(f"{tokens[0]} {self._read_register(tokens[0]):03d}\n".encode())
            else:
                self._write_registers(dict(zip(tokens[::2], map(int, tokens[1::2]), strict=True)))
                self.wfile.write(b"ack")

    def _read_register(self, name):
        registers = self.server.registers
        if registers["OBJ"] == OBJ_CONTACT and registers["FOR"] and not self.server.gripper.holding():
            registers["POS"] = CLOSED_POSITION
        return registers[name]

    def _write_registers(self, request):
        registers = self.server.registers
        if "ACT" in request:
            registers["STA"] = STA_ACTIVE * request["ACT"]
        if request.get("GTO") and registers["STA"] == STA_ACTIVE and request["POS"] != registers["PRE"]:
            registers.update(PRE=request["POS"], FOR=request["FOR"], SPE=request["SPE"])
            self._move_fingers(request["POS"])

    def _move_fingers(self, position):
        gripper = self.server.gripper
        is_closing = position > CLOSED_POSITION
        if is_closing:
            gripper.close()
        else:
            gripper.open(np.interp(position, POSITIONS, GAPS))
        gap = self.server.world.openings[0]
        has_contact = gripper.holding() or (is_closing and self.server.pads_trigger_contact)
        self.server.registers["OBJ"] = OBJ_CONTACT if has_contact else OBJ_AT_POSITION
        self.server.registers["POS"] = round(np.interp(-gap, -GAPS, POSITIONS))


@contextmanager
def run_fake_ur(twin, **robot_settings):
    """Yield a fake controller that moves `twin`, and the `Connection` to it."""
    controller = FakeUrController(twin)
    modules = {
        module_name: SimpleNamespace(**{class_name: lambda hostname: controller})
        for module_name, class_name in INTERFACE_BY_MODULE.items()
    }
    modules["rtde_control"] = SimpleNamespace(RTDEControlInterface=controller._upload_script)
    with (
        FakeRobotiqServer(twin) as server,
        mock.patch("inhand.real.ur.driver._import_rtde_module", modules.__getitem__),
    ):
        controller.gripper_server = server
        port = server.server_address[1]
        settings = {"address": f"127.0.0.1:{port}", "gripper_port": port, "heartbeat_s": 0.5, **robot_settings}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield controller, Connection(robot=settings)
        finally:
            server.shutdown()
