"""Fixtures that several test packages share."""

from unittest.mock import patch

import numpy as np
import pytest
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from inhand.sim.tubes.twin import TubeTwin
from inhand.sim.tubes.twin_model import TubeTwinModel
from PIL import Image
from support.truth import SimulatedCollection, load_setup


@pytest.fixture(scope="session", autouse=True)
def use_one_torch_thread():
    """The other core has tests of its own; see the Makefile."""
    with patch("inhand.shared.learning.devices.get_core_count", lambda: 1):
        yield


@pytest.fixture(scope="session")
def setup():
    return load_setup()


@pytest.fixture(scope="session")
def model(setup):
    return TubeTwinModel(setup)


@pytest.fixture
def twin(setup):
    return TubeTwin(setup, seed=3)


@pytest.fixture(scope="session")
def collection(setup, tmp_path_factory):
    return SimulatedCollection(setup, tmp_path_factory.mktemp("collection"), captures=10, racks=4, seed=5)


@pytest.fixture(scope="session")
def cut(collection, tmp_path_factory):
    return cut_captures(collection.path, tmp_path_factory.mktemp("cut"))


@pytest.fixture
def discs(tmp_path):
    """Bare RGBA cut-outs: red and green discs of several sizes, whose blue level tells them apart."""
    for name, channel in (("red", 0), ("green", 1)):
        (tmp_path / "discs" / name).mkdir(parents=True)
        for index in range(5):
            side = 21 + 2 * index
            rgba = np.zeros((side, side, 4), np.uint8)
            rgba[..., channel] = 255
            rgba[..., 2] = 25 * index
            rgba[..., 3] = 255 * (np.hypot(*np.indices((side, side)) - side // 2) <= side / 2)
            Image.fromarray(rgba).save(tmp_path / "discs" / name / f"{index}.png")
    return tmp_path / "discs"


@pytest.fixture
def black(tmp_path):
    (tmp_path / "black").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "black" / "a.png")
    return tmp_path / "black"
