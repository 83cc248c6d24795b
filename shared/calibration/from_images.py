"""Calibration from saved images of any chessboard on an arm. There is no depth, so the lens is fitted too."""

from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares

from ..cell.calibration_result import CalibrationResult
from ..cell.pose_tables import read_poses
from ..errors import InputError
from ..geometry.camera import Camera
from ..geometry.lens import Lens
from ..geometry.transforms import make_transform_from_vector
from ..imaging.image_io import find_images, fit_grey_mapping, read_image, read_image_size
from ..parallel import map_in_threads
from ..runtime.filesystem import OutputDirectory, make_natural_sort_key
from ..runtime.sampling import sample_evenly
from ..runtime.settings import MM
from ..runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from .chessboard import detect_board_shape, find_corners, make_corner_grid
from .hand_eye import UPDATE_SIZE, HandEyeEstimate, check_views, estimate_hand_eye, find_quarter_turns, make_folds
from .plausibility import check_board_poses, check_board_scale
from .results import EvaluatedView, compute_rms, draw_board_overlay, select_overlay_views, write_calibration
from .settings import BoardImageSettings, CalibrateSettings

MAX_IMAGE_COUNT = 200
SHAPE_DETECTION_IMAGE_COUNT = 12
POLYNOMIAL_PENALTY_PX = 10  # for each unit of k1 and k2, so that they only correct what k4 leaves
FOCAL_LENGTH_ONLY_FLAGS = (
    cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_FIX_PRINCIPAL_POINT
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K1
    | cv2.CALIB_FIX_K2
    | cv2.CALIB_FIX_K3
)
POOR_FIT_ADVICE = (
    "check that the poses are of the flange in the base frame, in the images' order, and that their headings match "
    "the robot's rotation convention"
)


def calibrate_images(board: BoardImageSettings, output: Destination, settings: CalibrateSettings) -> Stage:
    """Write `calibration.json`, with no mounts, and `overlay.png`. The stage's result also holds the intrinsics.

    Raises `InputError` if the images and poses do not match, are physically implausible, or fit poorly.
    """
    check_output_outside_inputs(output, {"board.images": board.images})
    paths = sorted(find_images(board.images), key=make_natural_sort_key)
    flange_poses = read_poses(board.poses)
    if len(flange_poses) != len(paths) or len(paths) > MAX_IMAGE_COUNT:
        raise InputError(
            f"{board.images} has {len(paths)} images and {board.poses} {len(flange_poses)} poses; "
            f"they need equally many, and at most {MAX_IMAGE_COUNT}"
        )
    if len(sizes := set(map(read_image_size, paths))) > 1:
        raise InputError(
            f"The images in {board.images} differ in size, from {min(sizes)} to {max(sizes)}; they must all be from "
            "one camera"
        )
    inputs = {
        "files": [compute_fingerprint(board.images), compute_fingerprint(board.poses)],
        "board": board,
        "settings": settings,
    }
    return run_stage(
        output, "calibrate", inputs, lambda directory: _calibrate(paths, flange_poses, board, directory, settings)
    )


def _calibrate(
    paths: list[Path],
    flange_poses: np.ndarray,
    board: BoardImageSettings,
    output_directory: OutputDirectory,
    settings: CalibrateSettings,
) -> Result:
    grey_mapping = fit_grey_mapping(paths)
    corner_counts = board.corners or detect_board_shape(
        [read_image(path, "L", grey_mapping) for path in sample_evenly(paths, SHAPE_DETECTION_IMAGE_COUNT)]
    )
    if corner_counts is None:
        raise InputError(
            f"No chessboard was found in {board.images}; give its number of inner corners, as in board.corners=[9,6]"
        )
    detections = list(
        map_in_threads(lambda path: find_corners(read_image(path, "L", grey_mapping), corner_counts), paths)
    )
    used_indices = [index for index, pixels in enumerate(detections) if pixels is not None]
    check_views(flange_poses[used_indices], len(paths))
    problem = _ReprojectionProblem(
        flange_poses[used_indices],
        np.array([detections[index] for index in used_indices]),
        make_corner_grid(corner_counts, board.square_mm * MM),
        read_image_size(paths[0]),
    )
    estimate, lens = problem.solve(np.ones(len(used_indices), bool))
    fit_views = [problem.evaluate_view(index, estimate, lens) for index in range(len(used_indices))]
    held_out_views = problem.cross_validate()
    calibration = CalibrationResult(
        T_base_cam=estimate.T_base_cam.tolist(), held_out_mm=round(_combine_errors(held_out_views) / MM, 3)
    )
    if calibration.held_out_mm <= settings.max_mm:  # otherwise the poor fit is the error to report
        check_board_scale(estimate.scale)
    overlay_indices = select_overlay_views(held_out_views)
    result = write_calibration(
        output_directory,
        calibration,
        settings,
        fit_rms=_combine_errors(fit_views),
        overlay_png=draw_board_overlay(
            [read_image(paths[used_indices[index]], "RGB", grey_mapping) for index in overlay_indices],
            [held_out_views[index] for index in overlay_indices],
        ),
        advice=POOR_FIT_ADVICE,
    )
    skipped_paths = [path for path, pixels in zip(paths, detections, strict=True) if pixels is None]
    skip_reason = f"no board of {corner_counts[0]}×{corner_counts[1]} corners"
    return result | {
        "images": len(used_indices),
        "intrinsics": {**asdict(lens.camera), "distortion": lens.distortion},
        "skipped": [{"file": str(path), "reason": skip_reason} for path in skipped_paths],
    }


