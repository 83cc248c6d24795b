"""Running sweeps on one machine."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InhandError
from inhand.shared.reports.plots import MetricSummary

INHAND = Path(sys.executable).with_name("inhand")
TINY_PASTING = ["size=[64,64]", "count=[1,1]"]
EXPERIMENT = """
sweep:
  words: epochs=1,2
  rows:
    '=few': {words: rendered=3 images=0 observed=0, paper: 0.5}
    broken: {words: rendered=-1}
"""
RUN_COMMAND = [INHAND, "run", "experiment=mine.yaml", "model.windows=32", "test_frames=1", "jobs=2", "out=a b, é"]


def read_table(directory):
    with (directory / "table.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The output directory and the process of a sweep in which one row fails."""
    directory = tmp_path_factory.mktemp("sweep")
    (directory / "mine.yaml").write_text(EXPERIMENT)
    return directory / "a b, é", subprocess.run(RUN_COMMAND, cwd=directory, capture_output=True, text=True)


def test_failed_jobs_are_reported_without_traceback(sweep):
    _, process = sweep
    assert process.returncode == 1
    assert "2 of 4 jobs failed" in process.stderr
    assert "Traceback" not in process.stderr


def test_concurrent_jobs_share_stages(sweep):
    _, process = sweep
    assert process.stderr.count("scenes: done") == 2  # one set to train on and one to score on, for both jobs


def test_table_has_a_row_for_each_job(sweep):
    directory, _ = sweep
    rows = read_table(directory)
    assert [(row["row"], row["epochs"], row["jobs"], row["paper_map50"]) for row in rows] == [
        ("'=few", "1", "1", "0.5"),
        ("'=few", "2", "1", "0.5"),
        ("broken", "1", "0", ""),
        ("broken", "2", "0", ""),
    ]
    assert float(rows[1]["map50"]) == json.loads((directory / "row==few,epochs=2/summary.json").read_text())["map50"]
    assert (directory / "table.html").read_text().count("data:image/png") == 2


def test_repeated_sweep_reuses_every_stage(sweep):
    directory, _ = sweep
    process = subprocess.run([*RUN_COMMAND, "row==few"], cwd=directory.parent, capture_output=True, text=True)
    assert (process.returncode, process.stderr.count("done in")) == (0, 0)


def test_comma_in_existing_path_is_not_swept(discs, tmp_path):
    cutouts = discs.rename(tmp_path / "a,b")
    execute("synth", ["-m", f"cutouts={cutouts}", *TINY_PASTING, "images=3,4", f"out={tmp_path / 'sweep'}"])
    summaries = [json.loads((tmp_path / f"sweep/images={count}/summary.json").read_text()) for count in (3, 4)]
    assert [summary["images"] for summary in summaries] == [3, 4]


def test_killed_job_is_recorded_and_stops_no_other(discs, tmp_path):
    overrides = [f"cutouts={discs}", *TINY_PASTING, "images=500000,3", "workers=1", f"out={tmp_path / 'out'}"]
    with psutil.Popen([INHAND, "synth", "-m", *overrides], stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "out/images=500000/stage.json").exists() and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.children()[0].pid, 9)
        log = process.stderr.read()
    assert "status -9" in json.loads((tmp_path / "out/jobs/images=500000.json").read_text())["error"]
    assert log.index("images=500000 failed") < log.index("== images=3")
    assert [(row["jobs"], row["failed"]) for row in read_table(tmp_path / "out")] == [("0", "1"), ("1", "0")]


@pytest.mark.parametrize(("samples", "expected"), [([0.9, 0.95, 1.0], (0.95, 0.05)), ([0.9], (0.9, None))])
def test_seeds_are_summarized_by_mean_and_deviation(samples, expected):
    assert MetricSummary.from_samples(samples) == expected


def test_submitit_local_launcher_runs_the_jobs(discs, tmp_path):
    overrides = [f"cutouts={discs}", *TINY_PASTING, "images=3", "seed=0,1", f"out={tmp_path / 'out'}"]
    assert execute("synth", ["-m", *overrides, "hydra/launcher=submitit_local"])["failed"] == 0
    assert [row["jobs"] for row in read_table(tmp_path / "out")] == ["2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["jobs=2"], "is for sweeps"), (["-m", "hydra/launcher=ray"], "needs cluster="), (["cluster=head"], "HOST:PORT")],
)
def test_unusable_launcher_is_refused(discs, tmp_path, arguments, message):
    with pytest.raises(InhandError, match=message):
        execute("synth", [f"cutouts={discs}", f"out={tmp_path / 'out'}", *arguments])
