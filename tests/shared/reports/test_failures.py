import json

import numpy as np
from inhand.shared.reports.failures import WORST_IMAGES_DIRECTORY, FailureKind, copy_worst_images, evaluate_images
from PIL import Image
from pycocotools import mask as coco_mask


def make_truth(annotations):
    categories = [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]
    return {"categories": categories, "images": [{"id": 1, "file_name": "x.jpg"}], "annotations": annotations}


def make_box_annotation(x, category_id, **extra):
    return {"image_id": 1, "category_id": category_id, "bbox": [x, 0, 10, 10], **extra}


def make_mask_annotation(mask, **extra):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    segmentation = {**rle, "counts": rle["counts"].decode()}
    box = coco_mask.toBbox(rle).tolist()
    return {"image_id": 1, "category_id": 0, "bbox": box, "segmentation": segmentation, **extra}


def list_failure_kinds(true_mask, predicted_mask):
    truth = make_truth([make_mask_annotation(true_mask)])
    (evaluation,) = evaluate_images(truth, [make_mask_annotation(predicted_mask, score=0.9)])
    return [failure.kind for failure in evaluation.failures]


def test_evaluate_images_distinguishes_failure_kinds():
    truth = make_truth([make_box_annotation(0, 0), make_box_annotation(20, 0), make_box_annotation(40, 1)])
    predictions = [
        make_box_annotation(1, 0, score=0.9),
        make_box_annotation(20, 1, score=0.8),
        make_box_annotation(70, 1, score=0.7),
        make_box_annotation(40, 1, score=0.1),
        make_box_annotation(1, 1, score=0.3),  # the first box's second class
    ]
    (evaluation,) = evaluate_images(truth, predictions)
    assert [detection.box for detection in evaluation.true_positives] == [(1, 0, 11, 10)]
    captions = [failure.caption for failure in evaluation.failures]
    assert captions == ["a classified as b", "false positive b, 0.70", "missed b"]


def test_evaluate_images_matches_mask_despite_stray_pixel():
    square = np.pad(np.ones((10, 10)), (0, 30))
    stray_pixel = np.pad(np.ones((1, 1)), (39, 0))
    assert list_failure_kinds(square, square + stray_pixel) == []


def test_evaluate_images_rejects_disjoint_masks_with_equal_boxes():
    assert list_failure_kinds(np.eye(40), np.eye(40)[::-1]) == [FailureKind.FALSE_POSITIVE, FailureKind.MISSED]


def test_copy_worst_images_downscales_external_images_with_failures(tmp_path):
    images = [{"id": image_id, "file_name": str(tmp_path / f"{image_id}.png")} for image_id in range(2)]
    for image in images:
        Image.new("L", (3200, 800), 100 * image["id"]).save(image["file_name"])
    annotations = [{"image_id": image_id, "category_id": 0, "bbox": [0, 0, 9, 9]} for image_id in range(2)]
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    (output_directory / "truth.json").write_text(json.dumps(make_truth(annotations) | {"images": images}))
    (output_directory / "predictions.json").write_text(json.dumps([{**annotations[0], "score": 0.9}]))
    copy_worst_images(output_directory)
    (copy,) = map(Image.open, (output_directory / WORST_IMAGES_DIRECTORY).glob("*.jpg"))
    assert copy.size == (1600, 400)
    assert copy.getpixel((0, 0)) == 100
