"""YOLO rows, descriptions and directory layouts."""

import shutil
import unicodedata

import pytest
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from support.dataset_exports import BOX, ROW, format_skip_reasons, read_labels, summarize_dataset, write_files

POLYGON = "0 0.55 0.533333 0.85 0.533333 0.85 0.8 0.55 0.8"
EXPECTED = {"a.png": [("bolt", BOX)]}


def make_files(rows=ROW, description="train: images/train"):
    return {"data.yaml": f"{description}\nnames: [bolt]", "images/train/a.png": None, "labels/train/a.txt": rows}


def make_roboflow(prefix, stem, subsets):
    files = {f"{prefix}data.yaml": "train: ../train/images\ntest: ../test/images\nnames: [bolt]"}
    for subset in subsets:
        files |= {f"{prefix}{subset}/images/{stem}.png": None, f"{prefix}{subset}/labels/{stem}.txt": ROW}
    return files


@pytest.mark.parametrize(
    ("row", "key", "has_mask"),
    [
        (f"{ROW} 0.6 0.6 0.8 0.7", "kpt_shape: [2, 2]", False),
        (f"{ROW} 0.6 0.6 2 0 0 0", "kpt_shape: [2, 3]", False),
        (f"{ROW} 0.6 0.6 2 0 0 0 17", "kpt_shape: [2, 3]", False),
        (f"{ROW} 0.6 0.6 2 0.8 0.7 1", "", False),
        (f"{ROW} 0.6 0.6 2.000000", "", False),
        (f"{ROW} 0.93", "", False),
        (f"{ROW} 17", "", False),
        (f"{POLYGON} 17", "", True),
        (f"{POLYGON} 0.55 0.6", "", True),
    ],
)
def test_trailing_values_do_not_change_the_box(tmp_path, row, key, has_mask):
    (label,) = read_labels(tmp_path, make_files(row, f"train: images/train\n{key}"))
    assert label.box == pytest.approx(BOX, abs=0.01)
    assert bool(label.mask) == has_mask


def test_row_that_contradicts_kpt_shape_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 1: expected a box and 6 keypoint values"):
        read_labels(tmp_path, make_files(POLYGON, "train: images/train\nkpt_shape: [2, 3]"))


def test_polygon_is_clipped_to_the_image(tmp_path):
    # The triangle (150, 75), (250, 25), (250, 125) meets the right edge at y = 50 and y = 100.
    (label,) = read_labels(tmp_path, make_files("0 0.75 0.5 1.25 0.166667 1.25 0.833333"))
    assert label.box == pytest.approx((150, 50, 200, 100), abs=1)


@pytest.mark.parametrize(
    ("row", "reason"),
    [(ROW, "repeats line 1"), ("0 0.5 0.5 0 0.1", "has no area"), ("0 1.3 0.5 0.1 0.1", "has no area")],
)
def test_unusable_row_is_skipped(tmp_path, row, reason):
    dataset = read_dataset(write_files(tmp_path, make_files(f"{ROW}\n{row}")))
    assert summarize_dataset(dataset) == {"train": EXPECTED}
    assert f"a.txt: line 2 {reason}" in format_skip_reasons(dataset)


@pytest.mark.parametrize("stem", ["pi%C3%A8ce", unicodedata.normalize("NFD", "pièce"), "PIÈCE", "0a1b2c3d-pièce"])
def test_label_file_with_another_spelling_is_matched(tmp_path, stem):
    assert len(read_labels(tmp_path, {"classes.txt": "bolt", "images/pièce.png": None, f"labels/{stem}.txt": ROW})) == 1


def test_label_file_is_not_shared_with_an_image_in_another_case(tmp_path):
    dataset = read_dataset(write_files(tmp_path, make_files() | {"images/train/A.png": None}))
    assert summarize_dataset(dataset) == {"train": {"A.png": [], **EXPECTED}}


def test_nested_export_takes_no_split_from_its_parent(tmp_path):
    write_files(tmp_path, make_roboflow("", "old", ["train", "test"]) | make_roboflow("v2/", "a", ["train"]))
    dataset = read_dataset(tmp_path / "v2")
    assert summarize_dataset(dataset) == {"train": EXPECTED}
    assert "`test: ../test/images` does not exist" in format_skip_reasons(dataset)


