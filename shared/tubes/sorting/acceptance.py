"""The acceptance stage: scoring a detector hole by hole on racks that were filled to known patterns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...cell import Capture
from ...cell.recording import CaptureMetadata, list_captures
from ...geometry.camera import Camera
from ...geometry.transforms import transform_points
from ...learning.detector import Detection, Detector
from ...runtime.filesystem import OutputDirectory
from ...runtime.settings import MM
from ...runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from ..filled_rack_survey import survey_filled_rack
from ..pattern import RackPattern
from ..settings import AcceptanceSettings, TubeSettings

HOLES_FILE = "holes.json"
OUTCOMES = ("right", "missed", "wrong type", "false", "misfilled")
UNMATCHED_COST = 1.0
MAX_DISTANCE_COST = 0.5
# Caps of two heights can share a line of sight, and then the hole that does hold a tube takes precedence.
EMPTY_HOLE_COST = 0.4
PLACEHOLDER_BOX_PX = (-6, -6, 6, 6)  # around a hole without a detection


def run_acceptance_test(
    weights: Path,
    capture_directory: Path,
    output: Destination,
    *,
    settings: TubeSettings | None = None,
    device: str | None = None,
) -> Stage:
    """Score `weights` on the scans of filled racks in `capture_directory`. Writes every hole to `holes.json`."""
    settings = settings or TubeSettings()

    def score_racks(output_directory: OutputDirectory) -> Result:
        detector = Detector(weights, device=device)
        stored_captures = list_captures(capture_directory)
        racks = []
        for stored in stored_captures:
            capture = stored.load()
            detections = detector.detect(capture.to_image(), min_score=settings.acceptance.min_score)
            rack = score_holes(
                capture,
                stored.record.situation,
                detections,
                merged_classes=detector.metadata.merge,
                settings=settings.acceptance,
            )
            racks.append({"file": str(stored.image_path), **rack})
        output_directory.write_json(HOLES_FILE, racks)
        return _summarize_racks(racks, rendered=stored_captures[0].record.situation.rendered)

    inputs = {"weights": compute_fingerprint(weights), "captures": compute_fingerprint(capture_directory)}
    return run_stage(output, "acceptance", inputs | settings.to_stage_inputs("acceptance"), score_racks)


def score_holes(
    capture: Capture,
    metadata: CaptureMetadata,
    detections: Sequence[Detection],
    *,
    merged_classes: Mapping[str, str] | None = None,
    settings: AcceptanceSettings | None = None,
) -> dict[str, Any]:
    """Match each detection to at most one hole by position, and compare its class with the pattern.

    Returns the rack's entry in `holes.json`, in which `strays` are the unmatched detections. `merged_classes` maps each
    type that shares its cap with another to the detector's class. Raises `RejectedError` if the rack has another
    pattern.
    """
    merged_classes = merged_classes or {}
    max_distance = (settings or AcceptanceSettings()).max_distance_mm * MM
    survey = survey_filled_rack(capture, metadata)
    T_cam_rack = np.linalg.inv(metadata.T_base_cam) @ survey.T_base_rack
    type_lengths = metadata.lengths or {}
    class_lengths = {merged_classes.get(name, name): length for name, length in type_lengths.items()}

    def compute_tops(tube_length: float) -> np.ndarray:
        """Return each hole's cap top in the camera frame, with a tube of `tube_length` in each empty hole."""
        tops = np.where(np.isnan(survey.tops), survey.floor_height + tube_length, survey.tops)
        return transform_points(T_cam_rack, tops)

    distances = [
        _measure_lateral_distances(detection, compute_tops(class_lengths.get(detection.name, 0)), capture.camera)
        for detection in detections
    ]
    is_empty = np.isnan(survey.tops[:, 2])
    matches = _match_detections(np.reshape(distances, (-1, len(is_empty))) / max_distance, is_empty)

    pattern = RackPattern(np.array(metadata.rack_holes), metadata.pattern or [])
    hole_pixels = capture.camera.project(compute_tops(max(type_lengths.values())))
    holes = []
    for hole_index, (label, expected_type) in enumerate(zip(pattern.labels, pattern.names, strict=True)):
        detected_type = None
        box = np.tile(hole_pixels[hole_index], 2) + PLACEHOLDER_BOX_PX
        if hole_index in matches:
            detection = detections[matches[hole_index]]
            is_merged_class = detection.name == merged_classes.get(expected_type or "")
            detected_type = expected_type if is_merged_class else detection.name
            box = detection.box
        outcome = "misfilled" if survey.misfilled[hole_index] else _classify_outcome(expected_type, detected_type)
        box = np.round(box, 1).tolist()
        holes.append({"hole": label, "pattern": expected_type, "found": detected_type, "box": box, "outcome": outcome})
    strays = [
        {"found": detection.name, "box": detection.box}
        for index, detection in enumerate(detections)
        if index not in matches.values()
    ]
    return {"rows": pattern.to_grid(), "holes": holes, "strays": strays}


def _measure_lateral_distances(detection: Detection, points_cam: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the distance in metres from each of `points_cam` (N, 3) to the box's centre, at that point's depth."""
    centre = np.reshape(detection.box, (2, 2)).mean(axis=0) - 0.5
    return np.linalg.norm(camera.project(points_cam) - centre, axis=1) * points_cam[:, 2] / camera.fx


def _match_detections(relative_distances: np.ndarray, is_empty: np.ndarray) -> dict[int, int]:
    """Map hole indices to detection indices, one to one. `relative_distances` (D, H) of 1 or more never match."""
    costs = MAX_DISTANCE_COST * relative_distances**2 + EMPTY_HOLE_COST * is_empty
    costs = np.where(relative_distances < 1, costs, UNMATCHED_COST)
    return {
        int(hole_index): int(detection_index)
        for detection_index, hole_index in zip(*linear_sum_assignment(costs), strict=True)
        if costs[detection_index, hole_index] < UNMATCHED_COST
    }


def _classify_outcome(expected_type: str | None, detected_type: str | None) -> str:
    if detected_type == expected_type:
        return "right"
    if detected_type is None:
        return "missed"
    return "wrong type" if expected_type else "false"


def _summarize_racks(racks: list[dict[str, Any]], *, rendered: bool) -> Result:
    counts = Counter(hole["outcome"] for rack in racks for hole in rack["holes"])
    scored_count = counts.total() - counts["misfilled"]
    if rendered:
        evidence = "racks rendered by the twin; the model was not scored on real scenes"
    else:
        evidence = "real racks that were filled to a pattern"
    return {
        "hole_accuracy": round(counts["right"] / scored_count, 4),
        "holes": {outcome: counts[outcome] for outcome in OUTCOMES},
        "stray_boxes": sum(len(rack["strays"]) for rack in racks),
        "scored_on": f"{scored_count} holes of {len(racks)} {evidence}",
    }
