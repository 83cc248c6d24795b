"""Reading datasets with the irregularities of real exports: other machines' paths, encodings and damaged files."""

import json
from pathlib import Path

import numpy as np
import pytest
from inhand.shared.datasets.reader import read_dataset, validate_images
from inhand.shared.errors import InputError
from PIL import Image
from support.truth import find_real_data


@pytest.fixture
def export(tmp_path):
    """A YOLO export from Windows, with a byte order mark, a missing train split and an image without labels."""
    for name in ("valid/images", "valid/labels"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("a.JPG", "unlabelled.png"):
        Image.new("RGB", (200, 100)).save(tmp_path / "valid/images" / name)
    (tmp_path / "valid/labels/a.txt").write_bytes(b"\xef\xbb\xbf1 0.5 0.5 0.2 0.4\r\n\r\n0 0.1 0.1 0.3 0.1 0.2 0.6\r\n")
    description = "path: C:\\me\ntrain: ../train/images\nval: ../valid/images\nnames: [no, cap]\n"
    (tmp_path / "data.yaml").write_text(description)
    return tmp_path


@pytest.fixture
def roboflow_coco_dataset(tmp_path):
    annotation = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}
    content = {
        "categories": [
            {"id": 0, "name": "parts", "supercategory": "none"},
            {"id": 1, "name": "e\u0301crou", "supercategory": "parts"},
        ],
        "images": [{"id": 1, "file_name": "C:\\me\\a.jpg", "width": 200, "height": 100}],
        "annotations": [annotation, {**annotation, "iscrowd": 1}],
    }
    for split in ("train", "valid"):
        (tmp_path / split).mkdir()
        Image.new("RGB", (200, 100)).save(tmp_path / split / "a.jpg")
        (tmp_path / split / "_annotations.coco.json").write_text(json.dumps(content))
    return read_dataset(tmp_path)


def read_images(path):
    return read_dataset(path).get_evaluation_images()


def write_coco_file(export, boxes=(), images=({"id": 0, "file_name": "a.JPG"},)):
    annotations = [{"image_id": 0, "category_id": 7, "bbox": box} for box in boxes]
    path = export / "valid/labels.json"
    path.write_text(
        json.dumps({"categories": [{"id": 7, "name": "cap"}], "images": images, "annotations": annotations})
    )
    return path


def write_dataset_without_class_list(root, row):
    for name in ("images", "labels"):
        (root / name).mkdir()
    Image.new("RGB", (100, 50)).save(root / "images/a.jpg")
    (root / "labels/a.txt").write_text(row)
    return root


def test_yolo_boxes_and_polygons_are_read(export):
    labels = read_images(export)[0].labels
    actual = [(label.name, np.rint(label.box).tolist()) for label in labels]
    assert actual == [("cap", [80, 30, 120, 70]), ("no", [20, 10, 60, 60])]


def test_yolo_image_without_label_file_has_no_objects(export):
    _, unlabelled = read_images(export)
    assert unlabelled.labels == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2"),
        ("0 50 50 10 10", "from 0 to 1"),
        ("0 0,5 0,5 0,1 0,1", "0,5"),
        ("0 0.5", "box"),
    ],
)
def test_malformed_yolo_row_is_refused_with_line_number(export, row, message):
    (export / "valid/labels/a.txt").write_text(f"\n{row}")
    with pytest.raises(InputError, match=f"a.txt, line 2: .*{message}"):
        read_dataset(export)


def test_coco_file_without_image_sizes_is_read(export):
    (image,) = read_images(write_coco_file(export, [[1, 2, 3, 4]]))
    assert image.size == (200, 100)
    assert image.labels == [("cap", (1, 2, 4, 6), 1, None)]


def test_coco_class_names_are_normalized_without_project_title(roboflow_coco_dataset):
    assert roboflow_coco_dataset.names == ["écrou"]


