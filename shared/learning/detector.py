"""Inference with trained weights on whole images."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import cv2
import numpy as np

from ..datasets.masks import decode_mask, encode_rle
from ..datasets.records import normalize_class_name
from ..datasets.semantic_masks import extract_class_regions
from ..errors import InputError
from ..imaging.image_io import convert_to_rgb
from .backend import PredictionOptions
from .backend_registry import load_backend
from .plotting import LabelledBox, draw_labelled_boxes, draw_mask, get_class_color
from .predictions import Predictions
from .preprocessing import PADDING_COLOR, ChannelOrder, ImageSource, load_image, rescale_image
from .strands.detection import MIN_STRAND_SCORE, find_strands

if TYPE_CHECKING:
    import supervision

NETWORK_STRIDE = 32
DEFAULT_MIN_SCORE = 0.25


class Detection(NamedTuple):
    """One detected object."""

    name: str
    """Its class."""
    box: tuple[float, float, float, float]
    """(x0, y0, x1, y1), in pixels of the image as it was given."""
    score: float
    """The confidence, from 0 to 1."""
    mask: dict[str, Any] | None = None
    """COCO's compressed run lengths, if the model segments."""


class Detections(Sequence[Detection]):
    """The detections in one image. `image` is that image, uint8 grey or RGB, and `class_names` are the model's."""

    def __init__(self, detections: Iterable[Detection], image: np.ndarray, class_names: Sequence[str]) -> None:
        self._detections = list(detections)
        self.image = image
        self.class_names = list(class_names)

    def __len__(self) -> int:
        return len(self._detections)

    def __iter__(self) -> Iterator[Detection]:
        return iter(self._detections)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice) -> Detections: ...
    def __getitem__(self, index: int | slice) -> Detection | Detections:
        if isinstance(index, slice):
            return Detections(self._detections[index], self.image, self.class_names)
        return self._detections[index]

    def __eq__(self, other: object) -> bool:
        return self._detections == list(other) if isinstance(other, Detections | list) else NotImplemented

    def __repr__(self) -> str:
        return f"Detections(counts={dict(self.counts)})"

    @property
    def counts(self) -> Counter[str]:
        """The number of detections of each class. A class with none reads as 0."""
        return Counter(detection.name for detection in self)

    def plot(self) -> np.ndarray:
        """Return an (H, W, 3) uint8 RGB copy of the image, with masks and boxes, and each class and score that fits."""
        canvas = convert_to_rgb(self.image).copy()
        colors = {name: get_class_color(class_id) for class_id, name in enumerate(self.class_names)}
        for detection in self:
            if detection.mask:
                draw_mask(canvas, decode_mask(detection.mask, self._image_size), colors[detection.name])
        boxes = [LabelledBox(item.box, item.name, item.score, colors[item.name]) for item in self]
        draw_labelled_boxes(canvas, boxes)
        return canvas

    def to_supervision(self) -> supervision.Detections:
        """Return the boxes, scores, class ids and masks as supervision's type, with names in `data["class_name"]`."""
        import supervision

        return supervision.Detections(
            xyxy=np.array([detection.box for detection in self], np.float32).reshape(-1, 4),
            mask=self._decode_masks() if any(detection.mask for detection in self) else None,
            confidence=np.array([detection.score for detection in self], np.float32),
            class_id=np.array([self.class_names.index(detection.name) for detection in self], int),
            data={"class_name": np.array([detection.name for detection in self], str)},
        )

    @property
    def _image_size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def _decode_masks(self) -> np.ndarray:
        masks = np.zeros((len(self), *self.image.shape[:2]), bool)
        for mask, detection in zip(masks, self, strict=True):
            if detection.mask:
                patch = decode_mask(detection.mask, self._image_size)
                mask[patch.slices] = patch.mask
        return masks


def check_weights_path(path: Path) -> None:
    """Raise `InputError` unless `path` is an existing `.pt` or `.onnx` file."""
    if path.suffix not in (".pt", ".onnx") or not path.is_file():
        raise InputError(f"{path} is not a .pt or .onnx file of weights; check the path")


