"""Scene augmentation, checked on the pixels and files that it writes."""

import itertools
import json
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from inhand.shared.geometry.boxes import compute_box_iou
from inhand.shared.imaging.image_io import read_image
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

NO_ROTATION = "synth.staging.pose.rotation_deg=0"


class TrainingSample(NamedTuple):
    image: np.ndarray
    annotations: list[dict]


def write_cutouts(directory, **masks_by_class):
    """Write a red class and optionally a green one, and return the `cutouts=` override.

    Transparent pixels are white, which must never be visible.
    """
    for (name, mask), colour in zip(masks_by_class.items(), ((255, 0, 0), (0, 255, 0)), strict=False):
        (directory / name).mkdir(parents=True)
        rgba = np.where(np.pad(mask, 3)[..., None] > 0, (*colour, 255), (255, 255, 255, 0)).astype(np.uint8)
        for index in range(2):
            Image.fromarray(rgba).save(directory / name / f"{index}.png")
    return f"cutouts={directory}"


def run_synth(output_directory, *overrides):
    """Return the command's summary, and its training samples."""
    summary = execute("synth", [*overrides, f"out={output_directory}"])
    coco = COCO(output_directory / "annotations/train.json")
    samples = [
        TrainingSample(read_image(output_directory / "images/train" / image["file_name"]), coco.imgToAnns[image_id])
        for image_id, image in sorted(coco.imgs.items())
    ]
    return summary, samples


def decode_mask(rle):
    return coco_mask.decode(rle).view(bool)


def compute_object_colours(samples):
    """Return the mean RGB (N, 3) within each annotation's mask."""
    return np.array(
        [
            image[decode_mask(annotation["segmentation"])].mean(axis=0)
            for image, annotations in samples
            for annotation in annotations
        ]
    )


@pytest.fixture
def shape_cutouts(tmp_path):
    ring = cv2.circle(np.zeros((300, 300), np.uint8), (150, 150), 120, 1, 50)
    return write_cutouts(tmp_path / "shapes", ring=ring, slab=np.ones((60, 400)))


@pytest.mark.parametrize("preset", ["parcel", "industrial", "photo"])
def test_staging_labels_match_pixels(shape_cutouts, black, tmp_path, preset):
    overrides = [f"synth={preset}", f"backgrounds={black}", "task=segment", "size=[400,300]", "images=20"]
    overrides += ["count=[3,5]", "synth.augment.chance=0", "synth.staging.blends=[gaussian]"]
    overrides += [f"synth.staging.look.{key}=0" for key in ("light", "blur", "noise", "shadow")]
    _, samples = run_synth(tmp_path / "out", shape_cutouts, *overrides)
    yolo_samples = read_dataset(tmp_path / "out").splits["train"]
    for (image, annotations), yolo_sample in zip(samples, yolo_samples, strict=True):
        assert image[..., 2].mean() < 3  # no white halo
        masks = [decode_mask(annotation["segmentation"]) for annotation in annotations]
        assert np.sum(masks, axis=0).max() <= 1
        for annotation, mask, yolo_label in zip(annotations, masks, yolo_sample.labels, strict=True):
            assert np.mean(image[..., annotation["category_id"]][mask] > 100) > 0.93
            assert annotation["bbox"] == list(cv2.boundingRect(mask.astype(np.uint8)))
            assert annotation["area"] == mask.sum()
            polygon_mask = decode_mask(yolo_label.mask)
            assert (polygon_mask & mask).sum() / (polygon_mask | mask).sum() > (0.95 if mask.sum() > 1000 else 0.8)
        if min((annotation["visible"] for annotation in annotations), default=0) > 0.9:
            assert np.mean(np.any(masks, axis=0)[image.max(axis=2) > 150]) > 0.97


@pytest.fixture(scope="module")
def parcel_layouts(tmp_path_factory):
    """The training samples of the preset `parcel` on a 500×320 background, in groups of four."""
    root = tmp_path_factory.mktemp("parcel")
    cutouts = write_cutouts(root / "cutouts", large=np.ones((500, 700)), tiny=np.ones((20, 20)))
    (root / "backgrounds").mkdir()
    Image.effect_noise((500, 320), 30).save(root / "backgrounds/noise.png")
    overrides = ["synth=parcel", f"backgrounds={root / 'backgrounds'}", "images=100", NO_ROTATION]
    summary, samples = run_synth(root / "out", cutouts, *overrides)
    assert summary["images"] == 100
    assert len(samples) == 80
    return list(itertools.batched(samples, 4, strict=True))


