"""What the stage functions return. Each result is path-like, so it serves as the next stage's input."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, override

type PathLike = str | os.PathLike[str]


class SkippedFile(NamedTuple):
    """An input that was not used."""

    file: str
    reason: str


@dataclass(frozen=True)
class StageResult:
    """`directory` holds the stage's files, and `summary` is the content of its `summary.json`."""

    directory: Path
    summary: dict[str, Any] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.directory)

    @property
    def skipped(self) -> list[SkippedFile]:
        return [SkippedFile(entry["file"], entry["reason"]) for entry in self.summary.get("skipped", [])]


class CaptureResult(StageResult):
    """Scans of objects in the robot's hands."""

    @property
    def class_names(self) -> list[str]:
        return self.summary["classes"]


class CutoutResult(StageResult):
    """RGBA cut-outs in `directory/CLASS/`."""

    @property
    def counts(self) -> dict[str, int]:
        """The number of cut-outs of each class."""
        return self.summary["cutouts"]


class DatasetResult(StageResult):
    """A labelled dataset in YOLO and COCO format."""

    @property
    def image_count(self) -> int:
        return self.summary["images"]

    @property
    def label_counts(self) -> dict[str, int]:
        """The number of labelled objects of each class."""
        return self.summary["labels"]


class ModelResult(StageResult):
    """A trained or exported model. As a path it is `weights`."""

    @property
    def weights(self) -> Path:
        return Path(self.summary["weights"])

    @override
    def __fspath__(self) -> str:
        return str(self.weights)


class _Scores(StageResult):
    """A score is None where the model's task has none, or nothing was scored."""

    @property
    def map50(self) -> float | None:
        """COCO's mean average precision of boxes at IoU 0.5."""
        return self.summary.get("map50")

    @property
    def map50_95(self) -> float | None:
        """The same, averaged over IoU 0.5 to 0.95."""
        return self.summary.get("map50_95")

    @property
    def mask_map50(self) -> float | None:
        """`map50` of masks, for a model that segments instances."""
        return self.summary.get("mask_map50")

    @property
    def iou(self) -> float | None:
        """The mean intersection over union, for a semantic model."""
        return self.summary.get("iou")

    @property
    def scored_on(self) -> str:
        """A description of the test images."""
        return self.summary["scored_on"]


class EvaluationResult(_Scores):
    """A model's scores on labelled images."""

    @property
    def ap50(self) -> dict[str, float]:
        """The average precision of each class at IoU 0.5."""
        return {name: entry["ap50"] for name, entry in self.summary["classes"].items() if "ap50" in entry}


class RunResult(_Scores):
    """A whole run. As a path it is `directory`, which `extend` and `captures` take; models take it as `weights`."""

    @property
    def weights(self) -> Path:
        return Path(self.summary["weights"])

    @property
    def report(self) -> Path:
        return Path(self.summary["report"])

    @property
    def ap50(self) -> dict[str, float]:
        """The average precision of each class at IoU 0.5."""
        return self.summary.get("ap50", {})


class PickingResult(StageResult):
    """The attempts of a robot to pick objects."""

    @property
    def success_rate(self) -> float:
        """The fraction of attempts that succeeded."""
        return self.summary["success_rate"]
