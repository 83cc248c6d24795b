import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.datasets import writer
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from inhand.shared.imaging.image_io import read_image
from inhand.shared.runtime.stage_cache import StageCache
from inhand.shared.synthesis import synthesize as synthesize_module
from inhand.shared.synthesis.settings import SynthSettings
from inhand.shared.synthesis.synthesize import synthesize
from PIL import Image
from pycocotools.coco import COCO

INTERRUPTED_IMAGE_NUMBER = 150


def run_synth(cutout_directory, output_directory, *overrides):
    defaults = ["images=20", "size=[200,150]", "count=[2,5]"]
    return execute("synth", [f"cutouts={cutout_directory}", f"out={output_directory}", *defaults, *overrides])


def read_dataset_files(directory):
    paths = (path for name in ("images", "labels", "annotations") for path in (directory / name).rglob("*.*"))
    return {path.relative_to(directory): path.read_bytes() for path in paths}


@pytest.fixture
def plain_dataset_directory(discs, black, tmp_path):
    """Unaugmented discs that do not overlap, in a dataset that was moved afterwards."""
    run_synth(discs, tmp_path / "out", "synth=plain", "synth.max_covered=0", f"backgrounds={black}", "images=40")
    return (tmp_path / "out").rename(tmp_path / "moved")


