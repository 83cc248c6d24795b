"""The train stage: datasets in, weights out."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..datasets.inference_data import read_inference_data
from ..datasets.reader import compute_dataset_fingerprint, read_dataset, validate_images
from ..datasets.records import Dataset, LabelledImage, Task
from ..datasets.semantic_masks import MAX_SEMANTIC_CLASSES
from ..errors import InputError
from ..parallel import get_core_count
from ..runtime.filesystem import OutputDirectory
from ..runtime.rng import derive_rng
from ..runtime.stage_cache import Destination, Result, Stage, compute_digest, compute_fingerprint, run_stage
from .backend import (
    ARGUMENTS_FILENAME,
    BEST_CHECKPOINT_FILENAME,
    LAST_CHECKPOINT_FILENAME,
    METRICS_FILENAME,
    WEIGHTS_FILENAME,
    DetectorBackend,
    TrainingJob,
)
from .backend_registry import load_backend, read_checkpoint_metadata
from .inference_metadata import BACKGROUND_CLASS, InferenceMetadata
from .provenance import trace_training
from .settings import ModelSettings
from .training_crops import CropSampler, fit_crop_size

OUTPUT_FILENAMES = (
    LAST_CHECKPOINT_FILENAME,
    BEST_CHECKPOINT_FILENAME,
    METRICS_FILENAME,
    ARGUMENTS_FILENAME,
    WEIGHTS_FILENAME,
)
IMAGES_PER_HELD_OUT_IMAGE = 5
MAX_LOADER_WORKERS = 8


def train_model(
    data: Sequence[Path], output: Destination, settings: ModelSettings | None = None, *, seed: int = 0
) -> Stage:
    """Train on the datasets in `data` together, and write `weights.pt`: the best epoch on their val splits.

    An interrupted training resumes from its last epoch. Raises `InputError` if the datasets do not suit the model.
    """
    settings = settings or ModelSettings()
    datasets = [read_dataset(path) for path in data]
    for path, dataset in zip(data, datasets, strict=True):
        _check_training_splits(dataset, path)
    inference_data = read_inference_data(data)
    merge = {name: merged for name, merged in (inference_data.merge | settings.merge).items() if merged != name}
    settings = settings.model_copy(update={"merge": merge})

    def write_weights(output_directory: OutputDirectory) -> Result:
        dataset = _merge_datasets([validate_images(dataset) for dataset in datasets], data, seed).rename_classes(merge)
        output_directory.reserve_files(list(OUTPUT_FILENAMES))
        return {
            "images": {split: len(images) for split, images in dataset.splits.items()},
            **_run_training(output_directory.path, dataset, settings, seed, inference_data.attachments),
            "skipped": [*dataset.skipped, *_report_ignored_crowds(datasets)],
        }

    source = Path(settings.source or "").expanduser()
    inputs = {
        "data": [compute_dataset_fingerprint(dataset) for dataset in datasets],
        "source": compute_fingerprint(source) if source.is_file() else None,
        "settings": settings.model_dump(exclude={"device"}),
        "seed": seed,
    }
    if inference_data.attachments:
        inputs["attachments"] = compute_digest(inference_data.attachments)
    return run_stage(output, "train", inputs, write_weights)


def _check_training_splits(dataset: Dataset, path: Path) -> None:
    if dataset.splits.get("train") or dataset.splits.get("val"):
        return
    if dataset.splits.get("test"):
        raise InputError(f"data={path} has no labelled objects in a train split, only a test split; leave it out")
    raise InputError(f"data={path} has no images in a train or val split; check the path, or leave it out")


def _report_ignored_crowds(datasets: list[Dataset]) -> list[dict[str, str]]:
    """List the crowd annotations in the split that is trained on, which is val if there are no train images."""
    split = "train" if _collect_images(datasets, "train") else "val"
    return [entry for dataset in datasets for entry in dataset.report_crowds(split)]


def _collect_images(datasets: list[Dataset], split: str) -> list[LabelledImage]:
    return [image for dataset in datasets for image in dataset.splits.get(split, [])]


def _split_images(datasets: list[Dataset], seed: int) -> dict[str, list[LabelledImage]]:
    """Return the `train` and `val` images. If only one of those splits has any, a fifth of them is held out."""
    train_images = _collect_images(datasets, "train")
    val_images = _collect_images(datasets, "val")
    if train_images and val_images:
        return {"train": train_images, "val": val_images}
    images = train_images or val_images
    shuffled = [images[index] for index in derive_rng(seed, "hold out").permutation(len(images))]
    val_count = math.ceil(len(images) / IMAGES_PER_HELD_OUT_IMAGE)
    return {"train": shuffled[val_count:], "val": shuffled[:val_count]}


def _merge_datasets(datasets: list[Dataset], paths: Sequence[Path], seed: int) -> Dataset:
    """Combine `datasets` into one with a train and a val split. Classes match by name."""
    splits = _split_images(datasets, seed)
    if not any(image.labels for image in splits["train"]):
        raise InputError(f"{', '.join(map(str, paths))} has no labelled objects in a train split")
    for path, dataset in zip(paths, datasets, strict=True):
        if dataset.names == [""] and len(datasets) > 1:
            raise InputError(f"{path} does not name its class, so it cannot be matched; name it in classes.txt")
    tasks = {dataset.task for dataset in datasets}
    return Dataset(
        names=list(dict.fromkeys(name for dataset in datasets for name in dataset.names)),
        splits=splits,
        grey=next((dataset.grey for dataset in datasets if dataset.grey), None),
        is_inhand_dataset=all(dataset.is_inhand_dataset for dataset in datasets),
        task="detect" if "detect" in tasks else "semantic" if "semantic" in tasks else "segment",
        has_true_scale=any(dataset.has_true_scale for dataset in datasets),
        skipped=[entry for dataset in datasets for entry in dataset.skipped],
    )


def _select_task(backend: DetectorBackend, dataset: Dataset, settings: ModelSettings) -> Task:
    """Return the task to train for. Raises `InputError` unless both the model and the labels support it."""
    if backend.task != "detect" and settings.task not in (None, backend.task):
        raise InputError(
            f"{settings.source} is for task={backend.task}; leave out task={settings.task}, or name a detector"
        )
    task = settings.task or (dataset.task if backend.task == "detect" else backend.task)
    if task == "semantic" and (len(dataset.names) > MAX_SEMANTIC_CLASSES or BACKGROUND_CLASS in dataset.names):
        raise InputError(
            f"task=semantic takes at most {MAX_SEMANTIC_CLASSES} classes, and none called {BACKGROUND_CLASS}"
        )
    if task != "detect":
        _check_masks(dataset, task)
    if task not in backend.trainable_tasks:
        raise InputError(f"{settings.source} cannot {task}; name another model, or use task=detect")
    return task


def _check_masks(dataset: Dataset, task: Task) -> None:
    for image in (*dataset.splits["train"], *dataset.splits["val"]):
        if any(label.mask is None for label in image.labels):
            raise InputError(f"{image.path} has a label with only a box, and task={task} needs masks; use task=detect")


def _run_training(
    output_directory: Path, dataset: Dataset, settings: ModelSettings, seed: int, attachments: dict[str, Any]
) -> Result:
    from .devices import select_device  # imports torch

    device = select_device(settings.device)
    last_checkpoint = output_directory / LAST_CHECKPOINT_FILENAME
    resume = last_checkpoint.exists()
    backend = load_backend(last_checkpoint if resume else settings.source)
    task = _select_task(backend, dataset, settings)
    metadata = InferenceMetadata.from_dataset(dataset, settings)
    settings = fit_crop_size(settings.model_copy(update={"task": task}), dataset.splits["train"], metadata)
    metadata = metadata.model_copy(
        update={
            "attachments": attachments or read_checkpoint_metadata(settings.source).attachments,
            "seen": trace_training(dataset, settings.source),
            "tile": settings.window if backend.has_fixed_input_size else None,
        }
    )
    # On a CPU, loader processes would preempt the network's threads, and each time stall all of them.
    worker_count = 0 if device == "cpu" else min(get_core_count(), MAX_LOADER_WORKERS)
    samplers = {
        split: CropSampler(
            images, dataset.names, settings, metadata, augment=split == "train", process_count=worker_count or 1
        )
        for split, images in dataset.splits.items()
    }
    job = TrainingJob(
        class_names=dataset.names,
        task=task,
        samplers=samplers,
        settings=settings,
        metadata=metadata,
        seed=seed,
        device=device,
        worker_count=worker_count,
        output_directory=output_directory,
        resume=resume,
    )
    validation_scores = backend.train(job)
    return {
        "task": task,
        **metadata.model_dump(include={"scale", "frame"}, exclude_none=True),
        "device": device,
        "val_iou" if task == "semantic" else "val_map50": validation_scores,
    }
