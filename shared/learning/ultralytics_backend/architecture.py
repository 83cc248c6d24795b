"""Changes to a network's structure: a segmentation head, a pretrained backbone, and layers that load safely.

An architecture is the dictionary in an ultralytics model YAML. inhand's may also have the keys `frozen` and `semantic`.
"""

import copy
from typing import Any

import torch
from safetensors.torch import load_file

from ...datasets.records import Task
from ...errors import InputError
from ...runtime.model_hub import fetch_model_directory
from ..normalization import IMAGENET_MEAN, IMAGENET_STD
from .upstream import ChannelAttention, Residual

PROTOTYPE_COUNT = 16
PROTOTYPE_CHANNELS = 32
TIMM_BATCH_NORM_EPS = 1e-5  # as the backbone was trained; ultralytics sets a hundred times that
# The layers of timm's MobileNetV3 blocks, in execution order. The first block has no expansion.
TIMM_FIRST_BLOCK = "blocks.0.0"
TIMM_FIRST_BLOCK_LAYERS = ["conv_dw", "bn1", "conv_pw", "bn2"]
TIMM_BLOCK_LAYERS = ["conv_pw", "bn1", "conv_dw", "bn2", "se.conv_reduce", "se.conv_expand", "conv_pwl", "bn3"]


def replace_head(architecture: dict[str, Any], task: Task) -> dict[str, Any]:
    """Return a copy of a detector's `architecture` with a head for `task`. Raises `InputError` if it cannot have one.

    The architecture's `semantic` layers, if any, go before a semantic head.
    """
    architecture = copy.deepcopy(architecture)
    head = architecture["head"][-1]
    input_indices, _, head_type, _ = head
    if task == "semantic" and head_type != "SemanticSegment":
        kept_layers = architecture["head"][: min(input_indices) + 1 - len(architecture["backbone"])]
        upsampling_layers = architecture.pop("semantic", [])
        architecture["head"] = [*kept_layers, *upsampling_layers, [[-1], 1, "SemanticSegment", ["nc"]]]
    elif task == "segment" and head_type == "Detect":
        head[2:] = "Segment", ["nc", PROTOTYPE_COUNT, PROTOTYPE_CHANNELS]
    elif task == "segment" and not head_type.startswith("Segment"):
        raise InputError(f"A model with a {head_type} head cannot segment; name another, or use task=detect")
    return architecture


def list_frozen_layers(architecture: dict[str, Any]) -> list[str]:
    """Return the names, within a network's `model`, of the backbone blocks that are not trained."""
    return [f"0.m.{index}" for index in range(architecture.get("frozen", 0))]


def initialize_backbone(network: Any, source: str | None) -> None:
    """Configure the backbone of the `pretrained` network, and load timm's model `source` into it if one is named.

    Other networks are left unchanged. Raises `InputError` unless `source` is a MobileNetV3-Large.
    """
    if "frozen" not in network.yaml:
        return
    backbone = network.model[0]
    for layer in backbone.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.eps = TIMM_BATCH_NORM_EPS
    if source is not None:
        _load_timm_weights(backbone, source)
        _fold_input_normalization(backbone)


def replace_torchvision_layers(module: torch.nn.Module) -> None:
    """Replace MobileNet's layers in place with equivalents that stock ultralytics can load safely.

    The keys of the state dict do not change, so the weights still transfer to a network built from the architecture.
    """
    from torchvision.models.mobilenetv3 import InvertedResidual
    from torchvision.ops import Conv2dNormActivation, SqueezeExcitation

    for layer in list(module.modules()):
        # Entries of `vars` are aliases that are not registered as submodules.
        if isinstance(layer, SqueezeExcitation):
            excitation = torch.nn.Sequential(layer.fc1, layer.activation, layer.fc2)
            vars(layer).update(pool=layer.avgpool, fc=excitation, act=layer.scale_activation)
            layer.__class__ = ChannelAttention  # type: ignore
        elif isinstance(layer, InvertedResidual) and layer.use_res_connect:
            vars(layer).update(m=layer.block)
            layer.__class__ = Residual  # type: ignore
        elif isinstance(layer, InvertedResidual | Conv2dNormActivation):
            layer.__class__ = torch.nn.Sequential  # type: ignore


def _load_timm_weights(backbone: Any, source: str) -> None:
    """timm and torchvision name the layers differently, so they are matched by execution order."""
    timm_state = load_file(fetch_model_directory(source, "model.backbone") / "model.safetensors")
    block_layers = {_get_layer_name(key) for key in timm_state if key.startswith("blocks")}
    timm_layers = ["conv_stem", "bn1", *sorted(block_layers, key=_make_execution_order_key)]
    keys = list(backbone.state_dict())
    timm_names = dict(zip(dict.fromkeys(map(_get_layer_name, keys)), timm_layers, strict=False))
    try:
        timm_keys = {key: timm_names[_get_layer_name(key)] + key.removeprefix(_get_layer_name(key)) for key in keys}
        backbone.load_state_dict({key: timm_state[timm_key] for key, timm_key in timm_keys.items()})
    except KeyError, RuntimeError:
        raise InputError(f"model.backbone={source} is not timm's MobileNetV3-Large; leave it unset") from None


@torch.no_grad()
def _fold_input_normalization(backbone: Any) -> None:
    """Adapt the first layer to inputs from 0 to 1, in place of inputs that are normalized by ImageNet's statistics."""
    convolution, batch_norm, _ = backbone.m[0]
    convolution.weight /= torch.tensor(IMAGENET_STD)[:, None, None]
    batch_norm.running_mean += (convolution.weight * torch.tensor(IMAGENET_MEAN)[:, None, None]).sum((1, 2, 3))


def _get_layer_name(state_key: str) -> str:
    return state_key.rpartition(".")[0]


def _make_execution_order_key(timm_layer: str) -> tuple[str, int]:
    block = timm_layer[: len(TIMM_FIRST_BLOCK)]
    name = timm_layer.removeprefix(f"{block}.")
    order = TIMM_FIRST_BLOCK_LAYERS if block == TIMM_FIRST_BLOCK else TIMM_BLOCK_LAYERS
    return block, order.index(name) if name in order else -1
