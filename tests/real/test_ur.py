"""The UR driver and its Robotiq gripper, against fakes that move the twin."""

import time
from contextlib import contextmanager
from functools import reduce
from importlib import import_module

import numpy as np
import pytest
from inhand.real.ur import driver
from inhand.shared.commands.launch import execute
from inhand.shared.errors import CellError
from inhand.shared.geometry.transforms import make_transform
from inhand.sim.model.twin_model import TwinModel
from support.emulation import decline_confirmation, wait_until
from support.fake_ur import INTERFACE_BY_MODULE, PAUSED, PLAYING, FakeUrController, run_fake_ur
from support.truth import load_setup

BASE_ROTATION = np.array([0.3, 0, 0, 0, 0, 0])
# The Denavit-Hartenberg parameters that Universal Robots publishes.
DH_D = (0.1807, 0, 0, 0.17415, 0.11985, 0.11655)
DH_A = (0, -0.6127, -0.57155, 0, 0, 0)
DH_ALPHA = np.radians((90, 0, 0, 90, -90, 0))


@pytest.fixture
def connect_ur(get_twin):
    """A context manager that takes `cell.robot` settings, and yields a fake controller and the driver."""

    @contextmanager
    def connect(**robot_settings):
        twin = get_twin("ur10e")
        with (
            run_fake_ur(twin, **robot_settings) as (controller, connection),
            driver.connect(twin.world.setup, connection) as arm,
        ):
            yield controller, arm

    return connect


@pytest.fixture
def ur(connect_ur):
    with connect_ur() as controller_and_arm:
        yield controller_and_arm


def test_urdf_matches_published_kinematics():
    setup = load_setup("robot=ur10e")
    (chain,) = TwinModel(setup).chains
    for joints in np.random.default_rng(0).uniform(-3, 3, (5, 6)):
        link_transforms = [
            make_transform(rpy=(0, 0, angle)) @ make_transform((a, 0, d), (alpha, 0, 0))
            for angle, a, d, alpha in zip(joints, DH_A, DH_D, DH_ALPHA, strict=True)
        ]
        T_base_flange = reduce(np.matmul, link_transforms, make_transform(rpy=(0, 0, np.pi)))
        assert chain.compute_hand_pose(joints) == pytest.approx(T_base_flange @ setup.robot.T_flange_hand, abs=1e-6)


def test_collect_works_with_ur10e_twin(tmp_path):
    summary = execute("collect", ["robot=ur10e", "plan.captures=3", "collect.racks=1", f"out={tmp_path}"])
    assert summary["captures_per_class"] == 3
    assert summary["racks"] == 1


def test_fake_has_only_methods_of_real_library():
    real_methods = {
        name
        for module_name, class_name in INTERFACE_BY_MODULE.items()
        for name in dir(getattr(import_module(module_name), class_name))
    }
    fake_methods = {name for name in vars(FakeUrController) if not name.startswith("_")}
    assert len(fake_methods) > 15
    assert fake_methods <= real_methods


def check_nothing_ran(controller):
    assert controller.upload_count == 0
    assert not controller.isProgramRunning()
    assert not controller.moves


def test_checks_report_inactive_gripper_without_changing_anything(ur):
    controller, arm = ur
    assert [check() for _, check in arm.checks()][-1] == "it will be activated at the first run"
    check_nothing_ran(controller)


def test_control_is_refused_if_operator_declines(ur):
    controller, arm = ur
    with pytest.raises(CellError, match="must be empty"), arm.controlled(decline_confirmation):
        pass
    check_nothing_ran(controller)


def test_control_is_refused_in_local_mode(ur):
    controller, arm = ur
    controller.is_remote = False
    with pytest.raises(CellError, match="Remote Control"), arm.controlled(print):
        pass
    check_nothing_ran(controller)


def test_follow_is_refused_without_control(ur):
    controller, arm = ur
    with pytest.raises(CellError, match="has been stopped"):
        arm.follow(arm.joints()[None] + BASE_ROTATION)
    check_nothing_ran(controller)


@pytest.mark.parametrize(
    ("fault_flag", "expected_message"),
    [
        ("has_protective_stop", "protective stop"),
        ("has_emergency_stop", "emergency stop"),
        ("is_disconnected", "no longer changes"),
        pytest.param(None, None, id="ctrl_c"),
    ],
)
def test_fault_during_move_stops_arm_permanently(ur, fault_flag, expected_message):
    controller, arm = ur
    home = arm.joints()

    def inject_fault():
        if controller.twin.world.joints[0, 0] > home[0, 0] + 0.1:
            if fault_flag is None:
                raise KeyboardInterrupt
            setattr(controller, fault_flag, True)

    with arm.controlled(print):
        controller.on_step = inject_fault
        with pytest.raises(CellError if fault_flag else KeyboardInterrupt, match=expected_message):
            arm.follow(np.array([home + BASE_ROTATION, home]))
        assert not controller.isProgramRunning()
        assert not controller.getAsyncOperationProgressEx().isAsyncOperationRunning()
        if fault_flag:
            setattr(controller, fault_flag, False)
        with pytest.raises(CellError, match="has been stopped"):
            arm.follow(arm.joints()[None] - BASE_ROTATION)
    assert controller.moves == [(pytest.approx(home[0] + BASE_ROTATION), pytest.approx(np.radians(12)), 1.0)]


