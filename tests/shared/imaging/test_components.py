import numpy as np
import pytest
from inhand.shared.imaging.components import find_components, keep_largest_components, label_components

DIAGONAL = np.eye(3, dtype=bool)
TWO_BARS = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1]], bool)


@pytest.mark.parametrize(("connectivity", "expected_count"), [(8, 2), (4, 4)])
def test_label_components_follows_connectivity(connectivity, expected_count):
    label_count, labels = label_components(DIAGONAL, connectivity=connectivity)
    assert label_count == expected_count == labels.max() + 1
    assert labels.dtype == np.int32


@pytest.mark.parametrize("mask", [TWO_BARS.T, TWO_BARS[:, ::-1], 255 * TWO_BARS.astype(np.uint8)])
def test_label_components_accepts_strided_and_uint8_masks(mask):
    label_count, labels = label_components(mask)
    assert label_count == 3
    assert np.array_equal(labels > 0, mask > 0)


def test_find_components_measures_each_label():
    components = find_components(TWO_BARS)
    assert components.areas.tolist() == [12, 4, 2]
    assert components.boxes_xywh[1:].tolist() == [[0, 0, 4, 1], [4, 2, 2, 1]]
    assert components.centroids[1:].tolist() == [[1.5, 0], [4.5, 2]]


@pytest.mark.parametrize(("min_area_ratio", "expected_area"), [(1.0, 4), (0.51, 4), (0.5, 6)])
def test_keep_largest_components_applies_area_ratio(min_area_ratio, expected_area):
    assert keep_largest_components(TWO_BARS, min_area_ratio=min_area_ratio).sum() == expected_area


def test_keep_largest_components_keeps_empty_mask_empty():
    assert not keep_largest_components(np.zeros((2, 2), bool)).any()
