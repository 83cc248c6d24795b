"""A sample of `make bench ARGS=faults`: one case of each kind of fault."""

import pytest
from support.fault_injection import FAULT_KINDS, NETWORK_FAULTS, FaultHarness


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    return FaultHarness(tmp_path_factory.mktemp("faults"), seed=1)


@pytest.mark.parametrize(("case_index", "kind"), list(enumerate(FAULT_KINDS)))
def test_collect_keeps_invariants_after_fault(harness, case_index, kind):
    result = harness.run_case(kind, case_index)
    is_after_last_move = result.phase == "filled"
    assert result.needed_rerun or kind in NETWORK_FAULTS or is_after_last_move
