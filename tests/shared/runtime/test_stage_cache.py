"""Reusing, replacing and migrating stages."""

import json

import pytest
from inhand.shared.commands.launch import configure
from inhand.shared.errors import InputError
from inhand.shared.runtime.stage_cache import StageCache, compute_fingerprint, read_record, run_stage


def make_writer(*names):
    def write_files(directory):
        return {"files": [directory.write_file(name, b"stage output").name for name in names]}

    return write_files


def test_finished_stage_is_reused(tmp_path):
    run_stage(StageCache(tmp_path), "cut", {"seed": 0}, make_writer("a"))
    stage = run_stage(StageCache(tmp_path), "cut", {"seed": 0}, make_writer("b"))
    assert (stage.reused, stage.result) == (True, {"files": ["a"]})


def test_other_inputs_get_their_own_stage(tmp_path):
    first = run_stage(StageCache(tmp_path), "cut", {"seed": 0}, make_writer("a"))
    second = run_stage(StageCache(tmp_path), "cut", {"seed": 1}, make_writer("b"))
    assert second.result == {"files": ["b"]}
    assert (first.path / "a").exists()


def test_replacing_a_stage_keeps_user_files(tmp_path):
    run_stage(tmp_path, "cut", {"seed": 0}, make_writer("old/a", "kept/b"))
    (tmp_path / "kept/notes").write_text("user text")
    run_stage(tmp_path, "cut", {"seed": 1}, make_writer("c"))
    assert sorted(path.name for path in tmp_path.rglob("[!.]*")) == ["c", "kept", "notes", "stage.json"]


def test_user_file_is_never_overwritten(tmp_path):
    (tmp_path / "a").write_text("user text")
    with pytest.raises(InputError, match="by inhand"):
        run_stage(tmp_path, "cut", {}, make_writer("a"))
    assert (tmp_path / "a").read_text() == "user text"


@pytest.mark.parametrize("kind", ["collect", "cut"])
def test_captures_are_never_replaced(tmp_path, kind):
    run_stage(tmp_path, "collect", {"seed": 0}, make_writer("a"))
    with pytest.raises(InputError, match="give another out="):
        run_stage(tmp_path, kind, {"seed": 1}, make_writer("b"))
    assert (tmp_path / "a").exists()


@pytest.mark.parametrize(("name", "is_changed"), [("a", True), ("b", True), (".DS_Store", False)])
def test_fingerprint_follows_visible_files(tmp_path, name, is_changed):
    (tmp_path / "a").write_text("1")
    before = compute_fingerprint(tmp_path)
    (tmp_path / name).write_text("22")
    assert (compute_fingerprint(tmp_path) != before) == is_changed


def describe_format_1_cell(robot, sensor, stand_in=None):
    """The `devices` of a real cell, as release 0.1.0 stored them."""
    drivers = {"robot": robot, "sensor": sensor, "stand_in": stand_in}
    nodes = {key: path and {"_target_": path, "_partial_": True} for key, path in drivers.items()}
    return {"_target_": "inhand.real.cell.connect", **nodes}


@pytest.mark.parametrize(
    ("overrides", "stored_paths"),
    [
        ([], ("inhand.real.yumi.driver.connect", "inhand.real.phoxi.connect")),
        (["scene=bin"], ("inhand.real.ur.driver.connect", "inhand.real.realsense.connect")),
        (["sensor=genicam"], ("inhand.real.yumi.driver.connect", "inhand.real.genicam.connect")),
        (["sensor.driver._target_=my_lab.connect"], ("inhand.real.yumi.driver.connect", "my_lab.connect")),
        (
            ["sensor=emulated"],
            ("inhand.real.yumi.driver.connect", "inhand.real.emulated.connect", "inhand.real.emulated.operator"),
        ),
    ],
)
def test_format_1_devices_match_todays_presets(tmp_path, overrides, stored_paths):
    record = {"format": 1, "inputs": {"devices": describe_format_1_cell(*stored_paths)}}
    (tmp_path / "stage.json").write_text(json.dumps(record))
    expected = configure("doctor", ["cell=real", *overrides]).workcell.device_identity
    assert read_record(tmp_path)["inputs"]["devices"] == expected