def test_coco_valid_directory_is_evaluation_split(roboflow_coco_dataset):
    (image,) = roboflow_coco_dataset.get_evaluation_images()
    assert image.path.parent.name == "valid"


def test_coco_crowds_are_separate_from_labels(roboflow_coco_dataset):
    (image,) = roboflow_coco_dataset.get_evaluation_images()
    assert len(image.labels) == 1
    assert len(image.crowds) == 1


@pytest.mark.parametrize("box", [[float("nan"), 2, 3, 4], [1, 2, -3, 4]])
def test_invalid_coco_box_is_refused(export, box):
    with pytest.raises(InputError, match="the box"):
        read_dataset(write_coco_file(export, [box]))


def test_image_rotated_after_labelling_is_skipped(export):
    images = [{"id": 0, "file_name": "a.JPG", "width": 100, "height": 200}, {"id": 1, "file_name": "unlabelled.png"}]
    dataset = read_dataset(write_coco_file(export, images=images))
    assert [image.path.name for image in dataset.get_evaluation_images()] == ["unlabelled.png"]
    assert "200×100 when upright" in dataset.skipped[0]["reason"]


@pytest.mark.parametrize("entry", ["val.txt", "C:\\me\\set\\valid\\images", "/home/me/set/valid/images"])
def test_split_may_be_list_file_or_path_from_another_machine(export, entry):
    (export / "val.txt").write_text("./valid/images/a.JPG\r\n")
    (export / "data.yaml").write_text(f"val: '{entry}'\nnames: [no, cap]")
    assert len(read_images(export)[0].labels) == 2


def test_label_files_beside_images_use_class_list(tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.b.jpg")
    (tmp_path / "a.b.txt").write_text("1 0.5 0.5 0.2 0.4\n" * 2)
    (tmp_path / "classes.txt").write_text("nut\nlong bolt\n")
    assert [label.name for label in read_images(tmp_path)[0].labels] == ["long bolt"]


def test_validate_images_skips_damaged_files(export):
    truncated = export / "valid/images/truncated.jpg"
    Image.effect_noise((200, 100), 50).save(truncated)
    truncated.write_bytes(truncated.read_bytes()[:2000])
    (export / "valid/images/empty.jpg").touch()
    dataset = validate_images(read_dataset(export))
    assert len(dataset.get_evaluation_images()) == 2
    assert sorted(Path(entry["file"]).name for entry in dataset.skipped) == ["data.yaml", "empty.jpg", "truncated.jpg"]


@pytest.mark.skipif(not find_real_data("untidy-yolo"), reason="INHAND_TEST_DATA does not name the real data")
def test_real_export_is_read_completely():
    root = find_real_data("untidy-yolo")
    images = validate_images(read_dataset(root)).get_evaluation_images()
    row_count = sum(len(set(filter(None, path.read_text().splitlines()))) for path in root.rglob("*.txt"))
    assert len(images) == 50
    assert sum(len(image.labels) for image in images) == row_count


def test_whitespace_in_class_names_is_normalized(export):
    (export / "data.yaml").write_text("val: valid/images\nnames:\n  0: long\xa0bolt\n  1: ' cap '")
    assert read_dataset(export).names == ["long bolt", "cap"]


def test_empty_class_name_is_refused(export):
    (export / "data.yaml").write_text("val: valid/images\nnames:\n  0: bolt\n  1:")
    with pytest.raises(InputError, match="no name"):
        read_dataset(export)


def test_dataset_without_class_list_has_one_unnamed_class(tmp_path):
    (image,) = read_images(write_dataset_without_class_list(tmp_path, "0 0.5 0.5 0.2 0.4\n"))
    assert [(label.name, label.box) for label in image.labels] == [("", (40, 15, 60, 35))]


def test_second_class_without_class_list_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"list them in classes\.txt"):
        read_dataset(write_dataset_without_class_list(tmp_path, "1 0.5 0.5 0.2 0.4\n"))
