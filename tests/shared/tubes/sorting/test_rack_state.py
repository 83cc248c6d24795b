import numpy as np
import pytest
from inhand.shared.tubes.sorting.rack_state import HIDDEN_REASON, HoleState, RackState

TUBE = HoleState("tube", "a")
EMPTY = HoleState("empty")
HIDDEN = HoleState("unknown", reason=HIDDEN_REASON)
UNTAUGHT = HoleState("unknown", top=np.zeros(3), reason="no taught type is as tall as it")
MATCH = HoleState("tube", "a", np.zeros(3))
MISMATCH = HoleState("unknown", top=np.zeros(3), is_mismatch=True)
HIDDEN_ON_ONE_SIDE = HoleState.from_hidden_placements(frozenset({1, 2}))
HIDDEN_ON_OTHER_SIDE = HoleState.from_hidden_placements(frozenset({3}))


@pytest.mark.parametrize(
    ("current", "earlier", "expected_state"),
    [
        pytest.param(TUBE, HIDDEN, "tube", id="newly visible"),
        pytest.param(HIDDEN, EMPTY, "empty", id="newly hidden"),
        pytest.param(TUBE, HoleState("tube", "b"), "unknown", id="other type"),
        pytest.param(EMPTY, TUBE, "unknown", id="tube vanished"),
        pytest.param(EMPTY, UNTAUGHT, "unknown", id="untaught cap vanished"),
        pytest.param(UNTAUGHT, EMPTY, "unknown", id="untaught cap appeared"),
        pytest.param(UNTAUGHT, TUBE._replace(top=np.array([0, 0, 0.02])), "unknown", id="other height"),
        pytest.param(UNTAUGHT, MATCH, "tube", id="same height"),
        pytest.param(HIDDEN_ON_ONE_SIDE, HIDDEN_ON_ONE_SIDE, "unknown", id="same placements hidden"),
        pytest.param(HIDDEN_ON_ONE_SIDE, HIDDEN_ON_OTHER_SIDE, "empty", id="other placements hidden"),
        pytest.param(MATCH, MISMATCH, "unknown", id="earlier mismatch"),
        pytest.param(MISMATCH, MATCH, "unknown", id="current mismatch"),
    ],
)
def test_merge_earlier_fills_gaps_and_keeps_conflicts_unknown(current, earlier, expected_state):
    earlier_state = RackState(np.eye(4), ["A1"], [earlier])
    merged = RackState(np.eye(4), ["A1"], [current]).merge_earlier(earlier_state, height_tolerance=0.0022)
    assert merged.holes[0].state == expected_state
