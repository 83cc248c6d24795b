"""Seeded fault injection into a collection through the YuMi's driver, and the invariants that must hold after it."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import yaml
from inhand.shared.cell.recording import list_captures
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.errors import InhandError
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.planning.scenes import make_empty_hand_scene, make_holding_scene
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from inhand.sim.emulator.controller import ACCEPTED_IDS, FINISHED_IDS
from inhand.sim.emulator.services import RwsError
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.tubes.world import PlacedTube

from support.emulation import make_real_cell_overrides, run_emulator, wait_until, write_true_calibration
from support.truth import ROOT, BulletReference, compute_box_iou, load_setup

PHASES = ("connecting", "handover", "showing", "table", "pushing", "filled")
PHASE_BY_ACTION = {"hand_over": "handover", "place_rack": "pushing", "fill_rack": "filled"}
NETWORK_FAULTS = ("dropped connection", "lost reply", "503")
STOP_METHOD_BY_FAULT = {
    "e-stop": "press_emergency_stop",
    "collision stop": "trigger_collision",
    "manual mode": "switch_to_manual",
}
SIGNAL_BY_FAULT = {"SIGKILL": signal.SIGKILL, "Ctrl-C": signal.SIGINT}
TUBE_FAULTS = ("dropped tube", "slipped tube")
FAULT_KINDS = (
    *NETWORK_FAULTS,
    *STOP_METHOD_BY_FAULT,
    "scanner timeout",
    "empty scan",
    "full disk",
    *SIGNAL_BY_FAULT,
    *TUBE_FAULTS,
)
SLIPS = (
    make_transform((0, 0, 0.007)),
    make_transform((0, 0, -0.007)),
    make_transform((0, 0, -0.016)),
    make_transform(rpy=(0, 0.25, 0)),
)
CLASS_NAMES = ("blue", "white")
CAPTURES_PER_CLASS = 3
SENSOR_TIMEOUT_S = 3
SHORT_TIMEOUT_OVERRIDES = ["cell.robot.timeout_s=1", f"cell.sensor.timeout_s={SENSOR_TIMEOUT_S}"]
PLANNING_CLEARANCE = 0.012
MIN_CLEARANCE = 0.003
MAX_JOINT_STEP = 0.15


class Fault(NamedTuple):
    """A fault of `kind`, due at the `tick` of a `phase`. A tick is a request, or ten steps of motion."""

    kind: str
    phase: str
    tick: int
    rng: np.random.Generator


class CaseResult(NamedTuple):
    phase: str
    needed_rerun: bool


class FaultInjector:
    """Injects `fault` into `emulator` once, if one is given, and records all that the twin does."""

    def __init__(self, emulator, fault=None):
        self.kind = fault and fault.kind
        self.is_injected = False
        self.remaining_count = 0  # of the requests or scans that the fault will still affect
        self.process = None
        self.tick_counts = Counter()
        self.command_counts = Counter()
        self.true_labels = {}  # by the hash of the image; None if a tube had dropped or slipped
        self.paths = []
        self._emulator = emulator
        self._twin = emulator.controller.twin
        self._fault = fault
        self._phase = "connecting"
        self._last_class_name = ""
        self._is_grip_invalid = False
        self._scans_since_handover = 0
        self._was_stop_poll = False
        self._original_dispatch = emulator.dispatch_request
        self._original_iterate_path = self._twin.robot.iterate_path
        self._original_capture = self._twin.scanner.capture
        emulator.dispatch_request = self._dispatch_request
        self._twin.robot.iterate_path = self._iterate_path
        self._twin.scanner.capture = self._capture

    def fsync(self, file_descriptor):
        if self.kind == "full disk" and self.is_injected:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def is_offline(self):
        return self.kind in NETWORK_FAULTS and self.remaining_count > 0

    def is_reset_possible(self):
        """Whether the driver survived the fault, with the network and the write access that a reset requires."""
        return not self.is_offline() and self.kind not in ("SIGKILL", "manual mode")

    def clear_fault(self):
        """Do what an operator does before rerunning the command."""
        self.kind = None
        controller = self._emulator.controller
        if controller.state != "motoron":
            controller.mode = "AUTO"
            controller.state = "motoroff"
        for session_id in list(self._emulator.sessions):  # as if they had expired
            self._emulator.close_session(session_id)

    def _count_tick(self):
        self.tick_counts[self._phase] += 1
        if not self.kind or self.is_injected:
            return
        progress = (PHASES.index(self._phase), self.tick_counts[self._phase])
        if progress >= (PHASES.index(self._fault.phase), self._fault.tick):
            self._inject_fault()

    def _inject_fault(self):
        world = self._twin.world
        rng = self._fault.rng
        if self.kind in TUBE_FAULTS and len(world.held_tubes) < 2:
            return
        self.is_injected = True
        self.remaining_count = rng.choice([1, 3, np.inf]) if self.kind in NETWORK_FAULTS else 1
        if self.kind in STOP_METHOD_BY_FAULT:
            getattr(self._emulator.controller, STOP_METHOD_BY_FAULT[self.kind])()
        elif self.kind in SIGNAL_BY_FAULT:
            self.process.send_signal(SIGNAL_BY_FAULT[self.kind])
        elif self.kind == "dropped tube":
            arm_index = int(rng.integers(2))
            del world.held_tubes[arm_index]
            world.openings[arm_index] = 0
            self._is_grip_invalid = True
        elif self.kind == "slipped tube":
            arm_index = int(rng.integers(2))
            tube = world.held_tubes[arm_index]
            world.held_tubes[arm_index] = PlacedTube(tube.shape, SLIPS[rng.integers(len(SLIPS))] @ tube.T_holder_tube)
            # A slip before the first scan is only a poor handover, whose labels must still be right.
            self._is_grip_invalid = self._scans_since_handover > 0

    def _consume_fault(self, kind):
        """Return whether a fault of `kind` affects the current request or scan."""
        is_active = self.kind == kind and self.remaining_count > 0
        if is_active:
            self.remaining_count -= 1
        return is_active

    def _update_phase(self, request):
        action = request.fields.get("action")
        if action == "hand_over":
            self._is_grip_invalid = False
            self._scans_since_handover = 0
        if action == "take_back" and self._is_last_class_finished():
            self._phase = "table"
        self._phase = PHASE_BY_ACTION.get(action, self._phase)
        self._last_class_name = request.fields.get("name", "").strip('"') or self._last_class_name

    def _is_last_class_finished(self):
        class_names = {self._last_class_name, *(tube.name for tube in self._twin.world.list_tubes())}
        return class_names == {CLASS_NAMES[-1]} and self.tick_counts["showing"] > 0

    def _dispatch_request(self, request):
        self._update_phase(request)
        # The number of polls for a stop depends on timing, so only the first counts towards the phase's length.
        is_stop_poll = (request.method, request.path) == ("GET", "/rw/rapid/execution")
        if not (is_stop_poll and self._was_stop_poll):
            self._count_tick()
        self._was_stop_poll = is_stop_poll
        if self._consume_fault("dropped connection"):
            raise ConnectionError
        if self._consume_fault("503"):
            raise RwsError(503, 0, "Service unavailable")
        if request.fields.get("action") == "scan" and self._consume_fault("scanner timeout"):
            time.sleep(SENSOR_TIMEOUT_S + 0.2)
            raise ConnectionError
        if request.path.endswith("ih_order") and not request.fields["value"].startswith("[0,"):
            command_id = request.fields["value"].split(",")[0]
            self.command_counts[self._emulator.controller.start_count, command_id] += 1
        response = self._original_dispatch(request)
        if self._consume_fault("lost reply"):
            raise ConnectionError
        return response

    def _iterate_path(self, path):
        if self._phase == "handover":
            self._phase = "showing"
        world = self._twin.world
        self.paths.append((np.array([world.joints, *path]), bool(world.held_tubes)))
        for step_index, step in enumerate(self._original_iterate_path(path)):
            if step_index % 10 == 5:
                self._count_tick()
            yield step

    def _capture(self):
        capture = self._original_capture()
        self._scans_since_handover += 1
        if self._consume_fault("empty scan"):
            capture.depth[:] = np.nan
        labels = None if self._is_grip_invalid else self._twin.scanner.compute_true_labels()
        self.true_labels[hash(capture.raw.tobytes())] = labels
        return capture


class FaultHarness:
    """Runs fault cases in the cell of one `seed`. A baseline run with no fault measures the length of each phase."""

    def __init__(self, directory, seed):
        objects = yaml.safe_load((ROOT / "conf/objects/tubes.yaml").read_text())
        objects["tubes"] = {name: objects["tubes"][name] for name in CLASS_NAMES}
        objects_path = directory / "tubes.yaml"
        objects_path.write_text(yaml.safe_dump(objects))
        self._directory = directory
        self._seed = seed
        self._setup_overrides = [f"objects={objects_path}", "sensor.native_size=[1032,772]", "sensor.binning=1"]
        self._setup = load_setup(*self._setup_overrides)
        model = TwinModel(self._setup)
        holding_scene = make_holding_scene(model, make_held_tubes(self._setup), PLANNING_CLEARANCE)
        self._holding_reference = BulletReference(model, holding_scene)
        self._empty_reference = BulletReference(model, make_empty_hand_scene(model, PLANNING_CLEARANCE, 0.0))
        baseline, _ = self._run_collection(directory / "baseline")
        self._tick_counts = baseline.tick_counts

    def run_case(self, kind, case_index):
        """Inject a fault of `kind` at a time that `case_index` seeds, rerun if needed, and assert the invariants."""
        rng = np.random.default_rng([case_index, FAULT_KINDS.index(kind)])
        phase = "showing" if kind in TUBE_FAULTS else PHASES[case_index % len(PHASES)]
        output_directory = self._directory / "case"
        shutil.rmtree(output_directory, ignore_errors=True)
        for plan_directory in (self._directory / "baseline/stages").glob("plan-*"):
            shutil.copytree(plan_directory, output_directory / "stages" / plan_directory.name)
        tick = int(rng.uniform(0.05, 0.75) * self._tick_counts[phase])
        injector, needed_rerun = self._run_collection(output_directory, Fault(kind, phase, tick, rng))
        assert injector.is_injected
        return CaseResult(phase, needed_rerun)

    def _run_collection(self, output_directory, fault=None):
        """Return the injector, and whether the command had to be rerun."""
        with run_emulator(self._setup, self._seed) as emulator:
            controller = emulator.controller
            injector = FaultInjector(emulator, fault)
            overrides = self._make_overrides(emulator, output_directory)
            _collect_with_fault(injector, controller, overrides)
            wait_until(lambda: not controller.pending_count)
            if injector.is_reset_possible():
                assert not controller.is_executing(), "the program was left running"
                is_reset = all(controller.is_pointer_at_main.values())
                assert is_reset or not controller.start_count, "Play could resume a path"
            capture_files = _read_capture_files(output_directory)
            needed_rerun = not (output_directory / "summary.json").exists()
            if needed_rerun:
                injector.clear_fault()
                execute("collect", overrides)
                wait_until(lambda: not controller.pending_count)
            if any(controller.is_task_running.values()):  # the stop request did not arrive, so it awaits a command
                state = controller.symbols["ih_state"]
                assert injector.is_offline()
                assert len({*state[ACCEPTED_IDS], *state[FINISHED_IDS]}) == 1
            assert not [event for event in controller.events if " hit " in event.title], "the robot collided"
        assert max(injector.command_counts.values()) == 1, "a command was sent twice"
        assert all(path.read_bytes() == content for path, content in capture_files.items()), "a capture was lost"
        self._check_clearance(injector.paths)
        _check_labels(output_directory, injector.true_labels)
        return injector, needed_rerun

    def _make_overrides(self, emulator, output_directory):
        calibration = write_true_calibration(emulator.controller.twin.world, self._directory / "calibration")
        return [
            *self._setup_overrides,
            *make_real_cell_overrides(emulator),
            f"calibration={calibration}",
            f"plan.captures={CAPTURES_PER_CLASS}",
            "collect.racks=1",
            "acceptance=1",
            f"seed={self._seed}",
            f"out={output_directory}",
        ]

    def _check_clearance(self, paths):
        """Use PyBullet's distances in the nominal cell, from which the true one deviates by up to 4 mm."""
        for path, is_holding in paths:
            reference = self._holding_reference if is_holding else self._empty_reference
            for start, end in pairwise(path):
                for joints in np.linspace(start, end, int(np.abs(end - start).max() / MAX_JOINT_STEP) + 2)[1:]:
                    for arm_index, angles in enumerate(joints):
                        reference.set_arm_joints(arm_index, angles)
                    assert not reference.has_contact((0, 1), MIN_CLEARANCE), "a move had no clearance"