def test_synth_labels_match_pixels(plain_dataset_directory):
    dataset = read_dataset(plain_dataset_directory)
    assert dataset.names == ["green", "red"]
    for split in ("train", "val"):
        coco = COCO(plain_dataset_directory / "annotations" / f"{split}.json")
        for sample in dataset.splits[split]:
            image = read_image(sample.path)
            is_labelled = np.zeros((150, 200), bool)
            for label, annotation in zip(sample.labels, coco.imgToAnns[int(sample.path.stem)], strict=True):
                x0, y0, x1, y1 = np.rint(label.box).astype(int)
                assert annotation["bbox"] == [x0, y0, x1 - x0, y1 - y0]
                assert coco.cats[annotation["category_id"]]["name"] == label.name
                assert image[(y0 + y1) // 2, (x0 + x1) // 2, ["red", "green"].index(label.name)] > 230
                is_labelled[y0:y1, x0:x1] = True
            assert image[~is_labelled].max() < 150


def test_synth_splits_share_no_cutout(plain_dataset_directory):
    splits = read_dataset(plain_dataset_directory).splits

    def identify_cutouts(split):  # each disc of a class has its own diameter
        labels = [label for sample in splits[split] for label in sample.labels]
        return {(label.name, round(label.box[2]) - round(label.box[0])) for label in labels}

    assert len(splits["train"]) == 32
    assert len(splits["val"]) == 8
    assert len(identify_cutouts("val")) == 2
    assert identify_cutouts("train").isdisjoint(identify_cutouts("val"))


def test_synth_is_independent_of_worker_count(discs, tmp_path, monkeypatch):
    monkeypatch.setattr(synthesize_module, "MIN_PIXELS_PER_WORKER", 1)
    run_synth(discs, tmp_path / "one", "workers=1")
    run_synth(discs, tmp_path / "two", "workers=2")
    assert read_dataset_files(tmp_path / "one") == read_dataset_files(tmp_path / "two")


def test_synth_seed_changes_every_file(discs, tmp_path):
    run_synth(discs, tmp_path / "first")
    run_synth(discs, tmp_path / "second", "seed=1")
    first_contents = set(read_dataset_files(tmp_path / "first").values())
    assert first_contents.isdisjoint(read_dataset_files(tmp_path / "second").values())


@pytest.fixture
def encoded_images(discs, tmp_path, monkeypatch):
    """Interrupts a run of 200 images into `tmp_path/interrupted`. Returns a list with one item per encoded image."""
    encode_jpeg = writer.encode_jpeg
    calls = []

    def encode_or_interrupt(image):
        calls.append(None)
        if len(calls) == INTERRUPTED_IMAGE_NUMBER:
            raise KeyboardInterrupt
        return encode_jpeg(image)

    monkeypatch.setattr(writer, "encode_jpeg", encode_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_synth(discs, tmp_path / "interrupted", "images=200")
    return calls


def test_synth_resumes_to_identical_dataset(discs, tmp_path, encoded_images):
    run_synth(discs, tmp_path / "interrupted", "images=200")
    assert len(encoded_images) < INTERRUPTED_IMAGE_NUMBER + 100
    run_synth(discs, tmp_path / "complete", "images=200")
    assert read_dataset_files(tmp_path / "interrupted") == read_dataset_files(tmp_path / "complete")


def test_synth_resumes_without_tracing_provenance_again(discs, tmp_path, encoded_images, monkeypatch):
    provenance = (tmp_path / "interrupted/provenance.json").read_bytes()
    monkeypatch.setattr(synthesize_module, "trace_cutouts", lambda _: pytest.fail("provenance was traced again"))
    run_synth(discs, tmp_path / "interrupted", "images=200")
    assert (tmp_path / "interrupted/provenance.json").read_bytes() == provenance


def test_synth_reports_unplaced_objects(discs, tmp_path, capsys):
    summary = run_synth(discs, tmp_path / "out", "size=[50,50]", "count=[30,30]")
    assert summary["requested"] == 600
    assert 20 <= summary["placed"] == sum(summary["labels"].values()) < 200
    assert f"Placed {summary['placed']} of 600" in capsys.readouterr().err


def test_synth_fails_if_no_cutout_fits(discs, tmp_path):
    with pytest.raises(InputError, match="No cut-out fits"):
        run_synth(discs, tmp_path / "out", "size=[16,16]", "synth=plain")


def test_synth_applies_occlusion_limit_by_class(discs, tmp_path):
    run_synth(discs, tmp_path / "out", "size=[90,90]", "count=[25,25]", "synth.max_covered_by_class.red=0.4")
    annotations = json.loads((tmp_path / "out/annotations/train.json").read_text())["annotations"]

    def get_min_visible_fraction(category_id):
        return min(annotation["visible"] for annotation in annotations if annotation["category_id"] == category_id)

    assert 0.85 <= get_min_visible_fraction(0) < 0.88  # green
    assert 0.6 <= get_min_visible_fraction(1) < 0.65  # red


def test_synth_lists_skipped_files(discs, black, tmp_path):
    (discs / "red" / "cut short.png").write_bytes((discs / "red/0.png").read_bytes()[:60])
    Image.new("RGB", (9, 9)).save(discs / "red" / "opaque.png")
    (discs / "red" / "._0.png").write_bytes(b"resource fork")
    shutil.copy(discs / "red/0.png", discs / "loose.png")
    (black / "empty.jpg").touch()
    skipped = run_synth(discs, tmp_path / "out", f"backgrounds={black}")["skipped"]
    assert [Path(entry["file"]).name for entry in skipped] == ["loose.png", "cut short.png", "opaque.png", "empty.jpg"]


def test_synthesize_rejects_output_inside_backgrounds(discs, black):
    with pytest.raises(InputError, match="is inside backgrounds="):
        synthesize(discs, StageCache(black / "runs/stages"), SynthSettings(backgrounds=black))


def test_synth_pastes_distractors_without_labels(discs, black, tmp_path):
    distractors = [f"distractors={discs / 'red'}", "synth.distractor_count=[2,2]"]
    run_synth(discs, tmp_path / "out", "count=[0,0]", f"backgrounds={black}", *distractors)
    for sample in read_dataset(tmp_path / "out").splits["train"]:
        assert not sample.labels
        assert read_image(sample.path)[..., 0].max() > 200


@pytest.fixture(scope="module")
def rack_dataset(cut, tmp_path_factory):
    """The preset `rack`, with black backgrounds."""
    backgrounds = tmp_path_factory.mktemp("black")
    Image.new("RGB", (64, 48)).save(backgrounds / "black.png")
    output_directory = tmp_path_factory.mktemp("rack")
    overrides = [f"cutouts={cut.path}", "synth=rack", "images=40", f"backgrounds={backgrounds}"]
    execute("synth", [*overrides, f"out={output_directory}"])
    return read_dataset(output_directory)


def test_synth_rack_centres_caps_on_rack(rack_dataset, cut):
    rack_masks = [scan.read_rgba()[..., 3] > 0 for scan in read_cutouts(cut.path)[1]]
    for sample in rack_dataset.splits["train"]:
        corners = np.reshape([label.box for label in sample.labels], (-1, 2, 2))
        x, y = np.rint(corners.mean(axis=1)).astype(int).T
        assert max(mask[y, x].mean() for mask in rack_masks) > 0.75


def test_synth_rack_swaps_half_of_backgrounds(rack_dataset):
    is_swapped = [np.median(read_image(sample.path, None)) == 0 for sample in rack_dataset.splits["train"]]
    assert 0.25 < np.mean(is_swapped) < 0.75


def test_synth_records_grey_mapping_of_cutouts(rack_dataset):
    assert rack_dataset.grey.white == 4095


def test_synth_needs_neither_simulator_nor_torch(discs, tmp_path):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['pybullet', 'numba', 'trimesh', 'torch']))\n"
        "from inhand.shared.commands.main import main; main()"
    )
    subprocess.run([sys.executable, "-c", code, "synth", f"cutouts={discs}", "images=2"], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("runs/synth/images/*/*.jpg"))) == 2
