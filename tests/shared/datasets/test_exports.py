"""Every tool's export layout gives the same dataset, and each unused file is reported."""

import json
from pathlib import Path

import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.reader import compute_dataset_fingerprint, read_dataset
from inhand.shared.errors import InputError
from support.dataset_exports import (
    BOX,
    EXPORTERS,
    NAMES,
    ROW,
    format_skip_reasons,
    get_stem,
    list_images,
    make_coco,
    make_labelme,
    make_voc,
    summarize_dataset,
    write_files,
)

STEMS = ["a", "test_tube", "IMG 0001", "pièce", "v1.2", "000007", "train"]
COCO = make_coco({"a.png": [("bolt", BOX)]})


def generate_splits(rng):
    """File names repeat across splits, with different labels."""

    def generate_object():
        x, y, width, height = rng.integers((0, 0, 4, 4), (150, 100, 50, 50)).tolist()
        return NAMES[rng.integers(2)], (x, y, x + width, y + height)

    return {
        split: {
            f"{stem}.png": [generate_object() for _ in range(rng.integers(1, 4))]
            for stem in rng.choice(STEMS, 4, replace=False)
        }
        for split in ("train", "val", "test")
    }


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_export_is_read_exactly(tmp_path, exporter):
    splits = generate_splits(np.random.default_rng(0))
    dataset = read_dataset(write_files(tmp_path, EXPORTERS[exporter](splits)))
    assert summarize_dataset(dataset) == splits
    assert dataset.names == NAMES
    assert dataset.skipped == []


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_export_is_read_through_symlinks_in_a_wrapper_directory(tmp_path, exporter):
    splits = generate_splits(np.random.default_rng(1))
    root = write_files(tmp_path / "download/export", EXPORTERS[exporter](splits))
    for index, directory in enumerate({path.parent for path in root.rglob("*.png")}):
        directory.rename(tmp_path / f"storage{index}")
        directory.symlink_to(tmp_path / f"storage{index}")
    dataset = read_dataset(tmp_path / "download")
    assert summarize_dataset(dataset) == splits
    assert dataset.skipped == []


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_every_image_and_label_file_is_used_or_skipped(tmp_path, exporter, seed):
    rng = np.random.default_rng([seed, list(EXPORTERS).index(exporter)])
    splits = generate_splits(rng)
    write_files(tmp_path, EXPORTERS[exporter](splits))
    images = sorted(tmp_path.rglob("*.png"))
    deleted, damaged, neighbour = (images[index] for index in rng.choice(len(images), 3, replace=False))
    deleted.unlink()
    damaged.write_bytes(b"not an image")
    orphans = {"orphan.txt": ROW, "lost.xml": make_voc("lost.png", []), "gone.json": make_labelme("gone.png", [])}
    write_files(neighbour.parent, {"stray.png": None, **orphans})
    write_files(tmp_path, {"previews/sheet.png": None})

    dataset = read_dataset(tmp_path)

    used = {image.path for split_images in dataset.splits.values() for image in split_images}
    skipped = {Path(entry["file"]) for entry in dataset.skipped}
    assert used.isdisjoint(skipped)
    assert set(tmp_path.rglob("*.png")) <= used | skipped
    assert {damaged, *(neighbour.parent / name for name in orphans)} <= skipped
    actual = summarize_dataset(dataset)
    lost = [name for split, name, objects in list_images(splits) if actual[split].get(name) != objects]
    assert sorted(lost) == sorted([deleted.name, damaged.name])
    assert any(get_stem(deleted.name) in path.name for path in skipped - {damaged})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("_annotations.createml.json", [{"image": "a.png", "annotations": []}], "CreateML"),
        ("annotations/default.json", {"items": [], "categories": {}}, "Datumaro"),
        ("labels.json", {"classes": [], "labels": {}}, "FiftyOne"),
        ("project.json", [{"image": "a.png", "annotator": 1, "annotation_id": 1}], "JSON-MIN"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "CSV"),
        ("_annotations.txt", "a.png 1,2,30,40,0 5,6,70,80,1\n", "Keras"),
        ("labelTxt/a.txt", "1 2 30 2 30 40 1 40 bolt 0\n", "DOTA"),
        ("label_2/a.txt", "Car 0.0 0 -1 1 2 30 40 1 1 1 1 1 1 1\n", "KITTI"),
        ("annotations.xml", "<annotations><track/></annotations>", "CVAT for video"),
        ("a.xml", "<annotation><imagesize/></annotation>", "LabelMe 3.0"),
        ("export.zip", b"PK", "extract it"),
        ("SegmentationClass/a.png", None, "segmentation masks"),
        ("a.xml", "<annotation>", "not valid XML"),
        ("notes.txt", "taken on Monday", "no dataset"),
    ],
)
def test_unsupported_format_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write_files(tmp_path, {"a.png": None, name: content}))


