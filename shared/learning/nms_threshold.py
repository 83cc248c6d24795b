"""Estimation of the IoU threshold for non-maximum suppression from a dataset's labels."""

import math
from collections.abc import Sequence

import numpy as np

from ..datasets.records import LabelledImage
from ..geometry.boxes import compute_box_iou

MIN_NMS_IOU = 0.5
DEFAULT_NMS_IOU = 0.7
IOU_MARGIN = 0.1
IOU_PERCENTILE = 99
MAX_SAMPLED_IMAGES = 300


def estimate_nms_threshold(images: Sequence[LabelledImage]) -> float:
    """Return an IoU a little above what 99% of the labelled objects have with any other object of their class.

    ultralytics' default of 0.7 suits crowds. Parts that never overlap so much are then often reported twice.
    """
    max_ious = []
    for image in images[:: math.ceil(len(images) / MAX_SAMPLED_IMAGES)]:
        if not image.labels:
            continue
        boxes = np.array([label.box for label in image.labels])
        names = np.array([label.name for label in image.labels])
        is_same_class = (names[:, None] == names) & ~np.eye(len(names), dtype=bool)
        max_ious.extend((is_same_class * compute_box_iou(boxes[:, None], boxes)).max(axis=1))
    if not max_ious:
        return DEFAULT_NMS_IOU
    threshold = np.percentile(max_ious, IOU_PERCENTILE) + IOU_MARGIN
    return round(float(np.clip(threshold, MIN_NMS_IOU, DEFAULT_NMS_IOU)), 2)
