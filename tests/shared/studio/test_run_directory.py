"""The studio finds what a directory has to show, and reads nothing outside it."""

import json
import os
import shutil

import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.studio.app import select_tab_types
from inhand.shared.studio.run_directory import RunDirectory
from inhand.shared.synthesis.settings import SynthSettings
from inhand.shared.synthesis.synthesize import synthesize


@pytest.fixture
def dataset(discs, tmp_path):
    return synthesize(discs, tmp_path / "outside", SynthSettings(images=2, size=(64, 64), count=(1, 1))).path


@pytest.fixture
def run_with_symlinks(dataset, tmp_path):
    """A run with one valid stage, and four that lead outside it."""
    root = tmp_path / "run"
    shutil.copytree(dataset, root / "valid")
    shutil.copytree(dataset, root / "linked_image")
    (root / "linked_image/images/train/000001.jpg").symlink_to(dataset / "images/train/000000.jpg")
    (root / "link").symlink_to(dataset)
    stages = {name: name for name in ("valid", "linked_image", "link")}
    stages |= {"relative": "../outside", "absolute": str(dataset)}
    (root / "summary.json").write_text(json.dumps({"stages": stages}))
    return RunDirectory(root)


def list_tab_titles(directory):
    return list(select_tab_types(RunDirectory(directory)))


def test_run_directory_excludes_stages_that_lead_outside(run_with_symlinks):
    assert list(run_with_symlinks.stages) == ["valid"]
    assert len(run_with_symlinks.warnings) == 4


def test_find_file_stays_inside_run(run_with_symlinks, dataset):
    assert run_with_symlinks.find_file("valid/data.yaml")
    for path in ("link/data.yaml", "valid/../../outside/data.yaml", dataset / "data.yaml"):
        assert run_with_symlinks.find_file(path) is None


def test_select_tab_types_for_dataset(dataset):
    assert list_tab_titles(dataset) == ["Dataset"]


def test_select_tab_types_for_interrupted_run(dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "interrupted run/stages/synth-0")
    assert list_tab_titles(tmp_path / "interrupted run") == ["Dataset"]


def test_select_tab_types_for_plain_cutouts(discs):
    assert list_tab_titles(discs) == ["Cut-outs", "Pasting"]


def test_select_tab_types_excludes_cutouts_with_symlinked_review(discs, dataset):
    (discs / "_review").symlink_to(dataset)
    assert list_tab_titles(discs) == []


@pytest.mark.parametrize(("name", "message"), [("missing", "is not a directory"), ("", "holds no plan, cut-outs")])
def test_studio_rejects_empty_directory_without_side_effects(tmp_path, name, message):
    offline_before = os.environ.get("HF_HUB_OFFLINE")
    with pytest.raises(InputError, match=message):
        execute("studio", [f"run={tmp_path / name}", "port=0"])
    assert not list(tmp_path.iterdir())
    assert os.environ.get("HF_HUB_OFFLINE") == offline_before
