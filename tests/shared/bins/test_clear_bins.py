"""The pick stage in the twin, with a detector that reads the ground truth."""

import json

import numpy as np
import pytest
from inhand.real.terminal_operator import TerminalOperator
from inhand.shared.bins.settings import BinSettings, DeliverySettings
from inhand.shared.commands.launch import configure, execute
from inhand.shared.datasets.masks import Patch, encode_rle
from inhand.shared.errors import InputError
from inhand.shared.learning.detector import Detection, Detector
from inhand.sim.bins.parts import make_cable, make_cylinder, make_hose, make_plate, make_usb_drive
from support.bins import GroundTruthDetector, make_bin_twin, make_block_factory, place_parts, run_clear_bins
from support.disc_scenes import RELEASED_WEIGHTS


def list_delivered(twin):
    return sorted(item.part.name or "distractor" for item in twin.contacts.delivered)


@pytest.mark.parametrize(
    ("robot", "factories", "expected_names"),
    [
        ("ur10e", [make_cable, make_usb_drive], ["cable", "usb"]),
        ("ur10e_suction", [make_cylinder, make_plate], ["cylinder", "plate"]),
    ],
)
def test_clear_bins_delivers_only_the_known_parts(tmp_path, robot, factories, expected_names):
    placements = {
        factories[0]: (0.7, 0.03, 0),
        factories[1]: (0.6, -0.09, 0),
        make_block_factory(0.03, 0.03, 0.05): (0.8, -0.1, 0),
    }
    twin = place_parts(make_bin_twin(robot), placements)
    result = run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)
    assert (result["trials"], result["success_rate"]) == (2, 1)
    assert (list_delivered(twin), twin.contacts.touched) == (expected_names, [])
    assert [item.part.name for item in twin.contacts.bin.items] == [None]


def test_clear_bins_rotates_the_fingers_to_avoid_an_unknown_object(tmp_path):
    placements = {make_usb_drive: (0.7, 0, 0), make_block_factory(0.04, 0.02, 0.03): (0.7, 0.036, 0)}
    twin = place_parts(make_bin_twin(), placements)
    assert run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)["success_rate"] == 1
    assert (list_delivered(twin), twin.contacts.touched) == (["usb"], [])


@pytest.mark.parametrize("yaw_deg", [15, 35])
def test_clear_bins_picks_a_thin_part_at_an_angle_to_a_wall(tmp_path, yaw_deg):
    twin = place_parts(make_bin_twin(), {make_usb_drive: (0.7, 0.108, np.radians(yaw_deg))})
    run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)
    assert (list_delivered(twin), twin.contacts.touched) == (["usb"], [])


def test_clear_bins_finds_no_grasp_on_a_wide_part_below_the_retracted_fingertips(tmp_path):
    twin = place_parts(make_bin_twin(), {make_block_factory(0.07, 0.07, 0.004, "tile"): (0.7, 0, 0)})
    result = run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)
    assert (result["outcomes"]["no grasp"], twin.contacts.touched) == (1, [])


def test_clear_bins_picks_a_wide_tall_part_with_retracted_fingertips(tmp_path):
    twin = place_parts(make_bin_twin(), {make_block_factory(0.065, 0.09, 0.02, "box"): (0.7, 0, 0)})
    run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)
    assert (list_delivered(twin), twin.contacts.touched) == (["box"], [])


def test_clear_bins_applies_the_floor_clearance_setting(tmp_path):
    twin = place_parts(make_bin_twin(), {make_usb_drive: (0.7, 0, 0)})
    result = run_clear_bins(twin, GroundTruthDetector(twin), tmp_path, settings=BinSettings(floor_clearance_mm=30))
    assert (result["outcomes"]["no grasp"], list_delivered(twin)) == (1, [])


@pytest.fixture(scope="module")
def supervised_run(tmp_path_factory):
    """Three trials in which the drive slips, the slab is too wide, the plate is not detected and a decoy is picked."""
    directory = tmp_path_factory.mktemp("supervised")
    placements = {
        make_usb_drive: (0.7, 0.08, 0),
        make_plate: (0.6, -0.05, 0),
        make_block_factory(0.1, 0.1, 0.01, "slab"): (0.78, -0.05, 0),
        make_block_factory(0.02, 0.02, 0.02, "decoy"): (0.6, 0.07, 0),
    }
    twin = place_parts(make_bin_twin(), placements)
    twin._unjudged_parts.pop()  # the operator does not count the decoy as a part
    gripper = twin.cell.grippers["only"]
    close = gripper.close

    def close_only_at_the_decoy():
        if twin.world.chains[0].compute_hand_pose(twin.world.joints[0])[0, 3] < 0.65:
            close()

    gripper.close = close_only_at_the_decoy
    detector = GroundTruthDetector(twin, lambda detections: [item for item in detections if item.name != "plate"])
    return twin, directory, run_clear_bins(twin, detector, directory, trials=3)


def test_clear_bins_records_the_cause_of_each_failure(supervised_run):
    _, directory, _ = supervised_run
    outcomes = {entry["type"]: entry["outcome"] for entry in json.loads((directory / "attempts.json").read_text())}
    assert outcomes == {"usb": "slipped", "slab": "no grasp", "plate": "not seen"}


