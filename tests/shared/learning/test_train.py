"""The train stage, and the use of the weights that it writes."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.datasets.records import Dataset
from inhand.shared.errors import InputError
from inhand.shared.learning import devices, train
from inhand.shared.learning.detector import Detector
from inhand.shared.learning.inference_metadata import InferenceMetadata
from inhand.shared.learning.settings import ModelSettings
from inhand.shared.learning.training_crops import CropSampler
from inhand.shared.learning.ultralytics_backend.upstream import YOLO, configure_upstream
from PIL import Image
from pycocotools import mask as coco_mask
from support.disc_scenes import write_disc_cutouts, write_disc_dataset

SHORT_EPOCHS = ["model=small", "model.windows=640", "model.batch=8"]
TINY_SETTINGS = ModelSettings(epochs=1, window=64, windows=4, batch=4)


class ResumedTraining(NamedTuple):
    directory: Path
    summary: dict
    metrics_before_kill: str
    weights: Path


class SemanticTraining(NamedTuple):
    class_names: list[str]
    data: Path
    summary: dict


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    cutouts = write_disc_cutouts(directory / "discs")
    execute("synth", [f"cutouts={cutouts}", f"out={directory / 'data'}", "images=60", "size=[250,170]", "count=[4,10]"])
    return directory / "data"


@pytest.fixture(scope="module")
def val_image(data):
    return read_dataset(data).get_evaluation_images()[0]


@pytest.fixture(scope="module")
def resumed(data, tmp_path_factory):
    """A training that was killed after its first epoch and run again. Its weights were then moved and renamed."""
    directory = tmp_path_factory.mktemp("resumed") / "train"
    overrides = [f"data={data}", f"out={directory}", *SHORT_EPOCHS, "epochs=5", "model.window=96", "workers=1"]
    with subprocess.Popen([Path(sys.executable).with_name("inhand"), "train", *overrides]) as process:
        while not (directory / "training/weights/last.pt").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    metrics_before_kill = (directory / "training/results.csv").read_text()
    summary = execute("train", overrides)
    weights = (directory / "weights.pt").rename(directory.parent / "my model.pt")
    return ResumedTraining(directory, summary, metrics_before_kill, weights)


@pytest.fixture(scope="module")
def scores(resumed, data, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("eval")
    return execute("eval", [f"weights={resumed.weights}", f"data={data}", "darken=[0.8]", f"out={output_directory}"])


def test_train_resumes_after_a_kill(resumed):
    assert len(resumed.summary["val_map50"]) == 5
    assert (resumed.directory / "training/results.csv").read_text().startswith(resumed.metrics_before_kill)


def test_weights_contain_no_local_paths(resumed):
    assert str(resumed.directory.parents[1]).encode() not in resumed.weights.read_bytes()


def test_weights_detect_the_discs(scores):
    assert scores["map50"] > 0.9


def test_weights_tolerate_dark_images(scores):
    assert scores["darkened"]["80%"]["map50"] > 0.95 * scores["map50"]


def test_weights_have_recalibrated_batch_norm(resumed, data):
    first_layer = YOLO(resumed.weights).model.model[0]
    dataset = read_dataset(data)
    sampler = CropSampler(dataset.splits["train"], dataset.names, ModelSettings(), InferenceMetadata(), augment=True)
    crops = torch.from_numpy(np.stack([sampler.sample_crop(1, index).image for index in range(400)]))
    with torch.no_grad():
        means = first_layer.conv(crops.permute(0, 3, 1, 2) / 255).mean((0, 2, 3))
    assert ((first_layer.bn.running_mean - means).abs() < 0.15 * first_layer.bn.running_var.sqrt()).all()


def test_eval_agrees_with_ultralytics_val(resumed, scores, data, tmp_path):
    with configure_upstream():
        expected = YOLO(resumed.weights).val(data=data / "data.yaml", imgsz=256, plots=False, project=tmp_path)
    assert scores["map50"] == pytest.approx(expected.box.map50, abs=0.04)  # inhand pads where ultralytics resizes


def test_detector_agrees_with_ultralytics_predict(resumed, val_image):
    with configure_upstream():
        expected = YOLO(resumed.weights).predict(val_image.path, imgsz=256)[0]
    assert abs(len(Detector(resumed.weights).detect(val_image.path)) - len(expected.boxes)) <= 2


def test_detect_command_finds_the_objects_in_a_directory(resumed, data, val_image, tmp_path):
    execute("detect", [f"weights={resumed.weights}", f"source={data / 'images/val'}", f"out={tmp_path}"])
    entries = json.loads((tmp_path / "detections.json").read_text())[str(val_image.path)]
    assert abs(len(entries) - len(val_image.labels)) <= 2


def test_detect_command_refines_boxes_to_discs_with_sam(resumed, val_image, tmp_path):
    overrides = [f"weights={resumed.weights}", f"source={val_image.path}", "refine=sam", f"out={tmp_path}"]
    (entries,) = json.loads(Path(execute("detect", overrides)["detections"]).read_text()).values()
    boxes = np.array([entry["box_xyxy"] for entry in entries])
    mask_areas = np.array([coco_mask.area(entry["segmentation"]) for entry in entries])
    assert np.median(mask_areas / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)) == pytest.approx(np.pi / 4, abs=0.12)


@pytest.fixture(scope="module", params=[["red"], ["green", "red"]], ids=["one class", "two classes"])
def semantic(request, tmp_path_factory):
    """A semantic model trained on two datasets, one of which has a comma in its path."""
    directory = tmp_path_factory.mktemp("semantic")
    cutouts = write_disc_cutouts(directory / "discs", request.param)
    paths = [directory / "a", directory / "b, c"]
    for seed, path in enumerate(paths):
        overrides = [f"cutouts={cutouts}", "images=30", "size=[160,128]", "count=[2,5]", "task=semantic"]
        execute("synth", [*overrides, f"seed={seed}", f"out={path}"])
    overrides = [*(f"data={path}" for path in paths), *SHORT_EPOCHS, "epochs=4", f"out={directory / 'train'}"]
    return SemanticTraining(request.param, paths[0], execute("train", overrides))


def test_train_takes_the_semantic_task_from_its_datasets(semantic):
    assert (semantic.summary["task"], semantic.summary["images"]) == ("semantic", 60)


def test_eval_scores_a_semantic_model_by_iou(semantic, tmp_path):
    overrides = [f"weights={semantic.summary['weights']}", f"data={semantic.data}", f"out={tmp_path}"]
    assert execute("eval", overrides)["iou"] > 0.8


@pytest.mark.parametrize("is_exported", [False, True])
def test_detector_reproduces_a_semantic_class_map(semantic, tmp_path, is_exported):
    weights = semantic.summary["weights"]
    if is_exported:
        weights = execute("export", [f"weights={weights}", f"out={tmp_path}"])["weights"]
    expected = np.array(Image.open(semantic.data / "masks/val/000000.png"))
    actual = np.zeros_like(expected)
    for detection in Detector(weights).detect(semantic.data / "images/val/000000.jpg"):
        actual[coco_mask.decode(detection.mask) > 0] = 1 + semantic.class_names.index(detection.name)
    assert (actual == expected)[(actual | expected) > 0].mean() > 0.75


@pytest.fixture(scope="module")
def stopped_early(data, tmp_path_factory):
    """The output directory, overrides and validation scores of a training with `model.stop_at`."""
    directory = tmp_path_factory.mktemp("stopped")
    overrides = [f"data={data}", f"out={directory}", *SHORT_EPOCHS, "epochs=30", "model.stop_at=0.6"]
    return directory, overrides, execute("train", overrides)["val_map50"]


def test_train_stops_at_the_target_score(stopped_early):
    *_, validation_scores = stopped_early
    assert len(validation_scores) < 10
    assert validation_scores[-1] >= 0.6


def test_train_does_not_resume_past_the_target_score(stopped_early):
    directory, overrides, validation_scores = stopped_early
    record = json.loads((directory / "stage.json").read_text())
    del record["result"]  # as if it was killed after its last epoch
    (directory / "stage.json").write_text(json.dumps(record))
    assert execute("train", overrides)["val_map50"] == validation_scores


def test_train_has_similar_losses_in_bfloat16_and_float32(data, tmp_path, monkeypatch):
    def measure_box_losses(use_bfloat16):
        monkeypatch.setattr(devices, "has_bfloat16", lambda _: use_bfloat16)
        stage = train.train_model([data], tmp_path / str(use_bfloat16), TINY_SETTINGS.model_copy(update={"epochs": 2}))
        with (stage.path / "training/results.csv").open() as file:
            return [float(row["train/box_loss"]) for row in csv.DictReader(file)]

    expected = measure_box_losses(False)
    actual = measure_box_losses(True)
    assert actual != expected
    assert actual == pytest.approx(expected, rel=0.2)


@pytest.fixture(scope="module", params=["yolov5n.yaml", "yolo26n.yaml", "rtdetr-l.yaml"])
def stock_model(request, data, val_image, tmp_path_factory):
    """The weights of a briefly trained ultralytics architecture, and all its detections in `val_image`."""
    overrides = [f"model={request.param}", "epochs=1", "model.window=160", "model.windows=8", "model.batch=4"]
    weights = execute("train", [f"data={data}", f"out={tmp_path_factory.mktemp('stock')}", *overrides])["weights"]
    return weights, Detector(weights).detect(val_image.path, min_score=0)


def test_stock_model_detects_within_the_image(stock_model):
    _, detections = stock_model
    assert detections
    assert all(name in ("red", "green") and 0 <= box[0] <= box[2] <= 250 for name, box, *_ in detections)


def test_stock_model_keeps_its_scores_when_exported(stock_model, val_image, tmp_path):
    weights, expected = stock_model
    exported = execute("export", [f"weights={weights}", f"out={tmp_path}"])["weights"]
    assert Detector(exported).detect(val_image.path, min_score=0)[0].score == pytest.approx(expected[0].score, rel=0.01)


@pytest.mark.parametrize("name", ["missing.pt", "yolo99n.yaml"])
def test_train_names_an_unknown_model(data, tmp_path, name):
    with pytest.raises(InputError, match=name):
        execute("train", [f"data={data}", f"out={tmp_path / 'train'}", f"model={name}"])


@pytest.mark.parametrize("device", ["mps", "7", "cuda"])
def test_train_refuses_an_unavailable_device_before_any_stage(data, tmp_path, monkeypatch, device):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=f"no device {device}"):
        execute("train", [f"data={data}", f"device={device}", f"out={tmp_path / 'out'}"])
    assert not (tmp_path / "out/stage.json").exists()


@pytest.mark.parametrize("split", ["train", "val"])
def test_train_reports_crowds_in_the_only_split(tmp_path, split):
    labels_path = write_disc_dataset(tmp_path / "data" / split, [1, 2]) / "labels.json"
    content = json.loads(labels_path.read_text())
    content["annotations"][0]["iscrowd"] = 1
    labels_path.write_text(json.dumps(content))
    assert read_dataset(tmp_path / "data").splits[split]
    (skipped,) = train.train_model([tmp_path / "data"], tmp_path / "out", TINY_SETTINGS).result["skipped"]
    assert "iscrowd" in skipped["reason"]


def test_train_refuses_a_dataset_with_only_a_test_split(tmp_path):
    write_disc_dataset(tmp_path / "data/test", [1, 2])
    with pytest.raises(InputError, match="only a test split"):
        train.train_model([tmp_path / "data"], tmp_path / "out", TINY_SETTINGS)


def test_train_does_not_blame_a_test_split_for_an_empty_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "read_dataset", lambda _: Dataset(["red"], {"train": [], "test": []}))
    with pytest.raises(InputError, match="has no images in a train or val split"):
        train.train_model([tmp_path / "data"], tmp_path / "out", TINY_SETTINGS)