@pytest.mark.parametrize("labels", [{"labels.json": COCO}, {"classes.txt": "bolt", "labels/a.txt": ROW}])
def test_unrelated_files_are_ignored(tmp_path, labels):
    files = {"camera.yaml": "names: [left, right]", "config.yml": "train: data/train", "camera.json": {"fx": 300}}
    dataset = read_dataset(write_files(tmp_path, {"images/a.png": None, **labels, **files}))
    assert summarize_dataset(dataset) == {"train": {"a.png": [("bolt", BOX)]}}
    assert dataset.skipped == []


def test_description_without_rows_does_not_hide_other_labels(tmp_path):
    files = {"images/a.png": None, "labels.json": COCO, "data.yaml": "train: images\nnames: [bolt]"}
    assert summarize_dataset(read_dataset(write_files(tmp_path, files))) == {"train": {"a.png": [("bolt", BOX)]}}


def test_output_directory_inside_a_dataset_is_not_input(tmp_path):
    write_files(tmp_path, {"a.png": None, "labels.json": COCO})
    expected = compute_dataset_fingerprint(read_dataset(tmp_path))
    write_files(tmp_path, {"out/.inhand-files": "", "out/bolt/a.png": None, "out/truth.json": COCO})
    assert compute_dataset_fingerprint(read_dataset(tmp_path)) == expected


def test_image_labelled_only_in_another_format_is_not_empty(tmp_path):
    files = {"classes.txt": "bolt", "a.png": None, "a.txt": ROW, "b.png": None, "b.xml": make_voc("b.png", [])}
    dataset = read_dataset(write_files(tmp_path, files))
    assert list(summarize_dataset(dataset)["train"]) == ["a.png"]
    assert "b.xml is Pascal VOC XML" in format_skip_reasons(dataset)


def cut_coco(tmp_path, annotations):
    content = make_coco({"a.png": [], "b.png": []})
    content["annotations"] = [{"category_id": 1, "image_id": 0, **entry} for entry in annotations]
    write_files(tmp_path / "export", {"a.png": None, "b.png": None, "c.png": None, "labels.json": content})
    execute("cut", [f"labelled={tmp_path / 'export'}", f"out={tmp_path / 'out'}", "workers=1"])
    return json.loads((tmp_path / "out/summary.json").read_text())


def test_cut_lists_unused_images_and_crowds_in_its_summary(tmp_path):
    polygon = {"segmentation": [[110, 80, 170, 80, 170, 120, 110, 120]]}
    summary = cut_coco(tmp_path, [polygon, {"bbox": [1, 2, 30, 40], "iscrowd": 1}])
    assert summary["cutouts"] == {"bolt": 1}
    assert sorted(Path(entry["file"]).name for entry in summary["skipped"]) == ["a.png", "b.png", "c.png"]


def test_cut_refuses_only_crowds_by_name(tmp_path):
    with pytest.raises(InputError, match="iscrowd"):
        cut_coco(tmp_path, [{"bbox": [1, 2, 30, 40], "iscrowd": 1}])
