"""The contracts of `shared/cell/interface.py`, tested on the twin and on each driver."""

import signal
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from inhand.real import emulated, genicam, phoxi, realsense
from inhand.real.connection import Connection
from inhand.real.yumi import driver as yumi
from inhand.shared.cell.recording import CaptureMetadata, list_captures, write_capture
from inhand.shared.commands.launch import compose_config
from inhand.shared.errors import CellError
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.runtime.targets import bind_target
from inhand.sim.tubes.twin import TubeTwin
from support.emulation import SHORT_DELAYS, make_connection, run_emulator
from support.fake_sensors import FakePhoXiLibrary, TiltedPlaneScene, attach_realsense, find_viky_producer
from support.fake_ur import run_fake_ur
from support.truth import load_setup


@pytest.fixture(params=["twin", "yumi", "ur10e", "ur10e_suction"])
def devices(request, get_twin):
    """A robot under control, its grippers, and the twin that they move."""
    twin = get_twin("yumi" if request.param == "twin" else request.param)
    setup = twin.world.setup
    if request.param == "twin":
        yield SimpleNamespace(robot=twin.cell.robot, grippers=twin.cell.grippers, twin=twin)
        return
    with ExitStack() as stack:
        if request.param == "yumi":
            emulator = stack.enter_context(run_emulator(setup, twin=twin))
            emulator.controller.delays = SHORT_DELAYS
            robot = stack.enter_context(yumi.connect(setup, make_connection(emulator)))
        else:
            _, connection = stack.enter_context(run_fake_ur(twin))
            connect = bind_target(compose_config("plan", [f"robot={request.param}"])["robot"]["driver"])
            robot = stack.enter_context(connect(setup, connection))
        stack.enter_context(robot.controlled(print))
        yield SimpleNamespace(robot=robot, grippers=robot.grippers, twin=twin)


def test_follow_moves_each_joint_to_its_goal(devices):
    home = devices.robot.joints()
    distinct_offsets = np.radians((np.arange(home.size) + 1).reshape(home.shape) / 3)
    path = home + np.linspace(0, 1, 30)[:, None, None] * distinct_offsets
    devices.robot.follow(path)
    assert devices.twin.world.joints == pytest.approx(path[-1], abs=1e-5)
    assert devices.robot.joints() == pytest.approx(path[-1], abs=1e-5)


def test_follow_interpolates_linearly_in_joint_space(devices, monkeypatch):
    iterate_path = devices.twin.robot.iterate_path
    trajectory = []

    def record_steps(path):
        for step in iterate_path(path):
            yield step
            trajectory.append(devices.twin.world.joints.copy())

    monkeypatch.setattr(devices.twin.robot, "iterate_path", record_steps)
    home = devices.robot.joints()
    displacement = np.zeros_like(home)
    displacement[0, -1] = 0.9
    displacement[-1, 4] = 0.1
    devices.robot.follow(np.array([home, home + displacement]))
    offsets = np.array(trajectory) - home
    fractions = offsets[:, :1, -1:] / 0.9
    assert len(offsets) > 20
    assert offsets == pytest.approx(fractions * displacement, abs=1e-5)


@pytest.mark.parametrize("obstruction", ["table", "joint limit"])
def test_follow_raises_if_goal_is_unreachable(devices, obstruction):
    chain = devices.twin.world.chains[0]
    goal = devices.robot.joints()
    if obstruction == "table":
        samples = np.random.default_rng(0).uniform(*chain.limits.T, (500, len(chain.home)))
        goal[0] = samples[chain.compute_hand_pose(samples)[:, 2, 3].argmin()]
    else:
        goal[0] = 1.01 * chain.limits[:, 1]
    with pytest.raises(CellError):
        devices.robot.follow(goal[None])
    assert np.abs(devices.twin.world.joints - goal).max() > 0.1


def test_gripper_opens_to_width_without_holding(devices):
    gripper, *_ = devices.grippers.values()
    gripper.open(0.02)
    has_fingers = any(link.slide.any() for link in devices.twin.world.robot.links.values())
    assert devices.twin.world.openings[0] == pytest.approx(0.02 if has_fingers else 0, abs=3e-4)
    assert not gripper.holding()


def test_empty_gripper_is_not_holding(devices):
    gripper, *_ = devices.grippers.values()
    gripper.close()
    assert not gripper.holding()
    gripper.open()
    assert not gripper.holding()


