"""`inhand cut captures=` on real scans, against their authors' foreground masks."""

import numpy as np
from support.scans import measure_foreground_ious
from support.truth import find_real_data

from bench import Figure


def measure(directory):
    if not find_real_data("table-clouds"):
        yield Figure("scans", "skipped, since INHAND_TEST_DATA does not name the real data")
        return
    for name, min_iou in (("table-clouds", 0.85), ("phoxi-bin", None)):
        ious = measure_foreground_ious(name, directory / name)
        measured = f"{np.mean(ious):.3f}, minimum {min(ious):.3f}"
        yield Figure(f"{name}, IoU", measured, f"≥ {min_iou}", min_iou and np.mean(ious) >= min_iou)
