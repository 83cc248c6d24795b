"""The preprocessing and thresholds that prediction needs besides the network. Weights and their exports store them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from ..datasets.records import Dataset, LabelledImage
from ..imaging.image_io import GreyMapping, read_image
from ..runtime.filesystem import check_format_version
from ..runtime.settings import Settings, parse_settings
from .nms_threshold import DEFAULT_NMS_IOU, estimate_nms_threshold
from .settings import ModelSettings
from .strands.detection import find_strand_classes

METADATA_FORMAT = 1
METADATA_KEY = "inhand"
BACKGROUND_CLASS = "background"  # the last class of a semantic model that has several
DEFAULT_INPUT_SIZE_PX = 256
MIN_OBJECT_SIDE_PX = 20  # that a stock detection head finds reliably
OBJECTS_PER_CROP_SIDE = 3
EXPOSURE_AUGMENTATION_GAIN = 0.85  # training darkens its darkest images by about this factor
MAX_BRIGHTNESS_GAIN = 30
MAX_BRIGHTNESS_SAMPLES = 100


def measure_brightness(image: np.ndarray) -> float:
    """Return the 98th percentile of the pixel values, which ignores lamps and specular highlights."""
    return float(np.percentile(image[::4, ::4], 98))


class InferenceMetadata(Settings):
    """The field names are keys in the weights, which docs/files.md describes."""

    scale: float | None = None
    """The factor by which an image is resized."""
    frame: int | None = None
    """In place of `scale`: the length in pixels to which an image's longer side is resized."""
    tile: int | None = None
    """The side in pixels of the square tiles that a model with a fixed input size is run on."""
    stock_size: int | None = None
    """For weights that inhand did not train: the `imgsz` to which ultralytics itself resizes an image."""
    grey: GreyMapping | None = None
    """The conversion of a sensor's raw counts to 8 bits."""
    iou: float = DEFAULT_NMS_IOU
    """The IoU threshold of non-maximum suppression."""
    seen: list[str] = []
    """Identifiers of the real images that the model learned from, directly or through cut-outs, to detect leaks."""
    strands: list[str] = []
    """The classes, such as cables, whose crossing masks are separated by tracing."""
    merge: dict[str, str] = {}
    """The classes that were renamed for training, with their names in the model."""
    levels: tuple[float, float] | None = None
    """An image whose brightness is under the first of these 8-bit levels is brightened to the second."""
    attachments: dict[str, Any] = {}
    """JSON values by name, which datasets pass on to the code that uses the model."""

    @property
    def nominal_input_size(self) -> int:
        """The side in pixels of a square image that the network accepts, for warm-up and export."""
        return self.tile or self.stock_size or DEFAULT_INPUT_SIZE_PX

    def compute_scale(self, size: tuple[int, ...]) -> float:
        """Return the factor by which to resize an image of this width and height."""
        return self.frame / max(size) if self.frame else self.scale or 1.0

    def normalize_brightness(self, image: np.ndarray) -> np.ndarray:
        """Brighten `image` if it is darker than the training images.

        One gain for the whole image preserves classes that differ only in their grey level.
        """
        if not self.levels:
            return image
        min_brightness, target_brightness = self.levels
        if (brightness := measure_brightness(image)) >= min_brightness:
            return image
        return cv2.convertScaleAbs(image, alpha=min(target_brightness / max(brightness, 1), MAX_BRIGHTNESS_GAIN))

    def to_record(self) -> dict[str, Any]:
        """Return the value that weights store under `METADATA_KEY`."""
        return {"format": METADATA_FORMAT, **self.model_dump()}

    @classmethod
    def from_record(cls, record: dict[str, Any], path: Path) -> Self:
        """Parse what `to_record` stored in the weights at `path`. Raises `InputError` if it is invalid or too new."""
        check_format_version(record, METADATA_FORMAT, path)
        return parse_settings(cls, {key: value for key, value in record.items() if key != "format"}, str(path))

    @classmethod
    def from_dataset(cls, dataset: Dataset, settings: ModelSettings) -> Self:
        """Fit the metadata to the train split of `dataset`."""
        images = dataset.splits["train"]
        return cls(
            **_fit_resizing(dataset, settings),
            grey=dataset.grey,
            iou=estimate_nms_threshold(images),
            strands=find_strand_classes(images),
            levels=_fit_brightness_levels(images, dataset.grey),
            merge=settings.merge,
        )


def _fit_brightness_levels(images: Sequence[LabelledImage], grey: GreyMapping | None) -> tuple[float, float]:
    sampled_images = images[:: math.ceil(len(images) / MAX_BRIGHTNESS_SAMPLES)]
    levels = [measure_brightness(read_image(image.path, None, grey)) for image in sampled_images]
    darkest, median = np.percentile(levels, (5, 50))
    return darkest * EXPOSURE_AUGMENTATION_GAIN, median


def _fit_resizing(dataset: Dataset, settings: ModelSettings) -> dict[str, Any]:
    """Return the `scale` or `frame` that suits nine objects in ten. Small objects never cause upsampling."""
    if settings.scale:
        return {"scale": settings.scale}
    images = dataset.splits["train"]
    object_sides = np.array([label.longer_side for image in images for label in image.labels])
    if not settings.frame:
        # A larger crop does not widen the receptive field of the default network.
        crop_side = settings.window if settings.source else min(settings.window, ModelSettings().window)
        scale = crop_side / OBJECTS_PER_CROP_SIDE / float(np.percentile(object_sides, 90))
        return {"scale": min(1.0, round(scale, 3))}
    image_sides = np.array([max(image.size) for image in images for _ in image.labels])
    # Each image has equal weight, as in training, or a few crowded ones would decide.
    weights = [1 / len(image.labels) for image in images for _ in image.labels]
    small_fraction = np.percentile(object_sides / image_sides, 10, weights=weights, method="inverted_cdf")
    required_frame = min(MIN_OBJECT_SIDE_PX / max(small_fraction, 1e-9), np.median(image_sides))
    frame = max(settings.frame, round(required_frame))
    return {"scale": round(frame / np.median(image_sides), 3)} if dataset.has_true_scale else {"frame": frame}
