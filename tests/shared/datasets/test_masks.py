"""Mask conversions, compared with pycocotools."""

import cv2
import numpy as np
import pytest
from inhand.shared.datasets.masks import Patch, decode_mask, encode_rle, trace_polygon
from pycocotools import mask as coco


def generate_random_mask(seed):
    """Return several components with holes, some of them at the border."""
    noise = np.random.default_rng(seed).random((60, 90))
    return cv2.GaussianBlur(noise, (0, 0), 1 + seed % 4) > 0.5


def draw_ring_and_rectangle():
    mask = cv2.circle(np.zeros((100, 160), np.uint8), (50, 50), 35, 1, 6)
    mask[20:40, 120:160] = 1
    return mask.view(bool)


SINGLE_PIXEL = np.eye(1, 9, 4, dtype=bool)
RLE_MASKS = [*map(generate_random_mask, range(6)), np.ones((5, 7), bool), np.zeros((5, 7), bool), SINGLE_PIXEL]
POLYGON_MASKS = [draw_ring_and_rectangle(), *map(generate_random_mask, range(1, 4)), SINGLE_PIXEL]


@pytest.mark.parametrize("mask", RLE_MASKS)
def test_encode_rle_matches_pycocotools(mask):
    expected = coco.encode(np.asfortranarray(mask.astype(np.uint8)))["counts"].decode()
    assert encode_rle(Patch(0, 0, mask).trimmed(), mask.shape[::-1])["counts"] == expected


@pytest.mark.parametrize("mask", RLE_MASKS)
def test_decode_mask_inverts_encode_rle(mask):
    size = mask.shape[::-1]
    expected = Patch(0, 0, mask).trimmed()
    actual = decode_mask(encode_rle(expected, size), size)
    assert actual.box == expected.box
    assert np.array_equal(actual.mask, expected.mask)


@pytest.mark.parametrize("mask", POLYGON_MASKS)
def test_trace_polygon_covers_every_component_and_hole(mask):
    polygon = trace_polygon(Patch(0, 0, mask).trimmed())
    rasterized = coco.decode(coco.frPyObjects([polygon.ravel().tolist()], *mask.shape))[..., 0].view(bool)
    assert (rasterized & mask).sum() / (rasterized | mask).sum() > 0.97


@pytest.mark.parametrize("mask", POLYGON_MASKS)
def test_trace_polygon_stays_inside_image(mask):
    polygon = trace_polygon(Patch(0, 0, mask).trimmed())
    assert np.all((polygon > 0) & (polygon < mask.shape[::-1]))
