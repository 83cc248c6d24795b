"""Grasps on real cables, and the time from an image to its grasps with the segmenter that WEIGHTS=FILE names."""

import os

import numpy as np
from inhand.shared.datasets.masks import decode_mask
from inhand.shared.imaging.image_io import read_image
from inhand.shared.learning.detector import Detector
from inhand.shared.picking.grasps import find_grasps
from support.cables import evaluate_cable_grasps
from support.truth import find_real_data

from bench import Figure, time_call

MIN_CROSSING_DISTANCE = 2  # in cable widths
MAX_TIME_RATIO = 1.3


def measure_latency(detector, image):
    """Return the seconds of detection alone, and with the search for grasps."""
    detection_seconds, detections = time_call(lambda: detector.detect(image))
    size = image.shape[1::-1]
    grasp_seconds, _ = time_call(lambda: find_grasps([decode_mask(detection.mask, size) for detection in detections]))
    return detection_seconds, detection_seconds + grasp_seconds


def measure(directory):
    if not find_real_data("cables"):
        yield Figure("grasps", "skipped, since INHAND_TEST_DATA does not name the real data")
        return
    is_on_cable, crossing_distances = np.transpose(list(evaluate_cable_grasps()))
    min_distance = crossing_distances.min()
    yield Figure(
        "true masks",
        f"{is_on_cable.sum():.0f} of {len(is_on_cable)} on their cable; "
        f"at least {min_distance:.1f} widths from a crossing",
        "all, and none at a crossing",
        is_on_cable.all() and min_distance > MIN_CROSSING_DISTANCE,
    )
    if weights := os.environ.get("WEIGHTS"):
        detector = Detector(weights)
        paths = sorted(find_real_data("cables/scenes/images").iterdir())
        detection_ms, total_ms = np.median([measure_latency(detector, read_image(path)) for path in paths], 0) * 1000
        ratio = total_ms / detection_ms
        measured = f"{total_ms:.0f} ms against {detection_ms:.0f}, {ratio:.2f}×"
        yield Figure("image to grasp", measured, f"≤ {MAX_TIME_RATIO}×", ratio <= MAX_TIME_RATIO)
