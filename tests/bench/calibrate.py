"""`inhand calibrate` in twins whose scanner is 25 mm and 2° from its nominal pose, and on real measurements."""

import numpy as np
from inhand.shared.cell.calibration_result import CalibrationResult
from inhand.shared.commands.launch import execute
from inhand.sim.model.perturbations import Perturbations
from inhand.sim.model.world import World
from support.truth import find_real_data, load_setup, measure_calibration_errors

from bench import Figure

SCANNER_ERROR = {"calibration_mm": 25, "calibration_deg": 2}
LIMITS = {"arms_mm": 1, "hands_mm": 1, "degrees": 0.1}


def measure(directory):
    # A shift of both mounts along the table cannot be told from one of the camera, so base_mm needs true mounts.
    yield from measure_twins(directory, "mounts 1 to 4 mm off", 10, SCANNER_ERROR, LIMITS)
    yield from measure_twins(directory, "true mounts", 3, SCANNER_ERROR | {"mount_mm": [0, 0]}, LIMITS | {"base_mm": 1})
    if find_real_data("calibration"):
        yield measure_real_points(directory / "points")
        yield measure_real_images(directory / "board")


def measure_twins(directory, title, seed_count, perturbations, limits):
    runs = [calibrate_twin(directory / f"{title} {seed}", seed, perturbations) for seed in range(seed_count)]
    for key in runs[0]:
        values = [run[key] for run in runs]
        limit = limits.get(key)
        description = f"median {np.median(values):.3f}, worst {max(values):.3f}"
        yield Figure(f"{title}, {key}", description, f"≤ {limit}", limit and max(values) <= limit)


def calibrate_twin(output_directory, seed, perturbations):
    """Return the errors against the ground truth, the held-out error and the time of the fit."""
    overrides = [f"cell.flaws.{key}={value}" for key, value in perturbations.items()]
    summary = execute("calibrate", [*overrides, f"seed={seed}", f"out={output_directory}"])
    world = World(load_setup(), Perturbations(**perturbations), seed)
    errors = measure_calibration_errors(world, CalibrationResult.load(output_directory))
    return errors | {"held_out_mm": summary["held_out_mm"], "fit_seconds": summary["seconds"]["calibrate"]}


def measure_real_points(output_directory):
    source = find_real_data("calibration/point-pairs")
    overrides = [f"points.camera={source / 'pos_eye.txt'}", f"points.robot={source / 'pos_hand.txt'}"]
    summary = execute("calibrate", [*overrides, f"out={output_directory}"])
    difference = np.abs(summary["T_base_cam"] - np.loadtxt(source / "calibmat.txt")).max()
    description = f"{difference:.0e} from its matrix; {describe_errors(summary)}"
    return Figure("point pairs", description, "the published matrix", difference < 2e-6)


def measure_real_images(output_directory):
    source = find_real_data("calibration/board")
    overrides = [f"board.images={source / 'Images'}", f"board.poses={source / 'armMat.mat'}", "board.square_mm=13.6"]
    summary = execute("calibrate", [*overrides, f"out={output_directory}"])
    return Figure("board", f"{summary['images']} images; {describe_errors(summary)}")


def describe_errors(summary):
    return f"{summary['rms_mm']} mm, and {summary['held_out_mm']} held out"
