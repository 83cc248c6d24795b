"""Training samples: square crops around the objects, sampled anew for each step at the scale of the whole image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..datasets.masks import Patch
from ..datasets.records import MIN_VISIBLE_FRACTION, LabelledImage
from ..datasets.semantic_masks import decode_masks_by_area
from ..imaging.image_io import convert_to_rgb, read_image
from ..runtime.byte_limited_cache import ByteLimitedCache
from ..runtime.rng import derive_rng
from .inference_metadata import InferenceMetadata
from .preprocessing import PADDING_COLOR, rescale_image
from .settings import ModelSettings

TRAIN_CACHE_BYTES = 1_400_000_000
VAL_CACHE_BYTES = TRAIN_CACHE_BYTES // 4
CROP_SIDE_MULTIPLE = 32
MAX_CENTER_JITTER = 0.7  # of half the crop's side
OCCLUDED_AREA_RATIO = 0.65  # of the class's median box area
MIN_OCCLUDED_COUNT = 50
NESTED_FRACTION = 0.9  # of a mask that lies within one of another class, from which it is a part of that object
LOG_GAIN_STD = 0.15
LOG_GAMMA_STD = 0.08
INTERPOLATION_MARGIN_PX = 4
NORMALIZED_LEVELS = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class TrainingCrop:
    image: np.ndarray
    """(S, S, 3) uint8 RGB."""
    classes: np.ndarray
    """(N,) class ids."""
    boxes: np.ndarray
    """(N, 4) as x0, y0, x1, y1."""
    masks: np.ndarray | None = None
    """For the segment task, (N, S / 2, S / 2), which is still twice as fine as what a network predicts."""
    class_map: np.ndarray | None = None
    """For the semantic task, (S, S) class ids."""


class _CropTransform(NamedTuple):
    """A point of the resized image maps to `point * zoom + shift`, and is then flipped along `flip_axes` (0 is x)."""

    zoom: float
    shift: np.ndarray
    flip_axes: list[int]


def fit_crop_size(
    settings: ModelSettings, images: Sequence[LabelledImage], metadata: InferenceMetadata
) -> ModelSettings:
    """With `settings.frame`, enlarge the crops to hold four objects in five, and reduce their number in proportion."""
    if not settings.frame:
        return settings
    object_sides = [
        label.longer_side * metadata.compute_scale(image.size) for image in images for label in image.labels
    ]
    required_side = min(float(np.percentile(object_sides, 80)), settings.frame)
    crop_side = max(settings.window, CROP_SIDE_MULTIPLE * math.ceil(required_side / CROP_SIDE_MULTIPLE))
    count_ratio = (settings.window / crop_side) ** 2
    return settings.model_copy(
        update={
            "window": crop_side,
            "windows": math.ceil(settings.windows * count_ratio),
            "batch": math.ceil(settings.batch * count_ratio),
        }
    )


class CropSampler:
    """Samples crops from labelled images. With `augment`, they also vary in zoom, mirroring and exposure.

    If `process_count` processes each have a copy of a training sampler, they share its budget for decoded images.
    """

    def __init__(
        self,
        images: Sequence[LabelledImage],
        class_names: list[str],
        settings: ModelSettings,
        metadata: InferenceMetadata,
        *,
        augment: bool,
        process_count: int = 1,
    ) -> None:
        self.images = images
        self._settings = settings
        self._metadata = metadata
        self._augment = augment
        self._class_ids = {name: class_id for class_id, name in enumerate(class_names)}
        cache_bytes = TRAIN_CACHE_BYTES // process_count if augment else VAL_CACHE_BYTES
        self._get_pixels = ByteLimitedCache(self._read_resized_image, cache_bytes)
        self._get_instance_maps = ByteLimitedCache(self._draw_instance_maps, cache_bytes)
        self._mirror = augment and (metadata.grey is None if settings.mirror is None else settings.mirror)
        self._occluded_objects = _find_occluded_objects(images) if augment else []

    def preload_images(self) -> None:
        """Decode the images on all cores. Between two training steps, one core would decode while the others wait."""
        self._get_pixels.prefetch_values(range(len(self.images)))

    def sample_crop(self, seed: int, *key: str | int) -> TrainingCrop:
        """Return the crop that `seed` and `key` determine."""
        rng = derive_rng(seed, "window", *key)
        image_index, label_index = self._sample_target(rng)
        image = self.images[image_index]
        pixels = self._get_pixels(image_index)
        side = self._settings.window
        size = np.array(pixels.shape[1::-1])
        corners = np.array([label.box for label in image.labels]).reshape(-1, 2, 2) * size / image.size
        zoom = rng.uniform(*self._settings.zoom) if self._augment else 1.0
        target = None if label_index is None else corners[label_index].mean(axis=0)
        crop, shift = _extract_crop(pixels, _sample_crop_origin(rng, target, side / zoom / 2, size), zoom, side)
        transform = _CropTransform(zoom, shift, [axis for axis in (0, 1) if self._mirror and rng.random() < 0.5])
        corners = corners * zoom + shift
        for axis in transform.flip_axes:
            crop = cv2.flip(crop, 1 - axis)
            corners[..., axis] = side - corners[:, ::-1, axis]
        crop = convert_to_rgb(_vary_exposure(crop, rng) if self._augment else crop)
        clipped_corners = corners.clip(0, side)
        is_visible = _compute_areas(clipped_corners) > MIN_VISIBLE_FRACTION * _compute_areas(corners)
        classes = np.array([self._class_ids[label.name] for label in image.labels], int)
        if self._settings.task == "segment":
            return self._build_instance_crop(crop, image_index, transform, classes, is_visible)
        class_map = self._draw_class_map(image_index, transform, classes) if self._settings.task == "semantic" else None
        return TrainingCrop(crop, classes[is_visible], clipped_corners[is_visible].reshape(-1, 4), class_map=class_map)

    def _sample_target(self, rng: np.random.Generator) -> tuple[int, int | None]:
        """Return the index of an image, and that of the label to crop around, or None for a random position."""
        draw = rng.random()
        image_index = int(rng.integers(len(self.images)))
        if draw > 1 - self._settings.hidden and self._occluded_objects:
            return self._occluded_objects[rng.integers(len(self._occluded_objects))]
        label_count = len(self.images[image_index].labels)
        if label_count and draw >= self._settings.elsewhere:
            return image_index, int(rng.integers(label_count))
        return image_index, None

    def _read_resized_image(self, image_index: int) -> np.ndarray:
        image = self.images[image_index]
        return rescale_image(
            read_image(image.path, None, self._metadata.grey), self._metadata.compute_scale(image.size)
        )

    def _draw_instance_maps(self, image_index: int) -> np.ndarray:
        """Return (layers, H, W) label indices plus 1 for the resized image. Parts of objects form a second layer."""
        image = self.images[image_index]
        names = [None, *(label.name for label in image.labels)]
        layers = np.zeros((2, *image.size[::-1]), np.min_scalar_type(len(names)))
        for label_index, patch in decode_masks_by_area(image.labels, image.size):
            covered_areas = np.bincount(layers[0][patch.slices][patch.mask], minlength=1)
            covers_other_class = names[covered_areas.argmax()] not in (None, names[label_index + 1])
            is_nested = covers_other_class and covered_areas.max() > NESTED_FRACTION * covered_areas.sum()
            layers[int(is_nested)][patch.slices][patch.mask] = label_index + 1
        size = self._get_pixels(image_index).shape[1::-1]
        used_layers = layers if layers[1].any() else layers[:1]
        return np.stack([cv2.resize(layer, size, interpolation=cv2.INTER_NEAREST_EXACT) for layer in used_layers])

    def _crop_instance_maps(self, image_index: int, transform: _CropTransform, stride: int) -> np.ndarray:
        """Return the instance maps within the crop, with one cell for every `stride` pixels."""
        zoom, shift, flip_axes = transform
        matrix = np.column_stack([np.eye(2) * zoom, shift + zoom / 2 - stride / 2]) / stride
        size = (self._settings.window // stride,) * 2
        layers = self._get_instance_maps(image_index)
        cropped = np.stack([cv2.warpAffine(layer, matrix, size, flags=cv2.INTER_NEAREST) for layer in layers])
        return np.flip(cropped, tuple(2 - axis for axis in flip_axes))

    def _draw_class_map(self, image_index: int, transform: _CropTransform, classes: np.ndarray) -> np.ndarray:
        """Number the pixels as ultralytics does: a single class is 1, and with several the background is last."""
        class_count = len(self._class_ids)
        class_ids = np.array([0, *[1] * len(classes)] if class_count == 1 else [class_count, *classes], np.uint8)
        layers = self._crop_instance_maps(image_index, transform, stride=1)
        return class_ids[np.where(layers[-1] > 0, layers[-1], layers[0])]

    def _build_instance_crop(
        self, crop: np.ndarray, image_index: int, transform: _CropTransform, classes: np.ndarray, is_visible: np.ndarray
    ) -> TrainingCrop:
        """Add the masks, and boxes that fit what remains of each mask within the crop."""
        layers = self._crop_instance_maps(image_index, transform, stride=1)
        patches = [Patch(0, 0, (layers == index + 1).any(axis=0)).trimmed() for index in range(len(classes))]
        is_visible = is_visible & np.array([patch.mask.size > 0 for patch in patches], bool)
        boxes = np.reshape([patch.box for patch in patches], (-1, 4)).astype(float)
        coarse_layers = self._crop_instance_maps(image_index, transform, stride=2)
        masks = (coarse_layers == np.flatnonzero(is_visible)[:, None, None, None] + 1).any(axis=1)
        return TrainingCrop(crop, classes[is_visible], boxes[is_visible], masks)


def _sample_crop_origin(
    rng: np.random.Generator, target: np.ndarray | None, half_side: float, image_size: np.ndarray
) -> np.ndarray:
    """Return the top left corner of a crop near `target` (x, y), or anywhere. It stays within the image if it fits."""
    if target is None:
        center = rng.uniform(0, image_size)
    else:
        center = target + rng.uniform(-MAX_CENTER_JITTER, MAX_CENTER_JITTER, 2) * half_side
    min_center = np.minimum(half_side, image_size / 2)
    max_center = np.maximum(image_size - half_side, image_size / 2)
    return np.rint(center.clip(min_center, max_center)) - half_side


def _extract_crop(pixels: np.ndarray, origin: np.ndarray, zoom: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a square from about `origin`, and the shift for which an image point lies at `point * zoom + shift`."""
    height, width = pixels.shape[:2]
    x0, y0 = (round(value) - INTERPOLATION_MARGIN_PX for value in origin.tolist())
    x1, y1 = (value + math.ceil(side / zoom) + 2 * INTERPOLATION_MARGIN_PX for value in (x0, y0))
    padding = max(-y0, 0), max(y1 - height, 0), max(-x0, 0), max(x1 - width, 0)
    region = pixels[max(y0, 0) : y1, max(x0, 0) : x1]
    region = cv2.copyMakeBorder(region, *padding, cv2.BORDER_CONSTANT, value=PADDING_COLOR)
    region = cv2.resize(region, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)  # four times faster than a warp
    margin = round(INTERPOLATION_MARGIN_PX * zoom)
    return region[margin : margin + side, margin : margin + side], np.array([-x0 * zoom - margin, -y0 * zoom - margin])


