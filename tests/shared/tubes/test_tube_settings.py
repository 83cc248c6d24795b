from inhand.shared.tubes.settings import TubeSettings


def test_to_stage_inputs_is_empty_at_defaults():
    assert TubeSettings().to_stage_inputs("cutting", "reading", "gripping") == {}


def test_to_stage_inputs_is_empty_if_defaults_are_given_explicitly():
    assert TubeSettings(**TubeSettings().model_dump(mode="json")).to_stage_inputs("cutting", "gripping") == {}


def test_to_stage_inputs_has_only_changes_to_the_given_groups():
    settings = TubeSettings(reading={"height_tolerance_mm": 3}, gripping={"grip_depth_mm": 7})
    assert settings.to_stage_inputs("reading", "cutting") == {"tubes": {"reading": {"height_tolerance_mm": 3}}}


def test_gripping_clearances_are_sorted_largest_first():
    assert TubeSettings(gripping={"clearances_mm": [1, 4, 2]}).gripping.clearances_mm == (4, 2, 1)
