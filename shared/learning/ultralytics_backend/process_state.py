"""Context managers that undo what ultralytics changes in the host process."""

import logging
import random
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch._tensor_str import printoptions as torch_printoptions

from ...runtime.environment import preserve_environment_variables

type AttributeOverride = tuple[Any, str, Any]

VARIABLES_SET_ON_IMPORT = ("OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS", "TF_CPP_MIN_LOG_LEVEL", "TORCH_CPP_LOG_LEVEL")
VARIABLES_SET_IN_TRAINING = ("CUBLAS_WORKSPACE_CONFIG", "PYTHONHASHSEED")
LOGGERS_SET_ON_IMPORT = ("coremltools", "sentry_sdk")
FUNCTIONS_PATCHED_ON_IMPORT = (
    (Image, "open"),  # its replacement answers a damaged file by trying to install a HEIC plugin
    (torch, "save"),
    (np, "issubdtype"),
    (cv2, "imread"),
    (cv2, "imwrite"),
    (cv2, "imshow"),
)


@contextmanager
def override_attributes(overrides: Iterable[AttributeOverride]) -> Iterator[None]:
    """Set each (owner, name, value) within this block. An attribute that was inherited is deleted again afterwards."""
    with ExitStack() as stack:
        for owner, name, value in overrides:
            original = getattr(owner, name)  # fails if upstream has renamed it
            if name in vars(owner):
                stack.callback(setattr, owner, name, original)
            else:
                stack.callback(delattr, owner, name)
            setattr(owner, name, value)
        yield


@contextmanager
def preserve_log_level(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def undo_import_effects() -> Iterator[None]:
    """Restore the functions, variables, print options, filters and thread count that importing ultralytics changes."""
    with ExitStack() as stack:
        stack.enter_context(preserve_environment_variables(VARIABLES_SET_ON_IMPORT))
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(np.printoptions())
        stack.enter_context(torch_printoptions())
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        for name in LOGGERS_SET_ON_IMPORT:
            stack.enter_context(preserve_log_level(logging.getLogger(name)))
        for module, name in FUNCTIONS_PATCHED_ON_IMPORT:
            stack.callback(setattr, module, name, getattr(module, name))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)  # it announces its settings file
        yield


@contextmanager
def undo_training_effects() -> Iterator[None]:
    """Restore the global random generators and the determinism flags, which ultralytics' trainer sets."""
    cudnn = torch.backends.cudnn
    gpu_indices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with ExitStack() as stack:
        stack.enter_context(preserve_environment_variables(VARIABLES_SET_IN_TRAINING))
        stack.enter_context(torch.random.fork_rng(gpu_indices))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
        stack.callback(setattr, cudnn, "deterministic", cudnn.deterministic)
        stack.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        yield