def _vary_exposure(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gain = rng.lognormal(0, LOG_GAIN_STD)
    gamma = rng.lognormal(0, LOG_GAMMA_STD)
    return cv2.LUT(crop, np.minimum(np.rint(255 * gain * NORMALIZED_LEVELS**gamma), 255).astype(np.uint8))


def _find_occluded_objects(images: Sequence[LabelledImage]) -> list[tuple[int, int]]:
    """Return the image and label index of each object whose box is far smaller than the median of its class.

    Label files do not record how much of an object is visible. Too few such objects would be memorized, so give none.
    """
    indices = [(image_index, index) for image_index, image in enumerate(images) for index in range(len(image.labels))]
    labels = [label for image in images for label in image.labels]
    areas = _compute_areas(np.reshape([label.box for label in labels], (-1, 2, 2)))
    names = np.array([label.name for label in labels])
    is_occluded = np.zeros(len(labels), bool)
    for name in np.unique(names):
        is_occluded |= (names == name) & (areas < OCCLUDED_AREA_RATIO * np.median(areas[names == name]))
    return [indices[index] for index in np.flatnonzero(is_occluded)] if is_occluded.sum() >= MIN_OCCLUDED_COUNT else []


def _compute_areas(corners: np.ndarray) -> np.ndarray:
    """Return the areas of boxes (N, 2, 2), given as their top left and bottom right corners."""
    sides = corners[:, 1] - corners[:, 0]
    return sides[:, 0] * sides[:, 1]
