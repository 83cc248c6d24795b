import numpy as np
import pytest
from inhand.sim.bins.filling import FLOOR_THICKNESS
from inhand.sim.bins.parts import make_cylinder
from support.bins import make_bin_twin, place_parts

CYLINDER_X = 0.7


@pytest.fixture(scope="module")
def scan():
    """A capture of a cylinder in a bin, and each pixel's x, y and z relative to the table under the cylinder."""
    twin = place_parts(make_bin_twin(), {make_cylinder: (CYLINDER_X, 0, 0)})
    capture = twin.camera.capture()
    points = capture.to_points(twin.world.calibration.T_base_cam) - (CYLINDER_X, 0, 0)
    return capture, *np.moveaxis(points, -1, 0)


def test_capture_depth_is_as_noisy_as_d415(scan):
    _, x, y, z = scan
    floor_heights = z[(np.abs(x) < 0.1) & (y > 0.04) & (y < 0.1)]
    assert (floor_heights.mean(), floor_heights.std()) == pytest.approx((FLOOR_THICKNESS, 0.0015), abs=0.0004)


def test_capture_depth_is_registered_to_colour(scan):
    capture, x, y, z = scan
    is_beside_axis = np.abs(y - 0.008) < 0.002
    black_end = is_beside_axis & (np.abs(x - 0.038) < 0.002)
    metal_barrel = is_beside_axis & (np.abs(x) < 0.002)
    assert z[black_end].mean() == pytest.approx(FLOOR_THICKNESS + 0.036, abs=0.003)
    assert capture.raw[black_end].mean() < capture.raw[metal_barrel].mean() - 25
