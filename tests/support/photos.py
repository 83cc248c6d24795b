"""Synthetic photos with ground-truth masks, and the comparison of cut-outs with masks."""

import json

import cv2
import numpy as np
from inhand.shared.imaging.image_io import read_image

WIDTH = 640
HEIGHT = 480


def draw_part_photo(seed, *, has_part=True, background_colour=None):
    """Return a photo of a blue plate with fittings and a shadow, and its alpha. The default background is wood."""
    rng = np.random.default_rng(seed)
    grain = cv2.resize(rng.normal(0, 12, (200, 9)), (WIDTH, HEIGHT))[..., None] + rng.normal(0, 3, (HEIGHT, WIDTH, 3))
    wood = np.array([185, 140, 90]) + grain
    background = np.full((HEIGHT, WIDTH, 3), background_colour, float) if background_colour else wood
    plate = np.full((120, 220, 4), (25, 60, 150, 255), np.uint8)
    for corner in rng.integers((15, 15), (175, 85), (9, 2)):
        opposite_corner = corner + rng.integers(8, 22, 2)
        level = int(rng.integers(255))
        cv2.rectangle(plate, corner.tolist(), opposite_corner.tolist(), (level, level, level, 255), cv2.FILLED)
    matrix = cv2.getRotationMatrix2D((110, 60), rng.uniform(0, 180), 1)
    matrix[:, 2] += rng.uniform((150, 140), (270, 220))
    part = cv2.warpAffine(plate * has_part, matrix, (WIDTH, HEIGHT))
    opacity = part[..., 3:] / 255
    shadow = cv2.blur(np.roll(opacity, (7, 9), (0, 1)), (13, 13))[..., None]
    photo = background * (1 - 0.4 * shadow) * (1 - opacity) + part[..., :3]
    return photo.clip(0, 255).astype(np.uint8), part[..., 3].copy()


def draw_cable_photo():
    """Return a photo of an orange cable that crosses itself on grey cloth, and its alpha."""
    angles = np.linspace(-2.4, 2.4, 300)
    points = np.column_stack([320 + 60 * angles - 190 * np.sin(angles), 250 - 140 * np.cos(angles)])
    alpha = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.polylines(alpha, [np.int32(points * 16)], False, 255, thickness=9, lineType=cv2.LINE_AA, shift=4)
    cloth = np.random.default_rng(0).normal(110, 8, (HEIGHT, WIDTH, 1))
    opacity = alpha[..., None] / 255
    return (cloth * (1 - opacity) + opacity * (235, 120, 30)).astype(np.uint8), alpha


def read_source_mask(cutout_path, source_shape):
    """Return the mask of a cut-out in its source image. It is empty if the cut-out does not exist."""
    mask = np.zeros(source_shape, bool)
    if cutout_path.exists():
        x, y, width, height = json.loads(cutout_path.with_suffix(".json").read_text())["box_xywh"]
        mask[y : y + height, x : x + width] = read_image(cutout_path, "RGBA")[..., 3] > 127
    return mask


def compute_mask_iou(first_mask, second_mask):
    """Return the intersection over union of two boolean masks."""
    return np.count_nonzero(first_mask & second_mask) / np.count_nonzero(first_mask | second_mask)
