"""Planning and capturing an object that is no tube, with a plain `Setup` and fake devices."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.cell import Capture, Cell, HeldObject, Setup
from inhand.shared.cell.held_object import TargetNotFoundError
from inhand.shared.cell.recording import list_captures
from inhand.shared.collection.in_hand import InHandCapturer
from inhand.shared.control.session import open_session
from inhand.shared.control.settings import SlipSettings
from inhand.shared.errors import CellError
from inhand.shared.geometry.camera import Camera
from inhand.shared.geometry.shapes import make_box_corners
from inhand.shared.planning.plan import ViewPlan, plan_views
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.sim.model.twin_model import TwinModel

FRAME_COUNT = 4
BLOCK = HeldObject(
    name="block",
    target_name="top",
    hull=make_box_corners((-0.01, -0.01, -0.03), (0.01, 0.01, 0.04)),
    target_hull=make_box_corners((-0.01, -0.01, 0.02), (0.01, 0.01, 0.04)),
    target_offset=0.02,
    overhang_mm=30,
    standing_heights=[0.07],
    class_dimensions={
        "oak": {
            "cap_rise": 0.02,
            "cap_diameter": 0.03,
            "cap_height": 0.02,
            "length": 0.07,
            "diameter": 0.03,
            "clear": False,
        }
    },
    measure_offset=lambda capture, held, T_base_cam: np.zeros(3),
)


class FakeGripper:
    def __init__(self):
        self._is_holding = False

    def open(self, width=None):
        self._is_holding = False

    def close(self):
        self._is_holding = True

    def holding(self):
        return self._is_holding


class FakeDevices:
    """A robot that jumps to each goal, a sensor that sees a flat surface, and an operator who knows no racks."""

    def __init__(self, joints, depth):
        self.scan_count = 0
        self._joints = joints
        self._depth = depth

    def joints(self):
        return self._joints

    def follow(self, path):
        self._joints = path[-1]

    def capture(self):
        self.scan_count += 1
        depth = np.full((8, 8), self._depth, np.float32)
        return Capture(np.zeros((8, 8, 3), np.uint8), depth, Camera(8, 8, 10, 10, 3.5, 3.5), None)

    def approve(self, preview):
        pass

    def hand_over(self, arm, name, gripper):
        gripper.close()

    def take_back(self, arm, gripper):
        gripper.open()

    def clear_table(self):
        pass


@pytest.fixture(scope="module")
def capture_blocks(setup, tmp_path_factory):
    """A function that captures the planned frames into a directory, and returns the number of scans.

    `offset_at_scan` maps a scan's number to the offset that is measured in both hands, or to None for a missed view.
    """
    setup = Setup(robot=setup.robot, sensor=setup.sensor)
    model = TwinModel(setup)
    settings = PlanSettings(captures=FRAME_COUNT, theta_deg=10, omega_deg=120)
    plan = ViewPlan.load(plan_views(model, setup, BLOCK, tmp_path_factory.mktemp("plan"), settings).path)

    def capture(directory, offset_at_scan=None, depth=1.0, **slip_settings):
        devices = FakeDevices(np.stack([chain.home for chain in model.chains]), depth)
        grippers = {chain.name: FakeGripper() for chain in model.chains}
        cell = Cell(devices, grippers, devices, devices, setup.calibration, rendered=True)

        def measure_offset(capture, held, T_base_cam):
            offset = (offset_at_scan or {}).get(devices.scan_count, (0, 0, 0))
            if offset is None:
                raise TargetNotFoundError("glare")
            return np.array(offset)

        block = replace(BLOCK, measure_offset=measure_offset)
        with open_session(
            lambda: nullcontext(cell), model, setup, OutputDirectory(directory), clearance=plan.clearance, seed=0
        ) as session:
            capturer = InHandCapturer(session, plan, block, SlipSettings(**slip_settings))
            capturer.capture_class("oak", lambda count: None)
        return devices.scan_count

    return capture


def test_capture_class_stores_each_frame_with_both_hands(capture_blocks, tmp_path):
    assert capture_blocks(tmp_path) == FRAME_COUNT
    held = [[(held.arm, held.name) for held in capture.record.situation.held] for capture in list_captures(tmp_path)]
    assert held == [[("left", "oak"), ("right", "oak")]] * FRAME_COUNT


def test_capture_class_stops_when_the_object_slips(capture_blocks, tmp_path):
    with pytest.raises(CellError, match="oak block has slipped by 20 mm in the left hand"):
        capture_blocks(tmp_path, {3: (0, 0, 0.02)})
    assert len(list_captures(tmp_path)) == 2


def test_capture_class_accepts_a_displacement_within_the_slip_tolerance(capture_blocks, tmp_path):
    capture_blocks(tmp_path, {3: (0, 0, 0.02)}, tolerance_mm=25)
    assert len(list_captures(tmp_path)) == FRAME_COUNT


def test_capture_class_takes_extra_scans_to_confirm_missed_views(capture_blocks, tmp_path):
    assert capture_blocks(tmp_path, {4: None, 5: None}) == FRAME_COUNT + 2
    assert len(list_captures(tmp_path)) == FRAME_COUNT


@pytest.mark.parametrize("max_missed_views", [0, 2])
def test_capture_class_discards_missed_views_beyond_the_limit(capture_blocks, tmp_path, max_missed_views):
    missed_scans = dict.fromkeys(range(2, 3 + max_missed_views))
    with pytest.raises(CellError, match="oak top is not where the left hand should have it: glare"):
        capture_blocks(tmp_path, missed_scans, max_missed_views=max_missed_views)
    assert len(list_captures(tmp_path)) == 1


def test_capture_class_stops_on_a_scan_without_depth(capture_blocks, tmp_path):
    with pytest.raises(CellError, match=r"scan is empty.*sensor\.min_depth_fraction"):
        capture_blocks(tmp_path, depth=np.nan)
