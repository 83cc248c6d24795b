"""Calibration from a cell's own scans of the printed board. It fits each arm's mount as well as the camera."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..cell import Setup, board
from ..cell.calibration_result import CalibrationResult
from ..cell.recording import StoredCapture, list_captures
from ..collection.table import fit_table_plane
from ..errors import InputError
from ..geometry.lens import Lens
from ..geometry.transforms import (
    align_z_axis,
    compute_rotation_angle,
    fit_rigid_transform,
    make_transform_from_rotation,
    transform_points,
)
from ..parallel import map_in_threads
from ..planning.kinematics import KinematicChain
from ..runtime.filesystem import OutputDirectory
from ..runtime.settings import MM
from ..runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from .chessboard import back_project_corners, find_corners, make_corner_grid
from .hand_eye import HandEyeEstimate, check_views, estimate_hand_eye, find_quarter_turns, make_folds, refine_hand_eye
from .results import EvaluatedView, compute_rms, draw_board_overlay, select_overlay_views, write_calibration
from .settings import CalibrateSettings

CORNER_GRID = make_corner_grid(board.CORNER_COUNTS, board.SQUARE_MM * MM)
RECAPTURE_ADVICE = "to show the board again, give another out="
POOR_FIT_ADVICE = f"the board must be stiff and must not shift in the fingers; {RECAPTURE_ADVICE}"


class _ArmFit(NamedTuple):
    """The calibration from one arm's views, which assumes that the arm is mounted as its URDF says."""

    T_base_cam: np.ndarray
    rms_error: float
    views: list[EvaluatedView]
    images: list[np.ndarray]
    """The image of each of `views`."""
    skipped_paths: list[Path]


def calibrate_cell(
    capture_directory: Path,
    chains: Sequence[KinematicChain],
    setup: Setup,
    output: Destination,
    settings: CalibrateSettings,
) -> Stage:
    """Write `calibration.json` and `overlay.png` from the captures of `capture_board_views`.

    `chains` are the arms as the URDF has them, with no mounts applied. Raises `InputError` if the board was found in
    too few views, or the result exceeds a limit in `settings`.
    """
    inputs = {"captures": compute_fingerprint(capture_directory), "settings": settings}
    return run_stage(
        output,
        "calibrate",
        inputs,
        lambda directory: _calibrate(list_captures(capture_directory), chains, setup, directory, settings),
    )


def _calibrate(
    captures: list[StoredCapture],
    chains: Sequence[KinematicChain],
    setup: Setup,
    output_directory: OutputDirectory,
    settings: CalibrateSettings,
) -> Result:
    arm_names = [chain.name for chain in chains]
    fits = [_fit_arm(name, captures) for name in arm_names]
    shoulders = np.array([chain.origins[0, :3, 3] for chain in chains])
    table_capture = next(capture for capture in captures if capture.record.situation.kind == "table")
    T_base_cam = _merge_camera_poses([fit.T_base_cam for fit in fits], shoulders, table_capture, setup)
    mounts = np.array([T_base_cam @ np.linalg.inv(fit.T_base_cam) for fit in fits])
    shifts = np.array([transform_points(mount, point) - point for mount, point in zip(mounts, shoulders, strict=True)])
    views = [view for fit in fits for view in fit.views]
    images = [image for fit in fits for image in fit.images]
    calibration = CalibrationResult(
        T_base_cam=T_base_cam.tolist(),
        mounts=dict(zip(arm_names, mounts.tolist(), strict=True)),
        held_out_mm=round(compute_rms(np.array([[view.rms_error] for view in views])) / MM, 3),
        rendered=table_capture.record.situation.rendered,
    )
    if calibration.held_out_mm <= settings.max_mm:  # otherwise the poor fit is the error to report
        _check_mounts(shifts, compute_rotation_angle(mounts), settings)
    overlay_indices = select_overlay_views(views)
    result = write_calibration(
        output_directory,
        calibration,
        settings,
        fit_rms=compute_rms(np.array([[fit.rms_error] for fit in fits])),
        overlay_png=draw_board_overlay(
            [images[index] for index in overlay_indices], [views[index] for index in overlay_indices]
        ),
        advice=POOR_FIT_ADVICE,
    )
    skipped_paths = [path for fit in fits for path in fit.skipped_paths]
    return result | {
        "mount_shifts_mm": dict(zip(arm_names, np.round(shifts / MM, 2).tolist(), strict=True)),
        "images": len(views),
        "skipped": [{"file": str(path), "reason": "the whole board was not seen"} for path in skipped_paths],
    }


