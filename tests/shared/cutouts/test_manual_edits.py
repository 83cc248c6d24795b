"""Cut-outs that were deleted or retouched as files stay deleted or retouched after another cut."""

import os
import shutil

import pytest
from inhand.shared.cutouts.manual_edits import MANIFEST_FILE
from inhand.shared.cutouts.sources.labelled import cut_labelled_images
from inhand.shared.runtime.stage_cache import StageCache
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from inhand.shared.tubes.settings import CutSettings
from support.outputs import add_labelled_image, retouch


@pytest.fixture
def source(tmp_path):
    for index in range(4):
        add_labelled_image(tmp_path / "source", index)
    return tmp_path / "source"


def list_cutouts(directory):
    return sorted(path.name for path in directory.glob("block/*.png"))


@pytest.mark.parametrize("in_run", [False, True])
def test_edits_survive_repeated_cuts(source, tmp_path, in_run):
    output = StageCache(tmp_path / "run/stages") if in_run else tmp_path / "cut"
    stage = cut_labelled_images(source, output)
    (stage.path / "block/1.png").unlink()
    (stage.path / "block/1.json").unlink()
    retouched = retouch(stage.path / "block/2.png")
    for index in (4, 5):
        stage = cut_labelled_images(add_labelled_image(source, index), output)
    assert list_cutouts(stage.path) == ["0.png", "2.png", "3.png", "4.png", "5.png"]
    assert (stage.path / "block/2.png").read_bytes() == retouched
    assert stage.result["cutouts"] == {"block": 5}
    assert [entry["file"] for entry in stage.result["skipped"]] == [str(stage.path / "block/1.png")]


def test_edits_survive_in_copied_directory(source, tmp_path):
    retouched = retouch(cut_labelled_images(source, tmp_path / "cut").path / "block/2.png")
    shutil.copytree(tmp_path / "cut", tmp_path / "copy", copy_function=shutil.copy)
    os.utime(tmp_path / "copy/stage.json")
    cut_labelled_images(add_labelled_image(source, 4), tmp_path / "copy")
    assert (tmp_path / "copy/block/2.png").read_bytes() == retouched


def test_edits_survive_in_cut_without_manifest(source, tmp_path):
    output = cut_labelled_images(source, tmp_path / "cut").path
    (output / MANIFEST_FILE).unlink()
    (output / "block/1.png").unlink()
    retouched = retouch(output / "block/2.png")
    os.utime(output / "block/2.png", (0, (output / "stage.json").stat().st_mtime + 1))
    cut_labelled_images(add_labelled_image(source, 4), output)
    assert list_cutouts(output) == ["0.png", "2.png", "3.png", "4.png"]
    assert (output / "block/2.png").read_bytes() == retouched


def test_deletion_does_not_apply_to_new_photo_with_same_name(source, tmp_path):
    (cut_labelled_images(source, tmp_path / "cut").path / "block/1.png").unlink()
    shutil.copy(add_labelled_image(tmp_path / "other", 9) / "9.png", source / "1.png")
    assert "1.png" in list_cutouts(cut_labelled_images(source, tmp_path / "cut").path)


def test_retouched_cutout_of_removed_photo_is_archived(source, tmp_path):
    retouched = retouch(cut_labelled_images(source, tmp_path / "cut").path / "block/2.png")
    (source / "2.png").unlink()
    output = cut_labelled_images(add_labelled_image(source, 4), tmp_path / "cut").path
    assert "2.png" not in list_cutouts(output)
    assert {path.read_bytes() for path in output.glob(".replaced/*/block/2.png")} == {retouched}


def test_deleting_some_cutouts_does_not_repeat_the_cut(source, tmp_path):
    (cut_labelled_images(source, tmp_path / "cut").path / "block/1.png").unlink()
    assert cut_labelled_images(source, tmp_path / "cut").reused


def test_deleting_all_cutouts_repeats_the_cut(source, tmp_path):
    shutil.rmtree(cut_labelled_images(source, tmp_path / "cut").path / "block")
    assert len(list_cutouts(cut_labelled_images(source, tmp_path / "cut").path)) == 4


def test_deleted_cap_stays_deleted_under_new_settings(collection, cut, tmp_path):
    output = shutil.copytree(cut.path, tmp_path / "cut")
    deleted = min(output.glob("blue/*.png"))
    deleted.unlink()
    stage = cut_captures(collection.path, output, CutSettings(hole_depth_mm=30))
    assert not deleted.exists()
    assert stage.result["cutouts"]["blue"] == cut.result["cutouts"]["blue"] - 1
