"""Labelling with the invisible marker, against the paint maps that the frames were rendered from."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.marker.segmentation import segment_paints
from inhand.shared.cutouts.marker.settings import MarkerSettings
from inhand.shared.cutouts.record import RejectedError, read_cutouts
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from support.marker import MarkerScene, measure_real_pair_ious, read_grey_image
from support.photos import compute_mask_iou
from support.truth import find_real_data


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{"dark": True}, {}, {"shake_px": 12}], ids=["dark", "ambient", "moving"])
def test_segment_paints_finds_each_paint_but_not_paper(seed, options):
    scene = MarkerScene(seed, ("red", "green"))
    regular, true_map = scene.render_frame(uv=False, **options)
    uv, _ = scene.render_frame(uv=True, **options)
    paint_map = segment_paints(regular, uv, MarkerSettings(paints={"red": "a", "green": "b"}))
    assert min(compute_mask_iou(paint_map == number, true_map == number) for number in (1, 2)) > 0.95


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("uv_states", [(False, False), (True, True), (True, False)])
@pytest.mark.parametrize("seed", range(4))
def test_segment_paints_rejects_wrong_lighting(uv_states, dark, seed):
    scene = MarkerScene(seed)
    frames = [scene.render_frame(uv, dark, shake_px=5)[0] for uv in uv_states]
    with pytest.raises(RejectedError):
        segment_paints(*frames, MarkerSettings())


def test_segment_paints_rejects_motion_between_two_uv_frames():
    scene = MarkerScene(0)
    first_frame, _ = scene.render_frame(uv=True)
    for layer in (scene.albedo, scene.fluorescence):
        layer[170:390, 200:430] = np.roll(layer[170:390, 200:430], 9, axis=1)
    second_frame, _ = scene.render_frame(uv=True)
    with pytest.raises(RejectedError, match=r"fades|nothing glows"):
        segment_paints(first_frame, second_frame, MarkerSettings())


def test_segment_paints_rejects_frames_of_different_scenes():
    regular, _ = MarkerScene(0).render_frame(uv=False)
    uv, _ = MarkerScene(1).render_frame(uv=True)
    with pytest.raises(RejectedError, match="aligned"):
        segment_paints(regular, uv, MarkerSettings())


@pytest.fixture(scope="module")
def labelled_takes(tmp_path_factory):
    """Two takes of three pairs with two paints of one class. The last pair of each take is unusable."""
    frames = tmp_path_factory.mktemp("frames")
    output = tmp_path_factory.mktemp("labelled")
    true_maps = {}
    for seed, take in enumerate(("bench", "floor")):
        scene = MarkerScene(seed, ("red", "green"))
        for name in (f"{take}{index}" for index in range(3)):
            true_maps[name] = scene.write_pair(frames / take, name, "JPG", shake_px=6)
    (frames / "bench/bench2_uv.JPG").write_bytes(b"broken")
    (frames / "floor/floor2_uv.JPG").unlink()
    overrides = [f"frames={frames}", "marker.paints.red=cloth", "marker.paints.green=cloth", f"out={output}"]
    return SimpleNamespace(frames=frames, output=output, true_maps=true_maps, summary=execute("marker", overrides))


def test_marker_labels_each_paint_as_one_instance(labelled_takes):
    assert labelled_takes.summary["images"] == 4
    assert labelled_takes.summary["labels"] == {"cloth": 8}


def test_marker_reports_unusable_pairs(labelled_takes):
    assert len(labelled_takes.summary["skipped"]) == 2


def test_marker_writes_class_map(labelled_takes):
    class_map = read_grey_image(labelled_takes.output / "masks/floor1.png")
    assert compute_mask_iou(class_map == 1, labelled_takes.true_maps["floor1"] > 0) > 0.95


def test_marker_holds_out_last_take(labelled_takes):
    val_images = read_dataset(labelled_takes.output).splits["val"]
    assert [len(image.labels) for image in val_images] == [2, 2]
    source_frame = cv2.imread(str(labelled_takes.frames / "floor/floor0_rgb.JPG"))
    assert cv2.absdiff(cv2.imread(str(val_images[0].path)), source_frame).mean() < 3


def test_marker_writes_no_cutouts_of_val(labelled_takes):
    cutouts, _ = read_cutouts(labelled_takes.output / "cutouts")
    assert len(cutouts) == 4


@pytest.fixture(scope="module", params=[False, True], ids=["ambient", "dark"])
def labelled_video(request, tmp_path_factory):
    """A video with dropped frames, in which only frames 1, 4 and 7 are regular frames before a UV frame."""
    dark = request.param
    directory = tmp_path_factory.mktemp("video")
    scene = MarkerScene(2)
    true_masks = []
    video = cv2.VideoWriter(str(directory / "take.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, scene.size)
    for uv in [1, 0, 1, 0, 0, 1, 1, 0, 1, 0]:
        frame, true_map = scene.render_frame(uv, dark, shake_px=0 if dark else 5)
        video.write(frame[..., ::-1])
        true_masks.append(true_map > 0)
    video.release()
    summary = execute("marker", [f"frames={directory / 'take.avi'}", f"out={directory / 'out'}"])
    return SimpleNamespace(output=directory / "out", true_masks=true_masks, summary=summary)


def test_marker_pairs_video_frames_despite_dropped_frames(labelled_video):
    masks = {int(path.stem[-6:]): read_grey_image(path) > 0 for path in (labelled_video.output / "masks").iterdir()}
    assert sorted(masks) == [1, 4, 7]
    assert min(compute_mask_iou(mask, labelled_video.true_masks[index]) for index, mask in masks.items()) > 0.95


def test_marker_reports_unpaired_video_frames(labelled_video):
    assert labelled_video.summary["skipped"][0]["reason"].startswith("4 of its frames")


def test_marker_holds_out_end_of_only_video(labelled_video):
    assert len(json.loads((labelled_video.output / "annotations/val.json").read_text())["images"]) == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["marker.paints.green=leaf"], "nothing glows"),
        (["marker.paints.red=a", "marker.paints.orangered=b"], "too alike"),
    ],
)
def test_marker_refuses_undetectable_paint(tmp_path, overrides, message):
    MarkerScene(0).write_pair(tmp_path / "in", "a")
    with pytest.raises(InputError, match=message):
        execute("marker", [f"frames={tmp_path / 'in'}", *overrides, f"out={tmp_path / 'out'}"])


@pytest.mark.skipif(not find_real_data("marker"), reason="INHAND_TEST_DATA is not set")
def test_marker_matches_masks_of_real_pairs(tmp_path):
    assert np.mean([*measure_real_pair_ious(tmp_path).values()]) > 0.6
