"""Decisions about cut-outs apply to the pasted images, and remain valid after another cut."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.annotation_box import AnnotationBox
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.errors import InputError
from inhand.shared.runtime.stage_cache import StageCache
from inhand.shared.tubes.cutouts.cap_mask import crop_cap_image
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from inhand.shared.tubes.cutouts.stored_views import read_views
from inhand.shared.tubes.settings import CutSettings
from inhand.shared.tubes.synthesis.observed import build_observed_dataset


@pytest.fixture
def measure_red_widths(discs, black, tmp_path):
    """A function that pastes the discs, and returns the widths of the red ones. Each disc has a different width."""

    def measure_widths():
        overrides = ["synth=plain", "images=60", "size=[99,99]", "count=[1,1]", "workers=1"]
        execute("synth", [f"cutouts={discs}", f"backgrounds={black}", f"out={tmp_path / 'out'}", *overrides])
        files = [json.loads(path.read_text()) for path in tmp_path.glob("out/annotations/*")]
        return {label["bbox"][2] for file in files for label in file["annotations"] if label["category_id"] == 1}

    return measure_widths


@pytest.fixture
def red_discs(discs):
    """The cut-outs that are 21, 23, 25, 27 and 29 pixels wide."""
    return [cutout for cutout in read_cutouts(discs)[0] if cutout.name == "red"]


@pytest.fixture
def review(discs, red_discs):
    """The first three red discs are rejected, and the fourth is replaced by a square of 40 pixels."""
    review = CutoutReview(discs)
    review.set_rejected(red_discs[:3])
    review.set_correction(red_discs[3], np.full((40, 40, 4), 255, np.uint8), {"source": red_discs[3].source})
    return review


def test_synth_applies_rejections_and_corrections(review, measure_red_widths):
    assert measure_red_widths() == {40, 29}


def test_synth_reruns_after_decisions_are_undone(discs, red_discs, review, measure_red_widths):
    measure_red_widths()
    review.clear_correction(red_discs[3])
    CutoutReview(discs).set_rejected(red_discs[:1], False)  # as a second studio would
    assert measure_red_widths() == {21, 27, 29}


def test_synth_refuses_class_with_all_cutouts_rejected(red_discs, review, measure_red_widths):
    review.set_rejected(red_discs)
    with pytest.raises(InputError, match="Every cut-out of red is rejected"):
        measure_red_widths()


def test_review_leaves_original_files_unchanged(discs, red_discs):
    originals = {path: path.read_bytes() for path in discs.rglob("*.png")}
    review = CutoutReview(discs)
    review.set_rejected(red_discs[:3])
    review.set_correction(red_discs[3], np.full((40, 40, 4), 255, np.uint8), {"source": red_discs[3].source})
    review.clear_correction(red_discs[3])
    assert {path: path.read_bytes() for path in originals} == originals


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 2}', "upgrade inhand"),
        ('{"format": 1, "cutouts": {"red/0.png": {"file": "", "mask": "../../red/1"}}}', "mask"),
        ("{", "not valid JSON"),
    ],
)
def test_review_does_not_overwrite_invalid_decisions_file(discs, red_discs, content, message):
    review = CutoutReview(discs)
    review.review_directory.mkdir()
    (review.review_directory / "review.json").write_text(content)
    with pytest.raises(InputError, match=message):
        review.set_rejected(red_discs[:1])
    assert (review.review_directory / "review.json").read_text() == content


@pytest.fixture(scope="module")
def reviewed_run(collection, tmp_path_factory):
    """A run's four captures are cut, reviewed, and cut again with other settings. The first cut-out is rejected."""
    root = tmp_path_factory.mktemp("reviewed")
    captures = root / "captures"
    captures.mkdir()
    for path in collection.path.glob("blue-000[0-3].*"):
        shutil.copy(path, captures)
    stage_cache = StageCache(root / "run/stages")
    first_cut = cut_captures(captures, stage_cache)
    cutouts, _ = read_cutouts(first_cut.path)
    review = CutoutReview(first_cut.path)
    review.set_rejected(cutouts[:1])
    review.set_box("blue", AnnotationBox(x_mm=(-7, 7), y_mm=(-7, 7), z_mm=(28, 34)))
    review.set_box("absent class", AnnotationBox(z_mm=(1, 2)))
    second_cut = cut_captures(captures, stage_cache, CutSettings(boxes={"blue": AnnotationBox(x_mm=(-8, 8))}))
    assert second_cut.path != first_cut.path
    return SimpleNamespace(
        captures=captures, stage_cache=stage_cache, first_cut=first_cut, second_cut=second_cut, cutouts=cutouts
    )


def test_stored_views_reproduce_cutouts(reviewed_run):
    stored = read_views(reviewed_run.first_cut.path, "blue")
    recut_images = {crop_cap_image(view, stored.used_box)[0].tobytes() for view in stored.views}
    assert recut_images == {cutout.read_rgba().tobytes() for cutout in reviewed_run.cutouts}


def test_configured_interval_overrides_saved_box(reviewed_run):
    assert reviewed_run.second_cut.result["boxes"]["blue"] == {"x_mm": [-8, 8], "y_mm": [-7, 7], "z_mm": [28, 34]}


def test_rejection_applies_to_later_cut(reviewed_run):
    accepted, _ = CutoutReview(reviewed_run.second_cut.path).read_cutouts()
    assert [cutout.path.name for cutout in accepted] == [cutout.path.name for cutout in reviewed_run.cutouts[1:]]


def test_rejection_keeps_cutout_file(reviewed_run):
    assert reviewed_run.cutouts[0].read_rgba().any()


def test_observed_dataset_omits_capture_with_rejected_cutout(reviewed_run, tmp_path):
    stage = build_observed_dataset(reviewed_run.captures, reviewed_run.second_cut.path, tmp_path)
    assert stage.result["images"] == 3  # the fourth would show a cap with no label


def test_rejection_does_not_apply_to_new_capture_with_same_name(collection, reviewed_run, tmp_path):
    captures = shutil.copytree(reviewed_run.captures, tmp_path / "captures")
    for path in collection.path.glob("blue-0005.*"):
        shutil.copy(path, captures / path.name.replace("0005", "0000"))
    accepted, _ = CutoutReview(cut_captures(captures, reviewed_run.stage_cache).path).read_cutouts()
    assert len(accepted) == 8