def test_clear_bins_counts_a_delivered_non_part_as_a_stray(supervised_run):
    twin, _, result = supervised_run
    assert (result["strays"], list_delivered(twin)) == (1, ["decoy"])


def test_clear_bins_shows_each_failure_in_the_report(supervised_run):
    _, directory, _ = supervised_run
    assert (directory / "report.html").read_text().count("data:image/jpeg") == 3


def test_clear_bins_reports_no_path_past_an_obstacle(tmp_path):
    wall = "cell.obstacles.wall={x_mm:[600,900],y_mm:[440,445],z_mm:[0,330]}"
    twin = place_parts(make_bin_twin(overrides=[wall]), {make_usb_drive: (0.7, 0, 0)})
    result = run_clear_bins(twin, GroundTruthDetector(twin), tmp_path)
    assert (result["outcomes"]["no path"], result["trials"], list_delivered(twin)) == (1, 1, [])


def assert_picks_only_the_hose(modify_detections, directory):
    twin = place_parts(make_bin_twin(), {make_hose: (0.7, 0, 0)})
    result = run_clear_bins(twin, GroundTruthDetector(twin, modify_detections), directory)
    assert (result["trials"], list_delivered(twin), twin.contacts.touched) == (1, ["hose"], [])


def test_clear_bins_ignores_a_false_positive_on_the_wall(tmp_path):
    def add_wall_detection(detections):
        if not detections:
            return []
        height, width = detections[0].mask["size"]
        wall = Patch(5, 60, np.ones((height - 120, 10), bool))
        return [Detection("hose", wall.box, 0.95, encode_rle(wall, (width, height))), *detections]

    assert_picks_only_the_hose(add_wall_detection, tmp_path)


def test_clear_bins_deduplicates_detections(tmp_path):
    def add_duplicates(detections):
        return [*detections, *(detection._replace(name="cable", score=0.6) for detection in detections)]

    assert_picks_only_the_hose(add_duplicates, tmp_path)


def test_clear_bins_reports_the_ground_truth_beside_the_robots_conclusion(tmp_path):
    twin = place_parts(make_bin_twin(), {make_usb_drive: (0.7, 0.08, 0), make_plate: (0.6, -0.05, 0)})
    # The gripper never closes, but claims to hold the only part that is detected.
    gripper = twin.cell.grippers["only"]
    close_calls = []
    gripper.close = lambda: close_calls.append(None)
    gripper.holding = lambda: bool(close_calls)

    def keep_drive_until_picked(detections):
        return [] if close_calls else [detection for detection in detections if detection.name == "usb"]

    result = run_clear_bins(twin, GroundTruthDetector(twin, keep_drive_until_picked), tmp_path)
    attempts = json.loads((tmp_path / "attempts.json").read_text())
    outcomes = {attempt["type"]: (attempt["outcome"], attempt["robot_outcome"]) for attempt in attempts}
    assert outcomes == {"usb": ("slipped", "picked"), "plate": ("not seen", None)}
    assert (result["success_rate"], result["robot"]["success_rate"], result["touches"]) == (0, 1, {})


@pytest.mark.parametrize(("to_mm", "message"), [((700, 0, 50), "lies in cell.work_area"), ((2000, 0, 50), "reach")])
def test_clear_bins_refuses_an_unusable_delivery_point(tmp_path, to_mm, message):
    twin = make_bin_twin()
    with pytest.raises(InputError, match=message):
        run_clear_bins(twin, GroundTruthDetector(twin), tmp_path, delivery=DeliverySettings(to_mm=to_mm))


def test_clear_bins_refuses_a_detector_without_masks(tmp_path):
    with pytest.raises(InputError, match=r"weights\.pt finds only boxes"):
        run_clear_bins(make_bin_twin(), Detector(RELEASED_WEIGHTS), tmp_path)


def test_pick_prefers_the_work_area_of_a_users_cell_to_the_scenes(tmp_path):
    (tmp_path / "lab.yaml").write_text("like: real\nwork_area: {x_mm: [500, 900], y_mm: [-200, 200]}")
    workcell = configure("pick", ["weights=w.pt", "scene=bin", f"cell={tmp_path / 'lab.yaml'}"]).workcell
    assert (workcell.setup.work_area.x_mm, workcell.setup.table.x_mm) == ((500, 900), (-450, 1100))
    assert workcell.cell.live


def test_pick_refuses_a_pattern_for_bins(tmp_path):
    with pytest.raises(InputError, match="pattern"):
        execute("pick", ["weights=w.pt", "scene=bin", "pattern=a.csv", f"out={tmp_path}"])


def test_terminal_operator_repeats_bin_questions_until_the_answer_is_valid(setup):
    answers = iter(["", "maybe", "No", "", "two", "2"])
    questions = []
    operator = TerminalOperator(setup, lambda question: questions.append(question) or next(answers))
    assert operator.judge(np.array([0.7, -0.1])).result == "missed"
    assert len(operator.left_in_bin()) == 2
    assert "x=700, y=-100" in questions[0]
    assert "stand clear" in questions[3]