def test_parcel_draws_each_layout_in_four_blends(parcel_layouts):
    for layout in parcel_layouts:
        assert len({json.dumps([annotation["bbox"] for annotation in sample.annotations]) for sample in layout}) == 1
        assert all((first.image != second.image).any() for first, second in itertools.combinations(layout, 2))


def test_parcel_uses_size_of_background(parcel_layouts):
    assert {sample.image.shape for layout in parcel_layouts for sample in layout} == {(320, 500, 3)}


def test_parcel_limits_span_and_upscaling(parcel_layouts):
    annotations = [annotation for layout in parcel_layouts for annotation in layout[0].annotations]
    for annotation in (annotation for annotation in annotations if annotation["visible"] == 1):
        width, height = annotation["bbox"][2:]
        if annotation["category_id"] == 1:  # tiny
            assert 23 <= width <= 25
        else:
            assert 0.14 <= max(width / 500, height / 320) <= 0.41


def test_staging_respects_max_iou(tmp_path):
    cutouts = write_cutouts(tmp_path / "cutouts", frame=np.pad(np.zeros((180, 180)), 10, constant_values=1))
    overrides = ["synth=parcel", "size=[200,200]", "count=[12,12]", "images=40", "synth.staging.max_iou=0.2"]
    summary, samples = run_synth(tmp_path / "out", cutouts, *overrides, NO_ROTATION)
    assert summary["placed"] > 0.6 * summary["requested"]
    max_ious = []
    for sample in samples:
        boxes = np.array([annotation["bbox"] for annotation in sample.annotations], float)
        boxes[:, 2:] += boxes[:, :2]
        max_ious.append(np.triu(compute_box_iou(boxes[:, None], boxes), 1).max())
    assert 0.1 < max(max_ious) < 0.23


@pytest.mark.parametrize("shape", [(1, 1), (4, 60), (900, 900)], ids=["tiny", "thin", "oversized"])
def test_blend_modes_keep_extreme_objects_visible(tmp_path, black, shape):
    cutouts = write_cutouts(tmp_path / "cutouts", part=np.ones(shape))
    overrides = ["synth=parcel", f"backgrounds={black}", "size=[64,48]", "images=60", "task=segment"]
    overrides += [f"synth.staging.pose.{setting}" for setting in ("span=[0.5,1.5]", "outside=0.5", "max_upscale=4")]
    _, samples = run_synth(tmp_path / "out", cutouts, *overrides)
    red_levels = compute_object_colours(samples)[:, 0]
    assert len(red_levels) > 20
    assert red_levels.min() > 30


def test_synth_writes_empty_and_fully_covered_images(tmp_path, black):
    cutouts = write_cutouts(tmp_path / "cutouts", part=np.ones((48, 64)))
    overrides = ["synth=plain", "size=[64,48]", "count=[0,1]", "images=20", "task=segment", f"backgrounds={black}"]
    _, samples = run_synth(tmp_path / "out", cutouts, *overrides)
    outcomes = set()
    for image, annotations in samples:
        is_covered = bool(image[..., 0].min() > 200)
        outcomes.add((is_covered, tuple((entry["category_id"], entry["area"]) for entry in annotations)))
    assert outcomes == {(False, ()), (True, ((0, 64 * 48),))}


def test_shadows_darken_background_outside_masks(shape_cutouts, tmp_path):
    (tmp_path / "white").mkdir()
    Image.new("RGB", (64, 48), "white").save(tmp_path / "white/white.png")

    def measure_dark_fraction(shadow_probability):
        overrides = ["synth=industrial", f"backgrounds={tmp_path / 'white'}", "images=10", "task=segment"]
        overrides.append(f"synth.staging.look.shadow={shadow_probability}")
        _, samples = run_synth(tmp_path / str(shadow_probability), shape_cutouts, *overrides)
        fractions = []
        for image, annotations in samples:
            object_mask = coco_mask.decode(coco_mask.merge([entry["segmentation"] for entry in annotations]))
            is_background = cv2.dilate(object_mask, np.ones((7, 7))) == 0
            fractions.append(np.mean(image[is_background].mean(axis=1) < 225))
        return np.mean(fractions)

    assert measure_dark_fraction(0) < 0.0005
    assert measure_dark_fraction(1) > 0.002