def test_gripper_is_holding_from_handover_until_opened(devices):
    (arm, gripper), *other_arms = devices.grippers.items()
    gripper.open()
    devices.twin.cell.operator.hand_over(arm, "blue", gripper)
    assert gripper.holding()
    assert not any(other_gripper.holding() for _, other_gripper in other_arms)
    gripper.open()
    assert not gripper.holding()
    assert not devices.twin.world.held_tubes


def load_unbinned_setup(size):
    return load_setup(f"sensor.native_size={list(size)}", "sensor.binning=1")


def check_table_is_level(twin, capture):
    heights = capture.to_points(twin.world.calibration.T_base_cam)[..., 2]
    assert np.nanmedian(np.abs(heights)) < 0.0005


def check_viky_ball(capture):
    is_ball = np.any(capture.raw < 255, axis=2)
    assert 0.03 < np.nanmax(capture.depth) < 0.05
    assert np.mean(is_ball[np.isfinite(capture.depth)]) > 0.9


@pytest.fixture(scope="module", params=["twin", "emulated", "phoxi", "genicam", "realsense", "live_realsense"])
def sensor_case(request, setup):
    """A connected sensor, and a function that checks a capture against the ground truth."""
    scene = TiltedPlaneScene()
    with ExitStack() as stack:
        match request.param:
            case "twin":
                twin = TubeTwin(setup)
                sensor = twin.cell.sensor
                check_capture = partial(check_table_is_level, twin)
            case "emulated":
                emulator = stack.enter_context(run_emulator(setup))
                sensor = stack.enter_context(emulated.connect(setup, make_connection(emulator)))
                check_capture = partial(check_table_is_level, emulator.controller.twin)
            case "phoxi":
                stack.enter_context(FakePhoXiLibrary(scene).install())
                sensor = stack.enter_context(phoxi.connect(load_unbinned_setup(scene.size), Connection()))
                check_capture = scene.check_capture
            case "genicam":  # viky has no lens: its x and y are pixel indices
                intrinsics = {"fx": 400, "fy": 400, "cx": 200, "cy": 200}
                settings = {"producer": find_viky_producer(), "device": "1", "intrinsics": intrinsics}
                connector = genicam.connect(load_unbinned_setup((400, 400)), Connection(sensor=settings))
                sensor = stack.enter_context(connector)
                check_capture = check_viky_ball
            case _:
                settings = {"recording": request.getfixturevalue("realsense_recording")}
                if request.param == "live_realsense":
                    stack.enter_context(attach_realsense(settings.pop("recording")))
                connector = realsense.connect(load_unbinned_setup(scene.size), Connection(sensor=settings))
                sensor = stack.enter_context(connector)
                check_capture = partial(scene.check_capture, tolerance=0.002)
        yield SimpleNamespace(sensor=sensor, check_capture=check_capture)


def test_capture_has_metric_depth_registered_to_image(sensor_case):
    capture = sensor_case.sensor.capture()
    assert capture.depth.dtype == np.float32
    assert capture.depth.shape == capture.raw.shape[:2] == (capture.camera.height, capture.camera.width)
    assert np.isnan(capture.depth).any()
    assert np.nanmin(capture.depth) > 0
    sensor_case.check_capture(capture)


def test_sensor_does_not_swallow_ctrl_c(sensor_case):
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_capture_is_not_overwritten_by_later_ones(sensor_case):
    capture = sensor_case.sensor.capture()
    expected_raw = capture.raw.copy()
    expected_depth = capture.depth.copy()
    for _ in range(3):
        sensor_case.sensor.capture()
    np.testing.assert_array_equal(capture.raw, expected_raw)
    np.testing.assert_array_equal(capture.depth, expected_depth)


def test_capture_survives_storage_round_trip(sensor_case, tmp_path):
    capture = sensor_case.sensor.capture()
    identity = np.eye(4).tolist()
    metadata = CaptureMetadata(kind="table", joints=[], T_base_cam=identity, T_base_projector=identity)
    write_capture(OutputDirectory(tmp_path), "a-0000", capture, metadata)
    loaded = list_captures(tmp_path)[0].load()
    assert loaded.to_image().dtype == np.uint8
    np.testing.assert_array_equal(loaded.to_image(), capture.to_image())
    assert np.nanmax(np.abs(loaded.depth - capture.depth)) < 2e-5
