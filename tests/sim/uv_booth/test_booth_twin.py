from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.cell import Booth
from inhand.shared.collection.filming import film_uv_pairs
from inhand.shared.collection.settings import FilmSettings
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.marker.interpolation import interpolate_paint_maps
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.errors import CellError, InputError
from inhand.sim.uv_booth.twin import BoothSettings, TwinBooth
from support.uv_booth import measure_twin_ious


class FaultyBooth(TwinBooth):
    """A booth whose camera fails after `frame_limit` frames, or returns grey frames."""

    def __init__(self, *, frame_limit=np.inf, is_grey=False):
        super().__init__(BoothSettings(), 0)
        self._remaining_frames = frame_limit
        self._is_grey = is_grey

    def capture(self):
        if self._remaining_frames == 0:
            raise CellError("unplugged")
        self._remaining_frames -= 1
        capture = super().capture()
        return replace(capture, raw=capture.raw[..., 0]) if self._is_grey else capture


def film_in_booth(booth, directory):
    settings = FilmSettings(takes=2, pairs=2, dark=True)
    return film_uv_pairs(lambda: nullcontext(Booth(booth, booth, booth.begin_take)), directory, settings, "twin")


def make_bar_paint_map(left):
    paint_map = np.zeros((60, 80), np.uint8)
    paint_map[5:55, left : left + 12] = 2
    return paint_map


@pytest.fixture
def interrupted_booth(tmp_path):
    """A booth that failed at the UV frame of its second pair, while it filmed into `tmp_path`."""
    booth = FaultyBooth(frame_limit=3)
    with pytest.raises(CellError, match="unplugged"):
        film_in_booth(booth, tmp_path)
    return booth


@pytest.mark.parametrize(("is_dark", "min_iou"), [(True, 0.95), (False, 0.90)])
def test_marker_masks_of_moving_cloth_match_truth(tmp_path, is_dark, min_iou):
    ious = measure_twin_ious(tmp_path, "cloth", is_dark=is_dark, take_count=4, pair_count=4, seed=1)
    assert len(ious) >= 14
    assert ious.mean() >= min_iou


def test_interpolate_paint_maps_returns_midpoint():
    paint_map = interpolate_paint_maps(make_bar_paint_map(20), make_bar_paint_map(26))
    assert np.array_equal(paint_map[10:50], make_bar_paint_map(23)[10:50])


def test_interpolate_paint_maps_rejects_fast_motion():
    with pytest.raises(RejectedError, match="more slowly"):
        interpolate_paint_maps(make_bar_paint_map(20), make_bar_paint_map(40))


def test_film_switches_uv_lamp_off_after_failure(interrupted_booth):
    assert interrupted_booth.is_regular_on
    assert not interrupted_booth.is_uv_on


@pytest.mark.usefixtures("interrupted_booth")
def test_film_resumes_without_rewriting_pairs(tmp_path):
    modification_times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.jpg")}
    assert len(modification_times) == 2
    with pytest.raises(InputError, match="grey"):  # a second failure must lose nothing either
        film_in_booth(FaultyBooth(is_grey=True), tmp_path)
    film_in_booth(FaultyBooth(), tmp_path)
    assert len(list(tmp_path.glob("*/*.jpg"))) == 8
    assert [path.name for path in sorted(tmp_path.glob("take-*"))] == ["take-1", "take-1-from-1", "take-2"]
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}


def test_marker_recipe_scores_painted_and_unpainted_on_new_backgrounds(tmp_path):
    filming = ["recipe=marker", "film.takes=2", "film.pairs=2", "marker.paints.red=cloth"]
    training = ["images=4", "test_frames=2", "model=small", "epochs=1", "model.windows=32"]
    summary = execute("run", [*filming, *training, f"out={tmp_path}"])
    assert "new backgrounds, rendered by the twin" in summary["scored_on"]
    assert 0 <= summary["iou"] <= 1
    assert f"{summary['rendered']['unpainted']['iou']:.3f}" in (tmp_path / "report.html").read_text()
