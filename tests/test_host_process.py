"""As a library, inhand leaves its host process as it found it, and works in a notebook or on a thread.

Each script runs in a new interpreter. It imports the common third-party libraries before its first snapshot, because
what those set on import (OpenCV's Qt paths, NumPy's warnings filters) they set in any program that uses them.
"""

import pillow_heif
import pytest
from PIL import Image
from support.host_process import run_script

PRELUDE = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib, scipy.ndimage, scipy.spatial
from support.host_process import capture_host_state, list_state_changes

directory = Path(sys.argv[1])
results = {}

def record_changes(step):
    before = capture_host_state()
    step()
    results[step.__name__] = list_state_changes(before)
"""

CORE_SCRIPT = """
@record_changes
def import_modules():
    import inhand.shared.datasets.preview, inhand.shared.datasets.reader, inhand.shared.runtime.model_hub

from inhand.shared.datasets.reader import read_dataset, validate_images
from inhand.shared.datasets.records import Label
from inhand.shared.datasets.writer import DatasetSample, split_into_batches, write_dataset
from inhand.shared.imaging.image_io import read_image
from inhand.shared.parallel import map_in_threads
from inhand.shared.runtime.filesystem import OutputDirectory

def generate_samples(batch):  # defined in `__main__`, as in a notebook cell
    for _ in batch.indices:
        counters = {f"process {os.getpid()}": 1}
        yield DatasetSample(read_image(directory / "photo.heic"), [Label("part", (8, 8, 24, 24))], counters)

def write_in_workers(name):
    batches = split_into_batches("train", range(8), 2)
    result = write_dataset(OutputDirectory(directory / name), ["part"], batches, generate_samples, None, workers=2)
    results[name] = {"labels": result["labels"], "used_workers": f"process {os.getpid()}" not in result}

@record_changes
def read_images_in_threads():
    list(map_in_threads(read_image, [directory / "photo.heic"] * 20))

@record_changes
def write_on_main_thread():
    write_in_workers("main_thread")

@record_changes
def write_on_other_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_in_workers, "other_thread").result()

@record_changes
def write_under_joblib_config():
    with joblib.parallel_config(backend="threading"):
        write_in_workers("joblib_config")

@record_changes
def read_written_dataset():
    validate_images(read_dataset(directory / "main_thread"))

print(json.dumps(results))
"""

COMMANDS_SCRIPT = """
import matplotlib.figure, requests, torch, torchvision
from inhand.shared.commands.launch import execute
from support.outputs import TINY_PASTING, TINY_TRAINING

def execute_on_thread(command, *overrides):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(execute, command, [*overrides, "workers=1", f"out={directory / command}"]).result()

@record_changes
def synth():
    execute_on_thread("synth", f"cutouts={directory / 'cutouts'}", *TINY_PASTING)

@record_changes
def train():
    execute("train", [f"data={directory / 'synth'}", *TINY_TRAINING, "workers=1", f"out={directory / 'train'}"])

@record_changes
def detect():
    execute_on_thread("detect", f"weights={directory / 'train/weights.pt'}", f"source={directory / 'synth/images'}")

print(json.dumps(results))
"""

NOTEBOOK_SCRIPT = """
import builtins, json
import IPython.display

class ZMQInteractiveShell:  # the class name by which rich recognises a Jupyter kernel
    pass

builtins.get_ipython = ZMQInteractiveShell
outputs = []
IPython.display.display = lambda output: outputs.append(output.text)

from inhand.shared.runtime import progress

progress.LOG_INTERVAL_S = -1
list(progress.track_progress(range(2), "images", 2))
print(json.dumps(outputs))
"""


@pytest.fixture(scope="module")
def core_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("core")
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), "red")).save(directory / "photo.heic")
    return run_script(PRELUDE + CORE_SCRIPT, directory)


@pytest.fixture(scope="module")
def command_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("commands")
    (directory / "cutouts/part").mkdir(parents=True)
    for index in range(3):
        Image.new("RGBA", (20 + index, 20), "red").save(directory / f"cutouts/part/{index}.png")
    return run_script(PRELUDE + COMMANDS_SCRIPT, directory)


@pytest.mark.parametrize(
    "step",
    [
        "import_modules",
        "read_images_in_threads",
        "write_on_main_thread",
        "write_on_other_thread",
        "write_under_joblib_config",
        "read_written_dataset",
    ],
)
def test_core_leaves_host_state_unchanged(core_results, step):
    assert core_results[step] == []


@pytest.mark.parametrize("caller", ["main_thread", "other_thread", "joblib_config"])
def test_worker_processes_run_functions_defined_interactively(core_results, caller):
    assert core_results[caller] == {"labels": {"part": 8}, "used_workers": True}


@pytest.mark.parametrize("command", ["synth", "train", "detect"])
def test_command_leaves_host_state_unchanged(command_results, command):
    assert command_results[command] == []


def test_progress_in_notebook_displays_plain_lines():
    assert run_script(NOTEBOOK_SCRIPT) == ["  images: 1/2\n", "  images: 2/2\n"]