def test_parent_export_reports_a_nested_one(tmp_path):
    dataset = read_dataset(
        write_files(tmp_path, make_roboflow("", "a", ["train"]) | make_roboflow("v2/", "b", ["train"]))
    )
    assert summarize_dataset(dataset) == {"train": EXPECTED}
    assert "v2/train/images/b.png" in format_skip_reasons(dataset)


def test_description_may_lie_in_a_subdirectory(tmp_path):
    write_files(tmp_path, make_files() | {"conf/parts.yaml": "train: ../images/train\nnames: [bolt]"})
    assert summarize_dataset(read_dataset(tmp_path / "conf/parts.yaml")) == {"train": EXPECTED}


def test_copied_export_ignores_the_path_of_its_original(tmp_path):
    write_files(tmp_path / "original", make_files(description=f"path: {tmp_path}/original\ntrain: images/train"))
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    assert read_dataset(tmp_path / "copy").get_evaluation_images()[0].path == tmp_path / "copy/images/train/a.png"


def test_labels_beside_the_target_of_a_symlink_are_found(tmp_path):
    write_files(tmp_path / "storage", make_files())
    write_files(tmp_path / "export", {"data.yaml": "train: linked\nnames: [bolt]"})
    (tmp_path / "export/linked").symlink_to(tmp_path / "storage/images/train")
    assert summarize_dataset(read_dataset(tmp_path / "export")) == {"train": EXPECTED}


@pytest.mark.parametrize("name", ["", "data.yaml"])
def test_mistyped_split_is_refused(tmp_path, name):
    write_files(tmp_path, make_files(description="train: images/trian\nval: images/val") | {"images/val/b.png": None})
    with pytest.raises(InputError, match="images/trian"):
        read_dataset(tmp_path / name)


def test_missing_image_in_a_list_is_skipped(tmp_path):
    files = make_files(description="train: train.txt") | {"train.txt": "images/train/a.png\nimages/val/a.png"}
    dataset = read_dataset(write_files(tmp_path, files))
    assert summarize_dataset(dataset) == {"train": EXPECTED}
    assert "images/val/a.png: is on line 2" in format_skip_reasons(dataset)


def test_custom_subset_is_train_if_there_is_no_other(tmp_path):
    dataset = read_dataset(write_files(tmp_path, make_files(description="test_tubes: ./images/train/")))
    assert summarize_dataset(dataset) == {"train": EXPECTED}


def test_custom_subset_is_skipped_beside_train(tmp_path):
    files = make_files(description="train: images/train\nholdout: images/holdout") | {"images/holdout/b.png": None}
    dataset = read_dataset(write_files(tmp_path, files))
    assert summarize_dataset(dataset) == {"train": EXPECTED}
    assert "b.png: is in the subset `holdout`" in format_skip_reasons(dataset)


@pytest.mark.parametrize(
    ("directory", "split"),
    [("Val", "val"), ("TEST", "test"), ("val2017", "val"), ("test_tubes", "train"), ("valves", "train")],
)
def test_split_is_a_whole_directory_name(tmp_path, directory, split):
    files = {"classes.txt": "bolt", f"images/{directory}/a.png": None, f"labels/{directory}/a.txt": ROW}
    assert summarize_dataset(read_dataset(write_files(tmp_path, files))) == {split: EXPECTED}


def test_each_split_uses_its_own_class_list(tmp_path):
    files = {"train/obj.names": "bolt\nnut", "val/obj.names": "nut\nbolt"}
    for split in ("train", "val"):
        files |= {f"{split}/data/a.png": None, f"{split}/data/a.txt": ROW}
    assert summarize_dataset(read_dataset(write_files(tmp_path, files))) == {
        "train": EXPECTED,
        "val": {"a.png": [("nut", BOX)]},
    }


def test_class_count_that_contradicts_names_is_refused(tmp_path):
    with pytest.raises(InputError, match="states 2 classes, but names has 1"):
        read_labels(tmp_path, make_files(description="train: images/train\nnc: 2"))


def test_two_descriptions_are_refused(tmp_path):
    files = make_files()
    files["a.yaml"] = files["b.yaml"] = files.pop("data.yaml")
    with pytest.raises(InputError, match="name the one to use"):
        read_labels(tmp_path, files)


def test_other_files_in_an_inhand_dataset_are_not_skipped(tmp_path):
    files = make_files(description="train: images/train\ninhand: {format: 1}") | {"masks/train/a.png": None}
    assert read_dataset(write_files(tmp_path, files)).skipped == []
