import pytest
from inhand.shared.cell import Setup
from support.truth import load_setup


def test_stage_record_has_only_the_keys_of_earlier_releases_by_default(setup):
    record = setup.to_stage_record()
    assert record.keys() == {"robot", "sensor", "objects", "table", "work_area", "obstacles", "measured", "files"}
    assert record["robot"].keys() == {"urdf", "built_in", "arms", "hand_xyz_mm", "hand_rpy_deg", "cap_rise_mm"}
    assert "min_depth_fraction" not in record["sensor"]


@pytest.mark.parametrize(
    "override",
    [
        "robot.arrival_tolerance_deg=1",
        "robot.standstill_tolerance_deg=0.1",
        "robot.handover_tolerance_mm=4",
        "sensor.min_depth_fraction=0.01",
        "objects.tubes.white.max_covered=0.5",
    ],
)
def test_stage_record_ignores_settings_that_do_not_change_captures(setup, override):
    assert load_setup(override).to_stage_record() == setup.to_stage_record()


@pytest.mark.parametrize("key", ["handover_tolerance_mm", "handover_tolerance_deg"])
def test_stage_record_holds_a_changed_handover_tolerance(key):
    assert load_setup(f"robot.{key}=6").to_stage_record()["robot"][key] == 6


def test_stage_record_of_a_plain_setup_lacks_only_the_objects(setup):
    expected = {key: value for key, value in setup.to_stage_record().items() if key != "objects"}
    assert Setup(robot=setup.robot, sensor=setup.sensor).to_stage_record() == expected
