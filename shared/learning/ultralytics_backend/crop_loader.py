"""A torch `DataLoader` that yields training crops in the form of ultralytics' batches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..backend import TrainingJob
from ..training_crops import CropSampler, TrainingCrop

TRAIN_CROPS_PER_VAL_CROP = 4
MAX_VAL_CROPS = 320


def build_crop_loader(
    job: TrainingJob, split: str, *, batch_size: int, worker_count: int, get_epoch: Callable[[], int], pin_memory: bool
) -> DataLoader:
    """Return the loader of the `train` split, whose crops differ in each epoch, or of `val`, whose crops do not."""
    train_count = job.settings.steps_per_epoch * job.settings.batch
    if split == "train":
        indices = _EpochIndices(train_count, get_epoch)
    else:
        indices = range(min(train_count // TRAIN_CROPS_PER_VAL_CROP, MAX_VAL_CROPS) or 1)
    return DataLoader(
        _CropDataset(job.samplers[split], job.seed, split, len(indices)),
        batch_size,
        sampler=indices,
        num_workers=worker_count,
        collate_fn=_collate_crops,
        persistent_workers=worker_count > 0,
        pin_memory=pin_memory,
    )


class _CropDataset(Dataset):
    """An index gives the same crop in every worker."""

    im_files = ("0",)  # ultralytics' validator makes each batch's `im_file` relative to the directory of these

    def __init__(self, sampler: CropSampler, seed: int, split: str, length: int) -> None:
        self._sampler = sampler
        self._seed = seed
        self._split = split
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> TrainingCrop:
        return self._sampler.sample_crop(self._seed, self._split, index)


class _EpochIndices:
    """A torch sampler that gives each epoch its own range of indices, also after a resume."""

    def __init__(self, epoch_length: int, get_epoch: Callable[[], int]) -> None:
        self._epoch_length = epoch_length
        self._get_epoch = get_epoch

    def __len__(self) -> int:
        return self._epoch_length

    def __iter__(self) -> Iterator[int]:
        start = self._get_epoch() * self._epoch_length
        return iter(range(start, start + self._epoch_length))


def _collate_crops(crops: list[TrainingCrop]) -> dict[str, Any]:
    side = len(crops[0].image)
    top_left, bottom_right = np.hsplit(np.vstack([crop.boxes for crop in crops]) / side, 2)
    targets = {
        "cls": np.concatenate([crop.classes for crop in crops])[:, None],
        "bboxes": np.hstack([(top_left + bottom_right) / 2, bottom_right - top_left]),
        "batch_idx": np.repeat(np.arange(len(crops)), [len(crop.classes) for crop in crops]),
    }
    if masks := [crop.masks for crop in crops if crop.masks is not None]:
        targets["masks"] = np.concatenate(masks)
    class_maps = [crop.class_map for crop in crops if crop.class_map is not None]
    return {
        "img": torch.from_numpy(np.stack([crop.image for crop in crops])).permute(0, 3, 1, 2),
        **{key: torch.from_numpy(values.astype(np.float32)) for key, values in targets.items()},
        **({"semantic_mask": torch.from_numpy(np.stack(class_maps))} if class_maps else {}),
        "im_file": [str(index) for index in range(len(crops))],
        "ori_shape": [(side, side)] * len(crops),
        "ratio_pad": [((1.0, 1.0), (0, 0))] * len(crops),
    }
