"""Calibration from points that both the camera and the robot have measured."""

from io import BytesIO

import numpy as np

from ..cell.calibration_result import CalibrationResult
from ..errors import InputError
from ..geometry.transforms import fit_rigid_transform, transform_points
from ..runtime.filesystem import OutputDirectory
from ..runtime.settings import MM
from ..runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from ..runtime.tables import read_points
from .hand_eye import make_folds
from .plausibility import UNIT_ADVICE, check_point_pairs
from .results import compute_rms, write_calibration
from .settings import CalibrateSettings, PointPairSettings

MIN_PAIR_COUNT = 6
MIN_LATERAL_SPREAD = 15 * MM  # standard deviation along the points' second principal axis
ERROR_MAGNIFICATION = 10
POOR_FIT_ADVICE = "check that both files list the same points in the same order"


def calibrate_points(files: PointPairSettings, output: Destination, settings: CalibrateSettings) -> Stage:
    """Write `calibration.json`, with no mounts, and `overlay.png`.

    Raises `InputError` if the points are too few, collinear or physically implausible, or if they fit poorly.
    """
    points_cam = read_points(files.camera)
    points_base = read_points(files.robot)
    if len(points_cam) != len(points_base) or len(points_cam) < MIN_PAIR_COUNT:
        raise InputError(
            f"{files.camera} has {len(points_cam)} points and {files.robot} {len(points_base)}; "
            f"they need equally many, and at least {MIN_PAIR_COUNT}"
        )
    lateral_spread = np.sqrt(np.linalg.eigvalsh(np.cov(points_base.T))[1].clip(0))
    if lateral_spread < MIN_LATERAL_SPREAD:
        raise InputError(
            f"The points of {files.robot} lie along one line, to within {lateral_spread / MM:.1f} mm, so the camera's "
            f"rotation about it is undetermined. Spread them over the table; {UNIT_ADVICE}"
        )
    check_point_pairs(points_cam, points_base, is_confirmed=files.confirmed)

    def calibrate(output_directory: OutputDirectory) -> Result:
        T_base_cam = fit_rigid_transform(points_base, points_cam)
        held_out_errors = _cross_validate(points_cam, points_base)
        held_out_mm = round(compute_rms(held_out_errors) / MM, 3)
        result = write_calibration(
            output_directory,
            CalibrationResult(T_base_cam=T_base_cam.tolist(), held_out_mm=held_out_mm),
            settings,
            fit_rms=compute_rms(transform_points(T_base_cam, points_cam) - points_base),
            overlay_png=_plot_errors(points_base / MM, held_out_errors / MM),
            advice=POOR_FIT_ADVICE,
        )
        return result | {"points": len(points_cam)}

    inputs = {"files": [compute_fingerprint(files.camera), compute_fingerprint(files.robot)], "settings": settings}
    return run_stage(output, "calibrate", inputs, calibrate)


def _cross_validate(points_cam: np.ndarray, points_base: np.ndarray) -> np.ndarray:
    """Return each point's base-frame error (N, 3) under a fit to the other folds."""
    errors = np.empty_like(points_cam)
    for is_held_out in make_folds(len(points_cam)):
        T_base_cam = fit_rigid_transform(points_base[~is_held_out], points_cam[~is_held_out])
        errors[is_held_out] = transform_points(T_base_cam, points_cam[is_held_out]) - points_base[is_held_out]
    return errors


def _plot_errors(points_mm: np.ndarray, errors_mm: np.ndarray) -> bytes:
    """Return a PNG with a top view and a side view of the points and their magnified errors."""
    from matplotlib.figure import Figure

    figure = Figure((10, 5), layout="constrained")
    figure.suptitle("The robot's points, in mm, and ten times each one's held-out error")
    segments = np.stack([points_mm, points_mm + ERROR_MAGNIFICATION * errors_mm])
    for axes, (horizontal, vertical) in zip(figure.subplots(1, 2), ((0, 1), (0, 2)), strict=True):
        axes.plot(segments[..., horizontal], segments[..., vertical], color="red")
        axes.plot(points_mm[:, horizontal], points_mm[:, vertical], "o", color="green", markersize=3)
        axes.set(xlabel="xyz"[horizontal], ylabel="xyz"[vertical], aspect="equal")
    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
