"""`inhand marker`: its accuracy on real pairs, and its speed on synthetic 640×480 pairs from a moving camera."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from support.marker import MarkerScene, measure_real_pair_ious
from support.truth import find_real_data

from bench import Figure, time_call

MIN_IOU = 0.6
MIN_PAIRS_PER_SECOND = 30


def measure_throughput(directory, pair_count):
    """Return the labelled pairs per second, including the command's start-up."""
    scenes = [MarkerScene(seed) for seed in range(10, 16)]
    frame_directory = directory / str(pair_count)
    output_directory = directory / f"out{pair_count}"
    for index in range(pair_count):
        scenes[index % len(scenes)].write_pair(frame_directory, str(index), "jpg", shake_px=10)
    executable = Path(sys.executable).with_name("inhand")
    command = [executable, "marker", f"frames={frame_directory}", f"out={output_directory}"]
    seconds, _ = time_call(partial(subprocess.run, command, check=True, stdout=sys.stderr))
    return len(list((output_directory / "masks").iterdir())) / seconds


def measure(directory):
    if find_real_data("marker"):
        ious = measure_real_pair_ious(directory / "real")
        mean_iou = np.mean([*ious.values()])
        details = ", ".join(f"{name} {iou:.2f}" for name, iou in ious.items())
        yield Figure("real pairs, IoU", f"{mean_iou:.3f} ({details})", f"≥ {MIN_IOU:.2f}", mean_iou >= MIN_IOU)
    for pair_count, has_target in ((60, False), (600, True)):  # start-up dominates the short run
        rate = measure_throughput(directory, pair_count)
        is_met = rate >= MIN_PAIRS_PER_SECOND if has_target else None
        yield Figure(f"{pair_count} pairs", f"{rate:.1f} pairs/s", f"≥ {MIN_PAIRS_PER_SECOND}", is_met)