class Detector:
    """A trained model, which applies the preprocessing stored in its weights.

    Args:
        weights: A `.pt` or `.onnx` file from inhand or ultralytics.
        device: `cpu`, `mps` or the index of a GPU. By default, a GPU if there is one.
        multi_label: Report a box once for each class that it might be, as average precision expects.
        refine: `sam`, or another SAM 2 on Hugging Face or in a directory, which then segments each box.

    Attributes:
        names: The model's classes.
        task: `detect`, `segment` or `semantic`. A semantic model reports all pixels of a class as one detection.
        has_masks: Whether detections have masks.
        metadata: The preprocessing and thresholds stored in the weights.

    Raises:
        InputError: If the weights cannot be loaded safely, or the device is unavailable.
    """

    def __init__(
        self,
        weights: str | os.PathLike[str],
        *,
        device: str | int | None = None,
        multi_label: bool = False,
        refine: str | None = None,
    ) -> None:
        self.weights = Path(weights).expanduser()
        check_weights_path(self.weights)
        # These import torch.
        from .devices import select_device
        from .mask_refinement import MaskRefiner

        device = select_device(None if device is None else str(device))
        self._backend = load_backend(self.weights)
        self._multi_label = multi_label
        self.metadata = self._backend.read_metadata()
        self.task = self._backend.task
        if self.task == "semantic" and refine:
            raise InputError(f"{weights} is semantic, and has no boxes to refine; leave out refine=")
        self._backend.prepare_inference(device, self.metadata.nominal_input_size)
        self.names = [normalize_class_name(name) for name in self._backend.class_names]
        if self.task == "semantic" and len(self.names) > 1:
            self.names.pop()  # the background
        self._refiner = MaskRefiner(refine, device) if refine else None
        self.has_masks = self.task != "detect" or bool(refine)

    @overload
    def detect(
        self,
        source: ImageSource,
        *,
        min_score: float = ...,
        max_per_class: int | None = ...,
        channel_order: ChannelOrder = ...,
    ) -> Detections: ...
    @overload
    def detect(
        self,
        source: Sequence[ImageSource],
        *,
        min_score: float = ...,
        max_per_class: int | None = ...,
        channel_order: ChannelOrder = ...,
    ) -> list[Detections]: ...
    def detect(
        self,
        source: ImageSource | Sequence[ImageSource],
        *,
        min_score: float = DEFAULT_MIN_SCORE,
        max_per_class: int | None = None,
        channel_order: ChannelOrder = "rgb",
    ) -> Detections | list[Detections]:
        """Detect the objects in an image, or in each image of a list or a batch.

        Args:
            source: A path, a PIL image, an (H, W) or (H, W, C) array, a list of those, or an (N, H, W, C) array. Arrays
                are uint8, floats from 0 to 1, or uint16 for a sensor's raw counts. An alpha channel is ignored.
            min_score: The lowest confidence to report, from 0 to 1.
            max_per_class: Report only this many of each class, the most confident ones. By default there is no limit.
            channel_order: That of colour arrays: `rgb`, or `bgr` for OpenCV's.

        Returns:
            The image's `Detections`, or a list of them for a list or a batch. Instances are sorted by falling score.

        Raises:
            InputError: If `source` is not an image, or an option is out of range.
        """
        if not 0 <= min_score <= 1:
            raise InputError(f"min_score={min_score} is out of range; give a confidence from 0 to 1")
        if max_per_class is not None and max_per_class < 1:
            raise InputError(f"max_per_class={max_per_class} is out of range; give at least 1, or None for no limit")

        def detect_in(image_source: Any) -> Detections:
            image = load_image(image_source, channel_order, self.metadata.grey)
            return Detections(self._detect_image(image, min_score, max_per_class), image, self.names)

        if isinstance(source, list | tuple) or (isinstance(source, np.ndarray) and source.ndim == 4):
            return [detect_in(image_source) for image_source in source]
        return detect_in(source)

    def _detect_image(self, image: np.ndarray, min_score: float, max_per_class: int | None) -> list[Detection]:
        image = self.metadata.normalize_brightness(image)
        if self.task == "semantic":
            return [region for region in self._detect_class_regions(image) if region.score >= min_score]
        detections = _limit_per_class(self._detect_instances(image, min_score, max_per_class), max_per_class)
        if not self._refiner:
            return detections
        masks = self._refiner.predict_masks(convert_to_rgb(image), [detection.box for detection in detections])
        return [detection._replace(mask=mask) for detection, mask in zip(detections, masks, strict=True)]

    def _detect_class_regions(self, image: np.ndarray) -> list[Detection]:
        """Run a semantic model. A region's score is the mean probability of its pixels."""
        size = (image.shape[1], image.shape[0])
        stock_size = self.metadata.stock_size
        scaled = rescale_image(image, stock_size / max(size) if stock_size else self.metadata.compute_scale(size))
        class_probabilities = self._predict_padded(scaled, 0, None, min_side=stock_size or 0).class_probabilities
        assert class_probabilities is not None
        class_map = np.zeros(image.shape[:2], np.uint8)
        confidence = np.zeros(image.shape[:2], np.float32)
        for class_id, padded_probabilities in enumerate(class_probabilities):
            probabilities = cv2.resize(padded_probabilities[: scaled.shape[0], : scaled.shape[1]], size)
            class_map[probabilities > confidence] = class_id
            confidence = np.maximum(confidence, probabilities)
        return [
            Detection(name, patch.box, float(confidence[patch.slices][patch.mask].mean()), encode_rle(patch, size))
            for name, patch in extract_class_regions(class_map, self.names)
        ]

    def _detect_instances(self, image: np.ndarray, min_score: float, max_per_class: int | None) -> list[Detection]:
        size = (image.shape[1], image.shape[0])
        scaled = rescale_image(image, self.metadata.compute_scale(size))
        scale = np.divide(scaled.shape[1::-1], size)
        strand_names = self.metadata.strands if self.task == "segment" else []
        candidate_score = min(min_score, MIN_STRAND_SCORE) if strand_names else min_score
        if self.metadata.stock_size:
            predictions = self._predict(scaled, self.metadata.stock_size, candidate_score, max_per_class)
        elif self.metadata.tile:
            predictions = self._predict_tiled(scaled, self.metadata.tile, candidate_score, max_per_class)
        else:
            predictions = self._predict_padded(scaled, candidate_score, max_per_class)
        detections = []
        for index, row in enumerate(predictions.rows):
            name = self.names[int(row[5])]
            box = np.clip(row[:4] / np.tile(scale, 2), 0, size * 2)
            is_valid_box = np.all(box[:2] <= box[2:])  # YOLO26 can predict a negative width or height
            if is_valid_box and row[4] >= min_score and name not in strand_names:
                has_mask = predictions.logits is not None
                mask = encode_rle(predictions.extract_mask(index, box, scale), size) if has_mask else None
                detections.append(Detection(name, tuple(box.tolist()), float(row[4]), mask))
        for name in strand_names:
            for patch, score in find_strands(convert_to_rgb(image), predictions, self.names.index(name), scale):
                if score >= min_score:
                    detections.append(Detection(name, patch.box, score, encode_rle(patch, size)))
        return sorted(detections, key=lambda detection: -detection.score)

    def _predict_tiled(self, image: np.ndarray, side: int, min_score: float, max_per_class: int | None) -> Predictions:
        """Run on square tiles that overlap by a third, the largest object size. Each keeps the boxes in its centre."""
        stride = side * 2 // 3
        tile_starts = [range(0, max(length - side, 0) + stride, stride) for length in image.shape[1::-1]]
        last_tile_indices = [len(starts) - 1 for starts in tile_starts]
        kept_rows = []
        for x, y in product(*tile_starts):
            rows = self._predict_padded(image[y : y + side, x : x + side], min_score, max_per_class, min_side=side).rows
            rows[:, :4] += (x, y, x, y)
            centers = (rows[:, :2] + rows[:, 2:4]) / 2
            nearest_starts = np.clip((centers - (side - stride) / 2) // stride, 0, last_tile_indices) * stride
            kept_rows.append(rows[np.all(nearest_starts == (x, y), axis=1)])
        rows = np.vstack(kept_rows)
        return Predictions(rows[np.argsort(-rows[:, 4])])

    def _predict_padded(
        self, image: np.ndarray, min_score: float, max_per_class: int | None, *, min_side: int = 0
    ) -> Predictions:
        """Run at the image's own scale, padded to the network's stride and to `min_side` instead of being resized."""
        bottom, right = (max(-side % NETWORK_STRIDE, min_side - side) for side in image.shape[:2])
        padded = cv2.copyMakeBorder(
            convert_to_rgb(image), 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=PADDING_COLOR
        )
        return self._predict(padded, (padded.shape[0], padded.shape[1]), min_score, max_per_class)

    def _predict(
        self, image: np.ndarray, input_size: int | tuple[int, int], min_score: float, max_per_class: int | None
    ) -> Predictions:
        options = PredictionOptions(
            input_size=input_size,
            min_score=min_score,
            nms_iou=self.metadata.iou,
            multi_label=self._multi_label,
            max_per_class=max_per_class,
        )
        return self._backend.predict(convert_to_rgb(image), options)


def _limit_per_class(detections: list[Detection], max_per_class: int | None) -> list[Detection]:
    """Keep the first `max_per_class` of each class from `detections`, which are sorted by falling score."""
    class_counts = Counter()
    kept = []
    for detection in detections:
        class_counts[detection.name] += 1
        if max_per_class is None or class_counts[detection.name] <= max_per_class:
            kept.append(detection)
    return kept
