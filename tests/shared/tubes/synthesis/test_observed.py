import shutil

import numpy as np
import pytest
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.synthesis.splits import split_cutouts
from inhand.shared.tubes.synthesis.observed import build_observed_dataset

SEED = 4


@pytest.fixture(scope="module")
def cutout_directory(cut, tmp_path_factory):
    """Cut-outs of 40 captures, of which `blue-0001.png` lacks one of its two caps."""
    directory = shutil.copytree(cut.path, tmp_path_factory.mktemp("observed") / "cut")
    (directory / "blue" / "blue-0001_2.png").unlink()
    return directory


@pytest.fixture(scope="module")
def dataset(collection, cutout_directory):
    stage = build_observed_dataset(collection.path, cutout_directory, cutout_directory.parent / "out", seed=SEED)
    return read_dataset(stage.path)


def test_observed_dataset_excludes_partly_labelled_capture(dataset):
    assert sum(map(len, dataset.splits.values())) == 39


def test_observed_dataset_follows_split_of_cutouts(dataset, cutout_directory):
    for split, cutouts in split_cutouts(read_cutouts(cutout_directory)[0], 0.2, SEED).items():
        expected = {(cutout.name, *cutout.box_xywh[:2]) for cutout in cutouts if cutout.source != "blue-0001.png"}
        labels = [label for sample in dataset.splits[split] for label in sample.labels]
        assert {(label.name, *np.rint(label.box[:2])) for label in labels} == expected
