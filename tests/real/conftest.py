from functools import cache

import pytest
from inhand.sim.tubes.twin import TubeTwin
from support.emulation import reset_twin, run_emulator
from support.fake_sensors import TiltedPlaneScene, record_realsense
from support.truth import load_setup


@pytest.fixture(scope="session")
def get_twin():
    """A function from a robot's preset to its twin, at home. Twins are shared, since building one is slow."""

    @cache
    def build_twin(robot_preset):
        return TubeTwin(load_setup(f"robot={robot_preset}"))

    return lambda robot_preset: reset_twin(build_twin(robot_preset))


@pytest.fixture
def emulator(setup, get_twin):
    """A YuMi's controller whose grippers are calibrated."""
    with run_emulator(setup, twin=get_twin("yumi")) as server:
        server.controller.is_gripper_calibrated = [True, True]
        yield server


@pytest.fixture(scope="session")
def realsense_recording(tmp_path_factory):
    return record_realsense(tmp_path_factory.mktemp("realsense") / "recording.db3", TiltedPlaneScene())
