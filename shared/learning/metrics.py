"""Average precision and semantic IoU, from ground truth and predictions in COCO's formats."""

from collections import Counter
from copy import deepcopy
from typing import Any, Literal

import numpy as np

from ..datasets.masks import compute_mask_area
from ..runtime.stage_cache import Result

COCO_MAX_DETECTIONS = 100
COCO_IOU_THRESHOLD_COUNT = 10


def compute_max_detections(truth: dict[str, Any]) -> int:
    """Return the `maxDets` for each class and image: COCO's default, unless that would cap a crowded image's score."""
    object_counts = Counter((entry["image_id"], entry["category_id"]) for entry in truth["annotations"])
    return max(COCO_MAX_DETECTIONS, 2 * max(object_counts.values()))


def compute_average_precision(
    truth: dict[str, Any], predictions: list[dict[str, Any]], iou_type: Literal["bbox", "segm"] = "bbox"
) -> Result:
    """Return COCO's AP at IoU 0.5 and from 0.5 to 0.95 for each class that has objects, and their means."""
    from faster_coco_eval import COCO, COCOeval_faster

    object_counts = Counter(entry["category_id"] for entry in truth["annotations"] if not entry["iscrowd"])
    categories = [category for category in truth["categories"] if category["id"] in object_counts]
    precisions = np.zeros((COCO_IOU_THRESHOLD_COUNT, len(categories)))
    if predictions:
        coco_truth = COCO(deepcopy(truth))
        evaluation = COCOeval_faster(coco_truth, coco_truth.loadRes([dict(entry) for entry in predictions]), iou_type)
        evaluation.params.catIds = [category["id"] for category in categories]
        evaluation.params.maxDets = [compute_max_detections(truth)]
        evaluation.evaluate()
        evaluation.accumulate()
        precisions = evaluation.eval["precision"][:, :, :, 0, -1].mean(axis=1)
    classes = {
        category["name"]: {
            "ap50": round(class_precisions[0], 4),
            "ap50_95": round(class_precisions.mean(), 4),
            "objects": object_counts[category["id"]],
        }
        for category, class_precisions in zip(categories, precisions.T, strict=True)
    }
    return {"map50": round(precisions[0].mean(), 4), "map50_95": round(precisions.mean(), 4), "classes": classes}


def compute_semantic_iou(truth: dict[str, Any], predictions: list[dict[str, Any]]) -> Result:
    """Return each labelled class's IoU over the pixels of all images together, and their mean, without the background.

    In both arguments, an image has at most one mask of each class.
    """
    from faster_coco_eval import mask as coco_mask

    predicted_masks = {(entry["image_id"], entry["category_id"]): entry["segmentation"] for entry in predictions}
    total_areas = Counter()
    intersections = Counter()
    image_counts = Counter()
    for (_, class_id), mask in predicted_masks.items():
        total_areas[class_id] += compute_mask_area(mask, mask["size"][::-1])
    for entry in truth["annotations"]:
        class_id = entry["category_id"]
        mask = entry["segmentation"]
        total_areas[class_id] += compute_mask_area(mask, mask["size"][::-1])
        image_counts[class_id] += 1
        if predicted_mask := predicted_masks.get((entry["image_id"], class_id)):
            intersections[class_id] += int(coco_mask.area(coco_mask.merge([mask, predicted_mask], intersect=True)))
    ious = {
        class_id: intersections[class_id] / (total_areas[class_id] - intersections[class_id])
        for class_id in sorted(image_counts)
    }
    names = {category["id"]: category["name"] for category in truth["categories"]}
    classes = {
        names[class_id]: {"iou": round(iou, 4), "objects": image_counts[class_id]} for class_id, iou in ious.items()
    }
    return {"iou": round(float(np.mean(list(ious.values()))), 4), "classes": classes}
