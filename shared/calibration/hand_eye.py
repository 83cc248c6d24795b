"""Eye-to-hand calibration: the pose of a fixed camera, and of a board in the hand, from views of that board.

`T_base_hand` and `T_cam_board` hold one pose for each view, (N, 4, 4).
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from ..errors import InputError
from ..geometry.transforms import (
    compute_rotation_angle,
    make_transform_from_rotation,
    make_transform_from_vector,
    transform_points,
)

MIN_VIEW_COUNT = 6
MIN_ROTATION_SPREAD = np.radians(4)  # of the hand's orientations, about their second principal axis
MAX_FOLD_COUNT = 10
UPDATE_SIZE = 13  # six parameters for each pose, and one for the scale


class HandEyeEstimate(NamedTuple):
    """The unknowns of the calibration. `scale` is the board's true size over its nominal size."""

    T_base_cam: np.ndarray
    T_hand_board: np.ndarray
    scale: float = 1.0

    def predict_corners(self, T_base_hand: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """Return the camera-frame points (N, rows, columns, 3) of the board-frame corners `grid` in each view."""
        board_poses = np.linalg.inv(self.T_base_cam) @ T_base_hand @ self.T_hand_board
        return np.array([transform_points(T_cam_board, self.scale * grid) for T_cam_board in board_poses])

    def apply_update(self, update: np.ndarray) -> HandEyeEstimate:
        """Return the estimate after `update` (13,): increments to the camera's pose, the board's pose and the scale."""
        return HandEyeEstimate(
            self.T_base_cam @ make_transform_from_vector(update[:6]),
            self.T_hand_board @ make_transform_from_vector(update[6:12]),
            self.scale + update[12],
        )


def check_views(T_base_hand: np.ndarray, total_view_count: int) -> None:
    """Raise `InputError` unless the views in which the board was found determine the camera's pose.

    If the hand rotates about only one axis, the camera's position along it is unobservable, yet the error is small.
    """
    if len(T_base_hand) < MIN_VIEW_COUNT:
        raise InputError(
            f"The whole board was found in {len(T_base_hand)} of {total_view_count} views, and {MIN_VIEW_COUNT} are "
            "needed; check that it faces the camera, is in focus and does not glare"
        )
    rotations = T_base_hand[:, :3, :3]
    singular_values = np.linalg.svd((rotations - rotations.mean(axis=0)).reshape(-1, 3)).S
    if singular_values[-1] / np.sqrt(len(rotations)) < MIN_ROTATION_SPREAD:
        raise InputError(
            "The poses do not determine the camera's position; tilt the board by 15° or more, about two different axes"
        )


def find_quarter_turns(T_base_hand: np.ndarray, T_cam_board: np.ndarray, *, is_square: bool) -> list[int]:
    """Return for each view the `k` of `np.rot90` that makes its corners start at the same corner as the first view's.

    Between any two views, the board must rotate by the same angle as the hand. Views are resolved greedily, each time
    the one whose orientation is nearest to a resolved view's.
    """
    symmetries = {
        turn_count: make_transform_from_vector(np.array([0, 0, turn_count * np.pi / 2, 0, 0, 0]))
        for turn_count in ((0, 1, 2, 3) if is_square else (0, 2))
    }
    view_count = len(T_base_hand)
    hand_angles = compute_rotation_angle(np.linalg.inv(T_base_hand)[:, None] @ T_base_hand)
    turns_by_view = {0: 0}
    while len(turns_by_view) < view_count:
        resolved = list(turns_by_view)
        unresolved = [index for index in range(view_count) if index not in turns_by_view]
        view_index = min(unresolved, key=lambda index: hand_angles[index, resolved].min())
        T_resolved_cam = np.linalg.inv([T_cam_board[index] @ symmetries[turns_by_view[index]] for index in resolved])
        errors = {}
        for turn_count, symmetry in symmetries.items():
            board_angles = compute_rotation_angle(T_resolved_cam @ T_cam_board[view_index] @ symmetry)
            errors[turn_count] = np.abs(board_angles - hand_angles[view_index, resolved]).sum()
        turns_by_view[view_index] = min(errors, key=errors.__getitem__)
    return [turns_by_view[index] for index in range(view_count)]


def estimate_hand_eye(T_base_hand: np.ndarray, T_cam_board: np.ndarray) -> HandEyeEstimate:
    """Solve `T_base_hand @ T_hand_board = T_base_cam @ T_cam_board` in closed form, by Shah's method.

    Raises `InputError` if the poses are degenerate.
    """
    # OpenCV solves A X = Z B, and names its arguments for a camera on the arm. Here A is the hand and B the board.
    try:
        R_hand_board, t_hand_board, R_base_cam, t_base_cam = cv2.calibrateRobotWorldHandEye(
            list(T_base_hand[:, :3, :3]),
            list(T_base_hand[:, :3, 3:]),
            list(T_cam_board[:, :3, :3]),
            list(T_cam_board[:, :3, 3:]),
            method=cv2.CALIB_ROBOT_WORLD_HAND_EYE_SHAH,
        )
    except cv2.error:
        raise InputError(
            "The board's poses are degenerate, so they do not determine the camera's; check that each image shows the "
            "board at the matching robot pose"
        ) from None
    return HandEyeEstimate(
        make_transform_from_rotation(R_base_cam, t_base_cam.ravel()),
        make_transform_from_rotation(R_hand_board, t_hand_board.ravel()),
    )


def refine_hand_eye(
    initial: HandEyeEstimate, T_base_hand: np.ndarray, grid: np.ndarray, measured_corners: np.ndarray
) -> HandEyeEstimate:
    """Minimise the distances from the predicted to the measured camera-frame corners (N, rows, columns, 3)."""

    def compute_residuals(update: np.ndarray) -> np.ndarray:
        return (initial.apply_update(update).predict_corners(T_base_hand, grid) - measured_corners).ravel()

    return initial.apply_update(least_squares(compute_residuals, np.zeros(UPDATE_SIZE), method="lm").x)


def make_folds(sample_count: int) -> list[np.ndarray]:
    """Return the held-out mask of each cross-validation fold: leave-one-out, or ten folds for more samples."""
    fold_count = min(sample_count, MAX_FOLD_COUNT)
    return [np.arange(sample_count) % fold_count == fold_index for fold_index in range(fold_count)]
