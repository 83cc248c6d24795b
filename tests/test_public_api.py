"""`import inhand`, as a user's script, notebook or Hydra program uses it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support.outputs import add_labelled_image

import inhand

HYDRA_PROGRAM = """
import hydra
import inhand
from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobRuntime
from hydra.version import getbase

store = ConfigStore.instance()
store.store("config", {"images": 3, "size": [64, 64]})
store.store("random", {"images": -1}, group="synth")
with hydra.initialize(None, "host", version_base="1.2"):
    config = hydra.compose("config")
    before = (store.list(""), store.list("synth"), JobRuntime().get("name"), getbase())
    dataset = inhand.synthesize_dataset(
        "discs", output_directory="data", preset="mine.yaml", images=config.images, size=config.size
    )
    assert dataset.image_count == 3
    assert (store.list(""), store.list("synth"), JobRuntime().get("name"), getbase()) == before
    assert hydra.compose("config", ["images=4"]) == {"images": 4, "size": [64, 64]}
"""


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """Each stage's result as the next one's input, with `str` paths."""
    root = tmp_path_factory.mktemp("api")
    for index in range(4):
        add_labelled_image(root / "source", index)
    cutouts = inhand.cut_labelled_images(str(root / "source"), output_directory=str(root / "cut"))
    dataset = inhand.synthesize_dataset(cutouts, output_directory=root / "data", images=6, size=(96, 96), count=(1, 1))
    settings = inhand.ModelSettings(windows=16)
    model = inhand.train_detector(dataset, output_directory=root / "model", preset="small", epochs=1, settings=settings)
    return cutouts, dataset, model


def test_import_loads_no_heavy_library():
    code = "import inhand, sys; print(*{'numpy', 'torch', 'cv2', 'hydra', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("name", inhand.__all__)
def test_exported_name_is_documented(name):
    assert getattr(inhand, name).__doc__


def test_results_have_typed_fields(stages):
    cutouts, dataset, model = stages
    assert (cutouts.counts, cutouts.skipped) == ({"block": 4}, [])
    assert (dataset.image_count, dataset.label_counts) == (6, {"block": 6})
    assert model.weights == model.directory / "weights.pt"


def test_evaluation_equals_the_command(stages, tmp_path):
    _, dataset, model = stages
    result = inhand.evaluate_detector(model, dataset, output_directory=tmp_path / "api")
    expected = inhand.execute("eval", [f"weights={model.weights}", f"data={dataset.directory}", f"out={tmp_path}/cli"])
    assert (result.map50, result.ap50) == (expected["map50"], {"block": expected["classes"]["block"]["ap50"]})


def test_detector_opens_a_model_result(stages):
    assert inhand.Detector(stages[-1]).names == ["block"]


def test_options_override_settings_which_override_the_preset(discs, tmp_path):
    settings = inhand.SynthSettings(images=50, size=(64, 48), augment={"scale": (1, 1)})
    dataset = inhand.synthesize_dataset(
        discs, output_directory=tmp_path / "data", preset="plain", settings=settings, images=np.int64(3)
    )
    stored = json.loads((dataset.directory / "stage.json").read_text())["inputs"]["settings"]
    assert (stored["images"], stored["size"], stored["augment"]["scale"]) == (3, [64, 48], [1, 1])
    assert (stored["soft_edges"], stored["augment"]["chance"]) == (False, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"images": -1}, "synth.images"), ({"preset": "foto"}, "did you mean photo"), ({"size": object()}, "size: a")],
)
def test_invalid_option_raises_input_error(discs, tmp_path, options, message):
    with pytest.raises(inhand.InputError, match=message):
        inhand.synthesize_dataset(discs, output_directory=tmp_path / "data", **options)
    assert not (tmp_path / "data").exists()


def test_cell_function_takes_mappings_and_settings(tmp_path):
    tube = {"diameter_mm": 12, "length_mm": 90, "cap": {"diameter_mm": 15, "height_mm": 15}}
    captures = inhand.collect_captures(
        output_directory=tmp_path,
        objects={"tubes": {"serum": tube}},
        plan=inhand.PlanSettings(captures=1),
        collect={"racks": 0},
    )
    assert (captures.class_names, len(list(tmp_path.glob("serum-*.json")))) == (["serum"], 1)


def test_api_runs_inside_a_hydra_program(discs, tmp_path):
    (tmp_path / "mine.yaml").write_text("count: [1, 1]\n")
    (tmp_path / "program.py").write_text(HYDRA_PROGRAM)
    process = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
