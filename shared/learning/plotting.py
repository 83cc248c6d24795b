"""Drawing of labelled boxes and masks on an image."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..datasets.masks import Patch

type Color = tuple[int, int, int]

GOLDEN_RATIO_CONJUGATE = 0.618034  # a hue step that keeps any number of consecutive classes distinct
MASK_OPACITY = 0.4
IMAGE_SIDE_PER_LINE_WIDTH = 600
FONT_SCALE_PER_LINE_WIDTH = 0.4
FONT = cv2.FONT_HERSHEY_SIMPLEX
TEXT_COLOR = (0, 0, 0)


class LabelledBox(NamedTuple):
    """`box` is (x0, y0, x1, y1) in pixels."""

    box: Sequence[float]
    name: str
    score: float
    color: Color


def get_class_color(class_id: int) -> Color:
    """Return a bright RGB colour, on which black text is legible."""
    red, green, blue = colorsys.hsv_to_rgb(class_id * GOLDEN_RATIO_CONJUGATE % 1, 0.6, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_mask(canvas: np.ndarray, patch: Patch, color: Color) -> None:
    """Tint the pixels of `patch` in the RGB `canvas`, in place."""
    region = canvas[patch.slices]
    region[patch.mask] = np.rint((1 - MASK_OPACITY) * region[patch.mask] + MASK_OPACITY * np.array(color))


def draw_labelled_boxes(canvas: np.ndarray, boxes: Sequence[LabelledBox]) -> None:
    """Draw `boxes` in the RGB `canvas`, in place, each with its class and score above it.

    A label that would cover an earlier label or the centre of another box is omitted. A legend then names the classes.
    """
    line_width = max(round(max(canvas.shape) / IMAGE_SIDE_PER_LINE_WIDTH), 1)
    is_occupied = np.zeros(canvas.shape[:2], bool)
    corners = [[round(value) for value in entry.box] for entry in boxes]
    for entry, (x0, y0, x1, y1) in zip(boxes, corners, strict=True):
        cv2.rectangle(canvas, (x0, y0), (x1, y1), entry.color, line_width)
        cv2.circle(is_occupied.view(np.uint8), ((x0 + x1) // 2, (y0 + y1) // 2), 0, (1,))
    needs_legend = False
    for entry, (x0, y0, _, _) in zip(boxes, corners, strict=True):
        label = _render_label(f"{entry.name} {entry.score:.2f}", entry.color, line_width)
        height, width = label.shape[:2]
        left = max(min(x0, canvas.shape[1] - width), 0)
        top = max(y0 - height, 0)
        region = is_occupied[top : top + height, left : left + width]
        if region.any() and len(boxes) > 1:
            needs_legend = True
        else:
            region[:] = True
            _paste_label(canvas, label, left, top)
    if needs_legend:
        _draw_legend(canvas, {entry.name: entry.color for entry in boxes}, line_width)


def _draw_legend(canvas: np.ndarray, colors: dict[str, Color], line_width: int) -> None:
    top = 0
    for name, color in sorted(colors.items()):
        label = _render_label(name, color, line_width)
        _paste_label(canvas, label, 0, top)
        top += len(label)


def _render_label(text: str, color: Color, line_width: int) -> np.ndarray:
    font_scale = FONT_SCALE_PER_LINE_WIDTH * line_width
    (width, height), baseline = cv2.getTextSize(text, FONT, font_scale, line_width)
    label = np.full((height + baseline, width, 3), color, np.uint8)
    cv2.putText(label, text, (0, height), FONT, font_scale, TEXT_COLOR, line_width, cv2.LINE_AA)
    return label


def _paste_label(canvas: np.ndarray, label: np.ndarray, left: int, top: int) -> None:
    region = canvas[top : top + label.shape[0], left : left + label.shape[1]]
    region[:] = label[: region.shape[0], : region.shape[1]]
