"""The plausibility checks on seeded random cells, with valid inputs and with typical user mistakes."""

from functools import cache

import numpy as np
import pytest
from inhand.shared.calibration.plausibility import check_board_poses, check_point_pairs
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import (
    make_look_at_pose,
    make_transform,
    make_transform_from_vector,
    transform_points,
)

SEEDS = range(200)
REFLECTIONS = [np.diag([-1, 1, 1]), np.diag([1, -1, 1]), np.eye(3)[[1, 0, 2]]]
REFLECT_Y = np.diag([1, -1, 1, 1])


def sample_cell(rng, elevation_range_deg):
    """Return the centre of a work area around the robot's base, and a camera pose that looks at most 12° past it."""
    bearing, azimuth = rng.uniform(0, 2 * np.pi, 2)
    centre = np.append(rng.uniform(0.35, 0.9) * np.array([np.cos(bearing), np.sin(bearing)]), rng.uniform(0, 0.5))
    elevation = np.radians(rng.uniform(*elevation_range_deg))
    direction = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
    T_base_cam = make_look_at_pose(centre + rng.uniform(1.1, 2) * direction, centre, rng.normal(size=3))
    return centre, T_base_cam @ make_transform(rpy=rng.uniform(-0.14, 0.14, 3))


@cache
def sample_point_pairs(seed, height_range, elevation_range_deg):
    """Return noisy camera-frame points, and the same points in the base frame."""
    rng = np.random.default_rng(seed)
    centre, T_base_cam = sample_cell(rng, elevation_range_deg)
    points_base = centre + rng.uniform(-0.5, 0.5, (rng.integers(8, 40), 3)) * (0.3, 0.3, height_range)
    noise = rng.normal(0, 0.001, points_base.shape)
    return transform_points(np.linalg.inv(T_base_cam), points_base) + noise, points_base


@cache
def sample_board_poses(seed):
    """Return `T_base_hand`, and a `T_cam_board` with noise and with the depth error of a focal length 10% off."""
    rng = np.random.default_rng(seed)
    _, T_base_cam = sample_cell(rng, (-90, 90))
    T_board_hand = make_transform_from_vector(np.append(rng.normal(size=3), rng.uniform(-0.15, 0.15, 3)))
    vectors = rng.uniform((-0.5, -0.5, -0.5, -0.2, -0.2, 0.7), (0.5, 0.5, 0.5, 0.2, 0.2, 1), (rng.integers(8, 20), 6))
    depth_scale = rng.uniform(0.9, 1.1)
    noisy_vectors = vectors * (1, 1, 1, 1, 1, depth_scale) + rng.normal(0, [0.01] * 3 + [0.002] * 3, vectors.shape)
    true_poses = np.array([make_transform_from_vector(vector) for vector in vectors])
    measured_poses = np.array([make_transform_from_vector(vector) for vector in noisy_vectors])
    return T_base_cam @ true_poses @ T_board_hand, measured_poses


def scale_positions(poses, factor):
    scaled_poses = poses.copy()
    scaled_poses[:, :3, 3] *= factor
    return scaled_poses


@pytest.mark.parametrize(("height_range", "elevation_range_deg"), [(0.2, (0, 90)), (0.2, (-90, 0)), (0, (5, 90))])
def test_check_point_pairs_accepts_any_viewing_direction(height_range, elevation_range_deg):
    for seed in SEEDS:
        check_point_pairs(*sample_point_pairs(seed, height_range, elevation_range_deg))


@pytest.mark.parametrize("height_range", [0, 0.2])
@pytest.mark.parametrize(
    ("corrupt_points", "expected_message"),
    [
        (lambda camera, robot: (robot, camera), "swapped"),
        (lambda camera, robot: (camera * (1, -1, -1), robot), "behind the camera"),
        (lambda camera, robot: (camera[:, [2, 0, 1]] * (1, -1, -1), robot), "z must"),
        (lambda camera, robot: (camera / 10, robot), "times as far apart"),
        (lambda camera, robot: (camera, robot / 25.4), "times as far apart"),
        (lambda camera, robot: (camera / 25.4, robot / 25.4), "mm from the camera"),
        (lambda camera, robot: (camera, camera), "inside the robot's base"),
        *((lambda camera, robot, matrix=matrix: (camera @ matrix, robot), "mirrored") for matrix in REFLECTIONS),
    ],
)
def test_check_point_pairs_names_mistake(height_range, corrupt_points, expected_message):
    for seed in SEEDS:
        with pytest.raises(InputError, match=expected_message):
            check_point_pairs(*corrupt_points(*sample_point_pairs(seed, height_range, (5, 90))))


def test_check_point_pairs_accepts_ambiguous_cell_only_if_confirmed():
    points_base = np.random.default_rng(0).uniform((-0.1, -0.1, 0.7), (0.1, 0.1, 0.9), (20, 3))  # a ceiling robot
    points_cam = transform_points(make_transform((0.5, 0, 0.2)), points_base)
    with pytest.raises(InputError, match=r"points\.confirmed=true"):
        check_point_pairs(points_cam, points_base)
    check_point_pairs(points_cam, points_base, is_confirmed=True)


@pytest.mark.parametrize(
    ("corrupt_poses", "expected_message"),
    [
        (np.linalg.inv, "inverted"),
        (lambda poses: scale_positions(poses, 0.1), r"times board\.square_mm"),
        (lambda poses: scale_positions(poses, 1 / 25.4), r"times board\.square_mm"),
        (lambda poses: REFLECT_Y @ poses @ REFLECT_Y, "mirrored"),
    ],
)
def test_check_board_poses_names_mistake(corrupt_poses, expected_message):
    for seed in SEEDS:
        T_base_hand, T_cam_board = sample_board_poses(seed)
        with pytest.raises(InputError, match=expected_message):
            check_board_poses(corrupt_poses(T_base_hand), T_cam_board)


def test_check_board_poses_accepts_any_viewing_direction():
    for seed in SEEDS:
        check_board_poses(*sample_board_poses(seed))
