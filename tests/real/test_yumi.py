"""The YuMi's driver against the emulator, and the emulator against an independent client."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import requests
from abb_robot_client.rws import RWS, ABBException
from inhand.real.connection import PASSWORD_VARIABLE, RobotConnection
from inhand.real.yumi import driver
from inhand.real.yumi.rws import RwsClient
from inhand.shared.errors import CellError, InputError
from requests.auth import HTTPDigestAuth
from support.emulation import SHORT_DELAYS, TEST_PASSWORD, decline_confirmation, make_connection, wait_until

USER = "Default User"
MODE_PATH = "/rw/panel/opmode"


@pytest.fixture(autouse=True)
def shorten_delays(emulator):
    """test_yumi_transitions.py covers the real delays."""
    emulator.controller.delays = SHORT_DELAYS


@pytest.fixture
def robot(emulator, setup):
    connection = make_connection(emulator, heartbeat_s=0.5, timeout_s=1)
    with driver.connect(setup, connection) as robot, robot.controlled(print):
        yield robot


@pytest.fixture
def abb_client(emulator, robot):
    """`abb-robot-client`, connected to a controller on which the driver's program runs."""
    return RWS(f"http://{emulator.address}", USER, TEST_PASSWORD)


def make_wrist_path(robot, angle_deg=120):
    """Return a path that rotates both wrists. At the default speed, 120° takes three seconds."""
    return (robot.joints() + np.radians(angle_deg) * np.eye(7)[6])[None]


def call_during_next_move(emulator, callback):
    """Run the emulator in real time, and call `callback` shortly after its next move starts."""

    def wait_and_call():
        wait_until(lambda: emulator.controller.moves)
        time.sleep(0.2)
        callback()

    emulator.controller.pace = 1
    threading.Thread(target=wait_and_call).start()


def check_stopped_before_goal(emulator, path):
    controller = emulator.controller
    wait_until(lambda: not any(controller.is_task_running.values()))
    joints = controller.twin.world.joints.copy()
    time.sleep(0.2)
    np.testing.assert_array_equal(controller.twin.world.joints, joints)
    assert np.abs(joints - path[-1]).max() > 0.1


def get_status_code(emulator, client=requests, *, is_authenticated=True):
    auth = HTTPDigestAuth(USER, TEST_PASSWORD) if is_authenticated else None
    return client.get(f"http://{emulator.address}{MODE_PATH}?json=1", auth=auth, timeout=5).status_code


def test_emulator_reports_joints_in_abb_order(emulator, abb_client):
    emulator.controller.twin.world.joints = np.radians([[1, 2, 7, 3, 4, 5, 6], [0] * 7])
    target = abb_client.get_jointtarget("ROB_L")
    assert [*target.robax, target.extax[0]] == pytest.approx([1, 2, 3, 4, 5, 6, 7])


def test_emulator_reports_running_state(abb_client):
    assert abb_client.get_operation_mode() == "AUTO"
    assert abb_client.get_controller_state() == "motoron"
    assert [task.excstate for task in abb_client.get_tasks().values()] == ["star"] * 2


def test_emulator_shares_variables_between_tasks(abb_client):
    abb_client.set_rapid_variable("ih_beat", "7", "T_ROB_R")
    assert abb_client.get_rapid_variable("ih_beat", "T_ROB_L") == "7"


def test_emulator_serves_uploaded_module(abb_client):
    assert abb_client.read_file("$home/InHand.mod").startswith(b"MODULE InHand")


@pytest.mark.parametrize(
    ("send_request", "expected_code"),
    [
        pytest.param(lambda client: client.get_rapid_variable("no", "T_ROB_L"), -1073414146, id="unknown_symbol"),
        pytest.param(RWS.resetpp, -1073442809, id="reset_while_running"),
    ],
)
def test_emulator_returns_documented_error_code(abb_client, send_request, expected_code):
    with pytest.raises(ABBException) as error:
        send_request(abb_client)
    assert error.value.code == expected_code


def test_emulator_logs_stop(abb_client):
    abb_client.stop()
    wait_until(lambda: abb_client.get_execution_state().ctrlexecstate == "stopped")
    assert abb_client.read_event_log()[0].title == "Program stopped"


def test_emulator_requires_login(emulator):
    assert get_status_code(emulator, is_authenticated=False) == 401


def test_emulator_limits_request_rate(emulator):
    emulator.rate_limit_per_s = 20
    with requests.Session() as session:
        assert 503 in [get_status_code(emulator, session) for _ in range(60)]


def test_emulator_limits_session_count(emulator):
    assert [get_status_code(emulator) for _ in range(71)] == [200] * 70 + [503]


def test_client_stays_within_rate_limit_on_one_session(emulator):
    emulator.rate_limit_per_s = 20
    client = RwsClient(RobotConnection(address=emulator.address))
    assert {client._send_once("GET", MODE_PATH, {}, None).status_code for _ in range(40)} == {200}
    assert len(emulator.sessions) == 1
    client.close()
    assert not emulator.sessions