def _combine_errors(views: list[EvaluatedView]) -> float:
    return compute_rms(np.array([[view.rms_error] for view in views]))


class _ReprojectionProblem:
    """A joint fit of the hand-eye poses and the lens to detected corner `pixels` (N, rows, columns, 2).

    The robot's motion spans a far longer baseline than a small board, so it constrains the lens better. The
    constructor finds the initial estimate, and raises `InputError` if the poses are implausible.
    """

    def __init__(
        self, T_base_hand: np.ndarray, pixels: np.ndarray, grid: np.ndarray, image_size: tuple[int, int]
    ) -> None:
        self._T_base_hand = T_base_hand
        self._grid = grid
        self._image_size = image_size
        self._initial_lens_parameters = self._estimate_lens_parameters(pixels)
        is_square = grid.shape[0] == grid.shape[1]
        turn_counts = find_quarter_turns(T_base_hand, self._estimate_board_poses(pixels), is_square=is_square)
        self._pixels = np.array([np.rot90(view, count) for view, count in zip(pixels, turn_counts, strict=True)])
        T_cam_board = self._estimate_board_poses(self._pixels)
        check_board_poses(T_base_hand, T_cam_board)
        self._initial_estimate = estimate_hand_eye(T_base_hand, T_cam_board)

    def solve(self, view_mask: np.ndarray) -> tuple[HandEyeEstimate, Lens]:
        """Minimise the reprojection error in the views that `view_mask` selects."""

        def apply_update(update: np.ndarray) -> tuple[HandEyeEstimate, Lens]:
            estimate = self._initial_estimate.apply_update(update[:UPDATE_SIZE])
            return estimate, self._make_lens(self._initial_lens_parameters + update[UPDATE_SIZE:])

        def compute_residuals(update: np.ndarray) -> np.ndarray:
            estimate, lens = apply_update(update)
            pixels = lens.project(estimate.predict_corners(self._T_base_hand[view_mask], self._grid))
            return np.append(pixels - self._pixels[view_mask], POLYNOMIAL_PENALTY_PX * update[-2:])

        zero_update = np.zeros(UPDATE_SIZE + len(self._initial_lens_parameters))
        return apply_update(least_squares(compute_residuals, zero_update, method="lm", x_scale="jac").x)

    def cross_validate(self) -> list[EvaluatedView]:
        """Evaluate each view with a fit to the other folds."""
        views = {}
        for is_held_out in make_folds(len(self._pixels)):
            estimate, lens = self.solve(~is_held_out)
            for index in np.flatnonzero(is_held_out).tolist():
                views[index] = self.evaluate_view(index, estimate, lens)
        return [views[index] for index in sorted(views)]

    def evaluate_view(self, index: int, estimate: HandEyeEstimate, lens: Lens) -> EvaluatedView:
        """Measure the predicted corners' distances from the detected corners' rays.

        The error along a ray is left out, because one image hardly constrains it.
        """
        pixels = self._pixels[index]
        flat_pixels = np.ascontiguousarray(pixels).reshape(-1, 1, 2)
        ray_slopes = cv2.undistortPoints(flat_pixels, lens.camera.K, np.array(lens.distortion)).reshape(pixels.shape)
        predicted = estimate.predict_corners(self._T_base_hand[index, None], self._grid)[0]
        return EvaluatedView(
            lens=lens,
            T_cam_hand=np.linalg.inv(estimate.T_base_cam) @ self._T_base_hand[index],
            detected_pixels=pixels,
            predicted_points=predicted,
            rms_error=compute_rms(predicted[..., :2] - ray_slopes * predicted[..., 2:]),
        )

    def _make_lens(self, parameters: np.ndarray) -> Lens:
        """Build a lens from (focal length, cx, cy, k4, k1, k2).

        The division term 1 / (1 + k4 r²) fits wide lenses, whereas a polynomial diverges beyond the outermost corner.
        """
        focal_length, cx, cy, k4, k1, k2 = parameters.tolist()
        return Lens(Camera(*self._image_size, focal_length, focal_length, cx, cy), (k1, k2, 0, 0, 0, k4, 0, 0))

    def _estimate_lens_parameters(self, pixels: np.ndarray) -> np.ndarray:
        """Fit only the focal length, with a centred principal point and no distortion."""
        object_points = [self._grid.reshape(-1, 3).astype(np.float32)] * len(pixels)
        image_points = [view.reshape(-1, 2).astype(np.float32) for view in pixels]
        _, K, *_ = cv2.calibrateCamera(
            object_points, image_points, self._image_size, np.eye(3), np.zeros(5), flags=FOCAL_LENGTH_ONLY_FLAGS
        )
        return np.array([K[0, 0], K[0, 2], K[1, 2], 0, 0, 0])

    def _estimate_board_poses(self, pixels: np.ndarray) -> np.ndarray:
        """Return `T_cam_board` (N, 4, 4), by PnP with the initial lens."""
        lens = self._make_lens(self._initial_lens_parameters)
        poses = []
        for view in pixels:
            image_points = np.ascontiguousarray(view).reshape(-1, 2)
            _, rotation_vector, translation = cv2.solvePnP(
                self._grid.reshape(-1, 3), image_points, lens.camera.K, np.array(lens.distortion, float)
            )
            poses.append(make_transform_from_vector(np.append(rotation_vector, translation)))
        return np.array(poses)
