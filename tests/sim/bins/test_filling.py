from itertools import combinations

import numpy as np
import pytest
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.bins.filling import WALL_THICKNESS, FillingSettings, sample_filled_bin
from inhand.sim.rendering.materials import TextureLibrary
from scipy.spatial import KDTree

WORK_AREA = np.array([(0.44, -0.3), (0.96, 0.3)])
TEXTURES = TextureLibrary(0, "test")


@pytest.fixture(scope="module", params=range(5))
def filled_bin(request):
    return sample_filled_bin(FillingSettings(), WORK_AREA, TEXTURES, derive_rng(request.param))


def list_item_points(filled_bin):
    """Return each item's vertices (N, 2) in the bin's frame."""
    return [transform_points(np.linalg.inv(filled_bin.T_base_bin), item.points)[:, :2] for item in filled_bin.items]


def test_sample_filled_bin_stays_within_work_area(filled_bin):
    corners = transform_points(filled_bin.T_base_bin, filled_bin.surface.corners.reshape(-1, 3))[:, :2]
    assert np.all((corners > WORK_AREA[0]) & (corners < WORK_AREA[1]))


def test_sample_filled_bin_keeps_items_clear_of_walls(filled_bin):
    inner_half_size = filled_bin.slabs[0, 1, :2] - WALL_THICKNESS
    assert np.all(np.abs(np.vstack(list_item_points(filled_bin))) < inner_half_size - 0.014)


def test_sample_filled_bin_keeps_items_apart(filled_bin):
    pairs = combinations(list_item_points(filled_bin), 2)
    assert min(KDTree(points).query(other_points)[0].min() for points, other_points in pairs) > 0.012


def test_sample_filled_bin_rejects_small_work_area():
    with pytest.raises(InputError, match=r"cell\.work_area of 260 by 300 mm"):
        sample_filled_bin(FillingSettings(), WORK_AREA / 2, TEXTURES, derive_rng(0))
