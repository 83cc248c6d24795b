"""The sampling of training crops, and the inference metadata that is fitted with it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from inhand.shared.datasets.masks import Patch, encode_rle
from inhand.shared.datasets.records import Dataset, Label, LabelledImage
from inhand.shared.learning.inference_metadata import InferenceMetadata
from inhand.shared.learning.nms_threshold import estimate_nms_threshold
from inhand.shared.learning.settings import ModelSettings
from inhand.shared.learning.training_crops import CropSampler
from PIL import Image

OBJECT_PATCH = Patch(20, 30, np.ones((40, 60), bool))
PART_PATCH = Patch(20, 30, np.ones((30, 60), bool))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A red and a green rectangle, whose class ids are their channels."""
    path = tmp_path_factory.mktemp("crops") / "rectangles.png"
    pixels = np.zeros((700, 900, 3), np.uint8)
    pixels[300:330, 800:824, 0] = pixels[340:360, 770:810, 1] = 255
    Image.fromarray(pixels).save(path)
    return LabelledImage(path, (900, 700), [Label("r", (800, 300, 824, 330)), Label("g", (770, 340, 810, 360))])


def sample_crops(images, settings, metadata, count):
    sampler = CropSampler(images, ["r", "g"], settings, metadata, augment=True)
    return [sampler.sample_crop(0, "train", index) for index in range(count)]


@pytest.mark.parametrize("scale", [1, 0.6])
def test_sample_crop_usually_includes_an_object(image, scale):
    crops = sample_crops([image], ModelSettings(), InferenceMetadata(scale=scale), 200)
    assert 0.8 < np.mean([len(crop.boxes) > 0 for crop in crops]) < 0.97


@pytest.mark.parametrize("scale", [1, 0.6])
def test_sample_crop_moves_boxes_with_their_objects(image, scale):
    for crop in sample_crops([image], ModelSettings(), InferenceMetadata(scale=scale), 200):
        for channel in range(2):
            levels = cv2.subtract(crop.image[..., channel], crop.image[..., 2])  # without the grey padding
            rows, columns = np.nonzero(levels > max(levels.max() // 2, 30))
            if channel in crop.classes:
                expected = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
                assert crop.boxes[crop.classes == channel][0] == pytest.approx(expected, abs=1)
            else:
                assert len(rows) < 0.25 * 800 * scale**2


@pytest.mark.parametrize("fraction", [0, 0.3])
def test_sample_crop_targets_occluded_objects_at_the_configured_rate(image, fraction):
    labels = [Label("r", (800, 300, 824, 330))] * 99 + [Label("r", (100, 100, 106, 130))]
    crops = sample_crops(
        [replace(image, labels=labels)] * 60, ModelSettings(hidden=fraction), InferenceMetadata(), 1500
    )
    assert np.mean([len(crop.boxes) == 1 for crop in crops]) == pytest.approx(fraction, abs=0.05)


def test_sample_crop_aligns_masks_under_zoom_and_mirroring(tmp_path):
    pixels = np.zeros((300, 400, 3), np.uint8)
    labels = []
    for channel, patch in enumerate((Patch(90, 60, np.tri(120, dtype=bool)), Patch(230, 150, np.tri(70, dtype=bool)))):
        pixels[(*patch.slices, channel)] = 255 * patch.mask
        labels.append(Label("rg"[channel], patch.box, mask=encode_rle(patch, (400, 300))))
    Image.fromarray(pixels).save(tmp_path / "triangles.png")
    images = [LabelledImage(tmp_path / "triangles.png", (400, 300), labels)]
    settings = ModelSettings(task="segment", zoom=(0.7, 1.4), elsewhere=0)
    sampler = CropSampler(images, ["r", "g"], settings, InferenceMetadata(frame=280), augment=True)
    centroid_errors = []
    for crop in (sampler.sample_crop(0, index) for index in range(60)):
        for coarse_mask, channel in zip(crop.masks, crop.classes, strict=True):
            mask = np.kron(coarse_mask, np.ones((2, 2), bool))
            expected = (crop.image[..., channel] > 127) & (crop.image[..., 2] < 50)
            assert (mask & expected).sum() / (mask | expected).sum() > 0.8
            centroid_errors.append(np.argwhere(mask).mean(axis=0) - np.argwhere(expected).mean(axis=0))
    assert np.abs(np.mean(centroid_errors, axis=0)).max() < 0.15  # half a pixel is an eighth of a cable's width


def sample_nested_crop(directory, task):
    """Return the crop of an image in which a `face` lies within a `body`."""
    Image.new("RGB", (96, 96)).save(directory / "nested.png")
    patches = {"face": PART_PATCH, "body": OBJECT_PATCH}
    labels = [Label(name, patch.box, mask=encode_rle(patch, (96, 96))) for name, patch in patches.items()]
    images = [LabelledImage(directory / "nested.png", (96, 96), labels)]
    sampler = CropSampler(images, ["body", "face"], ModelSettings(task=task), InferenceMetadata(), augment=False)
    return sampler.sample_crop(0)


def test_sample_crop_keeps_a_parts_pixels_in_its_objects_mask(tmp_path):
    crop = sample_nested_crop(tmp_path, "segment")
    assert crop.boxes.tolist() == [list(PART_PATCH.box), list(OBJECT_PATCH.box)]
    assert (4 * crop.masks.sum(axis=(1, 2))).tolist() == [1800, 2400]


def test_sample_crop_draws_a_part_over_its_object_in_the_class_map(tmp_path):
    assert np.bincount(sample_nested_crop(tmp_path, "semantic").class_map.ravel()).tolist() == [600, 1800, 96**2 - 2400]


def test_metadata_keeps_the_scale_of_small_objects(image):
    settings = ModelSettings(source="stock.pt", window=160)
    assert InferenceMetadata.from_dataset(Dataset([], {"train": [image]}), settings).scale == 1


def test_metadata_shrinks_large_objects_to_a_third_of_a_crop(image):
    metadata = InferenceMetadata.from_dataset(Dataset([], {"train": [image]}), ModelSettings(window=64))
    assert metadata.scale == pytest.approx(64 / 3 / 39, abs=0.001)


def test_nms_threshold_is_lowest_for_objects_that_never_overlap(image):
    assert estimate_nms_threshold([image]) == 0.5


def test_nms_threshold_exceeds_the_overlap_within_a_class(image):
    labels = [Label("r", (0, 0, 100, 10)), Label("r", (0, 0, 55, 10)), Label("g", (0, 0, 100, 10))]
    assert estimate_nms_threshold([replace(image, labels=labels)]) == 0.65