def test_follow_is_refused_if_arm_moved_since_measurement(ur):
    controller, arm = ur
    with arm.controlled(print):
        goal = arm.joints() + BASE_ROTATION
        controller.twin.world.joints = controller.twin.world.joints - 0.05
        with pytest.raises(CellError, match=r"not where its path starts \(2\.9° off.*position_tolerance_deg=0\.5"):
            arm.follow(goal[None])
    assert not controller.moves


def test_follow_uses_configured_tolerance_and_acceleration(connect_ur):
    with connect_ur(position_tolerance_deg=2, acceleration_rad_s2=0.5) as (controller, arm), arm.controlled(print):
        goal = arm.joints() + BASE_ROTATION
        controller.twin.world.joints = controller.twin.world.joints - np.radians(1)
        arm.follow(goal[None])
    assert [acceleration for _, _, acceleration in controller.moves] == [0.5]


def test_watchdog_is_kicked_only_under_control(ur):
    controller, arm = ur
    with arm.controlled(print):
        time.sleep(0.35)
    kick_count = len(controller.kick_times)
    time.sleep(0.25)
    assert kick_count == len(controller.kick_times) >= 2


@pytest.mark.parametrize("runtime_state", [PLAYING, PAUSED])
def test_control_is_refused_while_program_runs(ur, runtime_state):
    controller, arm = ur
    controller.runtime_state = runtime_state
    with pytest.raises(CellError, match="program is running or paused"), arm.controlled(print):
        pass
    assert controller.runtime_state == runtime_state
    assert controller.upload_count == 0


def test_control_is_refused_if_program_starts_during_confirmation(ur):
    controller, arm = ur

    def start_program(description):
        controller.runtime_state = PLAYING

    with pytest.raises(CellError, match="program is running or paused"), arm.controlled(start_program):
        pass
    assert controller.upload_count == 0
    assert not arm.grippers["only"].is_activated()


@pytest.mark.parametrize("previous_move_count", [0, 1, 126])
def test_reconnect_during_move_command_stops_arm(ur, previous_move_count):
    controller, arm = ur
    with arm.controlled(print):
        home = arm.joints()
        arm.follow(home + np.arange(1, previous_move_count + 1)[:, None, None] * BASE_ROTATION / 1000)
        start = arm.joints()
        controller.failing_send = "moveJ"
        with pytest.raises(CellError, match="restarted the control script"):
            arm.follow(np.array([start + BASE_ROTATION, home]))
        assert not controller.isProgramRunning()
    assert np.abs(controller.twin.world.joints - start).max() < 0.025  # one step of the twin


def test_reconnect_while_idle_stops_script_and_refuses_moves(ur):
    controller, arm = ur
    with arm.controlled(print):
        controller.failing_send = "kickWatchdog"
        wait_until(lambda: controller.upload_count >= 2 and not controller.isProgramRunning(), timeout_s=5)
        with pytest.raises(CellError, match="restarted the control script"):
            arm.follow(arm.joints()[None] + BASE_ROTATION)
    assert not controller.moves


def test_reconnect_while_setting_watchdog_is_detected(ur):
    controller, arm = ur
    controller.failing_send = "setWatchdog"
    with pytest.raises(CellError, match="restarted the control script"), arm.controlled(print):
        pass
    assert not controller.isProgramRunning()


def test_reconnect_at_operation_id_wrap_leaves_no_move_without_watchdog(ur):
    controller, arm = ur
    watchdog_states = []
    controller.on_step = lambda: watchdog_states.append(controller.has_watchdog)
    with arm.controlled(print):
        controller.operation_id = 127
        controller.failing_send = "moveJ"
        arm.follow(arm.joints()[None] + BASE_ROTATION)
    assert controller.upload_count == 2
    assert len(controller.moves) == 1
    assert set(watchdog_states) == {True}


def test_robotiq_does_not_report_dropped_part_as_held(ur):
    controller, arm = ur
    gripper = arm.grippers["only"]
    with arm.controlled(print):
        controller.twin.cell.operator.hand_over("only", "blue", gripper)
        assert gripper.holding()
        controller.twin.world.held_tubes.clear()
        assert not gripper.holding()


def test_robotiq_does_not_report_touching_pads_as_held(ur):
    controller, arm = ur
    controller.gripper_server.pads_trigger_contact = True
    with arm.controlled(print):
        arm.grippers["only"].close()
        assert not arm.grippers["only"].holding()


@pytest.mark.parametrize(
    ("robot_settings", "expected_force", "expected_speed"),
    [pytest.param({}, 1, 60, id="default_enables_regrasp"), ({"gripper_force": 40, "gripper_speed": 10}, 40, 10)],
)
def test_robotiq_closes_with_configured_force_and_speed(connect_ur, robot_settings, expected_force, expected_speed):
    with connect_ur(**robot_settings) as (controller, arm), arm.controlled(print):
        arm.grippers["only"].close()
    assert controller.gripper_server.registers["FOR"] == expected_force
    assert controller.gripper_server.registers["SPE"] == expected_speed


@pytest.mark.parametrize("width", [0.005, 0.04, 0.07])
def test_robotiq_stays_at_requested_width_when_queried(ur, width):
    controller, arm = ur
    with arm.controlled(print):
        arm.grippers["only"].open(width)
        assert not arm.grippers["only"].holding()
    assert controller.twin.world.openings[0] == pytest.approx(width, abs=3e-4)
