import numpy as np
import pytest
from inhand.shared.bins.height_map import HeightMap
from support.bins import make_bin_twin, make_block_factory, place_parts


@pytest.fixture(scope="module")
def height_map():
    twin = place_parts(make_bin_twin(), {make_block_factory(0.04, 0.04, 0.02): (0.7, 0, 0)})
    setup = twin.world.setup
    return HeightMap.from_capture(twin.camera.capture(), setup.calibration.T_base_cam, setup.work_area.bounds)


def test_find_rim_returns_the_top_edge_of_the_bin(height_map):
    bounds = np.percentile(height_map.find_rim(min_wall_height=0.025), (0, 100), axis=0).ravel()
    assert bounds == pytest.approx([0.5, -0.15, 0.075, 0.9, 0.15, 0.075], abs=0.006)


def test_find_rim_ignores_walls_below_the_minimum_height(height_map):
    assert height_map.find_rim(min_wall_height=0.1) is None


def test_fit_floor_measures_the_height_of_the_bins_floor(height_map):
    point = np.array([0.7, 0, 0])
    local_map = height_map.crop_around(point)
    floor = local_map.fit_floor(local_map.heights > 0.015, point, noise_sigmas=3.5, min_noise=0.002)
    assert floor.height == pytest.approx(0.004, abs=0.0004)
