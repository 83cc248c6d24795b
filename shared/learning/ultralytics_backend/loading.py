"""Loading of ultralytics models and checkpoints, without executing code from the files."""

import pickle
import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

import torch

from ....assets import ASSETS
from ...datasets.records import Task
from ...errors import InputError
from .upstream import CACHE_DIRECTORY, RTDETR, YOLO, checks, configure_upstream, downloads, tasks

TORCHVISION_CLASS_PATTERN = re.compile(r"torchvision\.(models|ops)(\.[a-z]\w*)+\.[A-Z]\w*")
MODEL_SUFFIXES = (".pt", ".onnx", ".yaml", ".yml")  # ultralytics' other formats, such as TorchScript, are programs


@configure_upstream()
def load_model(source: str | Path | None) -> Any:
    """Return an ultralytics `Model` from a file or a stock name, or inhand's `pretrained`, or with None its `small`.

    Raises `InputError` if `source` is unknown, damaged or unsafe, or neither detects nor segments.
    """
    path = _resolve_model_path(source)
    # Building an architecture draws its initial weights from the global generator.
    with _report_load_failure(source), torch.random.fork_rng(devices=()):
        if path.suffix == ".pt" and path.is_file():
            allow_torchvision_layers(path)
        elif path.suffix == ".onnx":
            import onnx

            onnx.checker.check_model(str(path))  # ultralytics would not open it until the first image
        model = (RTDETR if path.name.startswith("rtdetr") else YOLO)(str(path))
    if model.task not in get_args(Task):
        raise InputError(f"{source} is a model for the task {model.task}; name a detector or a segmenter")
    return model


@configure_upstream()
def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return the contents of a `.pt` file. Raises `InputError` if it is damaged or unsafe."""
    allow_torchvision_layers(path)
    with _report_load_failure(path):
        return tasks.torch_safe_load(path, safe_only=True)[0]


def allow_torchvision_layers(checkpoint: Path) -> None:
    """Let the restricted unpickler restore, but not call, the torchvision layer classes that `checkpoint` references.

    ultralytics' allowlist omits them, although its `TorchVision` layer contains them. Like its own entries, they stay
    registered: removing one would break a load in another thread.
    """
    with suppress(ValueError, RuntimeError):  # not a torch archive, which the loader reports
        for name in torch.serialization.get_unsafe_globals_in_checkpoint(checkpoint):
            layer_class = pkgutil.resolve_name(name) if TORCHVISION_CLASS_PATTERN.fullmatch(name) else None
            if isinstance(layer_class, type) and issubclass(layer_class, torch.nn.Module):
                torch.serialization.add_safe_globals([(tasks._Restore(layer_class), name)])


def _resolve_model_path(source: str | Path | None) -> Path:
    if source in (None, "pretrained"):
        return ASSETS / "models" / f"{source or 'small'}.yaml"
    path = Path(str(source)).expanduser()
    if not path.is_file():
        stock_name = checks.check_yolov5u_filename(str(source), verbose=False)
        if stock_name in downloads.GITHUB_ASSETS_NAMES:
            path = CACHE_DIRECTORY / stock_name  # ultralytics downloads it there on first use
        elif path.suffix != ".yaml" or path.name != str(source):
            raise InputError(f"{source} is neither a file nor a stock model such as yolo11n.pt or yolov8n.yaml")
    if path.suffix not in MODEL_SUFFIXES:
        raise InputError(f"{source} is not a .pt, .onnx or .yaml file; check the path")
    return path


@contextmanager
def _report_load_failure(source: str | Path | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a failed download, an unknown name and a damaged file each raise another type
        raise InputError(f"The model {source} cannot be loaded {_describe_failure(error)}") from None


def _describe_failure(error: Exception) -> str:
    if isinstance(error.__cause__, pickle.UnpicklingError):
        blocked_global = re.search(r"GLOBAL (\S+)", str(error.__cause__))
        contents = blocked_global[1] if blocked_global else "something other than layers and tensors"
        return f"safely: it contains {contents}, which could run code; use weights from inhand or stock ultralytics"
    reason = str(error).splitlines()[0] if str(error) else type(error).__name__
    return f"({reason}); name a .pt or .yaml file that you have"
