"""Running the YuMi emulator in tests."""

import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from inhand.real.connection import PASSWORD_VARIABLE, Connection
from inhand.shared.cell.calibration_result import CALIBRATION_FILE_NAME, CalibrationResult
from inhand.shared.errors import CellError
from inhand.sim.emulator.controller import EmulatedController, TransitionDelays
from inhand.sim.emulator.server import serve_emulator
from inhand.sim.tubes.emulator import TubeTwinService
from inhand.sim.tubes.twin import TubeTwin

# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

TEST_PASSWORD = "only-for-tests-4711"
PACE = 1000
RATE_LIMIT_PER_S = 420
SHORT_DELAYS = TransitionDelays(stop_s=0.02, start_s=0.02, motors_on_s=0.02)
FAST_CONNECTION = {"requests_per_s": 400, "heartbeat_s": 5, "timeout_s": 10}
FAST_CONNECTION_OVERRIDES = [f"cell.robot.{key}={value}" for key, value in FAST_CONNECTION.items()]


@contextmanager
def run_emulator(setup, seed=0, *, twin=None):
    """Serve a fast emulator on `twin`, or on a new one. Stdin is no terminal, so the operator answers itself."""
    controller = EmulatedController(twin or TubeTwin(setup, seed), PACE)
    with (
        mock.patch.dict(os.environ, {PASSWORD_VARIABLE: TEST_PASSWORD}),
        Path(os.devnull).open() as null_input,
        mock.patch("sys.stdin", null_input),
        serve_emulator(TubeTwinService(controller, setup.objects.tubes)) as emulator,
    ):
        emulator.rate_limit_per_s = RATE_LIMIT_PER_S
        yield emulator


def reset_twin(twin):
    """Return `twin` with its arms at home and its hands closed and empty, which is far cheaper than a new one."""
    twin.world.joints = np.stack([chain.home for chain in twin.world.chains])
    for gripper in twin.cell.grippers.values():
        gripper.open()
        gripper.close()
    return twin


def make_connection(emulator, **robot_settings):
    return Connection(robot={"address": emulator.address, **FAST_CONNECTION, **robot_settings})


def make_real_cell_overrides(emulator):
    return ["cell=real", "sensor=emulated", f"address={emulator.address}", *FAST_CONNECTION_OVERRIDES]


def write_true_calibration(world, directory):
    """Write the twin's ground truth as a calibration, and return `directory`."""
    calibration = CalibrationResult(
        T_base_cam=world.calibration.T_base_cam.tolist(),
        mounts={chain.name: mount.tolist() for chain, mount in zip(world.chains, world.mounts, strict=True)},
        held_out_mm=0.1,
        rendered=True,
    )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / CALIBRATION_FILE_NAME).write_text(calibration.model_dump_json())
    return directory


def decline_confirmation(description):
    """A `confirm` callback for an operator who says no."""
    raise CellError(description)


def wait_until(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met within {timeout_s} s"
        time.sleep(0.01)
