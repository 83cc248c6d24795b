"""The detect stage: inference on image files."""

from collections import Counter
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..imaging.image_io import find_images
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import track_progress
from ..runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from .detector import DEFAULT_MIN_SCORE, Detection, Detector


def detect_files(
    weights: Path,
    source: Path,
    output: Destination,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    device: str | None = None,
    refine: str | None = None,
) -> Stage:
    """Write `detections.json`: for each image in `source`, each object's class, `box_xyxy`, score and any mask.

    Unreadable files are listed as `skipped`. Raises `InputError` if no image can be read.
    """

    def write_detections(output_directory: OutputDirectory) -> Result:
        paths = [path for path in find_images(source) if not path.name.endswith(".depth.png")]
        detector = Detector(weights, device=device, refine=refine)
        entries_by_file = {}
        skipped = []
        for path in track_progress(paths, "detect", len(paths)):
            try:
                entries_by_file[str(path)] = list(map(_make_entry, detector.detect(path, min_score=min_score)))
            except InputError as error:
                skipped.append({"file": str(path), "reason": str(error)})
        if not entries_by_file:
            raise InputError(skipped[0]["reason"] if skipped else f"{source} holds only depth images")
        class_counts = Counter(entry["class"] for entries in entries_by_file.values() for entry in entries)
        return {
            "images": len(entries_by_file),
            "objects": dict(class_counts),
            "detections": output_directory.write_json("detections.json", entries_by_file),
            "skipped": skipped,
        }

    inputs = {
        "weights": compute_fingerprint(weights),
        "source": [source, compute_fingerprint(source)],
        "min_score": min_score,
        "refine": refine,
    }
    return run_stage(output, "detect", inputs, write_detections)


def _make_entry(detection: Detection) -> dict[str, Any]:
    box = [round(value, 1) for value in detection.box]
    entry = {"class": detection.name, "box_xyxy": box, "score": round(detection.score, 3)}
    return entry | {"segmentation": detection.mask} if detection.mask else entry
