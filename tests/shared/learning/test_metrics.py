import numpy as np
import pytest
from inhand.shared.datasets.masks import Patch, encode_rle
from inhand.shared.learning.metrics import compute_average_precision, compute_semantic_iou
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CATEGORIES = [{"id": class_id, "name": name} for class_id, name in enumerate("abc")]


def make_truth(boxes, class_ids, image_ids):
    annotations = [
        {"id": index, "image_id": image_id, "category_id": class_id, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for index, (box, class_id, image_id) in enumerate(zip(boxes, class_ids, image_ids, strict=True), start=1)
    ]
    images = [{"id": image_id} for image_id in sorted(set(image_ids))]
    return {"info": {}, "images": images, "categories": CATEGORIES, "annotations": annotations}


def make_crowded_truth():
    return make_truth([[12 * index, 0, 10, 10] for index in range(150)], [1] * 150, [1] * 150)


def encode_class_maps(class_maps):
    return [
        {"image_id": image_id, "category_id": class_id, "segmentation": encode_rle(Patch(0, 0, mask), mask.shape[::-1])}
        for image_id, class_map in enumerate(class_maps)
        for class_id in (1, 2)
        if (mask := class_map == class_id).any()
    ]


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_pycocotools(seed):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform(20, 90, (60, 4)).tolist()
    truth = make_truth(boxes, rng.choice([0, 2], 60).tolist(), rng.integers(1, 6, 60).tolist())
    predictions = [
        {
            "image_id": entry["image_id"],
            "category_id": entry["category_id"],
            "bbox": rng.normal(entry["bbox"], 4).tolist(),
            "score": rng.random(),
        }
        for entry in truth["annotations"] * 2
        if rng.random() < 0.7
    ]
    actual = compute_average_precision(truth, predictions)
    coco_truth = COCO()
    coco_truth.dataset = truth
    coco_truth.createIndex()
    evaluation = COCOeval(coco_truth, coco_truth.loadRes(predictions), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert (actual["map50_95"], actual["map50"]) == pytest.approx(evaluation.stats[:2], abs=1e-4)


def test_average_precision_lists_only_classes_with_objects():
    truth = make_truth([[0, 0, 9, 9]] * 2, [0, 2], [1, 1])
    assert list(compute_average_precision(truth, [])["classes"]) == ["a", "c"]


def test_average_precision_is_one_for_perfect_predictions_in_a_crowd():
    truth = make_crowded_truth()
    assert compute_average_precision(truth, [{**entry, "score": 0.9} for entry in truth["annotations"]])["map50"] == 1


def test_average_precision_is_zero_without_predictions():
    assert compute_average_precision(make_crowded_truth(), [])["map50"] == 0


def test_semantic_iou_pools_pixels_including_images_that_lack_a_class():
    true_maps, predicted_maps = np.random.default_rng(0).integers(3, size=(2, 4, 20, 30))
    true_maps[0] = 0
    predicted_maps[1] = 0
    truth = {"categories": CATEGORIES[1:], "annotations": encode_class_maps(true_maps)}
    mask_pairs = [(true_maps == class_id, predicted_maps == class_id) for class_id in (1, 2)]
    expected = np.mean([(true & predicted).sum() / (true | predicted).sum() for true, predicted in mask_pairs])
    assert compute_semantic_iou(truth, encode_class_maps(predicted_maps))["iou"] == pytest.approx(expected, abs=1e-4)
