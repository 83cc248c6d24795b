"""`inhand calibrate board.images=… board.poses=…`."""

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import compute_rotation_angle, make_transform
from support.truth import find_real_data

T_BASE_CAM = make_transform((0.3, 0.1, 0.9), (np.pi - 0.2, 0.1, 1.3))
T_BOARD_HAND = make_transform((0.1, 0.02, 0.03), (0.3, 0, 1))
K = np.array([[900.0, 0, 410], [0, 900, 290], [0, 0, 1]])
IMAGE_SIZE = np.array([800, 600])
SUPERSAMPLING = 3
SQUARE_MM = 20
SQUARE_PX = 40
VIEW_COUNT = 12
REAL_DATA = find_real_data("calibration/board")


def render_board_images(directory, square_counts, max_tilt):
    """Write `0.png` to `11.png`, whose order is numeric and not lexical, and return the hand's pose in each."""
    squares = np.indices(square_counts[::-1]).sum(axis=0) % 2
    texture = np.pad(np.kron(squares, np.ones((SQUARE_PX, SQUARE_PX))), SQUARE_PX, constant_values=1)
    height, width = texture.shape
    pixel_size = SQUARE_MM / 1000 / SQUARE_PX
    H_board_texture = np.diag([pixel_size, pixel_size, 1]) @ [[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]]
    supersampled_K = np.diag([SUPERSAMPLING, SUPERSAMPLING, 1]) @ K
    rng = np.random.default_rng(2)
    directory.mkdir()
    hand_poses = []
    for view_index in range(VIEW_COUNT):
        position = rng.uniform((-0.1, -0.05, 0.6), (0.1, 0.05, 0.8))
        T_cam_board = make_transform(position, rng.uniform(-1, 1, 3) * (max_tilt, max_tilt, np.pi))
        homography = supersampled_K @ T_cam_board[:3, [0, 1, 3]] @ H_board_texture
        image = cv2.warpPerspective(30 + 200 * texture, homography, (SUPERSAMPLING * IMAGE_SIZE).tolist())
        image = cv2.resize(image, IMAGE_SIZE.tolist(), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(directory / f"{view_index}.png"), np.uint8(image))
        hand_poses.append(T_BASE_CAM @ T_cam_board @ T_BOARD_HAND)
    return np.array(hand_poses)


def calibrate_board(directory, image_directory, hand_poses):
    np.savetxt(directory / "poses.csv", hand_poses.reshape(-1, 16), delimiter=",")
    overrides = [f"board.images={image_directory}", f"board.poses={directory / 'poses.csv'}"]
    return execute("calibrate", [*overrides, f"board.square_mm={SQUARE_MM}", f"out={directory / 'out'}"])


@pytest.fixture(scope="module")
def rectangular_board(tmp_path_factory):
    image_directory = tmp_path_factory.mktemp("board") / "images"
    return image_directory, render_board_images(image_directory, (8, 5), max_tilt=0.5)


@pytest.fixture
def square_board(tmp_path):
    return tmp_path / "images", render_board_images(tmp_path / "images", (6, 6), max_tilt=0.5)


@pytest.mark.parametrize("board_fixture", ["rectangular_board", "square_board"])
def test_calibrate_images_recovers_pose_and_focal_length(request, tmp_path, board_fixture):
    summary = calibrate_board(tmp_path, *request.getfixturevalue(board_fixture))
    error = np.linalg.inv(summary["T_base_cam"]) @ T_BASE_CAM
    assert np.linalg.norm(error[:3, 3]) < 0.002
    assert np.degrees(compute_rotation_angle(error)) < 0.3
    assert summary["intrinsics"]["fx"] == pytest.approx(K[0, 0], abs=3)


def test_calibrate_images_rejects_rotations_about_one_axis(tmp_path):
    hand_poses = render_board_images(tmp_path / "images", (8, 5), max_tilt=0.02)
    with pytest.raises(InputError, match="two different axes"):
        calibrate_board(tmp_path, tmp_path / "images", hand_poses)


@pytest.mark.parametrize(
    ("corrupt_poses", "expected_message"),
    [(np.linalg.inv, "inverted"), (lambda T: np.diag([1.5, 1.5, 1.5, 1]) @ T / (1.5, 1.5, 1.5, 1), "1.5 times")],
)
def test_calibrate_images_rejects_invalid_poses(tmp_path, rectangular_board, corrupt_poses, expected_message):
    image_directory, hand_poses = rectangular_board
    with pytest.raises(InputError, match=expected_message):
        calibrate_board(tmp_path, image_directory, corrupt_poses(hand_poses))
    assert not (tmp_path / "out/calibration.json").exists()


@pytest.mark.skipif(not REAL_DATA, reason="INHAND_TEST_DATA is not set")
def test_calibrate_images_fits_real_images(tmp_path):
    overrides = [f"board.images={REAL_DATA / 'Images'}", f"board.poses={REAL_DATA / 'armMat.mat'}"]
    summary = execute("calibrate", [*overrides, "board.square_mm=13.6", f"out={tmp_path}"])
    assert summary["images"] >= 9
    assert summary["held_out_mm"] < 4
