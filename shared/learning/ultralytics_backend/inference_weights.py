"""Conversion of a training checkpoint to the weights that users get."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..devices import to_torch_device
from ..inference_metadata import METADATA_KEY, InferenceMetadata
from .architecture import list_frozen_layers, replace_torchvision_layers
from .cpu_optimizations import optimized_for_inference
from .loading import read_checkpoint

TRAINING_STATE_KEYS = ("optimizer", "best_fitness", "stopper", "ema", "updates", "scaler", "git")
KEPT_ARGUMENTS = ("task", "imgsz", "epochs", "batch", "seed")


def save_inference_weights(
    checkpoint_path: Path, output_path: Path, metadata: InferenceMetadata, batches: Iterable[np.ndarray], device: str
) -> None:
    """Write the checkpoint's averaged weights with `metadata`, and without the optimizer or this machine's paths.

    Batch normalization is recalibrated on `batches`, which are (N, H, W, 3) uint8 RGB.
    """
    # ultralytics' strip_optimizer unpickles without restriction, even with safe loading on.
    checkpoint = read_checkpoint(checkpoint_path)
    network = checkpoint["ema"].requires_grad_(False)
    _recalibrate_batch_norm(network, batches, to_torch_device(device))
    replace_torchvision_layers(network)
    network.eval().half().cpu()
    network.args = {key: checkpoint["train_args"][key] for key in KEPT_ARGUMENTS}
    vars(network).pop("pt_path", None)
    network.yaml["yaml_file"] = Path(network.yaml.get("yaml_file", "")).name
    checkpoint |= {"model": network, "epoch": -1, **dict.fromkeys(TRAINING_STATE_KEYS)}
    torch.save({**checkpoint, "train_args": network.args, METADATA_KEY: metadata.to_record()}, output_path)


def _recalibrate_batch_norm(network: Any, batches: Iterable[np.ndarray], device: torch.device) -> None:
    """Measure the running statistics again. They lag the weights, which after a short training costs points of mAP."""
    frozen_prefixes = tuple(f"{name}." for name in list_frozen_layers(network.yaml))
    network.to(device).float().train()
    for name, layer in network.model.named_modules():
        if not isinstance(layer, torch.nn.BatchNorm2d):
            continue
        if name.startswith(frozen_prefixes):
            layer.eval()
        else:
            layer.reset_running_stats()
            layer.momentum = None  # a cumulative average
    with torch.no_grad(), optimized_for_inference(network, device):
        for batch in batches:
            network(torch.from_numpy(batch).to(device).permute(0, 3, 1, 2) / 255)
