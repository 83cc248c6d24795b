"""How much of the cutting overlaps the default collection, through the driver against `inhand emulate` in real time."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

from inhand.real.connection import PASSWORD_VARIABLE
from inhand.shared.commands.launch import configure
from inhand.shared.recipes.workspace import Workspace
from inhand.shared.runtime.stage_cache import StageCache
from inhand.shared.tubes.cutouts.from_captures import BackgroundCutter, cut_captures
from inhand.sim.model.perturbations import Perturbations
from inhand.sim.model.world import World
from support.emulation import TEST_PASSWORD, write_true_calibration
from support.truth import load_setup

from bench import Figure

TARGET_SPEED = "0.1"
MAX_OVERHEAD = 0.1


def time_collection(directory, speed):
    """Return the seconds of collecting, of the cutting that remains after it, and in which the devices were busy."""
    calibration = write_true_calibration(World(load_setup(), Perturbations(), 0), directory / "calibration")
    workspace = Workspace(directory, StageCache(directory / "stages"))
    command = [Path(sys.executable).with_name("inhand"), "emulate", "port=0", f"out={directory / 'emulator'}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            instructions = "".join(emulator.stdout.readline() for _ in range(3))
            overrides = re.search("calibrate (.*)", instructions)[1].split()
            recipe = configure("run", [*overrides, f"calibration={calibration}", f"speed={speed}", "acceptance=0"])
            cutter = BackgroundCutter(recipe.cut)
            model = recipe.collection.workcell.build_model()
            collect_stage = recipe.collection.run_stages(model, workspace, workspace.cache, cutter)["collect"]
            cut_stage = cut_captures(collect_stage.path, workspace.cache, recipe.cut, background_cutter=cutter)
        finally:
            emulator.send_signal(signal.SIGINT)
            emulator.communicate()
    busy_seconds = json.loads((directory / "emulator/summary.json").read_text())["busy_seconds"]
    return collect_stage.seconds, cut_stage.seconds, busy_seconds


def measure(directory):
    with mock.patch.dict(os.environ, {PASSWORD_VARIABLE: TEST_PASSWORD}), mock.patch("sys.stdin.isatty", lambda: False):
        for speed in os.environ.get("SPEEDS", "0.1 0.5").split():
            collect_seconds, cut_seconds, busy_seconds = time_collection(directory / speed, speed)
            overhead = (collect_seconds + cut_seconds) / busy_seconds - 1
            yield Figure(
                f"speed={speed}",
                f"{collect_seconds:.0f} s and {cut_seconds:.1f} s of cutting, against {busy_seconds:.0f} s: "
                f"{overhead:.1%} over",
                f"within {MAX_OVERHEAD:.0%}",
                overhead <= MAX_OVERHEAD if speed == TARGET_SPEED else None,
            )
