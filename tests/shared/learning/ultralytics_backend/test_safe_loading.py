"""Opening a model file runs no code from it, and inhand's weights open in stock ultralytics."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.learning.inference_metadata import InferenceMetadata
from inhand.shared.learning.ultralytics_backend import loading
from inhand.shared.learning.ultralytics_backend.architecture import replace_torchvision_layers
from inhand.shared.learning.ultralytics_backend.inference_weights import save_inference_weights
from inhand.shared.learning.ultralytics_backend.loading import load_model, read_checkpoint
from support.disc_scenes import RELEASED_WEIGHTS, write_disc_dataset

# Imports ultralytics first, and blocks and records every attempt to use the network.
HOST_PROGRAM = """
import json, sys

network_events = []

def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"):
        network_events.append(f"{event} {arguments}")
        raise OSError("blocked by the test")

sys.addaudithook(block_network)
from ultralytics.nn.tasks import torch_safe_load

stock_class = type(torch_safe_load("stock.pt", safe_only=True)[0]["model"]).__name__
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError

error = None
try:
    execute("detect", ["weights=unsafe.pt", "source=data", "out=refused"])
except InputError as exception:
    error = str(exception)
overrides = ["model=small", "epochs=1", "model.window=64", "model.windows=4", "model.batch=4", "workers=1"]
weights = execute("train", ["data=data", "out=trained", *overrides])["weights"]
execute("detect", [f"weights={weights}", "source=data", "out=detected", "workers=1"])
print(json.dumps({"error": error, "network_events": network_events, "stock_class": stock_class}))
"""


class MarkerFile:
    """Creates an empty file when it is unpickled without restriction."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def write_unsafe_checkpoint(directory):
    torch.save(read_checkpoint(RELEASED_WEIGHTS) | {"note": MarkerFile(directory / "marker")}, directory / "unsafe.pt")
    return directory / "unsafe.pt"


def test_unrestricted_loading_of_the_test_checkpoint_creates_the_marker(tmp_path):
    torch.load(write_unsafe_checkpoint(tmp_path), weights_only=False)["note"].close()
    assert (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    ("command", "overrides"),
    [
        ("detect", "weights={weights} source={data}"),
        ("eval", "weights={weights} data={data}"),
        ("export", "weights={weights}"),
        ("train", "model={weights} data={data}"),
    ],
)
def test_commands_refuse_a_checkpoint_with_code(tmp_path, command, overrides):
    paths = {"weights": write_unsafe_checkpoint(tmp_path), "data": write_disc_dataset(tmp_path / "data", [1, 2])}
    with pytest.raises(InputError, match=r"unsafe\.pt cannot be loaded safely: it contains \S*open"):
        execute(command, [*(override.format(**paths) for override in overrides.split()), f"out={tmp_path / 'out'}"])
    assert not (tmp_path / "marker").exists()


def test_save_inference_weights_refuses_a_checkpoint_with_code(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded safely"):
        save_inference_weights(
            write_unsafe_checkpoint(tmp_path), tmp_path / "weights.pt", InferenceMetadata(), [], "cpu"
        )
    assert not (tmp_path / "marker").exists()


def test_load_model_does_not_evaluate_an_architecture_as_python(tmp_path):
    expression = f"open({str(tmp_path / 'marker')!r}, 'w')"
    architecture = load_model(None).model.yaml | {"activation": expression}
    (tmp_path / "architecture.yaml").write_text(json.dumps(architecture))
    with pytest.raises(InputError, match="unsupported activation"):
        load_model(tmp_path / "architecture.yaml")
    assert not (tmp_path / "marker").exists()


def test_load_model_refuses_formats_that_are_programs(tmp_path):
    with pytest.raises(InputError, match=r"is not a \.pt, \.onnx or \.yaml file"):
        load_model(shutil.copy(RELEASED_WEIGHTS, tmp_path / "weights.torchscript"))


def test_load_model_finds_a_stock_checkpoint_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "CACHE_DIRECTORY", tmp_path)
    load_model("yolov5n.yaml").save(tmp_path / "yolov5nu.pt")
    assert load_model("yolov5n.pt").ckpt_path == str(tmp_path / "yolov5nu.pt")


def test_load_model_opens_a_checkpoint_with_torchvision_layers(tmp_path):
    model = load_model("pretrained")
    model.save(tmp_path / "released.pt")
    assert load_model(tmp_path / "released.pt").model.state_dict().keys() == model.model.state_dict().keys()


def test_replace_torchvision_layers_keeps_the_outputs_and_the_state_dict():
    backbone = load_model("pretrained").model.model[0]
    backbone.train()  # untrained running statistics would zero the output
    images = torch.rand(2, 3, 64, 64)
    expected_maps = backbone(images)
    expected_keys = list(backbone.state_dict())
    replace_torchvision_layers(backbone)
    torch.testing.assert_close(backbone(images), expected_maps)
    assert list(backbone.state_dict()) == expected_keys


@pytest.fixture(scope="module")
def host_program(tmp_path_factory):
    """Its working directory and what it printed. `stock.pt` is saved from the `pretrained` architecture."""
    directory = tmp_path_factory.mktemp("host")
    write_unsafe_checkpoint(directory)
    write_disc_dataset(directory / "data", [1, 2])
    arguments = dict.fromkeys(("epochs", "batch", "seed"), 1) | {"task": "detect", "imgsz": 64}
    torch.save({"ema": load_model("pretrained").model, "train_args": arguments}, directory / "best.pt")
    save_inference_weights(directory / "best.pt", directory / "stock.pt", InferenceMetadata(), [], "cpu")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTEST", "YOLO"))} | {
        "ULTRALYTICS_SAFE_LOAD": "0",
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
        "YOLO_CONFIG_DIR": str(directory),
    }
    output = subprocess.check_output([sys.executable, "-c", HOST_PROGRAM], cwd=directory, env=environment, text=True)
    return directory, json.loads(output.splitlines()[-1])


def test_loading_is_safe_whatever_the_import_order_and_environment(host_program):
    directory, report = host_program
    assert "cannot be loaded safely" in report["error"]
    assert not (directory / "marker").exists()


def test_training_and_detection_use_no_network(host_program):
    assert host_program[1]["network_events"] == []


def test_new_weights_open_in_stock_ultralytics_with_safe_loading(host_program):
    assert host_program[1]["stock_class"] == "DetectionModel"
