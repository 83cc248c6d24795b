"""COCO files, with the deviations of the tools that write them."""

import numpy as np
import pytest
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from pycocotools import mask as coco_mask
from support.dataset_exports import (
    BOX,
    CORNERS,
    draw_mask,
    format_skip_reasons,
    make_coco,
    read_labels,
    summarize_dataset,
    write_files,
)

BLOCK = np.zeros((150, 200), bool)
BLOCK[80:120, 110:170] = True
RUNS = {"size": [150, 200], "counts": [16580, *[40, 110] * 59, 40, 4530]}
COMPRESSED = {"size": [150, 200], "counts": coco_mask.encode(np.asfortranarray(BLOCK))["counts"].decode()}
FLAT = [value for corner in CORNERS for value in corner]


def make_files(image=None, **annotation):
    content = make_coco({"a.png": [("bolt", BOX)]})
    content["images"][0] |= image or {}
    content["annotations"][0] |= annotation
    return {"images/a.png": None, "labels.json": content}


def make_subset_files(stems):
    files = {f"{stem}.json": make_coco({f"{index}.png": []}) for index, stem in enumerate(stems)}
    return files | {f"images/{index}.png": None for index in range(len(stems))}


@pytest.mark.parametrize("segmentation", [[FLAT], FLAT, CORNERS, [CORNERS], [FLAT, [1, 2]], RUNS, COMPRESSED])
def test_segmentation_forms_give_the_same_mask(tmp_path, segmentation):
    (label,) = read_labels(tmp_path, make_files(segmentation=segmentation, bbox=None))
    assert label.box == BOX
    assert np.array_equal(draw_mask(label), BLOCK)


def test_numbers_may_be_strings(tmp_path):
    files = make_files({"width": "200.0"}, image_id="0", category_id=1.0, bbox=["110", "80", "60", "40"], iscrowd="0")
    assert read_labels(tmp_path, files) == [("bolt", BOX, 1, None)]


@pytest.mark.parametrize(("attributes", "expected_counts"), [({"occluded": False}, (1, 0)), (None, (0, 1))])
def test_only_cvat_masks_marked_iscrowd_are_objects(tmp_path, attributes, expected_counts):
    files = make_files(segmentation=RUNS, iscrowd=1, attributes=attributes)
    (image,) = read_dataset(write_files(tmp_path, files)).get_evaluation_images()
    assert (len(image.labels), len(image.crowds)) == expected_counts


def test_cvat_rotation_is_applied(tmp_path):
    (label,) = read_labels(tmp_path, make_files(segmentation=[], attributes={"rotation": 90.0}))
    assert label.box == pytest.approx((120, 70, 160, 130))


@pytest.mark.parametrize(
    ("annotation", "reason"),
    [({"image_id": 9}, "has image_id 9"), ({"bbox": []}, "has neither"), ({"bbox": [300, 0, 9, 9]}, "has no area")],
)
def test_unusable_annotation_is_skipped(tmp_path, annotation, reason):
    dataset = read_dataset(write_files(tmp_path, make_files(**annotation)))
    assert f"labels.json: annotations[0] {reason}" in format_skip_reasons(dataset)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"category_id": 9}, "category_id 9"),
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "in pixels"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "pairs"),
        ({"segmentation": [[0, 0, 1e12, 0, 0, 9]]}, "outside the image"),
        ({"segmentation": {"size": [150, 200], "counts": [5, 5]}}, "do not cover"),
        ({"segmentation": {"size": [150, 200], "counts": "~~~~"}}, "run lengths"),
        ({"segmentation": {**RUNS, "size": [200, 150]}}, "do not cover"),
        ({"segments_info": []}, "panoptic"),
    ],
)
def test_malformed_annotation_is_refused(tmp_path, annotation, message):
    with pytest.raises(InputError, match=f"labels.json.*{message}"):
        read_labels(tmp_path, make_files(**annotation))


@pytest.mark.parametrize(
    ("stems", "expected_splits"),
    [
        (["test_tubes"], ["train"]),
        (["valves"], ["train"]),
        (["annotations/instances_train2017", "annotations/instances_val2017"], ["train", "val"]),
        (["annotations/instances_default", "annotations/instances_Test"], ["train", "test"]),
        (["test_tubes_train", "test_tubes_val"], ["train", "val"]),
        (["annotations", "val"], ["train", "val"]),
    ],
)
def test_split_is_a_whole_file_name(tmp_path, stems, expected_splits):
    actual = summarize_dataset(read_dataset(write_files(tmp_path, make_subset_files(stems))))
    assert actual == {split: {f"{index}.png": []} for index, split in enumerate(expected_splits)}


def test_two_files_without_split_names_are_refused(tmp_path):
    with pytest.raises(InputError, match="name the one to use"):
        read_dataset(write_files(tmp_path, make_subset_files(["main", "holdout"])))


def test_truncated_file_of_one_split_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"train\.json is not valid JSON"):
        read_dataset(write_files(tmp_path, make_subset_files(["val"]) | {"train.json": '{"images": [{'}))


def test_missing_image_is_not_taken_from_another_split(tmp_path):
    files = {f"annotations/{split}.json": make_coco({"a.png": [], "b.png": []}) for split in ("train", "val")}
    files |= {"images/train/a.png": None, "images/train/b.png": None, "images/val/a.png": None}
    dataset = read_dataset(write_files(tmp_path, files))
    assert list(summarize_dataset(dataset)["val"]) == ["a.png"]
    assert "b.png: is listed in" in format_skip_reasons(dataset)


def test_repeated_image_id_is_refused(tmp_path):
    files = make_files()
    files["labels.json"]["images"].append({"id": 0, "file_name": "b.png"})
    with pytest.raises(InputError, match="the same image id"):
        read_labels(tmp_path, files)
