import shutil
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.cell.recording import list_captures, write_capture
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.annotation_box import AnnotationBox
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.errors import InputError
from inhand.shared.imaging.image_io import read_image
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.tubes.capture.collect import collect_captures
from inhand.shared.tubes.capture.settings import CollectSettings
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from inhand.shared.tubes.cutouts.stored_views import read_views
from inhand.shared.tubes.settings import CutSettings, TubeSettings


def sum_alpha(cutout_directory, class_name):
    cutouts = [cutout for cutout in read_cutouts(cutout_directory)[0] if cutout.name == class_name]
    return sum(int(cutout.read_rgba()[..., 3].sum()) for cutout in cutouts)


def add_ghost_points(depth, x0, y0, x1, y1):
    """Add patches at the cap's own depth: one apart from it, and a streak that touches it."""
    cap_depth = np.nanmedian(depth[y0:y1, x0:x1])
    centre_row = (y0 + y1) // 2
    depth[y0 - 8 : y0 - 4, x0 : x0 + 4] = cap_depth
    depth[centre_row : centre_row + 2, x1 - 1 : x1 + 12] = cap_depth


def remove_cap(depth, x0, y0, x1, y1):
    depth[y0 - 9 : y1 + 9, x0 - 9 : x1 + 9] = np.nan


