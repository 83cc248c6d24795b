"""Clearing bins in the twin, counted as in the industrial cut-paste paper.

WEIGHTS=FILE skips training, PARTS="usb cable" and ROBOTS=ur10e select rows, and KEEP=DIRECTORY keeps the reports.
"""

import os
from collections import Counter
from functools import partial
from pathlib import Path

from inhand.shared.commands.launch import execute
from inhand.shared.learning.detector import Detector
from support.bins import make_bin_twin, run_clear_bins

from bench import Figure, time_call

TRIAL_COUNT = 100
SEED = 11  # one that nothing was tuned on
# The part, the robot and the target success rate.
CASES = [
    ("cylinder", "ur10e_suction", 0.98),
    ("plate", "ur10e_suction", 0.98),
    ("usb", "ur10e_small_cup", 0.98),
    ("cable", "ur10e", 0.95),
    ("hose", "ur10e", 0.95),
    ("usb", "ur10e", 0.98),
]


def measure(directory):
    weights = os.environ.get("WEIGHTS") or execute("run", ["scene=bin", f"out={directory / 'run'}"])["weights"]
    detector = Detector(weights)
    directory = Path(os.environ.get("KEEP", directory))
    for part, robot, target_rate in CASES:
        if part not in os.environ.get("PARTS", part).split() or robot not in os.environ.get("ROBOTS", robot).split():
            continue
        calibration = directory / f"calibration of {robot}"
        execute("calibrate", ["scene=bin", f"robot={robot}", f"seed={SEED}", f"out={calibration}"])
        twin = make_bin_twin(robot, SEED, flaws={}, overrides=[f"calibration={calibration}"], parts=[part])
        run_trials = partial(run_clear_bins, twin, detector, directory / f"{robot}-{part}", trials=TRIAL_COUNT)
        seconds, result = time_call(run_trials)
        touch_counts = dict(Counter(twin.contacts.touched))
        measured = f"{result['outcomes']}; {result.get('strays', 0)} strays; touched {touch_counts}; {seconds:.0f} s"
        yield Figure(f"{part}, {robot}", measured, f"≥ {target_rate:.0%}", result["success_rate"] >= target_rate)
