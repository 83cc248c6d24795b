"""Selection of the compute device and the thread count for torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import InputError
from ..parallel import get_core_count

MIN_BFLOAT16_CUDA_CAPABILITY = 8


def list_devices() -> list[str]:
    """Return the devices that torch can use on this machine, named as in ultralytics: `0`, `1`, `cpu` or `mps`."""
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [*map(str, range(gpu_count)), "cpu", *(["mps"] if torch.backends.mps.is_available() else [])]


def select_device(device: str | None) -> str:
    """Return `device` or, if it is None, the first CUDA GPU, else the CPU. Raises `InputError` if it is unavailable."""
    available = list_devices()
    if device not in (None, *available):
        raise InputError(
            f"There is no device {device} on this machine; leave it unset, or use {' or '.join(available)}"
        )
    return device or available[0]


def to_torch_device(device: str) -> torch.device:
    """Convert a name from `list_devices`."""
    return torch.device(f"cuda:{device}" if device.isdigit() else device)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 instructions. Without them, bfloat16 is slower than float32."""
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= MIN_BFLOAT16_CUDA_CAPABILITY


@contextmanager
def use_torch_threads() -> Iterator[None]:
    """Give torch one thread for each of inhand's cores within this block, then restore the host's thread count."""
    previous_count = torch.get_num_threads()
    _set_thread_count(get_core_count())
    try:
        yield
    finally:
        _set_thread_count(previous_count)


def _set_thread_count(count: int) -> None:
    if torch.get_num_threads() != count:  # each call clears oneDNN's kernel cache
        torch.set_num_threads(count)
