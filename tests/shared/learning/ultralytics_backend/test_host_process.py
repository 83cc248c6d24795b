"""Loading, prediction, training and export leave a host program as they found it."""

import json
import os
import subprocess
import sys

import pytest
from support.disc_scenes import RELEASED_WEIGHTS, write_disc_dataset

# Prints the process state before inhand imports ultralytics, and after each kind of call.
HOST_PROGRAM = """
import json, logging, os, random, sys, warnings, zlib
from pathlib import Path

# Some of these have side effects of their own on import.
import cv2, numpy, rich.style, torch, torch._dynamo, torchvision
from PIL import Image

mallopt_lookups = []

def record_mallopt(event, arguments):
    if event == "ctypes.dlsym" and "mallopt" in arguments:
        mallopt_lookups.append(arguments)

sys.addaudithook(record_mallopt)
cv2.setNumThreads(3)
torch.set_num_threads(3)
torch.use_deterministic_algorithms(True, warn_only=True)
os.environ["PYTHONHASHSEED"] = "7"

def read_state():
    generator_states = numpy.random.get_state()[1], torch.get_rng_state().numpy()
    loggers = map(logging.getLogger, ("", "coremltools", "sentry_sdk"))
    return {
        **{f"${name}": value for name, value in os.environ.items()},
        "threads": [cv2.getNumThreads(), torch.get_num_threads()],
        "functions": [id(function) for function in (Image.open, torch.save, cv2.imread, numpy.issubdtype)],
        "printing": [str(numpy.linspace(0, 1, 40)), str(torch.linspace(0, 1, 40))],
        "random": [hash(random.getstate()[1]), *map(zlib.crc32, generator_states)],
        "torch flags": [torch.backends.cudnn.benchmark, torch.are_deterministic_algorithms_enabled()],
        "logging": [logging.root.manager.disable, *(logger.level for logger in loggers)],
        "warning filters": [str(entry) for entry in warnings.filters if "prim::Constant" in str(entry)],
        "mallopt": len(mallopt_lookups),
    }

states = {"before": read_state()}
from inhand.shared.learning.detector import Detector
from inhand.shared.learning.export import export_model
from inhand.shared.learning.settings import ModelSettings
from inhand.shared.learning.train import train_model
from inhand.shared.parallel import using_cores

with using_cores(1):
    Detector(sys.argv[1]).detect("data/1.png")
    states["predict"] = read_state()
    train_model([Path("data")], "trained", ModelSettings(epochs=1, window=64, windows=4, batch=4))
    states["train"] = read_state()
    export_model(Path(sys.argv[1]), "exported")
    Detector("exported/weights.onnx").detect("data/1.png")
    states["export"] = read_state()

from ultralytics.nn import tasks
from ultralytics.utils import LOGGER, checks

upstream = {"log level": LOGGER.level, "safe load": tasks.SAFE_LOAD, "autoinstall": checks.AUTOINSTALL}
print(json.dumps({"states": states, "upstream": upstream}))
"""


@pytest.fixture(scope="module")
def host_output(tmp_path_factory):
    directory = tmp_path_factory.mktemp("host")
    write_disc_dataset(directory / "data", [1, 2])
    prefixes = ("PYTEST", "YOLO", "ULTRALYTICS", "OMP", "NUMEXPR", "TF_", "TORCH_", "ORT_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    command = [sys.executable, "-c", HOST_PROGRAM, RELEASED_WEIGHTS]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True)


@pytest.mark.parametrize("call", ["predict", "train", "export"])
def test_backend_restores_the_process_state(host_output, call):
    states = json.loads(host_output.splitlines()[-1])["states"]
    assert states[call] == states["before"]


def test_backend_leaves_ultralytics_with_its_defaults(host_output):
    upstream = json.loads(host_output.splitlines()[-1])["upstream"]
    assert upstream == {"log level": 20, "safe load": False, "autoinstall": True}


def test_backend_prints_nothing_to_standard_output(host_output):
    assert len(host_output.splitlines()) == 1
