"""Faults in each phase of a collection through the YuMi's driver. CELLS="0 1" selects some of the three cells."""

import os
import traceback
from collections import Counter
from itertools import product

from support.fault_injection import FAULT_KINDS, PHASES, FaultHarness

from bench import Figure


def measure(directory):
    outcome_counts = Counter()
    failures = []
    for seed in map(int, os.environ.get("CELLS", "0 1 2").split()):
        cell_directory = directory / str(seed)
        cell_directory.mkdir()
        harness = FaultHarness(cell_directory, seed)
        for kind, case_index in product(FAULT_KINDS, range(seed * len(PHASES), (seed + 1) * len(PHASES))):
            try:
                outcome_counts["resumed" if harness.run_case(kind, case_index).needed_rerun else "tolerated"] += 1
            except Exception as error:
                traceback.print_exc()
                failures.append(f"cell {seed}, {kind} {case_index}: {error!r:.200}")
    case_count = outcome_counts.total() + len(failures)
    description = f"{dict(outcome_counts)}, and {len(failures)} failed {failures}"
    yield Figure(f"{case_count} cases", description, "none fails", not failures)
