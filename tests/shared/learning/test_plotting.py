"""Labels on boxes."""

import numpy as np
from inhand.shared.learning.plotting import LabelledBox, draw_labelled_boxes

RED = (255, 100, 100)


def draw_boxes(corners):
    canvas = np.zeros((300, 400, 3), np.uint8)
    draw_labelled_boxes(canvas, [LabelledBox((x, y, x + 14, y + 14), "purple cap", 0.9, RED) for x, y in corners])
    return canvas


def test_labels_cover_no_object_of_a_dense_grid():
    corners = [(x, y) for x in range(150, 250, 16) for y in range(100, 200, 16)]
    canvas = draw_boxes(corners)
    assert not any(canvas[y + 7, x + 7].any() for x, y in corners)


def test_legend_appears_only_if_a_label_is_omitted():
    assert not draw_boxes([(150, 100), (150, 200)])[:20, :100].any()
    assert draw_boxes([(150, 100), (166, 100)])[:20, :100].any()
