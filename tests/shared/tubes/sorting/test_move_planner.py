import numpy as np
import pytest
from inhand.shared.tubes.pattern import RackPattern
from inhand.shared.tubes.settings import TubeGrippingSettings
from inhand.shared.tubes.sorting.move_planner import TubeMovePlanner
from inhand.shared.tubes.sorting.rack_state import HoleState, RackState

TOP_HEIGHT = 0.103


@pytest.fixture(scope="module")
def centres(model):
    """The centre of each hole, by label."""
    holes = model.get_rack_layout().holes[:, :2]
    return dict(zip(RackPattern(holes, []).labels, holes, strict=True))


def make_rack_state(centres, cap_positions):
    """Return a rack with a purple tube in each hole of `cap_positions`, which maps labels to (x, y)."""
    tubes = {label: HoleState("tube", "purple", np.append(xy, TOP_HEIGHT)) for label, xy in cap_positions.items()}
    return RackState(np.eye(4), list(centres), [tubes.get(label, HoleState("empty")) for label in centres])


def make_planner(model, setup, settings=None):
    return TubeMovePlanner(model, setup, clearance=0.012, rng=np.random.default_rng(0), settings=settings)


@pytest.mark.parametrize(("offset_mm", "is_widened"), [(5, True), (-5, False)])
def test_build_neighbour_solids_widens_tube_that_will_be_brushed(setup, model, centres, offset_mm, is_widened):
    direction = (centres["C5"] - centres["D5"]) / np.linalg.norm(centres["C5"] - centres["D5"])
    rack_state = make_rack_state(centres, {"A1": centres["A1"], "D5": centres["D5"] + direction * offset_mm / 1000})
    source, target = map(rack_state.labels.index, ("A1", "C5"))
    (solid,) = make_planner(model, setup).build_neighbour_solids(rack_state, source, target)
    lateral_extent_mm = np.abs((solid.points[:, :2] - centres["D5"]) @ direction[::-1]).max() * 1000
    assert (lateral_extent_mm >= setup.objects.tubes["purple"].cap.diameter_mm / 2 + 4.9) == is_widened


@pytest.mark.parametrize(("clearance_mm", "expected"), [(1, True), (20, False)])
def test_can_grip_applies_clearances(setup, model, centres, clearance_mm, expected):
    rack_state = make_rack_state(centres, {label: centres[label] for label in ("B5", "C5", "D5")})
    planner = make_planner(model, setup, TubeGrippingSettings(clearances_mm=[clearance_mm]))
    assert planner.can_grip(rack_state, rack_state.labels.index("C5")) == expected