def test_follow_moves_at_tenth_of_maximum_speed(emulator, robot):
    robot.follow(make_wrist_path(robot, 80))
    assert emulator.controller.busy_s * emulator.controller.pace == pytest.approx(80 / 40)


def test_ctrl_c_stops_arms_permanently(emulator, robot):
    path = make_wrist_path(robot)
    call_during_next_move(emulator, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        robot.follow(path)
    check_stopped_before_goal(emulator, path)
    with pytest.raises(CellError, match="has been stopped"):
        robot.follow(path)


def test_controller_stops_arms_after_connection_loss(emulator, robot):
    def drop_connection(request):
        raise ConnectionError

    path = make_wrist_path(robot)
    call_during_next_move(emulator, lambda: setattr(emulator, "dispatch_request", drop_connection))
    with pytest.raises(CellError, match="does not answer"):
        robot.follow(path)
    check_stopped_before_goal(emulator, path)
    assert "EXIT" in emulator.controller.events[-1].title


@pytest.mark.parametrize(
    ("stop_method", "expected_message"),
    [
        ("press_emergency_stop", "emergency stop"),
        ("switch_to_manual", "safety stop|write access"),
        ("trigger_collision", "50204"),
    ],
)
def test_follow_reports_cause_of_controller_stop(emulator, robot, stop_method, expected_message):
    path = make_wrist_path(robot)
    call_during_next_move(emulator, getattr(emulator.controller, stop_method))
    with pytest.raises(CellError, match=expected_message):
        robot.follow(path)
    check_stopped_before_goal(emulator, path)


def drop_command_responses(emulator, *, is_delivered):
    """Close the connection on each command, after or before it is executed. Returns the list of commands received."""
    dispatch_request = emulator.dispatch_request
    commands = []

    def dispatch_and_drop(request):
        if not request.path.endswith("ih_order"):
            return dispatch_request(request)
        commands.append(request)
        if is_delivered:
            dispatch_request(request)
        raise ConnectionError

    emulator.dispatch_request = dispatch_and_drop
    return commands


def test_command_with_lost_response_completes_without_resend(emulator, robot):
    commands = drop_command_responses(emulator, is_delivered=True)
    robot.follow(make_wrist_path(robot))
    assert len(commands) == 1
    assert len(emulator.controller.moves) == 1


def test_lost_command_fails_without_resend(emulator, robot):
    commands = drop_command_responses(emulator, is_delivered=False)
    with pytest.raises(CellError, match="did not accept"):
        robot.follow(make_wrist_path(robot))
    assert len(commands) == 1
    assert not emulator.controller.moves


def test_follow_is_refused_if_arm_moved_since_measurement(emulator, robot):
    path = make_wrist_path(robot)
    emulator.controller.twin.world.joints[1, 2] += 0.02
    with pytest.raises(CellError, match="not where its path starts"):
        robot.follow(path)
    assert not emulator.controller.moves


@pytest.mark.parametrize(
    ("inject_fault", "expected_message"),
    [
        (lambda emulator: emulator.controller.switch_to_manual(), "switch it to automatic"),
        (lambda emulator: emulator.controller.press_emergency_stop(), "release it"),
        (lambda emulator: emulator.controller.load_module("T_ROB_R", "MODULE Other"), "Other.*will not run or replace"),
        (lambda emulator: setattr(emulator.services, "master_session_id", "other"), "Another client has write access"),
        (lambda emulator: os.environ.update({PASSWORD_VARIABLE: "wrong"}), "refused the login"),
        (lambda emulator: os.environ.pop(PASSWORD_VARIABLE), f"Set {PASSWORD_VARIABLE}"),
    ],
)
def test_control_is_refused_without_changing_unready_controller(emulator, setup, inject_fault, expected_message):
    inject_fault(emulator)
    with (
        pytest.raises((CellError, InputError), match=expected_message),
        driver.connect(setup, make_connection(emulator)) as robot,
        robot.controlled(print),
    ):
        pass
    assert not emulator.controller.modules["T_ROB_L"]
    assert not emulator.sessions


def test_gripper_is_not_calibrated_if_operator_declines(emulator, setup):
    emulator.controller.is_gripper_calibrated = [True, False]
    with (
        driver.connect(setup, make_connection(emulator)) as robot,
        pytest.raises(CellError, match="right fingers"),
        robot.controlled(decline_confirmation),
    ):
        pass
    assert emulator.controller.is_gripper_calibrated == [True, False]


@pytest.mark.parametrize(("min_grip_width_mm", "expected"), [(2, True), (4, False)])
def test_gripper_is_holding_only_above_min_grip_width(emulator, setup, min_grip_width_mm, expected):
    emulator.controller.twin.world.openings[0] = 0.003
    with driver.connect(setup, make_connection(emulator, min_grip_width_mm=min_grip_width_mm)) as robot:
        assert robot.grippers["left"].holding() == expected


def test_second_client_cannot_take_control(emulator, setup, robot):
    connection = make_connection(emulator, address=f"localhost:{emulator.server_port}")
    with (
        driver.connect(setup, connection) as second_robot,
        pytest.raises(CellError, match="Another inhand"),
        second_robot.controlled(print),
    ):
        pass
    robot.follow(make_wrist_path(robot))
