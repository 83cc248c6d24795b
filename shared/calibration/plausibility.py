"""Physical plausibility checks on calibration inputs.

Most mistakes, such as swapped files or a mirrored frame, fit as closely as correct inputs, so residuals miss them.
"""

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.planes import fit_plane
from ..geometry.transforms import compute_rotation_angle, fit_rigid_transform, transform_points
from ..runtime.settings import MM
from .hand_eye import estimate_hand_eye
from .results import compute_rms

MAX_OFF_AXIS_DEG = 65  # the widest depth cameras see 120°
MAX_CENTROID_OFF_AXIS_DEG = 20
MIN_CAMERA_DISTANCE = 0.15
MAX_CAMERA_DISTANCE = 6.0
MIN_BASE_DISTANCE = 0.05
MAX_SCALE_RATIO = 1.25
MAX_INITIAL_SCALE_RATIO = 2  # looser, because the initial estimate has only a rough focal length
MAX_TABLE_TILT = np.radians(45)
MAX_RELATIVE_ERROR = 0.25  # of a linear solution that explains its poses
MIN_IMPROVEMENT_FACTOR = 3  # by which inverting or rescaling the poses must reduce the error
UNIT_ADVICE = "lengths must be in metres or millimetres, or below a heading that names the unit, such as x_cm"


class _LinearFit(NamedTuple):
    """A closed-form hand-eye solution with a free `scale`: the robot's length for each unit of the board's."""

    scale: float
    error: float
    """The relative translation error plus the rotation error in radians."""
    unit_scale_error: float
    """The same with `scale` fixed at 1."""


def check_point_pairs(points_cam: np.ndarray, points_base: np.ndarray, *, is_confirmed: bool = False) -> None:
    """Raise `InputError` if the points, both (N, 3) in metres, seem swapped, mirrored, or in the wrong unit or frame.

    `is_confirmed` skips the only check that a valid cell can fail, the one for swapped files.
    """
    scale = compute_rms(points_cam - points_cam.mean(axis=0)) / compute_rms(points_base - points_base.mean(axis=0))
    if not _is_near_one(scale, MAX_SCALE_RATIO):
        raise InputError(
            f"The points of points.camera are {scale:.3g} times as far apart as the robot's; {UNIT_ADVICE}"
        )
    could_be_swapped = _find_view_fault(points_base) is None
    if fault := _find_view_fault(points_cam):
        if could_be_swapped:
            raise InputError(f"points.camera and points.robot seem to be swapped, since in points.camera {fault}")
        raise InputError(f"In points.camera, {fault}")
    camera_deg = _compute_off_axis_deg(points_cam.mean(axis=0))
    robot_deg = _compute_off_axis_deg(points_base.mean(axis=0))
    if could_be_swapped and not is_confirmed and camera_deg > max(robot_deg, MAX_CENTROID_OFF_AXIS_DEG):
        raise InputError(
            f"points.camera and points.robot seem to be swapped: the points are {camera_deg:.0f}° from the camera's "
            f"optical axis, but only {robot_deg:.0f}° from the robot's z axis. Swap the files, or set "
            "points.confirmed=true if they are right"
        )
    T_base_cam = fit_rigid_transform(points_base, points_cam)
    if np.linalg.norm(T_base_cam[:3, 3]) < MIN_BASE_DISTANCE:
        raise InputError("The fit puts the camera inside the robot's base; points.robot must be in the base frame")
    _check_handedness(points_cam, points_base, T_base_cam)


def check_board_poses(T_base_hand: np.ndarray, T_cam_board: np.ndarray) -> None:
    """Raise `InputError` if the poses (N, 4, 4) would fit far better once inverted, mirrored or rescaled."""
    fit = _fit_with_scale(T_base_hand, T_cam_board)
    inverted_fit = _fit_with_scale(np.linalg.inv(T_base_hand), T_cam_board)
    if inverted_fit.scale > 0 and _is_far_better(inverted_fit.error, fit.error):
        raise InputError(
            "board.poses fit only when inverted. They must be the flange's in the base frame (T_base_hand), with the "
            "board on the arm and the camera fixed; a camera on the arm is not supported"
        )
    if _is_far_better(fit.error, fit.unit_scale_error) and not _is_near_one(fit.scale, MAX_INITIAL_SCALE_RATIO):
        check_board_scale(fit.scale)


