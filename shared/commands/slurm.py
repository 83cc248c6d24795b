"""A sweep's jobs through submitit, with the keys of Hydra's launcher for it.

That launcher raises at the first job that reaches its time limit, and abandons the others.
"""

import time
from dataclasses import fields
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

from ..errors import InputError
from ..parallel import get_core_count
from .sweep_job import SweepJobRecord, run_job_in_subprocess

POLL_INTERVAL_S = 0.5
_ACTIVE_STATES = ("PENDING", "CONFIGURING", "RUNNING", "REQUEUED", "SUSPENDED", "PREEMPTED")


class _JobRunner(submitit.helpers.Checkpointable):
    """Checkpointable, so that a preempted job is requeued."""

    def __call__(self, record_path: Path) -> None:
        run_job_in_subprocess(record_path, get_core_count())


def run_with_submitit(record_paths: list[Path], launcher: dict[str, Any]) -> None:
    """Submit the jobs of `record_paths`, wait for all of them, and record each one that the scheduler ended.

    `launcher` is the resolved `hydra.launcher`. A job that an earlier command left in Slurm's queue is awaited.
    """
    cluster = "slurm" if launcher["_target_"].endswith("SlurmLauncher") else "local"
    log_directory = launcher["submitit_folder"]
    jobs = {
        record_path: job
        for record_path in record_paths
        if cluster == "slurm" and (job := _find_active_job(record_path, log_directory))
    }
    if unsubmitted := [record_path for record_path in record_paths if record_path not in jobs]:
        try:
            submitted = _make_executor(cluster, launcher).map_array(_JobRunner(), unsubmitted)
        except RuntimeError as error:  # no Slurm on this machine, or sbatch refused
            raise InputError(f"The jobs were not submitted: {' '.join(str(error).split())}") from None
        for record_path, job in zip(unsubmitted, submitted, strict=True):
            _get_job_id_path(record_path).write_text(job.job_id)
            jobs[record_path] = job
    while jobs:
        for record_path in [record_path for record_path, job in jobs.items() if job.done()]:
            job = jobs.pop(record_path)
            if not (job_record := SweepJobRecord.read(record_path)).is_finished:
                reason = (
                    f"the scheduler ended job {job.job_id}, as at hydra.launcher.timeout_min; see {job.paths.stderr}"
                )
                job_record.write_failure(record_path, reason)
        time.sleep(POLL_INTERVAL_S if jobs else 0)


def _get_job_id_path(record_path: Path) -> Path:
    return record_path.with_name(f".{record_path.stem}.job-id")


def _find_active_job(record_path: Path, log_directory: str) -> submitit.Job[None] | None:
    if not (path := _get_job_id_path(record_path)).exists():
        return None
    job = submitit.SlurmJob[None](log_directory, path.read_text())
    return job if not job.done() and job.state in _ACTIVE_STATES else None


def _make_executor(cluster: str, launcher: dict[str, Any]) -> submitit.AutoExecutor:
    common_keys = {field.name for field in fields(BaseQueueConf)}
    parameters = {
        key if key in common_keys else f"{cluster}_{key}": value
        for key, value in launcher.items()
        if key not in ("_target_", "submitit_folder")
    }
    requeue_limit = {key: parameters.pop(key) for key in ["slurm_max_num_timeout"] if key in parameters}
    executor = submitit.AutoExecutor(launcher["submitit_folder"], cluster, **requeue_limit)
    executor.update_parameters(**parameters)
    return executor
