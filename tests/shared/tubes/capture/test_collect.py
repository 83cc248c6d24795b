import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from inhand.shared.cell.recording import list_captures
from inhand.shared.errors import CellError
from inhand.shared.tubes.capture.collect import collect_captures
from inhand.shared.tubes.capture.settings import CollectSettings
from inhand.shared.tubes.cutouts.from_captures import cut_captures


class TimedRobot:
    """Wraps a robot, and sums the duration of its moves at top speed independently of the planner's estimate."""

    def __init__(self, robot, chains):
        self.seconds = 0.0
        self._robot = robot
        self._speeds = np.array([chain.speeds for chain in chains])

    def joints(self):
        return self._robot.joints()

    def follow(self, path):
        for start, end in pairwise([self.joints(), *path]):
            self.seconds += np.max(np.abs(end - start) / self._speeds)
        self._robot.follow(path)


class DroppingSensor:
    """Removes the tube from the twin's right hand just before one scan."""

    def __init__(self, twin, drop_at_scan):
        self.scan_count = 0
        self._twin = twin
        self._drop_at_scan = drop_at_scan

    def capture(self):
        self.scan_count += 1
        if self.scan_count == self._drop_at_scan:
            self._twin.world.held_tubes.pop(1)
        return self._twin.scanner.capture()


def test_collect_occludes_no_cap(collection):
    assert [cap.visible_fraction for caps in collection.true_caps.values() for cap in caps] == [1.0] * 80


def test_collect_pushes_the_rack_to_new_positions(collection):
    positions = np.array(collection.true_rack_poses)[:, :2, 3]
    assert len(positions) == 4
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).min() > 0.02


def test_collect_keeps_the_pushed_rack_upright_on_the_table(collection):
    poses = np.array(collection.true_rack_poses)
    assert poses[:, 2, 2] == pytest.approx(np.ones(4), abs=1e-3)
    assert poses[:, 2, 3] == pytest.approx(np.zeros(4), abs=1e-3)


def test_collect_leaves_the_fingers_closed_after_pushing(collection):
    robot = collection.twin.cell.robot
    fingers = [
        robot._physics.get_joint_position(arm.id, joint) for arm in robot._arms for joint in arm.joint_indices[7:]
    ]
    assert fingers == pytest.approx([0] * 4, abs=1e-4)


def test_collect_reports_robot_time_as_moves_at_top_speed_plus_scans(twin, model, setup, collection, tmp_path):
    robot = TimedRobot(twin.cell.robot, model.chains)
    cell = replace(twin.cell, robot=robot)
    plan = replace(collection.plan, frames=collection.plan.frames[:2])
    result = collect_captures(lambda: nullcontext(cell), model, setup, plan, tmp_path, CollectSettings(racks=1)).result
    scan_count = 4 * 2 + 3  # two frames of each class, the table, and the rack before and after its push
    assert result["robot_seconds"] == pytest.approx(robot.seconds + scan_count * setup.sensor.scan_s, abs=0.1)
    assert result["robot_seconds"] == pytest.approx(result["in_hand_seconds"] + result["rack_seconds"], abs=0.11)
    assert result["handovers"] == 4


def test_collect_resumes_after_a_dropped_tube_without_storing_its_view(twin, model, setup, collection, tmp_path):
    frame_count = 4
    sensor = DroppingSensor(twin, drop_at_scan=frame_count)
    cell = replace(twin.cell, sensor=sensor)
    plan = replace(collection.plan, frames=collection.plan.frames[:frame_count])
    directory = tmp_path / "captures"
    with pytest.raises(CellError, match="right hand does not hold its blue tube"):
        collect_captures(lambda: nullcontext(cell), model, setup, plan, directory, CollectSettings(racks=0))
    assert len(list_captures(directory)) == frame_count - 1
    # Other slip thresholds must not keep the stage from resuming.
    settings = CollectSettings(racks=0, slip={"tolerance_mm": 3})
    collect_captures(lambda: nullcontext(cell), model, setup, plan, directory, settings)
    assert sensor.scan_count == 4 * frame_count + 2  # with the table, and the scan of the empty hand
    # The last blue view is the only one of its handover, and must still be cut out.
    assert cut_captures(directory, tmp_path / "cut").result["cutouts"]["blue"] == 2 * frame_count


def test_collect_command_loses_no_capture_to_sigint_or_sigkill(tmp_path):
    command = [
        Path(sys.executable).with_name("inhand"),
        "collect",
        "plan.captures=5",
        "collect.racks=3",
        f"out={tmp_path}",
    ]
    stored_images = {}
    for stem, signal_number, expected_status in (
        ("blue-0002", signal.SIGINT, 130),
        ("purple-0003", signal.SIGKILL, -9),
        ("_rack-0000", signal.SIGKILL, -9),
    ):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while not (tmp_path / f"{stem}.json").exists() and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal_number)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == expected_status
        for capture in list_captures(tmp_path):
            stored_images.setdefault(capture.image_path, capture.image_path.read_bytes())
    subprocess.run(command, check=True)
    assert [capture.load().raw.shape for capture in list_captures(tmp_path)] == [(772, 1032)] * 24
    assert all(path.read_bytes() == data for path, data in stored_images.items())