def check_board_scale(scale: float) -> None:
    """Raise `InputError` unless `scale`, the board's size by the robot's motions over its nominal size, is near 1."""
    if scale < 0:
        raise InputError(
            "board.poses fit only with the board behind the camera, so their frame is mirrored; it must be "
            "right-handed. Check each axis's sign"
        )
    if not _is_near_one(scale, MAX_SCALE_RATIO):
        raise InputError(
            f"By board.poses the squares are {scale:.3g} times board.square_mm. Measure a square; the poses' "
            f"{UNIT_ADVICE}"
        )


def _is_near_one(scale: float, max_ratio: float) -> bool:
    return 1 / max_ratio < scale < max_ratio


def _is_far_better(error: float, baseline_error: float) -> bool:
    return error < min(baseline_error / MIN_IMPROVEMENT_FACTOR, MAX_RELATIVE_ERROR)


def _compute_off_axis_deg(points: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(np.linalg.norm(points[..., :2], axis=-1), points[..., 2]))


def _find_view_fault(points: np.ndarray) -> str | None:
    """Return the reason why a camera at the origin that looks along z cannot have measured `points`, or None."""
    if behind_count := np.count_nonzero(points[:, 2] <= 0):
        return f"{behind_count} of {len(points)} points are behind the camera (z ≤ 0); z must point into the scene"
    if (angle_deg := _compute_off_axis_deg(points).max()) > MAX_OFF_AXIS_DEG:
        return f"a point is {angle_deg:.0f}° from the optical axis, outside any field of view; z must be that axis"
    if not MIN_CAMERA_DISTANCE < (distance := np.median(np.linalg.norm(points, axis=1))) < MAX_CAMERA_DISTANCE:
        return f"the points are {distance / MM:.0f} mm from the camera; {UNIT_ADVICE}"
    return None


def _check_handedness(points_cam: np.ndarray, points_base: np.ndarray, T_base_cam: np.ndarray) -> None:
    """Raise `InputError` if one frame is mirrored.

    Mirrored coplanar points still fit perfectly, with the camera on the plane's other side, so that is checked too.
    """
    error = compute_rms(transform_points(T_base_cam, points_cam) - points_base)
    T_base_mirrored = fit_rigid_transform(points_base, -points_cam)
    mirrored_error = compute_rms(transform_points(T_base_mirrored, -points_cam) - points_base)
    if error > 2 * mirrored_error + MM:
        raise InputError(
            f"One file's frame is mirrored: the points fit to {mirrored_error / MM:.1f} mm with an axis negated, and "
            f"to {error / MM:.1f} mm as given. Both frames must be right-handed; check each axis's sign and order"
        )
    plane = fit_plane(points_base)
    is_below_table = abs(plane[2]) > np.cos(MAX_TABLE_TILT) and plane[2] * (plane @ T_base_cam[:, 3]) < 0
    if is_below_table and mirrored_error < 2 * error + MM:
        raise InputError(
            "The fit puts the camera below the plane of the points, so one file's frame is probably mirrored; check "
            "each axis's sign and order. If the camera is there, add points 30 mm or more off that plane"
        )


def _fit_with_scale(T_base_hand: np.ndarray, T_cam_board: np.ndarray) -> _LinearFit:
    T_base_cam, T_hand_board, _ = estimate_hand_eye(T_base_hand, T_cam_board)
    loop_errors = np.linalg.inv(T_base_hand @ T_hand_board) @ T_base_cam @ T_cam_board
    rotation_error = compute_rms(compute_rotation_angle(loop_errors)[:, None])
    # After the two unknown translations are projected out, the hand's and the board's positions differ only in scale.
    design = np.vstack([np.hstack([np.eye(3), -T[:3, :3]]) for T in T_base_hand])
    hand_residuals = _project_out(design, T_base_hand[:, :3, 3].ravel())
    board_residuals = _project_out(design, (T_cam_board[:, :3, 3] @ T_base_cam[:3, :3].T).ravel())

    def compute_error(scale: float) -> float:
        translation_error = np.linalg.norm(hand_residuals - scale * board_residuals)
        return float(translation_error / max(np.linalg.norm(hand_residuals), 1e-9) + rotation_error)

    best_scale = float(hand_residuals @ board_residuals / max(board_residuals @ board_residuals, 1e-12))
    return _LinearFit(best_scale, compute_error(best_scale), compute_error(1))


def _project_out(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the least-squares residuals of `values` on the columns of `design`."""
    return values - design @ np.linalg.lstsq(design, values)[0]
