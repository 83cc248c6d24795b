"""Execution of a `TrainingJob`: hyperparameters, resuming, the final weights and the validation scores."""

import csv
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...parallel import using_one_opencv_thread
from ...runtime.filesystem import write_atomically
from ...runtime.progress import report_progress
from ..backend import (
    BEST_CHECKPOINT_FILENAME,
    LAST_CHECKPOINT_FILENAME,
    METRICS_FILENAME,
    TRAINING_DIRECTORY,
    WEIGHTS_FILENAME,
    TrainingJob,
)
from .architecture import list_frozen_layers
from .inference_weights import save_inference_weights
from .process_state import undo_training_effects
from .trainer import TARGET_REACHED_KEY, build_trainer

MAX_BATCH_NORM_BATCHES = 48
MIN_NOMINAL_BATCH_SIZE = 8  # ultralytics' default of 64 leaves a small dataset few optimizer steps


@undo_training_effects()
def run_training_job(model: Any, job: TrainingJob) -> list[float]:
    """Train the ultralytics `model` as `DetectorBackend.train` describes."""
    settings = job.settings
    with using_one_opencv_thread():
        if not (job.resume and _is_finished(model.ckpt, settings.epochs)):
            if settings.epochs * settings.windows >= len(job.samplers["train"].images):
                job.samplers["train"].preload_images()
            with report_progress("train", settings.epochs * settings.steps_per_epoch) as advance_progress:
                build_trainer(model, job, _build_overrides(model, job), advance_progress).train()
        with write_atomically(job.output_directory / WEIGHTS_FILENAME) as temporary_path:
            checkpoint = job.output_directory / BEST_CHECKPOINT_FILENAME
            save_inference_weights(checkpoint, temporary_path, job.metadata, _sample_norm_batches(job), job.device)
    return _read_validation_scores(job)


def _is_finished(checkpoint: dict[str, Any], epoch_count: int) -> bool:
    return checkpoint["epoch"] + 1 >= epoch_count or bool(checkpoint["train_metrics"].get(TARGET_REACHED_KEY))


def _build_overrides(model: Any, job: TrainingJob) -> dict[str, Any]:
    """Return the arguments of ultralytics' trainer that differ from its defaults."""
    settings = job.settings
    return {
        "model": model.ckpt_path or model.cfg,
        "resume": job.resume and str(job.output_directory / LAST_CHECKPOINT_FILENAME),
        "save_dir": str(job.output_directory / TRAINING_DIRECTORY),
        "freeze": list_frozen_layers(model.model.yaml),
        "data": "windows",  # a placeholder, since the crops come from the job's samplers
        "task": job.task,
        "imgsz": settings.window,
        "epochs": settings.epochs,
        "batch": settings.batch,
        "nbs": max(settings.batch, MIN_NOMINAL_BATCH_SIZE),
        "optimizer": "AdamW",
        "lr0": settings.learning_rate,
        "momentum": 0.9,
        "warmup_epochs": 0.5,
        "warmup_bias_lr": 0.0,
        "cls": 1.5,  # three times the default: look-alike classes are harder than boxes
        "weight_decay": 0.05,
        "patience": 0,
        "close_mosaic": 0,
        "amp": False,  # ultralytics' own refuses a CPU, and downloads a checkpoint to check a GPU
        "device": job.device,
        "workers": job.worker_count,
        "seed": job.seed % 2**31,
        "deterministic": False,
        "plots": False,
        "overlap_mask": False,  # the mask of a part lies within that of its object
    }


def _sample_norm_batches(job: TrainingJob) -> Iterator[np.ndarray]:
    """Yield the batches of training crops on which batch normalization is recalibrated."""
    sampler = job.samplers["train"]
    for step in range(min(job.settings.steps_per_epoch, MAX_BATCH_NORM_BATCHES)):
        yield np.stack(
            [sampler.sample_crop(job.seed, "norm", step, index).image for index in range(job.settings.batch)]
        )


def _read_validation_scores(job: TrainingJob) -> list[float]:
    column = "metrics/mIoU" if job.task == "semantic" else "metrics/mAP50(B)"
    with (job.output_directory / METRICS_FILENAME).open() as file:
        # An epoch that was repeated after an interruption is listed twice.
        scores_by_epoch = {row["epoch"]: float(row[column]) for row in csv.DictReader(file)}
    return list(scores_by_epoch.values())
