"""Detecting objects that the border of the measured depth truncates."""

import numpy as np
import pytest
from inhand.shared.cell import Capture
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.cutouts.scans.segmentation import segment_table_objects
from inhand.shared.cutouts.scans.truncation import is_truncated
from inhand.shared.geometry.camera import Camera
from inhand.shared.geometry.transforms import make_look_at_pose

ROWS, COLUMNS = np.indices((180, 240))
ONES = np.ones(ROWS.shape, bool)


def make_disc(column, row, radius=20):
    return np.hypot(COLUMNS - column, ROWS - row) < radius


@pytest.mark.parametrize(
    ("disc", "measured"),
    [
        (make_disc(15, 90), COLUMNS >= 8),
        (make_disc(15, 90), (COLUMNS >= 8) | ((COLUMNS == 2) & (ROWS % 2 == 0))),
        (make_disc(180, 90), COLUMNS < 190),
        (make_disc(20, 90), 20 * np.sin(np.pi * ROWS / 180) < COLUMNS),
        (make_disc(35, 30), (COLUMNS > 30) & (ROWS > 25)),
        (make_disc(15, 90), make_disc(15, 90) & (COLUMNS >= 8)),
    ],
    ids=["band", "speckled band", "region of interest", "pincushion", "corner", "band and no background"],
)
def test_is_truncated_detects_object_at_depth_border(disc, measured):
    assert is_truncated(disc & measured, measured)


@pytest.mark.parametrize(
    ("disc", "measured"),
    [
        (make_disc(35, 90), COLUMNS >= 8),
        (make_disc(90, 90), ~make_disc(80, 90) | make_disc(90, 90)),
        (make_disc(90, 70), (ROWS > 70) | make_disc(90, 70)),
        (make_disc(90, 90), make_disc(90, 90)),
    ],
    ids=["near the band", "with a shadow", "above the table's far edge", "no background"],
)
def test_is_truncated_accepts_whole_object(disc, measured):
    assert not is_truncated(disc, measured)


def simulate_ball_scan(rng):
    """Return an oblique capture of a ball anywhere on a table, with random depth borders, and the ball's mask."""
    T_base_cam = make_look_at_pose((0, -rng.uniform(0.01, 0.5), 0.5), (0, 0, 0))
    origin = T_base_cam[:3, 3]
    rays = np.dstack([(COLUMNS - 120) / 270, (ROWS - 90) / 270, ONES]) @ T_base_cam[:3, :3].T
    ray = rays[rng.integers(180), rng.integers(240)]
    offset = ray * (origin[2] - 0.04) / ray[2]
    squared_norms = (rays**2).sum(axis=2)
    discriminant = (rays @ offset) ** 2 - squared_norms * (offset @ offset - 0.04**2)
    ball_depth = (-rays @ offset - np.sqrt(np.abs(discriminant))) / squared_norms
    depth = np.where(discriminant > 0, ball_depth, -origin[2] / rays[..., 2]) + rng.normal(0, 0.0005, ROWS.shape)
    top, bottom, left, right = rng.integers(1, 35, 4)
    depth = np.pad(depth[top:-bottom, left:-right], [(top, bottom), (left, right)], constant_values=np.nan)
    image = np.zeros((*ROWS.shape, 3), np.uint8)
    return Capture(image, depth.astype(np.float32), Camera(240, 180, 270, 270, 120, 90), None), discriminant > 0


def test_table_segmentation_keeps_only_whole_balls_at_any_position():
    kept_counts = {True: [], False: []}
    for seed in range(80):
        capture, ball = simulate_ball_scan(np.random.default_rng(seed))
        measured = np.isfinite(capture.depth)
        try:
            masks = [mask for mask in segment_table_objects(capture).object_masks if not is_truncated(mask, measured)]
        except RejectedError:
            masks = []
        assert all((mask & ball).sum() > 0.85 * ball.sum() for mask in masks)
        kept_counts[bool(measured[ball].all())].append(len(masks))
    assert max(kept_counts[False]) == 0
    assert np.mean(kept_counts[True]) > 0.9
