from pathlib import Path

import cv2
import numpy as np
import pytest
from inhand.shared.datasets.masks import Patch, encode_rle
from inhand.shared.datasets.records import Label, LabelledImage
from inhand.shared.learning.predictions import Predictions
from inhand.shared.learning.strands.detection import find_strand_classes, find_strands
from support.photos import compute_mask_iou

SHAPE = (400, 500)
CURVE_PARAMETER = np.linspace(0, 1, 400)
RED = (200, 60, 70)
GREEN = (60, 190, 80)


def draw_curve(x, y):
    points = np.rint(np.column_stack([x, y])).astype(np.int32)
    return cv2.polylines(np.zeros(SHAPE, np.uint8), [points], False, 1, 7) > 0


def draw_loop(rng, t=CURVE_PARAMETER):
    return draw_curve(60 + 380 * t + 130 * np.sin(2 * np.pi * t), 300 - rng.uniform(170, 230) * np.sin(np.pi * t) ** 2)


def draw_wave(rng, t=CURVE_PARAMETER):
    return draw_curve(30 + 440 * t, 170 + 25 * np.sin(5 * t + rng.uniform(0, 6)))


def expand_patch(patch):
    mask = np.zeros(SHAPE, bool)
    mask[patch.slices] = patch.mask
    return mask


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("colors", [(RED, GREEN), (RED, RED)])
def test_find_strands_separates_crossing_cables_in_one_coarse_mask(seed, colors):
    rng = np.random.default_rng(seed)
    cables = [draw_loop(rng), draw_wave(rng)]
    image = rng.normal(30, 3, (*SHAPE, 3))
    for cable, color in zip(cables, colors, strict=True):
        image[cable] = color
    coarse_mask = cv2.resize(np.float32(cables[0] | cables[1]), (100, 80), interpolation=cv2.INTER_AREA)
    logits = 12 * cv2.GaussianBlur(coarse_mask, (0, 0), 1) - 3
    predictions = Predictions(np.array([[12, 30, 238, 155, 0.9, 0]]), logits[None], gain=0.4)
    strands = sorted(find_strands(np.uint8(image), predictions, 0, np.array([0.5, 0.5])), key=lambda pair: -pair[1])
    best_masks = [expand_patch(patch) for patch, _ in strands[:2]]
    assert all(max(compute_mask_iou(cable, mask) for mask in best_masks) > 0.85 for cable in cables)


def test_find_strand_classes_selects_only_what_traces_as_one_line():
    y, x = np.indices(SHAPE)
    masks = {
        "cable": draw_loop(np.random.default_rng(0)),
        "mesh": (x % 50 < 5) | (y % 50 < 5),
        "disc": np.hypot(x - 99, y - 99) < 60,
    }
    labels = [
        Label(name, (0, 0, 1, 1), mask=encode_rle(Patch(0, 0, mask), SHAPE[::-1])) for name, mask in masks.items()
    ]
    assert find_strand_classes([LabelledImage(Path(), SHAPE[::-1], labels)]) == ["cable"]
