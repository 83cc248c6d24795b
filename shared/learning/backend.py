"""The interface between inhand and a family of detection models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from ..datasets.records import Task
from .inference_metadata import InferenceMetadata
from .predictions import Predictions
from .settings import ModelSettings
from .training_crops import CropSampler

# Relative to the output directory of a training.
WEIGHTS_FILENAME = "weights.pt"
TRAINING_DIRECTORY = "training"
LAST_CHECKPOINT_FILENAME = f"{TRAINING_DIRECTORY}/weights/last.pt"
BEST_CHECKPOINT_FILENAME = f"{TRAINING_DIRECTORY}/weights/best.pt"
METRICS_FILENAME = f"{TRAINING_DIRECTORY}/results.csv"
ARGUMENTS_FILENAME = f"{TRAINING_DIRECTORY}/args.yaml"


@dataclass(frozen=True, kw_only=True)
class PredictionOptions:
    input_size: int | tuple[int, int]
    """The longer side, or the height and width, that the network is given. The image is letterboxed to it."""
    min_score: float
    nms_iou: float
    multi_label: bool = False
    """Report a box once for each class that reaches `min_score`, and not only for the most probable one."""
    max_per_class: int | None = None
    """A hint: candidates that rank below this many of their class may be skipped."""


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    class_names: list[str]
    task: Task
    samplers: dict[str, CropSampler]
    """The sources of `train` and `val` crops."""
    settings: ModelSettings
    metadata: InferenceMetadata
    """To be stored in the weights."""
    seed: int
    device: str
    worker_count: int
    """Data loader processes. With 0, crops are sampled in the training process."""
    output_directory: Path
    resume: bool
    """Whether the backend was loaded from `LAST_CHECKPOINT_FILENAME` of an interrupted run of this job."""


class DetectorBackend(Protocol):
    """One loaded model. An implementation leaves the state of the host process unchanged after each call."""

    @classmethod
    def load(cls, source: str | Path | None) -> Self:
        """Load a file or a named model, or with None the default network, without executing code from it.

        Raises `InputError` if `source` is unknown, damaged or unsafe.
        """
        ...

    @property
    def task(self) -> Task: ...

    @property
    def trainable_tasks(self) -> set[Task]:
        """The tasks that this architecture can be given a head for."""
        ...

    @property
    def class_names(self) -> list[str]:
        """In the order of their ids. A semantic model with several classes also lists the background, last."""
        ...

    @property
    def has_fixed_input_size(self) -> bool:
        """Whether the model works only at the size that it was trained at, so that larger images must be tiled."""
        ...

    def read_metadata(self) -> InferenceMetadata:
        """Return the preprocessing stored in the weights, or that of their own library if inhand did not train them."""
        ...

    def prepare_inference(self, device: str, input_size: int) -> None:
        """Move the model to `device` and warm it up on a square image. Call it once, before `predict`."""
        ...

    def predict(self, image: np.ndarray, options: PredictionOptions) -> Predictions:
        """Run the model on an (H, W, 3) uint8 RGB image.

        Raises `InputError` if the image may hold more objects than the model can output.
        """
        ...

    def train(self, job: TrainingJob) -> list[float]:
        """Train or resume, and write the best epoch to `WEIGHTS_FILENAME`.

        Returns each epoch's validation mAP50, or its mean IoU for the semantic task.
        """
        ...

    def export(self) -> bytes:
        """Return the model as an ONNX file that carries its metadata, and that `load` accepts."""
        ...
