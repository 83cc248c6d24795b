import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.tubes.pattern import RackPattern
from inhand.shared.tubes.settings import TubeGrippingSettings, TubeSettings
from inhand.shared.tubes.sorting import rack_reader, stages
from inhand.shared.tubes.sorting.rack_scanner import RackScanner
from inhand.shared.tubes.sorting.rack_state import HIDDEN_REASON, HoleState
from inhand.sim.physics import hand
from inhand.sim.tubes.twin import TubeTwin
from support.racks import OracleCapDetector, fill_twin_rack, fit_preset_reference, get_true_hole_types
from support.truth import load_setup
from support.untaught_tubes import add_tubes, change_cap

NO_CALIBRATION_ERROR = {"mount_mm": (0, 0), "calibration_mm": 0, "calibration_deg": 0}


@pytest.fixture(scope="module")
def run_sorting(setup, model, cut, tmp_path_factory):
    """A function that sorts a new twin's rack from one layout to another. A layout maps hole labels to types.

    Two types are untaught: `purple_short`, which is not detected, and `black`, which is detected as `purple`.
    """
    black = change_cap(setup.objects.tubes["purple"], colour=(15, 15, 15))
    twin_setup = add_tubes(load_setup("objects=shared_cap"), {"black": black})
    holes = model.get_rack_layout().holes[:, :2]
    labels = RackPattern(holes, []).labels

    def run_sorting(initial_layout, target_layout, settings=None):
        directory = tmp_path_factory.mktemp("sorting")
        twin = TubeTwin(twin_setup, 4, NO_CALIBRATION_ERROR)
        detector = OracleCapDetector(twin, setup.objects, fit_preset_reference(cut.path), min_visible_fraction=0)
        detector.classes_by_type["black"] = "purple"

        def bring_rack(_):
            fill_twin_rack(twin, list(map(initial_layout.get, labels)), make_transform((0.4, 0.05, 0), (0, 0, 1.3)))

        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(stages, "Detector", lambda *_, **__: detector)
            monkeypatch.setattr(twin.cell.operator, "bring_rack", bring_rack)
            result = stages.sort_tubes(
                directory,
                lambda: nullcontext(twin.cell),
                model,
                setup,
                OutputDirectory(directory),
                pattern=RackPattern(holes, list(map(target_layout.get, labels))),
                clearance=0.012,
                settings=settings,
            )
        true_types = get_true_hole_types(twin.world, twin.world.T_base_rack)
        return SimpleNamespace(
            result=result,
            layout={label: name for label, name in zip(labels, true_types, strict=True) if name},
            touches=twin.robot.contacts.touched,
            attempts=json.loads((directory / "attempts.json").read_text()),
            page=(directory / "report.html").read_text(),
        )

    return run_sorting


@pytest.fixture(scope="module")
def swap_run(run_sorting):
    """Two tubes must swap holes, and the pattern needs a second `purple` that only the untaught tube could be."""
    initial_layout = {"A1": "blue", "A5": "white", "E3": "purple", "C9": "purple_short"}
    return run_sorting(initial_layout, {"A1": "white", "A5": "blue", "E7": "purple", "E1": "purple"})


def make_unvalidated_settings(**gripping):
    """Return settings with values that validation refuses, to provoke a bad grip."""
    return TubeSettings(gripping=TubeGrippingSettings().model_copy(update=gripping))


def assert_slipped(run):
    assert run.layout == {"C3": "purple"}
    assert run.result["success_rate"] == 0
    assert run.attempts[0]["outcome"] == "slipped"


def test_sort_tubes_swaps_tubes_through_spare_hole(swap_run):
    purple_label = min(swap_run.layout.keys() & {"E1", "E7"})
    assert swap_run.layout == {"A1": "white", "A5": "blue", "C9": "purple_short", purple_label: "purple"}
    assert swap_run.result["outcomes"]["picked"] in (4, 5)  # without a direct path, both go to a spare hole


def test_sort_tubes_reports_untaught_tube_as_not_seen(swap_run):
    outcomes = swap_run.result["outcomes"]
    assert {outcome: count for outcome, count in outcomes.items() if count and outcome != "picked"} == {"not seen": 1}


def test_sort_tubes_touches_no_other_tube(swap_run):
    assert swap_run.touches == []


def test_sort_tubes_leaves_misdetected_untaught_tube(run_sorting):
    run = run_sorting({"C3": "black"}, {"C7": "purple"})
    assert run.layout == {"C3": "black"}
    assert run.result["outcomes"]["not seen"] == run.result["trials"] == 1


def test_sort_tubes_reports_moving_misread_tube_as_false_success(run_sorting, monkeypatch):
    monkeypatch.setattr(rack_reader, "verify_caps", lambda rack_state, *_: rack_state)
    run = run_sorting({"C3": "black"}, {"C7": "purple"})
    (attempt,) = run.attempts
    assert run.layout == {"C7": "black"}
    assert (attempt["type"], attempt["outcome"], attempt["robot_outcome"]) == ("black", "wrong object", "picked")
    assert (run.result["success_rate"], run.result["robot"]["success_rate"], run.result["false_successes"]) == (0, 1, 1)


def test_sort_tubes_reports_hidden_target_as_unconfirmed(run_sorting, monkeypatch):
    def hide_filled_target(rack_state, *_):
        holes = list(rack_state.holes)
        target = rack_state.labels.index("C7")
        if holes[target].state == "tube":
            holes[target] = HoleState("unknown", reason=HIDDEN_REASON)
        return replace(rack_state, holes=holes)

    monkeypatch.setattr(rack_reader, "verify_caps", hide_filled_target)
    monkeypatch.setattr(RackScanner, "push_and_rescan", lambda self, rack_state, score_goals: rack_state)
    run = run_sorting({"C3": "purple"}, {"C7": "purple"})
    assert run.layout == {"C7": "purple"}
    assert run.result["robot"]["outcomes"]["unconfirmed"] == run.result["robot"]["trials"] == 1
    assert run.result["success_rate"] == 1


def test_sort_tubes_reports_finger_landing_on_its_tube_as_touch(run_sorting):
    run = run_sorting({"C3": "purple"}, {"C7": "purple"}, make_unvalidated_settings(opening_margin_mm=-2))
    assert list(run.result["touches"]) == ["a purple tube"]
    assert "The hand touched: a purple tube" in run.page


def test_sort_tubes_reports_enclosed_tube_as_no_grasp(run_sorting):
    layout = {row + column: "white" for row in "BCD" for column in "456"} | {"C5": "blue"}
    run = run_sorting(layout, {**layout, "C5": None, "A10": "blue"})
    assert run.layout == layout
    assert run.result["outcomes"]["no grasp"] == run.result["trials"] == 1
    assert "no room for the fingers at C5" in run.page
    assert "data:image/jpeg" in run.page


def test_sort_tubes_reports_slip_without_friction(run_sorting, monkeypatch):
    monkeypatch.setattr(hand, "FRICTION", 0.001)
    assert_slipped(run_sorting({"C3": "purple"}, {"C7": "purple"}))


def test_sort_tubes_reports_slip_if_fingers_close_above_cap(run_sorting):
    assert_slipped(run_sorting({"C3": "purple"}, {"C7": "purple"}, make_unvalidated_settings(grip_depth_mm=-4)))