def _fit_arm(arm_name: str, all_captures: list[StoredCapture]) -> _ArmFit:
    """Calibrate from the captures in which the arm `arm_name` holds the board."""
    captures = [capture for capture in all_captures if capture.record.situation.board == arm_name]
    images, detections = zip(*map_in_threads(_measure_corners, captures), strict=True)
    used_indices = [index for index, corners in enumerate(detections) if corners is not None]
    T_base_hand = np.array([captures[index].record.situation.T_base_hand for index in used_indices])
    try:
        check_views(T_base_hand, len(captures))
    except InputError as error:
        directory = captures[0].image_path.parent
        raise InputError(f"With the {arm_name} arm: {error}. See {directory}; {RECAPTURE_ADVICE}") from None
    corners = np.array([detections[index] for index in used_indices])
    turn_counts = find_quarter_turns(T_base_hand, _fit_board_poses(corners), is_square=False)
    corners = np.array([np.rot90(grid, count) for grid, count in zip(corners, turn_counts, strict=True)])
    initial = estimate_hand_eye(T_base_hand, _fit_board_poses(corners))
    estimate = refine_hand_eye(initial, T_base_hand, CORNER_GRID, corners)
    views = _cross_validate(estimate, T_base_hand, corners, Lens(captures[0].record.camera))
    return _ArmFit(
        T_base_cam=estimate.T_base_cam,
        rms_error=compute_rms(estimate.predict_corners(T_base_hand, CORNER_GRID) - corners),
        views=list(views.values()),
        images=[images[used_indices[view_index]] for view_index in views],
        skipped_paths=[capture.image_path for index, capture in enumerate(captures) if index not in used_indices],
    )


def _measure_corners(stored_capture: StoredCapture) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the image, and the board's camera-frame corners (rows, columns, 3) or None."""
    capture = stored_capture.load()
    image = capture.to_image()
    pixels = find_corners(image, board.CORNER_COUNTS)
    return image, None if pixels is None else back_project_corners(pixels, capture)


def _fit_board_poses(corners: np.ndarray) -> np.ndarray:
    """Return `T_cam_board` (N, 4, 4) for the measured `corners` (N, rows, columns, 3)."""
    return np.array([fit_rigid_transform(points.reshape(-1, 3), CORNER_GRID.reshape(-1, 3)) for points in corners])


def _cross_validate(
    estimate: HandEyeEstimate, T_base_hand: np.ndarray, corners: np.ndarray, lens: Lens
) -> dict[int, EvaluatedView]:
    """Evaluate each view, by its index, with `estimate` refitted to the other folds."""
    views = {}
    for is_held_out in make_folds(len(corners)):
        fold_estimate = refine_hand_eye(estimate, T_base_hand[~is_held_out], CORNER_GRID, corners[~is_held_out])
        predictions = fold_estimate.predict_corners(T_base_hand[is_held_out], CORNER_GRID)
        for index, predicted in zip(np.flatnonzero(is_held_out).tolist(), predictions, strict=True):
            views[index] = EvaluatedView(
                lens=lens,
                T_cam_hand=np.linalg.inv(fold_estimate.T_base_cam) @ T_base_hand[index],
                detected_pixels=lens.project(corners[index]),
                predicted_points=predicted,
                rms_error=compute_rms(predicted - corners[index]),
            )
    return views


def _merge_camera_poses(
    camera_poses: list[np.ndarray], shoulders: np.ndarray, table_capture: StoredCapture, setup: Setup
) -> np.ndarray:
    """Return one `T_base_cam` from those of all arms, whose nominal `shoulders` (arms, 3) are in the base frame.

    The base frame cannot be measured, so z = 0 is put on the table, and the rest is chosen to move the mounts least.
    """
    shoulders_cam = np.array(
        [transform_points(np.linalg.inv(pose), point) for pose, point in zip(camera_poses, shoulders, strict=True)]
    )

    def align_shoulders(rotation: np.ndarray) -> np.ndarray:
        return make_transform_from_rotation(rotation, shoulders.mean(axis=0) - rotation @ shoulders_cam.mean(axis=0))

    T_base_cam = align_shoulders(Rotation.from_matrix([pose[:3, :3] for pose in camera_poses]).mean().as_matrix())
    table_plane = fit_table_plane(table_capture.load(), T_base_cam, setup)
    if table_plane is None:
        return T_base_cam
    T_levelled_cam = align_shoulders(align_z_axis(table_plane[:3]).T @ T_base_cam[:3, :3])
    T_levelled_cam[2, 3] = table_plane @ T_base_cam[:, 3]
    return T_levelled_cam


def _check_mounts(shifts: np.ndarray, rotation_angles: np.ndarray, settings: CalibrateSettings) -> None:
    """Raise `InputError` if the mounts' `shifts` (arms, 3) or `rotation_angles` (arms,) are implausibly large."""
    height_mm = shifts[:, 2].mean() / MM
    shift_mm = np.linalg.norm(shifts - shifts.mean(axis=0), axis=1).max() / MM
    rotation_deg = np.degrees(rotation_angles.max())
    if (
        abs(height_mm) > settings.max_base_height_mm
        or shift_mm > settings.max_mount_shift_mm
        or rotation_deg > settings.max_mount_rotation_deg
    ):
        raise InputError(
            f"The fit puts the robot {height_mm:z.0f} mm above the table, and its arms {shift_mm:.0f} mm and "
            f"{rotation_deg:.1f}° from where its URDF has them, so no calibration was written. The limits are "
            f"calibrate.max_base_height_mm={settings.max_base_height_mm:g}, "
            f"max_mount_shift_mm={settings.max_mount_shift_mm:g} and "
            f"max_mount_rotation_deg={settings.max_mount_rotation_deg:g}. Check robot=, that the table is clear, and "
            "the arms' own calibration"
        )
