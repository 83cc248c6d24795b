"""`Detector` and `Detections`, with released weights that find every drawn disc."""

import json
from collections.abc import Sequence

import numpy as np
import pytest
from inhand.shared.datasets.masks import Patch, encode_rle
from inhand.shared.errors import InputError
from inhand.shared.learning.detector import Detection, Detections, Detector
from inhand.shared.learning.foundation_models import MaskPrediction, Sam
from PIL import Image
from support.disc_scenes import PITCH, RELEASED_WEIGHTS, draw_disc_grid

IMAGE = draw_disc_grid(3, 4)[0]


@pytest.fixture(scope="module")
def detector():
    return Detector(str(RELEASED_WEIGHTS))


@pytest.fixture(scope="module")
def detections(detector):
    return detector.detect(IMAGE)


@pytest.fixture
def masked_detections():
    patch = Patch(20, 40, np.ones((30, 50), bool))
    return Detections(
        [Detection("b", patch.box, 0.5, encode_rle(patch, (100, 80)))], np.zeros((80, 100), np.uint8), "ab"
    )


def get_grid_cell(box):
    return box[0] // PITCH, box[1] // PITCH


def test_detect_reproduces_the_released_detections(detections):
    entries = json.loads(RELEASED_WEIGHTS.with_name("detections.json").read_text())
    expected = {get_grid_cell(entry["box"]): (entry["name"], *entry["box"], entry["score"]) for entry in entries}
    assert len(detections) == len(expected) == 12
    for name, box, score, _ in detections:
        assert (name, *box, score) == pytest.approx(expected.pop(get_grid_cell(box)), abs=0.02)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(IMAGE / 255, id="float64"),
        pytest.param((IMAGE / 255).astype(np.float32), id="float32"),
        pytest.param((IMAGE / 255).astype(np.float16), id="float16"),
        pytest.param(np.insert(IMAGE, 3, 255, axis=2), id="rgba"),
        pytest.param(np.asfortranarray(IMAGE), id="column-major"),
        pytest.param(Image.fromarray(IMAGE), id="pil"),
        pytest.param(Image.fromarray(IMAGE).convert("RGBA"), id="pil-rgba"),
    ],
)
def test_detect_gives_the_same_result_for_any_form_of_an_image(detector, detections, source):
    assert detector.detect(source) == detections


@pytest.mark.parametrize("has_alpha", [False, True])
def test_detect_converts_bgr(detector, detections, has_alpha):
    bgr = np.insert(IMAGE[..., ::-1], 3, 255, axis=2) if has_alpha else IMAGE[..., ::-1].copy()
    assert detector.detect(bgr, channel_order="bgr") == detections


def test_detect_reads_a_path_as_rgb_whatever_the_channel_order(detector, detections, tmp_path):
    path = tmp_path / "image.png"
    Image.fromarray(IMAGE).save(path)
    assert detector.detect(path) == detector.detect(str(path), channel_order="bgr") == detections


def test_detect_takes_one_channel_as_grey(detector):
    assert detector.detect(IMAGE[..., :1], min_score=0.01) == detector.detect(IMAGE[..., 0], min_score=0.01)


@pytest.mark.parametrize("combine", [list, tuple, np.stack])
def test_detect_returns_a_list_for_several_images(detector, detections, combine):
    assert detector.detect(combine([IMAGE, np.full_like(IMAGE, 110)])) == [detections, []]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (IMAGE.astype(float), "floats from 0 to 255"),
        (IMAGE / 255 - 0.5, "floats from -0.5 to 0.5"),
        (np.full((8, 8), np.nan), "floats from nan"),
        (IMAGE.astype(np.int64), "dtype int64"),
        (IMAGE > 0, "dtype bool"),
        (IMAGE.transpose(2, 0, 1), r"shape \(3, 120, 160\)"),
        (IMAGE[:0], r"shape \(0, 160, 3\)"),
        (IMAGE.ravel(), r"shape \(57600,\)"),
        (None, "type NoneType"),
        ([[0, 1], [2, 3]], "type list"),
        ("missing.png", "missing.png"),
    ],
)
def test_detect_refuses_what_is_not_an_image(detector, source, message):
    with pytest.raises(InputError, match=message):
        detector.detect(source)


@pytest.mark.parametrize(("name", "value"), [("channel_order", "hsv"), ("min_score", 25), ("max_per_class", 0)])
def test_detect_refuses_an_invalid_option(detector, name, value):
    with pytest.raises(InputError, match=f"{name}='?{value}"):
        detector.detect(IMAGE, **{name: value})


def test_detect_limits_each_class(detector):
    assert detector.detect(IMAGE, max_per_class=2).counts == {"red": 2, "green": 2}


def test_detect_finds_more_than_a_thousand_objects(detector):
    image, objects = draw_disc_grid(33, 33)
    assert len(detector.detect(image)) == len(objects) == 1089


def test_detect_refines_every_detection(monkeypatch):
    monkeypatch.setattr(Sam, "embed_image", lambda *_: [])
    monkeypatch.setattr(Sam, "predict_masks", lambda *_, **__: [MaskPrediction(np.ones((256, 256), np.float32), 1)])
    detections = Detector(RELEASED_WEIGHTS, refine="sam").detect(draw_disc_grid(8, 8)[0])
    assert sum(detection.mask is not None for detection in detections) == 64


def test_detector_refuses_missing_weights():
    with pytest.raises(InputError, match=r"missing\.pt is not a \.pt or \.onnx file"):
        Detector("missing.pt")


def test_detections_are_a_sequence(detections):
    best, *others = detections
    assert isinstance(detections, Sequence)
    assert isinstance(best, Detection)
    assert (detections[0], detections[1:]) == (best, others)


def test_detections_count_each_class(detections):
    assert detections.counts == {"red": 6, "green": 6}


def test_plot_draws_on_a_copy(detections):
    plotted = detections.plot()
    assert (plotted.shape, plotted.dtype) == (IMAGE.shape, np.uint8)
    assert (plotted != IMAGE).any()
    assert np.array_equal(detections.image, draw_disc_grid(3, 4)[0])


@pytest.mark.parametrize("change", [{"name": "a"}, {"score": 0.75}, {"mask": None}])
def test_plot_shows_the_class_score_and_mask(masked_detections, change):
    changed = Detections([masked_detections[0]._replace(**change)], masked_detections.image, "ab")
    assert not np.array_equal(changed.plot(), masked_detections.plot())


def test_plot_returns_rgb_for_bgr_input(detector):
    assert np.array_equal(detector.detect(IMAGE[..., ::-1], channel_order="bgr", min_score=1).plot(), IMAGE)


def test_to_supervision_keeps_boxes_scores_and_classes(detector, detections):
    converted = detections.to_supervision()
    names, boxes, scores, _ = zip(*detections, strict=True)
    np.testing.assert_allclose(converted.xyxy, boxes, rtol=1e-6)
    np.testing.assert_allclose(converted.confidence, scores, rtol=1e-6)
    assert [detector.names[class_id] for class_id in converted.class_id] == list(converted["class_name"]) == list(names)
    assert converted.mask is None


def test_to_supervision_decodes_masks(masked_detections):
    expected = np.zeros((1, 80, 100), bool)
    expected[0, 40:70, 20:70] = True
    assert np.array_equal(masked_detections.to_supervision().mask, expected)


def test_to_supervision_accepts_no_detections(detections):
    assert len(detections[:0].to_supervision()) == 0
