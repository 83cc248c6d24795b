"""Whole runs, and the commands that use a cell.

Their `options` are the keys of the command, with Python values: `objects="tubes.yaml"`, `images=500`. A group takes a
preset's name, a YAML file, a mapping or a settings object; the last two act as a file with that content does.
"""

from typing import Any

from .invocation import get_weights_path, invoke_command
from .results import CaptureResult, PathLike, PickingResult, RunResult, StageResult


def run_pipeline(*, output_directory: PathLike, **options: Any) -> RunResult:
    """Make training images, train, score and write a report, as `inhand run` does with the keys `options`."""
    return invoke_command("run", RunResult, output_directory, options)


def plan_views(*, output_directory: PathLike, **options: Any) -> StageResult:
    """Plan observation poses and the route through them, as `inhand plan` does with the keys `options`."""
    return invoke_command("plan", StageResult, output_directory, options)


def collect_captures(*, output_directory: PathLike, **options: Any) -> CaptureResult:
    """Capture objects in the robot's hands, as `inhand collect` does with the keys `options`."""
    return invoke_command("collect", CaptureResult, output_directory, options)


def calibrate_cell(*, output_directory: PathLike, **options: Any) -> StageResult:
    """Measure the poses of the camera and the arms, as `inhand calibrate` does with the keys `options`.

    The result serves as another function's `calibration`.
    """
    return invoke_command("calibrate", StageResult, output_directory, options)


def pick_objects(model: PathLike, *, output_directory: PathLike, **options: Any) -> PickingResult:
    """Sort a rack or clear a bin with `model`, as `inhand pick` does with the keys `options`."""
    return invoke_command("pick", PickingResult, output_directory, {"weights": get_weights_path(model)}, options)
