"""The safety rules of a session, tested through the collect stage in the twin."""

import os
import pty
import threading
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from inhand.real.terminal_operator import STAND_CLEAR_PROMPT, ask_in_terminal
from inhand.real.tubes.operator import RackTerminalOperator
from inhand.shared.cell.recording import list_captures
from inhand.shared.errors import CellError, PlanningError
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.tubes.capture.collect import collect_captures
from inhand.shared.tubes.capture.settings import CollectSettings
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.tubes.twin import TubeTwin
from support.truth import SimulatedCollection, load_setup

MOVE_EVENT = "move"
MANUFACTURER_HOME = np.radians([[0, -130, 135, 30, 0, 40, 0], [0, -130, -135, 30, 0, 40, 0]])
SHELF_OVERRIDE = "cell.obstacles.shelf={x_mm:[330,600],y_mm:[90,400],z_mm:[0,200]}"


def run_collect(twin, model, plan, directory, *, frame_count=2, racks=0, **devices):
    """Collect the first frames of `plan`, with `devices` in place of the twin's."""
    cell = replace(twin.cell, **devices)
    plan = replace(plan, frames=plan.frames[:frame_count])
    return collect_captures(
        lambda: nullcontext(cell), model, twin.world.setup, plan, directory, CollectSettings(racks=racks)
    )


class RecordingOperator(RackTerminalOperator):
    """The real operator's prompts on the twin. It also acts as the robot, so that `events` orders prompts and moves."""

    def __init__(self, twin, approval="yes"):
        super().__init__(twin.world.setup, self._answer_prompt)
        self.events = []
        self._twin = twin
        self._approval = approval

    def _answer_prompt(self, prompt):
        self.events.append(prompt)
        return self._approval if "Type yes" in prompt else ""

    def hand_over(self, arm, name, gripper):
        self._twin.cell.operator.hand_over(arm, name, gripper)
        super().hand_over(arm, name, gripper)

    def joints(self):
        return self._twin.robot.joints()

    def follow(self, path):
        self.events.append(MOVE_EVENT)
        self._twin.robot.follow(path)


class SlippingSensor:
    """Displaces the tube in the twin's right hand by the transform `slip`, just before one scan."""

    def __init__(self, twin, slip, slip_at_scan):
        self._twin = twin
        self._slip = slip
        self._scans_left = slip_at_scan

    def capture(self):
        self._scans_left -= 1
        if self._scans_left == 0:
            tubes = self._twin.world.held_tubes
            tubes[1] = replace(tubes[1], T_holder_tube=self._slip @ tubes[1].T_holder_tube)
        return self._twin.scanner.capture()


class DisplacedSensor:
    """Measures 10 mm too far whenever the hands are empty, as if the scanner had moved after the in-hand views."""

    def __init__(self, twin):
        self._twin = twin

    def capture(self):
        capture = self._twin.scanner.capture()
        return capture if self._twin.world.held_tubes else replace(capture, depth=capture.depth + 0.01)


@pytest.fixture(scope="module")
def approved_run(setup, model, collection, tmp_path_factory):
    """The events and the output directory of a run that the operator approves."""
    twin = TubeTwin(setup, seed=3)
    operator = RecordingOperator(twin)
    stage = run_collect(twin, model, collection.plan, tmp_path_factory.mktemp("run"), robot=operator, operator=operator)
    return operator.events, stage.path


def test_session_shows_a_preview_before_the_first_move(approved_run):
    events, directory = approved_run
    assert (directory / "preview.html").as_uri() in events[events.index(MOVE_EVENT) - 1]
    assert "data:image/jpeg" in (directory / "preview.html").read_text()


def test_session_moves_only_after_the_operator_stands_clear(approved_run):
    events, _ = approved_run
    later_moves = [index for index, event in enumerate(events) if event == MOVE_EVENT][1:]
    assert {events[index - 1] for index in later_moves} == {MOVE_EVENT, STAND_CLEAR_PROMPT}


@pytest.mark.parametrize("answer", ["", "no"])
def test_session_does_not_move_without_approval(twin, model, collection, tmp_path, answer):
    operator = RecordingOperator(twin, answer)
    with pytest.raises(CellError, match="did not agree"):
        run_collect(twin, model, collection.plan, tmp_path, robot=operator, operator=operator)
    assert MOVE_EVENT not in operator.events


def test_ask_in_terminal_discards_input_typed_before_the_prompt(monkeypatch):
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        os.write(keyboard, b"\nyes\n")
        threading.Timer(0.5, os.write, (keyboard, b"later\n")).start()
        time.sleep(0.1)
        assert ask_in_terminal("Go?") == "later"


def test_ask_in_terminal_requires_a_terminal():
    with pytest.raises(CellError, match="at a terminal"):
        ask_in_terminal("Go?")


def test_session_starts_from_the_manufacturers_home(twin, model, collection, tmp_path):
    twin.world.joints = MANUFACTURER_HOME.copy()
    assert run_collect(twin, model, collection.plan, tmp_path).result["captures_per_class"] == 2


def test_session_refuses_to_start_from_a_collision(twin, model, collection, tmp_path):
    twin.world.joints = MANUFACTURER_HOME.copy()
    x, y, z = (1000 * model.chains[0].compute_hand_pose(twin.world.joints[0])[:3, 3]).round()
    box = f"{{x_mm:[{x - 9},{x + 9}],y_mm:[{y - 9},{y + 9}],z_mm:[{z - 9},{z + 9}]}}"
    with pytest.raises(PlanningError, match=r"lamp.*jog or lead it clear"):
        run_collect(twin, TwinModel(load_setup(f"cell.obstacles.lamp={box}")), collection.plan, tmp_path)


def test_collect_hits_an_obstacle_that_the_planner_was_not_given(collection, model, tmp_path):
    """This shows that the shelf of the next test is in the way."""
    twin = TubeTwin(load_setup(SHELF_OVERRIDE))
    with pytest.raises(CellError, match="hit shelf"):
        run_collect(twin, model, collection.plan, tmp_path, frame_count=len(collection.plan.frames))


def test_collect_avoids_a_configured_obstacle(tmp_path):
    collection = SimulatedCollection(load_setup(SHELF_OVERRIDE), tmp_path, captures=6, racks=0)
    assert len(list_captures(collection.path)) == 25


@pytest.mark.parametrize(
    "slip",
    [
        make_transform((0, 0, 0.008)),
        make_transform((0, 0, -0.015)),
        make_transform((0, 0, 0.02)),
        make_transform(rpy=(0, 0.5, 0)),
    ],
    ids=["up-8mm", "down-15mm", "up-20mm", "tilted"],
)
@pytest.mark.parametrize("slip_at_scan", [3, 5])
def test_collect_stores_no_view_after_a_tube_slips(twin, model, collection, tmp_path, slip, slip_at_scan):
    sensor = SlippingSensor(twin, slip, slip_at_scan)
    with pytest.raises(CellError, match=r"right hand.*run the same command"):
        run_collect(twin, model, collection.plan, tmp_path, frame_count=5, sensor=sensor)
    assert len(list_captures(tmp_path)) == slip_at_scan - 1


def test_collect_detects_a_displaced_scanner_before_pushing_the_rack(twin, model, collection, tmp_path):
    with pytest.raises(CellError, match="calibrate` again"):
        run_collect(twin, model, collection.plan, tmp_path, racks=1, sensor=DisplacedSensor(twin))
    assert twin.world.T_base_rack is None
