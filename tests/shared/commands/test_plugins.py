"""A source and a recipe from outside the package, each one module and one preset."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from support.outputs import TINY_PASTING, TINY_TRAINING, add_labelled_image

SOURCE_MODULE = '''
import cv2
import numpy as np
from inhand import CutoutSource, run_stage


class SquareSource(CutoutSource):
    squares: int
    """How many squares to draw."""

    def cut_objects(self, output, *, device):
        def draw_squares(directory):
            for index in range(self.squares):
                square = np.full((20 + index, 20 + index, 4), 255, np.uint8)
                directory.write_file(f"square/{index}.png", cv2.imencode(".png", square)[1].tobytes())
            return {"cutouts": {"square": self.squares}, "skipped": []}

        return run_stage(output, "cut", {"squares": self.squares}, draw_squares)
'''
RECIPE_MODULE = '''
from pathlib import Path

from inhand import Recipe, RecipeOutput


class FineTuneRecipe(Recipe):
    holdout: Path
    """Labelled images to score on."""

    def run_stages(self, workspace):
        self.training.check_inputs()
        self.reserve_outputs(workspace)
        trained = self.training.train([], workspace.cache)
        score = self.training.evaluate(trained, self.holdout, workspace.cache)
        return RecipeOutput({"train": trained, "score": score}, [], "the holdout images")
'''
SEARCH_PATH_PLUGIN = """
from hydra.plugins.search_path_plugin import SearchPathPlugin


class LabPresets(SearchPathPlugin):
    def manipulate_search_path(self, search_path):
        search_path.append("lab", "file://presets")
"""
SOURCE_PRESET = "defaults:\n  - override /recipe: photos\ninput: {_target_: lab_source.SquareSource}\n"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "lab_source.py").write_text(SOURCE_MODULE)
    (tmp_path / "lab_recipe.py").write_text(RECIPE_MODULE)
    (tmp_path / "squares.yaml").write_text(SOURCE_PRESET)
    (tmp_path / "fine_tune.yaml").write_text("recipe: {_target_: lab_recipe.FineTuneRecipe}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_external_source_feeds_the_photos_recipe(lab):
    summary = execute("run", ["input=squares.yaml", "squares=3", "synth=random", *TINY_PASTING, *TINY_TRAINING])
    assert len(list((lab / "runs/run" / summary["stages"]["cut"]).glob("square/*.png"))) == 3
    assert list(summary["ap50"]) == ["square"]


def test_external_source_validates_its_keys(lab):
    with pytest.raises(InputError, match="squares: Input should be a valid integer"):
        execute("cut", ["input=squares.yaml", "squares=many"])


def test_installed_source_is_selected_by_its_key(lab):
    (lab / "hydra_plugins").mkdir()
    (lab / "hydra_plugins/lab_presets.py").write_text(SEARCH_PATH_PLUGIN)
    (lab / "presets/input").mkdir(parents=True)
    (lab / "presets/input/squares.yaml").write_text(f"# @package _global_\n{SOURCE_PRESET}")
    command = [Path(sys.executable).with_name("inhand"), "cut", "squares=2"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(lab)}, check=True)
    assert json.loads((lab / "runs/cut/summary.json").read_text())["cutouts"] == {"square": 2}


def test_external_recipe_publishes_a_run(lab):
    for index in range(4):
        add_labelled_image(lab / "train set", index)
    add_labelled_image(lab / "held, out", 9)
    summary = execute("run", ["recipe=fine_tune.yaml", "data=train set", "holdout=held, out", *TINY_TRAINING])
    assert (summary["scored_on"], list(summary["ap50"])) == ("the holdout images", ["block"])
    assert "the holdout images" in Path(summary["report"]).read_text()


def test_target_that_is_no_recipe_is_refused(lab):
    (lab / "wrong.yaml").write_text("recipe: {_target_: lab_source.SquareSource}\n")
    with pytest.raises(InputError, match="must be a subclass of CommandTask"):
        execute("run", ["recipe=wrong.yaml"])
