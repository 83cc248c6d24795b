import numpy as np
import pytest
from inhand.shared.geometry.transforms import (
    align_z_axis,
    fit_rigid_transform,
    make_look_at_pose,
    make_transform,
    transform_points,
)


@pytest.mark.parametrize("seed", range(5))
def test_make_look_at_pose_puts_target_on_optical_axis(seed):
    camera_position, target = np.random.default_rng(seed).normal(size=(2, 3))
    T_cam_base = np.linalg.inv(make_look_at_pose(camera_position, target))
    assert transform_points(T_cam_base, target) == pytest.approx([0, 0, np.linalg.norm(target - camera_position)])


@pytest.mark.parametrize("seed", range(5))
def test_align_z_axis_maps_z_onto_direction(seed):
    direction = np.random.default_rng(seed).normal(size=3)
    assert align_z_axis(direction)[:, 2] == pytest.approx(direction / np.linalg.norm(direction))


def test_fit_rigid_transform_recovers_transform():
    T_a_b = make_transform((0.3, -0.1, 0.9), (2.9, 0.1, 1.3))
    points_b = np.random.default_rng(0).normal(size=(10, 3))
    assert fit_rigid_transform(transform_points(T_a_b, points_b), points_b) == pytest.approx(T_a_b)
