"""Lists a detector's errors, object by object, from the COCO files that evaluation writes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.masks import Size
from ..datasets.preview import format_svg_outline
from ..geometry.boxes import compute_box_iou
from ..html.images import FAILURE_STYLE, BoxOverlay
from ..imaging.image_io import downscale_image, encode_jpeg, fit_grey_mapping, read_image
from ..learning.detector import DEFAULT_MIN_SCORE, Detection
from ..learning.evaluate import PREDICTIONS_FILENAME, TRUTH_FILENAME
from ..parallel import map_in_threads
from ..runtime.filesystem import OutputDirectory, read_json
from ..runtime.stage_cache import compute_digest

MIN_MATCH_IOU = 0.5
WORST_IMAGES_DIRECTORY = ".worst"
MAX_COPIED_IMAGES = 60
COPY_MAX_SIDE_PX = 1600
COPY_JPEG_QUALITY = 85


class FailureKind(StrEnum):
    """The ways in which detections differ from the ground truth."""

    MISSED = "missed"
    MISCLASSIFIED = "misclassified"
    FALSE_POSITIVE = "false positive"


@dataclass(frozen=True)
class DetectionFailure:
    """One error. A false positive has the detection's box and score; the other kinds have the true box."""

    kind: FailureKind
    box: tuple[float, float, float, float]
    description: str
    score: float | None = None

    @property
    def caption(self) -> str:
        return self.description if self.score is None else f"{self.description}, {self.score:.2f}"


@dataclass(frozen=True)
class ImageEvaluation:
    """The detections in one test image, matched to its ground truth."""

    path: Path
    true_positives: list[Detection]
    failures: list[DetectionFailure]


def evaluate_images(truth: dict[str, Any], predictions: list[dict[str, Any]]) -> list[ImageEvaluation]:
    """Match COCO `predictions` with a score of at least `DEFAULT_MIN_SCORE` to the COCO dataset `truth`."""
    class_names = {category["id"]: category["name"] for category in truth["categories"]}
    true_objects = _group_by_image(truth["annotations"], class_names)
    detections = _group_by_image(predictions, class_names)
    return [
        _match_detections(Path(image["file_name"]), true_objects[image["id"]], detections[image["id"]])
        for image in truth["images"]
    ]


def rank_images_by_failures(evaluation_directory: Path) -> list[ImageEvaluation]:
    """Read the output of an evaluation, and return its images with the most failures first."""
    truth = read_json(evaluation_directory / TRUTH_FILENAME)
    predictions = read_json(evaluation_directory / PREDICTIONS_FILENAME)
    return sorted(evaluate_images(truth, predictions), key=lambda evaluation: -len(evaluation.failures))


def make_detection_overlays(detections: Sequence[Detection], styles: dict[str, str], size: Size) -> list[BoxOverlay]:
    """Return an overlay in its class's style for each detection in an image of `size`."""
    return [
        BoxOverlay(
            detection.box,
            styles[detection.name],
            f"{detection.name}, {detection.score:.2f}",
            format_svg_outline(detection.mask, size),
        )
        for detection in detections
    ]


def make_failure_overlay(failure: DetectionFailure) -> BoxOverlay:
    """Return the red box that marks a failure."""
    return BoxOverlay(failure.box, FAILURE_STYLE, failure.caption)


def make_evaluation_overlays(evaluation: ImageEvaluation, styles: dict[str, str], size: Size) -> list[BoxOverlay]:
    """Return the overlays of an image's true positives and failures."""
    failure_overlays = [make_failure_overlay(failure) for failure in evaluation.failures]
    return make_detection_overlays(evaluation.true_positives, styles, size) + failure_overlays


def read_test_image(path: Path) -> np.ndarray:
    """Read an image for display. One with more than 8 bits is scaled to its own range."""
    return read_image(path, None, fit_grey_mapping([path]))


def get_copy_name(evaluation: ImageEvaluation) -> str:
    """Return the file name of the image's copy in `WORST_IMAGES_DIRECTORY`."""
    return f"{compute_digest(str(evaluation.path))}.jpg"


def copy_worst_images(evaluation_directory: Path) -> None:
    """Copy the worst test images into the directory, if they are outside it, where the studio does not read."""
    copy_directory = evaluation_directory / WORST_IMAGES_DIRECTORY
    if copy_directory.exists():
        OutputDirectory(copy_directory).delete_all_files()
    evaluations = [
        evaluation
        for evaluation in rank_images_by_failures(evaluation_directory)[:MAX_COPIED_IMAGES]
        if evaluation.failures and not evaluation.path.is_relative_to(evaluation_directory)
    ]
    for evaluation, jpeg in zip(evaluations, map_in_threads(_encode_copy, evaluations), strict=True):
        OutputDirectory(copy_directory).write_file(get_copy_name(evaluation), jpeg)


def _encode_copy(evaluation: ImageEvaluation) -> bytes:
    return encode_jpeg(downscale_image(read_test_image(evaluation.path), COPY_MAX_SIDE_PX), COPY_JPEG_QUALITY)


def _group_by_image(annotations: list[dict[str, Any]], class_names: dict[int, str]) -> dict[int, list[Detection]]:
    detections_by_image = defaultdict(list)
    for annotation in annotations:
        score = annotation.get("score", 1)
        if score >= DEFAULT_MIN_SCORE and not annotation.get("iscrowd"):
            x, y, width, height = annotation["bbox"]
            class_name = class_names[annotation["category_id"]]
            detection = Detection(class_name, (x, y, x + width, y + height), score, annotation.get("segmentation"))
            detections_by_image[annotation["image_id"]].append(detection)
    return detections_by_image


def _compute_ious(detection: Detection, true_objects: list[Detection]) -> np.ndarray:
    """Compare masks if both sides have them, since one stray pixel can extend a box across the whole image."""
    true_masks = [true_object.mask for true_object in true_objects]
    if detection.mask and true_masks and all(true_masks):
        from faster_coco_eval import mask as coco_mask

        return np.ravel(coco_mask.iou([detection.mask], true_masks, [0] * len(true_masks)))  # type: ignore
    true_boxes = np.reshape([true_object.box for true_object in true_objects], (-1, 4))
    return compute_box_iou(true_boxes, np.array(detection.box))


def _match_detections(path: Path, true_objects: list[Detection], detections: list[Detection]) -> ImageEvaluation:
    """Match greedily in order of descending score, regardless of class."""
    true_positives = []
    failures = []
    is_unmatched = np.ones(len(true_objects), bool)
    seen_boxes = set()
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if detection.box in seen_boxes:  # a lower-scoring class of the same box, which `detect` would not report
            continue
        seen_boxes.add(detection.box)
        ious = _compute_ious(detection, true_objects) * is_unmatched
        if ious.max(initial=0) < MIN_MATCH_IOU:
            description = f"false positive {detection.name}"
            failures.append(DetectionFailure(FailureKind.FALSE_POSITIVE, detection.box, description, detection.score))
            continue
        match_index = ious.argmax()
        is_unmatched[match_index] = False
        true_object = true_objects[match_index]
        if true_object.name == detection.name:
            true_positives.append(detection)
        else:
            description = f"{true_object.name} classified as {detection.name}"
            failures.append(DetectionFailure(FailureKind.MISCLASSIFIED, true_object.box, description))
    for index in np.flatnonzero(is_unmatched):
        true_object = true_objects[index]
        failures.append(DetectionFailure(FailureKind.MISSED, true_object.box, f"missed {true_object.name}"))
    return ImageEvaluation(path, true_positives, failures)
