"""A run that release 0.1.0 (commit 96aab39) stored in format 1 opens, resumes, extends and reruns.

That commit made `release_96aab39.tar.xz` with `inhand run` and `OVERRIDES`. Only the trainer's checkpoints are omitted.
"""

import json
import tarfile
from pathlib import Path

import pytest
import yaml
from inhand.shared.commands.rerun import rerun_command
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.errors import InputError
from inhand.shared.studio.run_directory import RunDirectory

from inhand import Detector, execute

ARCHIVE = Path(__file__).with_name("release_96aab39.tar.xz")
COLLECTION = ["objects=tubes.yaml", "sensor.native_size=[1032,772]", "plan.captures=2", "collect.racks=1"]
OVERRIDES = [*COLLECTION, "images=2", "epochs=1", "model.windows=16", "test_frames=1"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


def read_captures(directory):
    return {path.name: path.read_bytes() for path in directory.glob("stages/collect-*/*.png")}


def test_released_weights_open(run):
    assert Detector(run / "weights.pt").names == ["wide"]


def test_released_run_opens_in_the_studio(run):
    opened = RunDirectory(run)
    assert opened.command.presets == {"scene": "tubes", "cell": "sim", "recipe": "tubes"}


def test_released_run_resumes_after_its_last_capture(run):
    (collection,) = run.glob("stages/collect-*")
    expected = read_captures(run)
    record = json.loads((collection / "stage.json").read_text())
    del record["result"]
    (collection / "stage.json").write_text(json.dumps(record))
    for path in [*collection.glob("wide-0001.*"), run / "summary.json"]:
        path.unlink()
    kept_times = {path: path.stat().st_mtime_ns for path in collection.glob("*.png")}
    summary = execute("run", [*OVERRIDES, "out=run"])
    assert run / summary["stages"]["collect"] == collection
    assert read_captures(run).keys() == expected.keys()
    assert {path: path.stat().st_mtime_ns for path in kept_times} == kept_times


def test_released_run_is_extended(run):
    objects = yaml.safe_load(Path("tubes.yaml").read_text())
    objects["tubes"]["narrow"] = {"diameter_mm": 14, "length_mm": 80, "cap": {"diameter_mm": 17, "height_mm": 12}}
    Path("tubes.yaml").write_text(yaml.safe_dump(objects))
    summary = execute("run", [*OVERRIDES, "extend=run", "out=extended"])
    assert (summary["reused_classes"], summary["handovers"]) == (["wide"], 1)
    assert Detector(summary["weights"]).names == ["narrow", "wide"]


def test_released_run_reruns_with_the_studios_decisions(run):
    captures = read_captures(run)
    review = CutoutReview(next(run.glob("stages/cut-*")))
    cutouts = review.read_cutouts()[0]
    review.set_rejected(cutouts[:1])
    summary = rerun_command(run, {"images": 3})
    assert summary["images"] == 3
    assert len(CutoutReview(run / summary["stages"]["cut"]).read_cutouts()[0]) == len(cutouts) - 1
    assert read_captures(run) == captures
    assert "inhand." not in (run / ".inhand-command.json").read_text()


@pytest.mark.parametrize("key_path", [("recipe",), ("cell", "scenes", "flaws")])
def test_rerun_refuses_code_named_in_a_released_record(run, key_path):
    record = node = json.loads((run / ".inhand-command.json").read_text())
    for key in ("values", *key_path):
        node = node[key]
    node["_target_"] = "my_lab.function"
    (run / ".inhand-command.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="will not call"):
        rerun_command(run)
