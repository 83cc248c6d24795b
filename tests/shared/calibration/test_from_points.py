"""`inhand calibrate points.camera=… points.robot=…`."""

from functools import partial

import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_transform, transform_points
from support.truth import find_real_data

T_BASE_CAM = make_transform((0.3, 0.1, 0.9), (np.pi - 0.2, 0.1, 1.3))
POINTS_BASE = np.random.default_rng(0).uniform((0.2, -0.2, 0), (0.5, 0.2, 0.2), (25, 3))
NOISE_MM = 0.5
REAL_DATA = find_real_data("calibration/point-pairs")
needs_real_data = pytest.mark.skipif(not REAL_DATA, reason="INHAND_TEST_DATA is not set")


def calibrate_files(camera_path, robot_path, output_directory):
    return execute(
        "calibrate", [f"points.camera={camera_path}", f"points.robot={robot_path}", f"out={output_directory}"]
    )


def calibrate_noisy_points(directory, points_base, write_camera_file):
    noise = np.random.default_rng(1).normal(0, NOISE_MM / 1000, points_base.shape)
    write_camera_file(directory / "camera.txt", transform_points(np.linalg.inv(T_BASE_CAM), points_base) + noise)
    np.savetxt(directory / "robot.txt", points_base)
    return calibrate_files(directory / "camera.txt", directory / "robot.txt", directory / "out")


def write_excel_millimetres(path, points):
    np.savetxt(path, 1000 * points, "%.3f", ";", "\r\n", "x;y;z", comments="\ufeff", encoding="utf-8")


def write_reordered_columns(path, points):
    np.savetxt(path, points[:, [2, 0, 1]], "%.6f", ",", header="Z (m),X (m),Y (m)", footer=",,", comments="")


@pytest.mark.parametrize(
    "write_camera_file",
    [
        np.savetxt,
        write_excel_millimetres,
        write_reordered_columns,
        pytest.param(partial(np.savetxt, fmt="%.6f", delimiter=", ", header="measured on Monday"), id="comment"),
    ],
)
def test_calibrate_points_recovers_pose_from_any_format(tmp_path, write_camera_file):
    summary = calibrate_noisy_points(tmp_path, POINTS_BASE, write_camera_file)
    assert np.array(summary["T_base_cam"]) == pytest.approx(T_BASE_CAM, abs=0.003)
    assert summary["held_out_mm"] == pytest.approx(NOISE_MM * 3**0.5, rel=0.25)


@pytest.mark.parametrize(
    ("points_base", "write_camera_file", "expected_message"),
    [
        (np.linspace((0.2, 0, 0), (0.5, 0.2, 0), 20), np.savetxt, "along one line"),
        (POINTS_BASE[:4], np.savetxt, "at least 6"),
        (POINTS_BASE, lambda path, points: np.savetxt(path, points[::-1]), "fit is poor"),
        (POINTS_BASE, lambda path, points: np.savetxt(path, points * (1, -1, 1)), "mirrored"),
        (POINTS_BASE, lambda path, points: path.write_text("0,25 0,10 1,01\n" * 25), "line 1.*decimal comma"),
        (POINTS_BASE, lambda path, points: path.write_text("#N/A,0.10,1.01\n" * 25), "line 1.*not all numbers"),
    ],
)
def test_calibrate_points_rejects_invalid_input(tmp_path, points_base, write_camera_file, expected_message):
    with pytest.raises(InputError, match=expected_message):
        calibrate_noisy_points(tmp_path, points_base, write_camera_file)
    assert not (tmp_path / "out/calibration.json").exists()


@needs_real_data
def test_calibrate_points_matches_published_matrix(tmp_path):
    summary = calibrate_files(REAL_DATA / "pos_eye.txt", REAL_DATA / "pos_hand.txt", tmp_path)
    assert np.array(summary["T_base_cam"]) == pytest.approx(np.loadtxt(REAL_DATA / "calibmat.txt"), abs=2e-6)


@needs_real_data
def test_calibrate_points_rejects_swapped_real_files(tmp_path):
    with pytest.raises(InputError, match="swapped"):
        calibrate_files(REAL_DATA / "pos_hand.txt", REAL_DATA / "pos_eye.txt", tmp_path)