def _collect_with_fault(injector, controller, overrides):
    """Run `inhand collect` once: in a subprocess if the fault is a signal, and otherwise in this one."""
    if injector.kind in SIGNAL_BY_FAULT:
        command = [Path(sys.executable).with_name("inhand"), "collect", *overrides]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as injector.process:
            assert "Traceback" not in injector.process.stderr.read()
        wait_until(lambda: _is_stopped_or_idle(controller))
        return
    expected_errors = (InhandError, OSError) if injector.kind else ()
    with suppress(*expected_errors), mock.patch("os.fsync", injector.fsync):
        execute("collect", [*overrides, *SHORT_TIMEOUT_OVERRIDES] if injector.kind else overrides)


def _is_stopped_or_idle(controller):
    if not all(controller.is_task_running.values()):
        return True
    state = controller.symbols["ih_state"]
    return state[ACCEPTED_IDS][0] == state[FINISHED_IDS][0]


def _read_capture_files(directory):
    """Return the content of each file of each complete capture, by its path."""
    record_paths = directory.rglob("*-0*[0-9].json")
    return {path: path.read_bytes() for record in record_paths for path in record.parent.glob(f"{record.stem}.*")}


def _check_labels(directory, true_labels):
    captures = {capture.stem: capture for capture in list_captures(directory)}
    table_and_rack_count = 2
    assert len(captures) == len(CLASS_NAMES) * CAPTURES_PER_CLASS + table_and_rack_count, "a capture is missing"
    assert len(list_captures(next(directory.glob("stages/filled-*")))) == 1
    cutouts, _ = read_cutouts(cut_captures(directory, directory / "stages/cut").path)
    assert len(cutouts) >= 3 * CAPTURES_PER_CLASS - 1
    for cutout in cutouts:
        stem, hand_number = cutout.path.stem.rsplit("_", 1)
        labels = true_labels[hash(captures[stem].load().raw.tobytes())]
        assert labels, "a dropped or slipped tube was labelled"
        label = labels[int(hand_number) - 1]
        x, y, width, height = cutout.box_xywh
        assert label.name == cutout.name, "a class is wrong"
        assert compute_box_iou((x, y, x + width, y + height), label.box) > 0.75, "a box is wrong"
