"""The evaluation stage: average precision or IoU on whole images, with the COCO files that reproduce it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import cv2

from ..datasets.masks import convert_to_rle
from ..datasets.reader import compute_dataset_fingerprint, read_dataset, validate_images
from ..datasets.records import Label
from ..datasets.writer import make_coco_annotation, make_coco_categories
from ..imaging.image_io import read_image
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import track_progress
from ..runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from .detector import Detector
from .evaluation_set import EvaluationSet
from .metrics import COCO_MAX_DETECTIONS, compute_average_precision, compute_max_detections, compute_semantic_iou

MIN_SCORE = 0.001
TRUTH_FILENAME = "truth.json"
PREDICTIONS_FILENAME = "predictions.json"

type Metric = Callable[[dict[str, Any], list[dict[str, Any]]], Result]


def evaluate_model(
    weights: Path,
    data: Path | Sequence[Path],
    output: Destination,
    *,
    device: str | None = None,
    darken: Sequence[float] = (),
    refine: str | None = None,
) -> Stage:
    """Evaluate on the held-out images of `data`, writing `truth.json` (COCO) and `predictions.json` (COCO results).

    Several datasets are evaluated together, and `datasets` in the result has the metrics of each. Classes that the
    model never learned are left out. For each fraction in `darken`, it evaluates again with every pixel's level reduced
    by that fraction. `device` and `refine` are passed to `Detector`.
    """
    datasets = {path: read_dataset(path) for path in ([data] if isinstance(data, Path) else data)}

    def write_scores(output_directory: OutputDirectory) -> Result:
        detector = Detector(weights, device=device, multi_label=True, refine=refine)
        sets = [EvaluationSet.build(path, validate_images(dataset), detector) for path, dataset in datasets.items()]
        names = list(dict.fromkeys(name for evaluation_set in sets for name in evaluation_set.names))
        use_masks = detector.has_masks and all(evaluation_set.has_masks for evaluation_set in sets)
        truth = _build_truth(sets, names, use_masks)
        max_detections = compute_max_detections(truth)
        predict = partial(_predict_sets, detector, sets, names, use_masks=use_masks, max_detections=max_detections)
        predictions = predict()
        output_directory.write_json(TRUTH_FILENAME, truth, indent=None)
        output_directory.write_json(PREDICTIONS_FILENAME, predictions, indent=None)
        measure = (
            compute_semantic_iou if detector.task == "semantic" else partial(_measure_precision, use_masks=use_masks)
        )
        scores = measure(truth, predictions)
        if darken:
            scores["darkened"] = {
                f"{fraction:.0%}": _omit_classes(measure(truth, predict(darken=fraction))) for fraction in darken
            }
        if len(sets) > 1:
            scores["datasets"] = _measure_each_set(sets, truth, predictions, measure)
        if max_detections > COCO_MAX_DETECTIONS:
            scores["max_detections"] = max_detections
        return scores | _summarize_sets(sets)

    inputs = {
        "weights": compute_fingerprint(weights),
        "data": [[path, compute_dataset_fingerprint(dataset)] for path, dataset in datasets.items()],
        "darken": darken,
        "refine": refine,
    }
    return run_stage(output, "score", inputs, write_scores)


def _build_truth(sets: list[EvaluationSet], names: list[str], use_masks: bool) -> dict[str, Any]:
    """Return the labels of `sets` as one COCO dataset, whose images are numbered from 1."""
    images = []
    annotations = []
    annotation_ids = count(1)
    for image_id, image in enumerate((image for evaluation_set in sets for image in evaluation_set.images), start=1):
        images.append({"id": image_id, "file_name": str(image.path), "width": image.size[0], "height": image.size[1]})
        for index, label in enumerate([*image.labels, *image.crowds]):
            mask = convert_to_rle(label.mask, image.size) if use_masks and label.mask else None
            rounded_label = Label(label.name, tuple(round(value, 2) for value in label.box), mask=mask)  # type: ignore
            entry = make_coco_annotation(
                rounded_label, names.index(label.name), image_id, next(annotation_ids), image.size
            )
            del entry["visible"]  # label files do not record it
            annotations.append({**entry, "iscrowd": int(index >= len(image.labels))})
    return {"info": {}, "categories": make_coco_categories(names), "images": images, "annotations": annotations}


def _predict_sets(
    detector: Detector,
    sets: list[EvaluationSet],
    names: list[str],
    *,
    use_masks: bool,
    max_detections: int,
    darken: float = 0,
) -> list[dict[str, Any]]:
    """Return COCO results for the images of `sets`, numbered as in `_build_truth`.

    A class that a dataset does not list may be present but unlabelled in it, so its detections do not count.
    """
    queue = [(image, evaluation_set.names) for evaluation_set in sets for image in evaluation_set.images]
    predictions = []
    for image_id, (image, listed_names) in enumerate(track_progress(queue, "score", len(queue)), start=1):
        pixels = read_image(image.path, None, detector.metadata.grey)
        pixels = cv2.convertScaleAbs(pixels, alpha=1 - darken) if darken else pixels
        detections = detector.detect(pixels, min_score=MIN_SCORE, max_per_class=max_detections)
        for name, (x0, y0, x1, y1), score, mask in detections:
            if name in listed_names:
                box = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
                entry = {"image_id": image_id, "category_id": names.index(name), "bbox": box}
                predictions.append(entry | {"score": round(score, 5)} | ({"segmentation": mask} if use_masks else {}))
    return predictions


def _measure_precision(truth: dict[str, Any], predictions: list[dict[str, Any]], use_masks: bool) -> Result:
    mask_scores = compute_average_precision(truth, predictions, "segm") if use_masks else {}
    return compute_average_precision(truth, predictions) | {f"mask_{key}": value for key, value in mask_scores.items()}


def _measure_each_set(
    sets: list[EvaluationSet], truth: dict[str, Any], predictions: list[dict[str, Any]], measure: Metric
) -> dict[str, Result]:
    """Return the metrics of each dataset alone, by its path."""
    scores = {}
    first_id = 1
    for evaluation_set in sets:
        image_ids = range(first_id, first_id + len(evaluation_set.images))
        subset = truth | {
            "images": [entry for entry in truth["images"] if entry["id"] in image_ids],
            "annotations": [entry for entry in truth["annotations"] if entry["image_id"] in image_ids],
        }
        set_scores = measure(subset, [entry for entry in predictions if entry["image_id"] in image_ids])
        scores[str(evaluation_set.path)] = _omit_classes(set_scores) | {"images": len(image_ids)}
        first_id = image_ids.stop
    return scores


def _omit_classes(scores: Result) -> Result:
    return {key: value for key, value in scores.items() if "classes" not in key}


def _summarize_sets(sets: list[EvaluationSet]) -> Result:
    unlearned = sum((evaluation_set.unlearned_counts for evaluation_set in sets), Counter())
    matched = {name: match for evaluation_set in sets for name, match in evaluation_set.respellings.items()}
    return {
        **({"unlearned_classes": dict(unlearned)} if unlearned else {}),
        **({"matched_classes": matched} if matched else {}),
        "images": sum(len(evaluation_set.images) for evaluation_set in sets),
        "objects": sum(len(image.labels) for evaluation_set in sets for image in evaluation_set.images),
        "scored_on": "; and ".join(evaluation_set.format_description() for evaluation_set in sets),
        "skipped": [entry for evaluation_set in sets for entry in evaluation_set.skipped],
    }
