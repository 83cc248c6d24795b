"""Training, scoring, running and exporting a detector."""

from collections.abc import Sequence

from ..datasets.records import Task
from ..learning.settings import ModelSettings
from .invocation import flatten_settings, get_weights_path, invoke_command, list_paths
from .results import EvaluationResult, ModelResult, PathLike, StageResult


def train_detector(
    data: PathLike | Sequence[PathLike],
    *,
    output_directory: PathLike,
    preset: PathLike | None = None,
    epochs: int | None = None,
    task: Task | None = None,
    device: str | None = None,
    settings: ModelSettings | None = None,
    seed: int = 0,
) -> ModelResult:
    """Train on one labelled dataset or several, as `inhand train` does.

    `preset` is a name such as "small", a YAML file, or a checkpoint to start from; by default "pretrained". The fields
    that were set on `settings` change it, and the other options change both.
    """
    values = {
        "data": list_paths(data),
        "model": preset and get_weights_path(preset),
        "epochs": epochs,
        "task": task,
        "device": device,
        "seed": seed,
    }
    return invoke_command("train", ModelResult, output_directory, flatten_settings("model", settings), values)


def evaluate_detector(
    model: PathLike,
    data: PathLike | Sequence[PathLike],
    *,
    output_directory: PathLike,
    darken: Sequence[float] = (),
    refine: str | None = None,
    device: str | None = None,
) -> EvaluationResult:
    """Score `model` on the test split of `data`, else its val split, else all of it, as `inhand eval` does.

    `darken` scores again with each of these fractions taken off every pixel. `refine="sam"` draws a mask in each box.
    """
    values = {
        "weights": get_weights_path(model),
        "data": list_paths(data),
        "darken": darken,
        "refine": refine,
        "device": device,
    }
    return invoke_command("eval", EvaluationResult, output_directory, values)


def detect_files(
    model: PathLike,
    source: PathLike,
    *,
    output_directory: PathLike,
    min_score: float | None = None,
    refine: str | None = None,
    device: str | None = None,
) -> StageResult:
    """Write `detections.json` for an image or a directory, as `inhand detect` does. For arrays, use `Detector`."""
    values = {
        "weights": get_weights_path(model),
        "source": source,
        "min_score": min_score,
        "refine": refine,
        "device": device,
    }
    return invoke_command("detect", StageResult, output_directory, values)


def export_detector(model: PathLike, *, output_directory: PathLike) -> ModelResult:
    """Export `model` to ONNX, as `inhand export` does."""
    return invoke_command("export", ModelResult, output_directory, {"weights": get_weights_path(model)})
