"""An IRC5 acknowledges stop, start and motors on before they take effect, and applies them to every normal task."""

import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

import pytest
import requests
from abb_robot_client.rws import RWS, ABBException
from inhand.real.yumi import driver
from inhand.shared.errors import CellError
from inhand.sim.emulator.controller import ARM_TASKS, SEMISTATIC_TASK, TransitionDelays
from inhand.sim.emulator.services import WRONG_STATE
from support.emulation import TEST_PASSWORD, make_connection, wait_until


@pytest.fixture
def controller(emulator):
    return emulator.controller


@pytest.fixture
def client(emulator):
    return RWS(f"http://{emulator.address}", "Default User", TEST_PASSWORD)


@pytest.fixture
def control_robot(emulator, setup):
    @contextmanager
    def control(**connection_settings):
        with driver.connect(setup, make_connection(emulator, **connection_settings)) as robot, robot.controlled(print):
            yield robot

    return control


def prepare_program(controller):
    controller.state = "motoron"
    for task in ARM_TASKS:
        controller.load_module(task, "MODULE InHand\nPERS num ih_order{199};\nPERS num ih_state{6};")
    controller.reset_program_pointers()


def wait_for_pending_requests(controller):
    wait_until(lambda: not controller.pending_count)


def call_after_action(emulator, action, callback):
    """Run `callback` after the emulator handles each request for `action`, before it replies."""
    dispatch_request = emulator.dispatch_request

    def dispatch_and_call(request):
        response = dispatch_request(request)
        if request.fields.get("action") == action:
            callback()
        return response

    emulator.dispatch_request = dispatch_and_call


def test_emulator_delays_start(controller, client):
    prepare_program(controller)
    request_time = time.monotonic()
    client.start(cycle="once", tasks=list(ARM_TASKS))
    wait_until(controller.is_executing)
    assert time.monotonic() - request_time >= 0.6


def test_emulator_rejects_reset_until_stop_takes_effect(controller, client):
    controller.delays = TransitionDelays(stop_s=60)
    controller.is_task_running |= dict.fromkeys(ARM_TASKS, True)
    client.stop()
    with pytest.raises(ABBException) as error:
        client.resetpp()
    assert error.value.code == WRONG_STATE


def test_emulator_resets_and_starts_every_active_normal_task(controller):
    controller.add_task("T_CONVEYOR")
    controller.add_task("T_INACTIVE", is_active=False)
    controller.add_task("T_LOGGER", SEMISTATIC_TASK)
    prepare_program(controller)
    expected_tasks = {*ARM_TASKS, "T_CONVEYOR"}
    assert {task for task, is_reset in controller.is_pointer_at_main.items() if is_reset} == expected_tasks
    controller.request_start(include_background=False)
    wait_for_pending_requests(controller)
    assert {task for task, is_running in controller.is_task_running.items() if is_running} == expected_tasks


def test_connect_waits_for_motors_and_start(controller, control_robot):
    assert controller.state == "motoroff"
    with control_robot():
        assert controller.state == "motoron"
        assert all(controller.is_task_running.values())


def test_connect_waits_for_orphaned_program_to_stop(controller, control_robot):
    prepare_program(controller)
    controller.is_task_running |= dict.fromkeys(ARM_TASKS, True)
    with control_robot():
        assert all("PROC main" in controller.modules[task]["InHand"] for task in ARM_TASKS)


def test_disconnect_resets_program_pointers_after_stop(controller, control_robot):
    with control_robot():
        assert not any(controller.is_pointer_at_main.values())
    assert not controller.is_executing()
    assert all(controller.is_pointer_at_main.values())


@pytest.mark.parametrize(
    ("delay", "action"), [("motors_on_s", "switch the motors on"), ("start_s", "start the program")]
)
def test_connect_times_out_if_request_has_no_effect(controller, control_robot, delay, action):
    controller.delays = replace(TransitionDelays(0, 0, 0), **{delay: 60})
    with (
        pytest.raises(CellError, match=f"did not {action} within .*transition_timeout_s=0.5"),
        control_robot(transition_timeout_s=0.5),
    ):
        pass


def test_ctrl_c_during_pending_start_leaves_program_stopped(controller, control_robot):
    with (
        mock.patch("inhand.real.yumi.controller.Irc5Controller._has_started", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
        control_robot(),
    ):
        pass
    wait_for_pending_requests(controller)
    assert not controller.is_executing()
    assert all(controller.is_pointer_at_main.values())


def test_ctrl_c_during_final_stop_still_resets_program(controller, control_robot):
    stop = driver.Irc5Controller._stop_program
    interrupts = [KeyboardInterrupt()]

    def stop_then_interrupt(self):
        stop(self)
        if interrupts:
            raise interrupts.pop()

    with ExitStack() as patches, pytest.raises(KeyboardInterrupt), control_robot():
        patches.enter_context(mock.patch.object(driver.Irc5Controller, "_stop_program", stop_then_interrupt))
    assert all(controller.is_pointer_at_main.values())


def test_emergency_stop_during_pending_start_is_reported(emulator, controller, control_robot):
    call_after_action(emulator, "start", controller.press_emergency_stop)
    with pytest.raises(CellError, match="emergency stop is pressed"), control_robot():
        pass


def test_start_with_lost_response_is_confirmed_without_resending(emulator, controller, control_robot):
    drop_response = mock.Mock(side_effect=ConnectionError)
    call_after_action(emulator, "start", drop_response)
    with control_robot():
        assert all(controller.is_task_running.values())
    drop_response.assert_called_once()


@pytest.mark.parametrize(("is_active", "is_running"), [(True, False), (True, True), (False, True)])
def test_connect_refuses_other_normal_task_and_leaves_it_unchanged(controller, control_robot, is_active, is_running):
    controller.add_task("T_CONVEYOR", is_active=is_active)
    controller.is_task_running["T_CONVEYOR"] = is_running
    with pytest.raises(CellError, match="other RAPID tasks: T_CONVEYOR"), control_robot():
        pass
    wait_for_pending_requests(controller)
    assert controller.is_task_running["T_CONVEYOR"] == is_running
    assert not controller.is_pointer_at_main["T_CONVEYOR"]


def test_task_activated_during_module_load_is_not_started(emulator, controller, control_robot):
    call_after_action(emulator, "loadmod", lambda: controller.add_task("T_CONVEYOR"))
    with pytest.raises(CellError, match="T_CONVEYOR"), control_robot():
        pass
    wait_for_pending_requests(controller)
    assert not controller.is_task_running["T_CONVEYOR"]
    assert not controller.is_pointer_at_main["T_CONVEYOR"]


def test_inactive_and_background_tasks_are_left_unchanged(controller, control_robot):
    controller.add_task("T_INACTIVE", is_active=False)
    controller.add_task("T_STOPPED", SEMISTATIC_TASK)
    controller.add_task("T_LOGGER", SEMISTATIC_TASK)
    controller.is_task_running["T_LOGGER"] = True
    with control_robot():
        assert [task for task, is_running in controller.is_task_running.items() if is_running] == [
            *ARM_TASKS,
            "T_LOGGER",
        ]
    assert [task for task, is_running in controller.is_task_running.items() if is_running] == ["T_LOGGER"]


def test_every_post_has_form_content_type(control_robot):
    with (
        mock.patch.object(requests.Session, "send", autospec=True, side_effect=requests.Session.send) as send,
        control_robot(),
    ):
        pass
    posts = [call.args[1] for call in send.call_args_list if call.args[1].method == "POST"]
    assert any(not post.body for post in posts)
    assert {post.headers.get("Content-Type") for post in posts} == {"application/x-www-form-urlencoded"}
