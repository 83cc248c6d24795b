"""A snapshot of the process-wide state that a library must not change, and a runner for scripts that compare it."""

import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import cv2
from numpy.linalg import _umath_linalg
from PIL import Image, ImageFile

TESTS_DIRECTORY = Path(__file__).parents[1]
SCRIPT_TIMEOUT_S = 300


def capture_host_state():
    """Return a flat mapping from the name of each piece of process-wide state to its value."""
    loggers = {
        name: value for name, value in logging.root.manager.loggerDict.items() if isinstance(value, logging.Logger)
    }
    state = {
        "cwd": Path.cwd(),
        "argv": list(sys.argv),
        "streams": (sys.stdout, sys.stderr),
        "pillow": (Image.open, Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, "HEIF" in Image.OPEN),
        "opencv": (cv2.getNumThreads(), cv2.imread, cv2.imwrite),
        "blas": _get_blas_thread_count(),
        "root_logger": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "warnings_filters": list(warnings.filters),
        "environment": dict(os.environ),
        **{f"signal {number.name}": signal.getsignal(number) for number in signal.Signals},
        **{f"logger {name}": (logger.level, logger.disabled) for name, logger in loggers.items()},
    }
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_num_threads(), torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()
    return state


def list_state_changes(before):
    """Describe each difference from the snapshot `before`. Loggers created since then are not changes."""
    after = capture_host_state()
    return [f"{name}: {_describe_change(value, after[name])}" for name, value in before.items() if value != after[name]]


def _get_blas_thread_count():
    """Return None unless NumPy uses the OpenBLAS from its wheel."""
    get_count = getattr(ctypes.CDLL(_umath_linalg.__file__), "scipy_openblas_get_num_threads64_", None)
    return get_count and get_count()


def _describe_change(before, after):
    if isinstance(before, dict):
        return sorted(name for name in before | after if before.get(name) != after.get(name))
    if isinstance(before, list):
        return [item for item in (*before, *after) if (item in before) != (item in after)]
    return f"{before} became {after}"


def run_script(source, *arguments, environment=None):
    """Run `source` in a new interpreter with no `__main__` file, as in a notebook. Return the JSON that it prints."""
    environment = dict(environment or os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS_DIRECTORY), environment.get("PYTHONPATH")]))
    command = [sys.executable, "-c", source, *map(str, arguments)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=SCRIPT_TIMEOUT_S)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])
