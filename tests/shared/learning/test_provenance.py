"""A score on images that contributed to training is refused or flagged, by every route."""

import json
import shutil

import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from PIL import Image
from support.disc_scenes import write_disc_dataset

TINY_TRAINING = ["epochs=1", "model.window=64", "model.windows=4", "model.batch=4"]
LEAK_MESSAGE = "both in test= and among the source images of "


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds `labelled`, its `cutouts`, a dataset `pasted` from them onto `backgrounds`, and `unseen` images."""
    root = tmp_path_factory.mktemp("provenance")
    for name, seeds in {"labelled": [1, 2], "backgrounds": [3], "unseen": [4, 5]}.items():
        write_disc_dataset(root / name, seeds, grid=(1, 2), margin=80)
    execute("cut", [f"labelled={root / 'labelled'}", f"out={root / 'cutouts'}"])
    inputs = [f"cutouts={root / 'cutouts'}", f"backgrounds={root / 'backgrounds'}"]
    execute("synth", [*inputs, "images=4", "size=[96,96]", "count=[2,2]", f"out={root / 'pasted'}"])
    return root


@pytest.fixture(scope="module")
def weights(root):
    overrides = [f"data={root / 'pasted'}", "model=small", *TINY_TRAINING, f"out={root / 'model'}"]
    return execute("train", overrides)["weights"]


def describe_score(weights, data, output_directory):
    return execute("eval", [f"weights={weights}", f"data={data}", f"out={output_directory}"])["scored_on"]


def run_recipe(output_directory, *overrides):
    return execute("run", [*overrides, "images=4", *TINY_TRAINING, f"out={output_directory}"])


def test_run_refuses_source_images_of_the_cutouts(root, tmp_path):
    with pytest.raises(InputError, match=rf"{LEAK_MESSAGE}cutouts=.*\(2 of 2 test images"):
        run_recipe(tmp_path, f"cutouts={root / 'cutouts'}", f"test={root / 'labelled'}")
    assert not (tmp_path / "stages").exists()


def test_run_refuses_source_images_when_only_class_directories_are_copied(root, tmp_path):
    cutouts = shutil.copytree(root / "cutouts", tmp_path / "cutouts", ignore=shutil.ignore_patterns(".*", "_*"))
    with pytest.raises(InputError, match=f"{LEAK_MESSAGE}cutouts="):
        run_recipe(tmp_path / "out", f"cutouts={cutouts}", f"test={root / 'labelled'}")


def test_run_refuses_source_images_after_a_lossless_export_with_other_labels(root, tmp_path):
    exported = shutil.copytree(root / "labelled", tmp_path / "exported")
    for path in exported.glob("*.png"):
        Image.open(path).copy().save(path, compress_level=1)
    content = json.loads((exported / "labels.json").read_text())
    content["annotations"] = [entry | {"bbox": [1, 1, 9, 9], "segmentation": []} for entry in content["annotations"]]
    (exported / "labels.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"{LEAK_MESSAGE}cutouts="):
        run_recipe(tmp_path / "out", f"cutouts={root / 'cutouts'}", f"test={exported}")


@pytest.mark.parametrize(
    ("key", "directory"),
    [
        ("backgrounds", "labelled"),
        ("backgrounds", "cutouts/_backgrounds"),
        ("distractors", "cutouts"),
        ("data", "labelled"),
        ("data", "pasted"),
    ],
)
def test_run_refuses_source_images_of_its_other_inputs(root, discs, tmp_path, key, directory):
    with pytest.raises(InputError, match=f"{LEAK_MESSAGE}{key}="):
        run_recipe(tmp_path / "out", f"cutouts={discs}", f"{key}={root / directory}", f"test={root / 'labelled'}")


def test_run_refuses_training_images_of_the_model_that_it_fine_tunes(root, weights, discs, tmp_path):
    with pytest.raises(InputError, match=f"{LEAK_MESSAGE}the training of"):
        run_recipe(tmp_path / "out", f"cutouts={discs}", f"model={weights}", f"test={root / 'labelled'}")


@pytest.mark.parametrize(("data", "leaked_count"), [("labelled", 2), ("backgrounds", 1)])
def test_eval_counts_the_sources_of_a_pasted_dataset(root, weights, tmp_path, data, leaked_count):
    assert describe_score(weights, root / data, tmp_path).endswith(f"trained on {leaked_count}")


@pytest.mark.parametrize("data", ["unseen", "pasted"])
def test_eval_does_not_flag_held_out_images(root, weights, tmp_path, data):
    assert describe_score(weights, root / data, tmp_path).endswith(str(root / data))


def test_train_inherits_the_seen_images_of_its_source(root, weights, tmp_path):
    overrides = [f"data={root / 'unseen'}", f"model={weights}", *TINY_TRAINING, f"out={tmp_path / 'tuned'}"]
    tuned = execute("train", overrides)["weights"]
    assert describe_score(tuned, root / "labelled", tmp_path / "score").endswith("trained on 2")
