import cv2
import numpy as np
import pytest
from inhand.shared.geometry.camera import Camera

CAMERA = Camera(64, 40, fx=70.0, fy=75.0, cx=29.3, cy=22.1)
RAYS = CAMERA.unproject(np.ones((40, 64)))


def test_project_matches_opencv():
    points = np.random.default_rng(0).uniform((-1, -1, 1), (1, 1, 3), (50, 3))
    K = np.array([[70, 0, 29.3], [0, 75, 22.1], [0, 0, 1]])
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, None)[0][:, 0]
    assert CAMERA.project(points) == pytest.approx(expected)


def test_unproject_is_inverse_of_project_and_keeps_nan():
    depth = np.random.default_rng(1).uniform(0.5, 2, (40, 64))
    depth[3, 5] = np.nan
    expected = np.dstack(np.meshgrid(range(64), range(40))).astype(float)
    expected[3, 5] = np.nan
    np.testing.assert_allclose(CAMERA.project(CAMERA.unproject(depth)), expected, atol=1e-9)


def test_bin_pixels_averages_rays():
    expected = RAYS.reshape(20, 2, 32, 2, 3).mean(axis=(1, 3))
    assert CAMERA.bin_pixels(2).unproject(np.ones((20, 32))) == pytest.approx(expected)


def test_crop_keeps_rays():
    slices = np.s_[5:20, 7:30]
    assert CAMERA.crop(*slices).unproject(np.ones((15, 23))) == pytest.approx(RAYS[slices])