def test_staging_is_independent_of_image_count(shape_cutouts, tmp_path):
    overrides = [shape_cutouts, "synth=photo", "size=[96,96]", "synth.staging.blends=[none,gaussian,motion,poisson]"]
    _, few = run_synth(tmp_path / "few", *overrides, "images=9")
    _, many = run_synth(tmp_path / "many", *overrides, "images=150")
    for first, second in zip(few, many, strict=False):
        assert np.array_equal(first.image, second.image)
        assert first.annotations == second.annotations


def test_extracted_background_stays_in_split_of_its_photo(tmp_path):
    cutout_directory = tmp_path / "cutouts"
    for index, level in enumerate((60, 200)):
        images = {
            "part": Image.new("RGBA", (20, 20), (level, 0, 0, 255)),
            "_backgrounds": Image.new("RGB", (64, 64), (0, 0, level)),
        }
        for name, image in images.items():
            (cutout_directory / name).mkdir(parents=True, exist_ok=True)
            image.save(cutout_directory / name / f"{index}.png")
            (cutout_directory / name / f"{index}.json").write_text(json.dumps({"source": f"photo {index}"}))
    (tmp_path / "preset.yaml").write_text("count: [1, 1]\naugment: {chance: 0}\nstaging: {own_sources: true}")
    overrides = [f"synth={tmp_path / 'preset.yaml'}", "size=[64,64]", "synth.val_share=0.5", "images=200"]
    execute("synth", [f"cutouts={cutout_directory}", *overrides, f"out={tmp_path / 'out'}"])

    combinations = set()
    for sample in itertools.chain(*read_dataset(tmp_path / "out").splits.values()):
        image = read_image(sample.path)
        x0, y0, x1, y1 = map(int, sample.labels[0].box)
        has_extracted_background = (np.median(image[..., :2], axis=(0, 1)) < 3).all()
        if has_extracted_background:
            is_bright_object = image[(y0 + y1) // 2, (x0 + x1) // 2, 0] > 130
            combinations.add((is_bright_object, np.median(image[..., 2]) > 130))
    assert combinations == {(False, False), (True, True)}


def test_synth_regeneration_deletes_ultralytics_label_cache(shape_cutouts, tmp_path):
    overrides = [shape_cutouts, "synth=photo", "size=[96,96]", "images=4"]
    run_synth(tmp_path / "out", *overrides)
    (tmp_path / "out/labels/train.cache").touch()
    run_synth(tmp_path / "out", *overrides, "seed=1")
    assert not (tmp_path / "out/labels/train.cache").exists()


def test_synth_regeneration_previews_new_labels(shape_cutouts, tmp_path):
    overrides = [shape_cutouts, "synth=photo", "size=[96,96]", "images=4"]
    run_synth(tmp_path / "out", *overrides)
    summary, samples = run_synth(tmp_path / "out", *overrides, "seed=1")
    label_count = sum(len(sample.annotations) for sample in samples)
    assert (tmp_path / summary["preview"]).read_text().count("<rect") == label_count


def test_staging_is_rejected_on_rack(shape_cutouts, tmp_path):
    with pytest.raises(InputError, match="for backgrounds"):
        run_synth(tmp_path / "out", shape_cutouts, "synth=photo", "synth.onto=rack")


def measure_non_red_fraction(tmp_path, black, *overrides):
    """Paste one class of red squares, and return the fraction of objects in which red does not dominate."""
    cutouts = write_cutouts(tmp_path / "caps", cap=np.ones((60, 60)))
    defaults = [f"backgrounds={black}", "task=segment", "size=[128,128]", "images=40", "count=[1,1]"]
    _, samples = run_synth(tmp_path / "out", cutouts, *overrides, *defaults)
    colours = compute_object_colours(samples)
    return np.mean(colours[:, 0] <= colours[:, 1:].max(axis=1))


@pytest.mark.parametrize("preset", ["photo", "bin", "industrial", "parcel"])
def test_presets_preserve_hue(tmp_path, black, preset):
    assert measure_non_red_fraction(tmp_path, black, f"synth={preset}") == 0


def test_hue_augmentation_recolours_objects(tmp_path, black):
    assert measure_non_red_fraction(tmp_path, black, "synth=photo", "synth.staging.look.hue=1") > 0.4
