"""Speed-ups of ultralytics' training step, mainly for CPUs. Each gives the same results, up to rounding."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.utils import fuse_conv_bn_eval
from torch.utils._pytree import tree_map_only

from .. import devices
from .architecture import list_frozen_layers
from .compiled_loss import CompiledLoss
from .process_state import AttributeOverride, override_attributes
from .upstream import v8DetectionLoss

# So few images pass through frozen blocks at once on a CPU that their large feature maps stay in its cache.
CPU_FROZEN_CHUNK_SIZE = 2
GPU_FROZEN_CHUNK_SIZE = 1024


def optimize_for_training(model: Any, device: torch.device) -> None:
    """Give `model` bfloat16, folded frozen layers and a compiled loss, in place.

    Call it after the model's exponential moving average has been copied, since that copy is what gets saved.
    """
    torch.backends.cudnn.benchmark = True  # every batch has the same shape
    for module, name, method in _build_method_overrides(model, device):
        setattr(module, name, method)
    uses_cpu_bfloat16 = device.type == "cpu" and devices.has_bfloat16(device)
    for module in model.modules():
        if isinstance(module, torch.nn.ReLU):
            module.inplace = True
        elif uses_cpu_bfloat16 and _is_slow_in_bfloat16(module):
            module.forward = _wrap_in_float32(module.forward, device.type)
    model.criterion = build_loss(model, device)


@contextmanager
def optimized_for_inference(model: Any, device: torch.device) -> Iterator[None]:
    """Speed up the forward passes within this block, and leave `model` fit to be saved.

    The head, which decodes boxes, stays in float32.
    """
    head = model.model[-1]
    head_override = (head, "forward", _wrap_in_float32(head.forward, device.type))
    with override_attributes([*_build_method_overrides(model, device), head_override]):
        yield


def build_loss(model: Any, device: torch.device) -> Any:
    """Return the model's own loss, or its compiled equivalent if it is the standard detection loss on a CPU."""
    # On resume, ultralytics has already created the loss and advanced its schedule.
    loss = getattr(model, "criterion", None) or model.init_criterion()
    is_standard = type(loss) is v8DetectionLoss and loss.use_dfl and loss.class_weights is None
    return CompiledLoss(loss) if is_standard and device.type == "cpu" else loss


def fuse_optimizer(optimizer: torch.optim.Optimizer) -> torch.optim.Optimizer:
    """Return AdamW with the same parameter groups as one fused kernel, which ultralytics requests only on a GPU."""
    return torch.optim.AdamW([{**group, "fused": True} for group in optimizer.param_groups], fused=True)


def _build_method_overrides(model: Any, device: torch.device) -> Iterator[AttributeOverride]:
    if devices.has_bfloat16(device):
        yield model, "predict", _wrap_in_bfloat16(model.predict, device.type)
    if frozen_count := len(list_frozen_layers(model.yaml)):
        backbone = model.model[0]
        chunk_size = CPU_FROZEN_CHUNK_SIZE if device.type == "cpu" else GPU_FROZEN_CHUNK_SIZE
        yield backbone, "forward", _build_backbone_forward(backbone.m, frozen_count, chunk_size)


def _is_slow_in_bfloat16(layer: torch.nn.Module) -> bool:
    """The gradient of a strided or wide depthwise convolution takes oneDNN ten times as long as in float32."""
    if not isinstance(layer, torch.nn.Conv2d) or not layer.weight.requires_grad:
        return False
    return layer.groups > 1 and (layer.stride[0] > 1 or layer.kernel_size[0] > 3)


def _build_backbone_forward(blocks: Any, frozen_count: int, chunk_size: int) -> Callable[[torch.Tensor], list[Any]]:
    """Return a forward pass whose frozen blocks have their batch norm folded in, and take `chunk_size` images at once.

    Like ultralytics' `TorchVision` layer, it lists the input and each block's output; unused outputs are None.
    """
    frozen_blocks = copy.deepcopy(blocks[:frozen_count]).eval()
    for module in frozen_blocks.modules():
        if type(module).__name__ == "Conv2dNormActivation":
            module[0] = fuse_conv_bn_eval(module[0], module[1])
            module[1] = torch.nn.Identity()

    def forward(images: torch.Tensor) -> list[Any]:
        frozen_output = torch.cat([frozen_blocks(chunk) for chunk in images.split(chunk_size)])
        feature_maps: list[Any] = [images, *[None] * (frozen_count - 1), frozen_output]
        for block in blocks[frozen_count:]:
            feature_maps.append(block(feature_maps[-1]))
        return feature_maps

    return forward


def _wrap_in_float32(forward: Callable[..., Any], device_type: str) -> Callable[..., Any]:
    def forward_in_float32(inputs: Any, *args: Any) -> Any:
        with torch.autocast(device_type, enabled=False):
            output = forward(_cast_to_float32(inputs), *args)
        return output.to(inputs.dtype) if torch.is_tensor(inputs) and torch.is_tensor(output) else output

    return forward_in_float32


def _wrap_in_bfloat16(forward: Callable[..., Any], device_type: str) -> Callable[..., Any]:
    """The output is float32 again, since in the loss bfloat16 would round a box's corners to half a pixel."""

    def forward_in_bfloat16(*args: Any, **kwargs: Any) -> Any:
        with torch.autocast(device_type, torch.bfloat16):
            output = forward(*args, **kwargs)
        return _cast_to_float32(output)

    return forward_in_bfloat16


def _cast_to_float32(tensors: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.float() if tensor.is_floating_point() else tensor, tensors)
