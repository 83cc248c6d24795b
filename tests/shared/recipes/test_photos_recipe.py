"""The photos recipe end to end with masks, and the use of its weights."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.learning.detector import Detector
from inhand.shared.learning.ultralytics_backend import loading
from inhand.shared.learning.ultralytics_backend.architecture import initialize_backbone
from inhand.shared.runtime.model_hub import fetch_model_directory
from PIL import Image
from pycocotools import mask as coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors.torch import load_file
from support.photos import compute_mask_iou, draw_part_photo
from support.truth import ROOT, find_real_data

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
QUICK = ["model.frame=160", "model.window=128", "model.batch=8"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("run")
    (root / "photos/plate").mkdir(parents=True)
    (root / "scenes").mkdir()
    for seed in range(3):
        Image.fromarray(draw_part_photo(seed)[0]).save(root / f"photos/plate/{seed}.jpg", quality=95)
    content = {"categories": [{"id": 1, "name": "plate"}], "images": [], "annotations": []}
    for seed in range(10, 20):
        image, alpha = draw_part_photo(seed)
        Image.fromarray(image).save(root / f"scenes/{seed}.jpg")
        rle = coco.encode(np.asfortranarray(alpha // 128))
        content["images"].append({"id": seed, "file_name": f"{seed}.jpg"})
        shape = {"bbox": coco.toBbox(rle).tolist(), "segmentation": {**rle, "counts": rle["counts"].decode()}}
        content["annotations"].append({"image_id": seed, "category_id": 1, **shape})
    (root / "scenes/labels.json").write_text(json.dumps(content))
    overrides = [f"photos={root / 'photos'}", f"test={root / 'scenes'}", "task=segment", "images=300", "size=[256,256]"]
    return root, execute("run", [*overrides, *QUICK, "epochs=2", "model.windows=640", f"out={root / 'out'}"])


def test_photos_recipe_scores_match_pycocotools(run):
    root, summary = run
    assert summary["mask_map50"] > 0.8
    for kind, prefix in (("bbox", ""), ("segm", "mask_")):
        truth = COCO(root / "out/truth.json")
        evaluation = COCOeval(truth, truth.loadRes(str(root / "out/predictions.json")), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        assert (summary[f"{prefix}map50_95"], summary[f"{prefix}map50"]) == pytest.approx(
            evaluation.stats[:2], abs=1e-3
        )
    assert "<polygon" in (root / "out/report.html").read_text()


def test_eval_scores_darkened_images(run, tmp_path):
    overrides = [f"weights={run[1]['weights']}", f"data={run[0] / 'out/truth.json'}", "darken=[0,1]", f"out={tmp_path}"]
    summary = execute("eval", overrides)
    assert summary["darkened"]["0%"]["mask_map50"] == summary["mask_map50"] > 0.8
    assert summary["darkened"]["100%"]["map50"] < 0.1


def test_mask_is_in_input_image_pixels(run):
    image, alpha = (np.kron(array, np.ones((5, 5, 1)[: array.ndim], np.uint8)) for array in draw_part_photo(30))
    detection = Detector(run[1]["weights"]).detect(image, min_score=0.05)[0]
    assert compute_mask_iou(coco.decode(detection.mask) > 0, alpha > 127) > 0.75


def test_onnx_export_matches_checkpoint(run, tmp_path, monkeypatch):
    root, summary = run
    exported = Path(execute("export", [f"weights={summary['weights']}", f"out={tmp_path}"])["weights"])
    assert not list((root / "out").glob("*.onnx"))
    assert str(root).encode() not in exported.read_bytes()
    for image in (draw_part_photo(30)[0], np.rot90(draw_part_photo(31)[0])[100:].copy()):
        expected, actual = (
            Detector(path).detect(image, min_score=0.05) for path in (Path(summary["weights"]), exported)
        )
        assert len(expected) == len(actual) > 0
        for a, b in zip(expected, actual, strict=True):
            assert (a.name, *a.box, a.score) == pytest.approx((b.name, *b.box, b.score), abs=0.01)
            assert coco.iou([a.mask], [b.mask], [0]) > 0.995

    # The manual's example, with no inhand.
    (tmp_path / "runs/export").mkdir(parents=True)
    exported.rename(tmp_path / "runs/export/weights.onnx")
    Image.fromarray(image).save(tmp_path / "photo.jpg", quality=100)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(next(block for block in blocks if "onnxruntime" in block), scope := {})
    assert scope["box"] == pytest.approx(expected[0].box, abs=3)


def test_onnx_runtime_telemetry_is_disabled(run, tmp_path):
    exported = execute("export", [f"weights={run[1]['weights']}", f"out={tmp_path / 'export'}"])["weights"]
    (home := tmp_path / "home").mkdir()
    overrides = ["detect", f"weights={exported}", f"source={run[0] / 'scenes'}", f"out={tmp_path / 'detections'}"]
    subprocess.run([Path(sys.executable).with_name("inhand"), *overrides], env={"HOME": str(home)}, check=True)
    # With it on, onnxruntime keeps an id for the machine and a queue of events there.
    assert not [path for path in home.rglob("*") if "microsoft" in path.name.lower() or "onnx" in path.name.lower()]
    detections = json.loads((tmp_path / "detections/detections.json").read_text())
    assert all(coco.area(entry["segmentation"]) for entries in detections.values() for entry in entries)


def test_training_keeps_frozen_blocks(run):
    trained = loading.load_model(run[1]["weights"]).model
    fresh = loading.load_model("pretrained").model
    initialize_backbone(fresh, BACKBONE)
    for block_index, is_frozen in ((6, True), (7, False)):
        pairs = zip(*(model.model[0].m[block_index].state_dict().values() for model in (trained, fresh)), strict=True)
        assert all(torch.allclose(a.float(), b.float(), 2e-3, 1e-4) for a, b in pairs) == is_frozen


@pytest.mark.skipif(not find_real_data("parcels"), reason="INHAND_TEST_DATA does not name the real data")
def test_backbone_classifies_imagenet():
    network = loading.load_model("pretrained").model.eval()
    upstream = load_file(fetch_model_directory(BACKBONE, "") / "model.safetensors")
    initialize_backbone(network, BACKBONE)
    bear = Image.open(next(find_real_data("parcels/distractors").glob("teddy*"))).resize((224, 224))
    pixels = np.array(Image.alpha_composite(Image.new("RGBA", bear.size, "grey"), bear))[..., :3]
    with torch.no_grad():
        maps = network.model[0](torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)[-1]
        norm = (upstream[f"blocks.6.0.bn1.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        maps = torch.nn.functional.batch_norm(torch.conv2d(maps, upstream["blocks.6.0.conv.weight"]), *norm)
        pooled = torch.nn.functional.hardswish(maps).mean((0, 2, 3))
        hidden = torch.nn.functional.hardswish(
            upstream["conv_head.weight"][..., 0, 0] @ pooled + upstream["conv_head.bias"]
        )
    assert (upstream["classifier.weight"] @ hidden + upstream["classifier.bias"]).argmax() == 850  # teddy bear


@pytest.mark.skipif(not find_real_data("untidy-yolo"), reason="INHAND_TEST_DATA does not name the real data")
@pytest.mark.parametrize("task", ["detect", "segment"])
def test_real_yolo_export_trains_and_scores(tmp_path, task):
    data = f"data={find_real_data('untidy-yolo')}"
    trained = execute("train", [data, f"task={task}", *QUICK, "epochs=1", "model.windows=16", f"out={tmp_path / 'a'}"])
    scored = execute("eval", [data, f"weights={trained['weights']}", f"out={tmp_path / 'b'}"])
    assert (trained["images"], scored["images"], "mask_map50" in scored) == (50, 50, task == "segment")
    assert scored["scored_on"].endswith("trained on 40")


def test_bad_input_is_refused_before_cutting(run, tmp_path):
    photos = f"photos={run[0] / 'photos'}"
    out = f"out={tmp_path / 'out'}"
    for overrides, message in [
        (["recipe=photos"], "Give one of photos="),
        ([photos, "synth=rack"], "no rack"),
        ([photos, f"backgrounds={tmp_path / 'none'}"], "holds no images"),
        ([photos, f"test={tmp_path}"], "is no dataset"),
        ([f"labelled={run[0] / 'scenes'}", f"test={run[0] / 'scenes'}"], "both in test= and among"),
        ([photos, "recipe=tubes"], "does nothing in recipe=tubes"),
    ]:
        with pytest.raises(InputError, match=message):
            execute("run", [*overrides, out])
    assert not (tmp_path / "out").exists()
