"""Subclasses of ultralytics' trainers that learn from inhand's crops and never use the internet."""

# The type checker does not terminate if it compares the mixin with the untyped trainers.
# pyright: reportIncompatibleMethodOverride=false, reportIncompatibleVariableOverride=false

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from ...errors import InputError
from ...runtime.filesystem import write_atomically
from ..backend import TrainingJob
from ..inference_metadata import BACKGROUND_CLASS
from .architecture import initialize_backbone, replace_head
from .cpu_optimizations import fuse_optimizer, optimize_for_training, optimized_for_inference
from .crop_loader import build_crop_loader
from .loading import allow_torchvision_layers
from .mask_loss import MaskLoss
from .upstream import (
    DetectionTrainer,
    RTDETRTrainer,
    SegmentationTrainer,
    SemanticSegmentationTrainer,
    v8SegmentationLoss,
)

MAX_GRADIENT_NORM = 10.0
TARGET_REACHED_KEY = "reached_target"  # stored in a checkpoint's metrics, so that a resume does not train further

if TYPE_CHECKING:
    _UpstreamTrainer = Any  # the mixin's `super()` is whichever trainer it is combined with
else:
    _UpstreamTrainer = object


class CropTrainerMixin(_UpstreamTrainer):
    """What inhand overrides in every ultralytics trainer. `advance_progress` is given numbers of finished batches."""

    def __init__(
        self,
        job: TrainingJob,
        architecture: dict[str, Any],
        overrides: dict[str, Any],
        advance_progress: Callable[[int], None],
    ) -> None:
        self._job = job
        self._architecture = architecture
        self._advance_progress = advance_progress
        self._trainable_parameters: list[torch.nn.Parameter] = []
        super().__init__(overrides=overrides)

    def run_callbacks(self, event: str) -> None:
        """Replace the default callbacks, which report to whichever experiment tracker is installed."""
        if event == "on_train_start":
            optimize_for_training(self.model, self.device)
            if type(self.model.criterion) is v8SegmentationLoss:
                self.model.criterion = MaskLoss(self.model)
            self._trainable_parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
            self._advance_progress(self.start_epoch * len(self.train_loader))
        elif event == "on_train_batch_end":
            self._advance_progress(1)

    def get_dataset(self) -> dict[str, Any]:
        """Return what `data.yaml` would hold, with the name of each split in place of its path."""
        names = self._job.class_names
        if self._job.task == "semantic" and len(names) > 1:
            names = [*names, BACKGROUND_CLASS]
        return {"train": "train", "val": "val", "names": dict(enumerate(names)), "nc": len(names), "channels": 3}

    def get_dataloader(self, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        """`dataset_path` is the name of a split, as `get_dataset` gave it."""
        return build_crop_loader(
            self._job,
            dataset_path,
            batch_size=batch_size,
            worker_count=self.args.workers if mode == "train" else 0,
            get_epoch=lambda: self.epoch,
            pin_memory=self.device.type == "cuda",
        )

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = False) -> Any:
        """Build the network with a head for the job's task and, unless it has `weights`, a pretrained backbone."""
        architecture = cfg if self._job.task == "detect" else replace_head(self._architecture, self._job.task)
        network = super().get_model(architecture, weights, verbose)
        initialize_backbone(network, self._job.settings.backbone if weights is None else None)
        return network.to(memory_format=self._memory_format)

    def set_class_weights(self) -> None:
        """Use no class weights. ultralytics would count them from label files."""

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch = super().preprocess_batch(batch)
        return {**batch, "img": batch["img"].contiguous(memory_format=self._memory_format)}

    def build_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        return fuse_optimizer(super().build_optimizer(*args, **kwargs))

    def optimizer_step(self) -> None:
        """As in ultralytics, which collects the parameters anew in each step, and clips their gradients one by one."""
        torch.nn.utils.clip_grad_norm_(self._trainable_parameters, MAX_GRADIENT_NORM, foreach=self.device.type != "mps")
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.ema.update(self.model)

    def validate(self) -> tuple[dict[str, float], float]:
        """Validate, and stop the training once every class reaches `settings.stop_at`."""
        with optimized_for_inference(self.ema.ema, self.device):
            metrics, fitness = super().validate()
        details = self.validator.metrics
        class_scores = details.per_class_iou if self._job.task == "semantic" else details.box.ap50
        target = self._job.settings.stop_at
        is_reached = target is not None and len(class_scores) > 0 and bool(min(class_scores) >= target)
        self.stop |= is_reached
        return {**metrics, TARGET_REACHED_KEY: float(is_reached)}, fitness

    def save_model(self) -> bool:
        """Write both checkpoints atomically, or a kill during the write would destroy the one that a resume needs."""
        last_path = self.last
        best_path = self.best
        with write_atomically(last_path) as self.last, write_atomically(best_path) as self.best:
            is_saved = super().save_model()
            if not self.best.exists():
                self.best.write_bytes((best_path if best_path.exists() else self.last).read_bytes())
        self.last = last_path
        self.best = best_path
        allow_torchvision_layers(last_path)  # recovery from a NaN loss reloads it
        return is_saved

    def final_eval(self) -> None:
        """Skip it: ultralytics would read `data.yaml` again, and download a font."""

    @property
    def _memory_format(self) -> torch.memory_format:
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last


class CropDetectionTrainer(CropTrainerMixin, DetectionTrainer): ...


class CropSegmentationTrainer(CropTrainerMixin, SegmentationTrainer): ...


class CropSemanticTrainer(CropTrainerMixin, SemanticSegmentationTrainer): ...


class CropRTDETRTrainer(CropTrainerMixin, RTDETRTrainer): ...


TRAINER_CLASSES: dict[type, type[CropTrainerMixin]] = {
    DetectionTrainer: CropDetectionTrainer,
    SegmentationTrainer: CropSegmentationTrainer,
    SemanticSegmentationTrainer: CropSemanticTrainer,
    RTDETRTrainer: CropRTDETRTrainer,
}


def build_trainer(
    model: Any, job: TrainingJob, overrides: dict[str, Any], advance_progress: Callable[[int], None]
) -> CropTrainerMixin:
    """Return the trainer for the ultralytics `model`. Raises `InputError` for a family that needs text prompts."""
    upstream_class = model.task_map[job.task]["trainer"]
    if upstream_class not in TRAINER_CLASSES:
        raise InputError(
            f"model={job.settings.source} needs ultralytics' {upstream_class.__name__}, which is not supported; "
            "name a YOLO or RT-DETR model with fixed classes"
        )
    return TRAINER_CLASSES[upstream_class](job, model.model.yaml, overrides, advance_progress)
