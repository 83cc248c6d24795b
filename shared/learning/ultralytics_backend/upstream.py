"""The one import of ultralytics, and the configuration under which inhand calls it.

Importing this module leaves the host process as it was. The configuration applies only within `configure_upstream`,
so a host program that also uses ultralytics keeps its own.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from platformdirs import user_cache_path

from ...parallel import share_between_threads
from ...runtime.environment import preserve_environment_variables
from ..devices import use_torch_threads
from .process_state import (
    override_attributes,
    preserve_log_level,
    undo_import_effects,
)

CACHE_DIRECTORY = user_cache_path("inhand")

with undo_import_effects(), preserve_environment_variables(["YOLO_CONFIG_DIR"]):
    os.environ["YOLO_CONFIG_DIR"] = str(CACHE_DIRECTORY)  # or it creates or rewrites the user's own settings file
    from ultralytics import RTDETR, YOLO
    from ultralytics.models.rtdetr.train import RTDETRTrainer
    from ultralytics.models.yolo.detect import DetectionPredictor, DetectionTrainer
    from ultralytics.models.yolo.segment import SegmentationTrainer
    from ultralytics.models.yolo.semantic import SemanticSegmentationTrainer
    from ultralytics.nn import tasks
    from ultralytics.nn.modules.block import Residual
    from ultralytics.nn.modules.conv import ChannelAttention
    from ultralytics.utils import LOGGER, callbacks, checks, downloads, events, torch_utils
    from ultralytics.utils.loss import v8DetectionLoss, v8SegmentationLoss
    from ultralytics.utils.nms import non_max_suppression
    from ultralytics.utils.ops import scale_boxes, xywh2xyxy
    from ultralytics.utils.tal import TaskAlignedAssigner, make_anchors

__all__ = [
    "CACHE_DIRECTORY",
    "RTDETR",
    "YOLO",
    "ChannelAttention",
    "DetectionPredictor",
    "DetectionTrainer",
    "RTDETRTrainer",
    "Residual",
    "SegmentationTrainer",
    "SemanticSegmentationTrainer",
    "TaskAlignedAssigner",
    "checks",
    "configure_upstream",
    "downloads",
    "make_anchors",
    "non_max_suppression",
    "scale_boxes",
    "tasks",
    "v8DetectionLoss",
    "v8SegmentationLoss",
    "xywh2xyxy",
]

# Attributes, since ultralytics reads its environment variables only on import, which the host may have done before us.
ATTRIBUTE_OVERRIDES = (
    (tasks, "SAFE_LOAD", True),
    (events.events, "enabled", False),
    (callbacks, "add_integration_callbacks", lambda _: None),  # it imports every installed experiment tracker
    (checks, "AUTOINSTALL", False),
    (checks, "is_online", lambda: False),  # it resolves third-party host names
    (downloads, "is_online", lambda: False),
    (torch_utils, "cpu_threads", lambda *_: torch.get_num_threads()),  # `select_device` would leave a core idle
    (torch_utils, "LINUX", False),  # `select_device` would call mallopt, which cannot be undone
)


@share_between_threads
@contextmanager
def _apply_overrides() -> Iterator[None]:
    with (
        override_attributes(ATTRIBUTE_OVERRIDES),
        preserve_log_level(LOGGER),
        preserve_environment_variables(["ORT_DISABLE_TELEMETRY", "CUBLAS_WORKSPACE_CONFIG"]),  # `Model` sets the last
    ):
        LOGGER.setLevel(logging.CRITICAL)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it when it starts
        yield


@contextmanager
def configure_upstream() -> Iterator[None]:
    """Run ultralytics on inhand's cores, with safe loading, and with no logging, telemetry, DNS lookups or installs.

    Every call of ultralytics that loads, predicts, trains or exports belongs within this block, or decorator.
    """
    with _apply_overrides(), use_torch_threads(), ExitStack() as stack:
        if torch.cuda.is_initialized():  # `select_device` changes the current GPU
            stack.callback(torch.cuda.set_device, torch.cuda.current_device())
        yield
