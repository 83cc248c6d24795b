import numpy as np
import pytest
from inhand.sim.tubes.scenes import RackSceneGenerator

SEED = 2


@pytest.fixture(scope="module")
def generator(setup):
    return RackSceneGenerator(setup, SEED)


@pytest.fixture(scope="module")
def scenes(generator):
    """The image and the labels of the first eight test scenes."""
    return list(generator("test", range(8)))


def test_scene_is_independent_of_earlier_scenes(setup, scenes):
    image, labels = next(RackSceneGenerator(setup, SEED)("test", [5]))
    assert np.array_equal(image, scenes[5][0])
    assert labels == scenes[5][1]


def test_scene_depends_on_split(generator, scenes):
    _, labels = next(generator("train", [5]))
    assert labels != scenes[5][1]


def test_scenes_label_only_visible_caps(scenes):
    assert all(15 <= len(labels) <= 50 for _, labels in scenes)
    assert min(label.visible_fraction for _, labels in scenes for label in labels) >= 0.15


def test_scenes_occlude_blue_caps_more_than_white(scenes):
    labels = [label for _, scene_labels in scenes for label in scene_labels]
    blue = np.mean([label.visible_fraction for label in labels if label.name == "blue"])
    white = np.mean([label.visible_fraction for label in labels if label.name == "white"])
    assert blue < white - 0.05
