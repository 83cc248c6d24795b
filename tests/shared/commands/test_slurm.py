"""Sweeps under a mock of Slurm, whose jobs the test runs or ends itself."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import submitit

INHAND = Path(sys.executable).with_name("inhand")
TIMEOUT_S = 60


class MockSlurm:
    """`sbatch` logs each submission as array 7, and `sacct` prints the states that the test has set."""

    def __init__(self, directory, cutouts):
        self.directory = directory
        scripts = {"sbatch": 'echo "$1" >> submissions; echo Submitted batch job 7', "sacct": "cat states", "srun": ""}
        (directory / "bin").mkdir()
        for name, script in scripts.items():
            (directory / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (directory / "bin" / name).chmod(0o755)
        self.overrides = [f"cutouts={cutouts}", "size=[64,64]", "count=[1,1]", "images=3", "seed=0,1", "out=sweep"]
        self.set_states("RUNNING", "RUNNING")

    def set_states(self, *states):
        rows = "".join(f"7_{index}|{state}|node\n" for index, state in enumerate(states))
        (self.directory / "states").write_text(f"JobID|State|NodeList\n{rows}")

    def start_sweep(self):
        return subprocess.Popen(
            [INHAND, "synth", "-m", *self.overrides, "hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpu"],
            cwd=self.directory,
            env=os.environ | {"PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}"},
            stderr=subprocess.PIPE,
            text=True,
        )

    def read_job_record(self, seed):
        path = self.directory / f"sweep/jobs/seed={seed}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def run_job(self, index):
        (path,) = self.directory.rglob(f"7_{index}_submitted.pkl")
        submitit.core.utils.DelayedSubmission.load(path).result()
        (path.parent / f"7_{index}_0_result.pkl").touch()

    def list_submissions(self):
        return [Path(line) for line in (self.directory / "submissions").read_text().splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def slurm(tmp_path, discs):
    return MockSlurm(tmp_path, discs)


def test_job_at_time_limit_is_recorded_and_others_are_awaited(slurm):
    slurm.set_states("TIMEOUT", "RUNNING")
    with slurm.start_sweep() as sweep:
        try:
            wait_until(lambda: slurm.read_job_record(0).get("error") or sweep.poll() is not None)
            assert sweep.poll() is None
            slurm.run_job(1)
            log = sweep.communicate(timeout=TIMEOUT_S)[1]
        finally:
            sweep.kill()
    assert "1 of 2 jobs failed" in log
    assert "Traceback" not in log
    assert "timeout_min" in slurm.read_job_record(0)["error"]
    assert slurm.read_job_record(1)["summary"]["images"] == 3
    assert "#SBATCH --partition=gpu" in slurm.list_submissions()[0].read_text()


def test_rerun_does_not_resubmit_running_jobs(slurm):
    with slurm.start_sweep() as first:
        try:
            wait_until((slurm.directory / "sweep/jobs/.seed=1.job-id").exists)
        finally:
            first.kill()
    (slurm.directory / "bin/sacct").write_text("#!/bin/sh\ncat states; touch queried\n")
    with slurm.start_sweep() as second:
        try:
            wait_until((slurm.directory / "queried").exists)
            for index in range(2):
                slurm.run_job(index)
            assert second.wait(TIMEOUT_S) == 0
        finally:
            second.kill()
    assert len(slurm.list_submissions()) == 1
