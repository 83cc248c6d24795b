import numpy as np
import pytest
from inhand.shared.geometry.planes import fit_dominant_plane, fit_height_plane, fit_plane

COEFFICIENTS = np.array([0.3, -0.2, 0.8])  # of z = ax + by + c
EXPECTED_PLANE = np.array([0.3, -0.2, -1, 0.8]) / np.linalg.norm([0.3, -0.2, -1])
XY = np.random.default_rng(0).uniform(-0.3, 0.3, (2000, 2))
POINTS = np.column_stack([XY, XY @ COEFFICIENTS[:2] + COEFFICIENTS[2]])
POINTS_WITH_OUTLIERS = np.vstack([POINTS, np.random.default_rng(1).uniform(-1, 1, (2000, 3))])


def test_fit_plane_points_normal_towards_origin():
    assert fit_plane(POINTS) == pytest.approx(EXPECTED_PLANE)
    assert fit_plane(-POINTS) == pytest.approx(EXPECTED_PLANE * (-1, -1, -1, 1))


def test_fit_dominant_plane_ignores_outliers():
    assert fit_dominant_plane(POINTS_WITH_OUTLIERS, 0.002) == pytest.approx(EXPECTED_PLANE, abs=1e-3)


def test_fit_dominant_plane_is_deterministic():
    assert len({fit_dominant_plane(POINTS_WITH_OUTLIERS, 0.002).tobytes() for _ in range(3)}) == 1


def test_fit_height_plane_recovers_coefficients():
    assert fit_height_plane(XY, POINTS[:, 2]) == pytest.approx(COEFFICIENTS)


def test_fit_height_plane_ridge_shrinks_only_slopes():
    expected = [0, 0, POINTS[:, 2].mean()]
    assert fit_height_plane(XY, POINTS[:, 2], slope_ridge=1e9) == pytest.approx(expected, abs=1e-6)