def remove_left_half(depth, x0, y0, x1, y1):
    depth[y0:y1, x0 : (x0 + x1) // 2] = np.nan


def add_occluder(depth, x0, y0, x1, y1):
    centre_row = (y0 + y1) // 2
    depth[centre_row - 2 : centre_row + 2, x0 : x1 - 6] -= 0.05


def write_corrupted_captures(collection, directory, corruptions):
    """Copy the captures of `white`. `corruptions` maps a stem to a function of the depth and the first cap's box."""
    for stored in list_captures(collection.path):
        if not stored.stem.startswith("white"):
            continue
        capture = stored.load()
        if stored.stem in corruptions:
            corruptions[stored.stem](capture.depth, *np.rint(collection.true_caps[stored.stem][0].box).astype(int))
        write_capture(OutputDirectory(directory), stored.stem, capture, stored.record.situation)
    return directory


def test_cut_captures_boxes_match_ground_truth(collection, cut):
    ious = collection.compute_cutout_ious(cut.path)
    assert len(ious) >= 78
    assert ious.mean() >= 0.9
    assert ious.min() >= 0.7


def test_cut_captures_fits_annotation_box_to_cap(cut, setup):
    for class_name, box in cut.result["boxes"].items():
        cap = setup.objects.tubes[class_name].cap
        assert np.ptp(box["x_mm"]) == pytest.approx(cap.diameter_mm + 0.5, abs=0.8)
        assert box["z_mm"][0] == pytest.approx(setup.robot.cap_rise_mm, abs=2)  # the rim is seen at a grazing angle


def test_cut_captures_copies_source_pixels(collection, cut):
    sources = {stored.image_path.name: stored for stored in list_captures(collection.path)}
    for cutout in read_cutouts(cut.path)[0][::10]:
        x, y, width, height = cutout.box_xywh
        source_image = sources[cutout.source].load().to_image()
        assert np.array_equal(cutout.read_rgba()[..., 1], source_image[y : y + height, x : x + width])


def test_cut_captures_applies_box_override_to_its_class_only(collection, cut, tmp_path):
    stage = cut_captures(collection.path, tmp_path, CutSettings(boxes={"white": AnnotationBox(z_mm=(35, 40))}))
    assert sum_alpha(stage.path, "white") < 0.85 * sum_alpha(cut.path, "white")
    assert sum_alpha(stage.path, "blue") == sum_alpha(cut.path, "blue")


def test_cut_captures_rejects_box_for_unknown_class(collection, tmp_path):
    with pytest.raises(InputError, match="did you mean white"):
        cut_captures(collection.path, tmp_path, CutSettings(boxes={"whit": AnnotationBox()}))


def test_cut_command_reproduces_result_from_boxes_file(collection, cut, tmp_path):
    summary = execute("cut", [f"captures={collection.path}", f"cut={cut.path / 'boxes.yaml'}", f"out={tmp_path}"])
    assert summary["boxes"] == cut.result["boxes"]
    assert collection.compute_cutout_ious(tmp_path).tolist() == collection.compute_cutout_ious(cut.path).tolist()


def test_cut_captures_excludes_ghost_points_from_mask(collection, tmp_path):
    corruptions = {f"white-{index:04d}": add_ghost_points for index in range(0, 10, 2)}
    capture_directory = write_corrupted_captures(collection, tmp_path / "captures", corruptions)
    ious = collection.compute_cutout_ious(cut_captures(capture_directory, tmp_path / "cut").path)
    assert len(ious) >= 18  # a streak may widen a top so much that its view is rejected, which is safe
    assert ious.min() > 0.8


@pytest.mark.parametrize(
    ("corruption", "expected_reason"), [(remove_cap, "no cap"), (remove_left_half, "only"), (add_occluder, "hides")]
)
def test_cut_captures_rejects_unreliable_view(collection, tmp_path, corruption, expected_reason):
    capture_directory = write_corrupted_captures(collection, tmp_path / "captures", {"white-0000": corruption})
    stage = cut_captures(capture_directory, tmp_path / "cut")
    (skipped,) = stage.result["skipped"]
    assert expected_reason in skipped["reason"]
    assert skipped["file"].endswith("white-0000.png")
    assert not (stage.path / "white" / "white-0000_1.png").exists()


def test_cut_captures_runs_again_with_other_cutting_thresholds(collection, tmp_path):
    capture_directory = write_corrupted_captures(collection, tmp_path / "captures", {"white-0000": add_occluder})
    assert cut_captures(capture_directory, tmp_path / "cut").result["skipped"]
    settings = TubeSettings(cutting={"max_occluded_fraction": 0.5, "min_measured_fraction": 0.3})
    stage = cut_captures(capture_directory, tmp_path / "cut", tube_settings=settings)
    assert stage.result["skipped"] == []
    assert read_views(stage.path, "white").settings == settings.cutting


def test_cut_captures_skips_only_the_damaged_capture(collection, tmp_path):
    capture_directory = shutil.copytree(collection.path, tmp_path / "captures")
    image_path = capture_directory / "blue-0003.png"
    image_path.write_bytes(image_path.read_bytes()[:5000])
    result = cut_captures(capture_directory, tmp_path / "cut").result
    assert result["cutouts"]["blue"] == 18
    assert "cannot be read" in result["skipped"][0]["reason"]


def test_colour_captures_keep_their_colour_in_the_dataset(twin, model, setup, collection, tmp_path):
    class RedTintedSensor:
        def capture(self):
            capture = twin.scanner.capture()
            return replace(capture, raw=capture.to_image()[..., None] // np.uint8([1, 2, 4]), grey=None)

    plan = replace(collection.plan, frames=collection.plan.frames[:3])
    cell = replace(twin.cell, sensor=RedTintedSensor())
    collect_captures(lambda: nullcontext(cell), model, setup, plan, tmp_path / "captures", CollectSettings(racks=2))
    assert cut_captures(tmp_path / "captures", tmp_path / "cut").result["cutouts"]["white"] == 6
    overrides = [f"cutouts={tmp_path / 'cut'}", "synth=geometric", "images=4", "synth.swap_background=0"]
    execute("synth", [*overrides, f"out={tmp_path / 'dataset'}"])
    red, green, blue = read_image(tmp_path / "dataset/images/train/000000.jpg").mean(axis=(0, 1))
    assert (green / red, blue / red) == pytest.approx((0.5, 0.25), abs=0.05)
