"""Runs the benchmarks that are named, or all of them. The status is 1 if a target is missed."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = ["plan", "occlusion", "capture", "cutouts", "synth", "geometric", "train", "run", "extend", "parcel", "photos"]
NAMES += ["calibrate", "scans", "faults", "overlap", "marker", "booth", "render", "pallets", "racks", "grasps"]
NAMES += ["distant", "bins", "studio", "commands"]

missed = False
for name in sys.argv[1:] or NAMES:
    with tempfile.TemporaryDirectory() as directory:
        for figure in import_module(f"bench.{name}").measure(Path(directory)):
            verdict = "" if figure.met is None else f"  [{'met' if figure.met else 'MISSED'}: {figure.target}]"
            print(f"{name}: {figure.name}: {figure.measured}{verdict}", flush=True)
            missed |= figure.met is not None and not figure.met
sys.exit(missed)
