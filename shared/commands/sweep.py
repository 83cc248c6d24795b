"""Sweeps: one job for each combination of values, run locally, on Ray or on Slurm, and a table of them all."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InhandError, InputError
from ..parallel import get_core_count
from ..reports.comparison import JobOutcome, write_comparison
from ..runtime.filesystem import SUMMARY_FILE, OutputDirectory
from ..runtime.ray_cluster import map_on_cluster
from ..runtime.stage_cache import Result
from .launch_settings import LaunchSettings
from .output_ownership import check_owner, get_owner, lock_output
from .overrides import Override, parse_value
from .presets import open_presets
from .sweep_expansion import expand_sweep
from .sweep_job import SweepJobRecord, run_job_in_subprocess

JOBS_DIRECTORY = "jobs"
LAUNCHER_KEY = "hydra/launcher"
RAY_OPTION_PREFIX = "hydra.launcher.ray.remote."


def run_sweep(command: str, overrides: Sequence[Override]) -> Result:
    """Run every job, and write `table.csv` and `table.html`.

    A job that fails stops no other; `InhandError` is raised once all have ended.
    """
    jobs = expand_sweep(command, overrides)
    sweep_values = {override.key: override.value for override in overrides if override.key in ("jobs", "cluster")}
    settings = LaunchSettings.from_config(jobs[0].config | sweep_values)
    launcher_values = _get_launcher_values(overrides, settings)
    directory = settings.out
    record_paths = [directory / JOBS_DIRECTORY / f"{job.name}.json" for job in jobs]
    with lock_output(directory):
        check_owner(directory, command)
        OutputDirectory(directory / JOBS_DIRECTORY).reserve_files(path.name for path in record_paths)
        for job, path in zip(jobs, record_paths, strict=True):
            job.write(path)
        try:
            _launch_jobs(record_paths, settings, launcher_values)
        finally:
            outcomes = [_read_outcome(path) for path in record_paths]
            summary = write_comparison(OutputDirectory(directory), outcomes)
            if get_owner(directory) is None:  # a single command's result in the same directory keeps its summary
                OutputDirectory(directory).write_json(SUMMARY_FILE, summary)
    if failed := [outcome for outcome in outcomes if outcome.summary is None]:
        raise InhandError(
            f"{len(failed)} of {len(outcomes)} jobs failed, the first {failed[0].name}: {failed[0].error}. "
            f"{summary['report']} has the rest; the same command does only what is missing"
        )
    return summary


def _read_outcome(record_path: Path) -> JobOutcome:
    record = SweepJobRecord.read(record_path)
    return JobOutcome(record.name, record.values, record.paper, record.summary, record.error or "it was not finished")


def _get_launcher_values(overrides: Sequence[Override], settings: LaunchSettings) -> dict[str, str]:
    """The text of each `hydra…` key. Raises `InputError` if they apply to no launcher that is in use."""
    values = {override.key: override.value for override in overrides if override.top_level_key == "hydra"}
    if values and not settings.cluster and not values.get(LAUNCHER_KEY, "").startswith("submitit"):
        raise InputError(
            f"{min(values)}= needs cluster=HOST:PORT or {LAUNCHER_KEY}=submitit_slurm; on one machine, use jobs=N"
        )
    return values


def _launch_jobs(record_paths: list[Path], settings: LaunchSettings, launcher_values: dict[str, str]) -> None:
    if settings.cluster:
        _launch_on_ray(record_paths, settings.cluster, launcher_values, settings.workers or 1)
    elif launcher_values:
        _launch_with_submitit(record_paths, settings.out, launcher_values)
    else:
        _launch_locally(record_paths, min(settings.jobs, len(record_paths)))


def _launch_on_ray(record_paths: list[Path], address: str, launcher_values: dict[str, str], workers: int) -> None:
    """Hydra's launcher for Ray is not used, since it needs a cloudpickle that fails on Python 3.14."""
    options: dict[str, Any] = {"num_cpus": workers}
    for key, text in launcher_values.items():
        if key.startswith(RAY_OPTION_PREFIX):
            options[key.removeprefix(RAY_OPTION_PREFIX)] = parse_value(key, text)
        elif (key, text) != (LAUNCHER_KEY, "ray"):
            raise InputError(f"{key} does nothing with cluster=; Ray's options are {RAY_OPTION_PREFIX}NAME")
    run_job = partial(run_job_in_subprocess, workers=max(int(options["num_cpus"]), 1))
    list(map_on_cluster(address, run_job, record_paths, **options))


def _launch_with_submitit(record_paths: list[Path], directory: Path, launcher_values: dict[str, str]) -> None:
    hydra_overrides = [f"{key}={text}" if "/" in key else f"++{key}={text}" for key, text in launcher_values.items()]
    with open_presets() as library:  # before the import, since its error names a launcher that is not installed
        launcher = library.compose_launcher(hydra_overrides)
    from .slurm import run_with_submitit

    log_directory = directory / launcher["submitit_folder"]  # unchanged if the user gave an absolute one
    run_with_submitit(record_paths, launcher | {"submitit_folder": str(log_directory)})


def _launch_locally(record_paths: list[Path], job_count: int) -> None:
    """Run `job_count` jobs at a time, and divide the cores among them."""
    run_job = partial(run_job_in_subprocess, workers=max(get_core_count() // job_count, 1))
    with ThreadPoolExecutor(job_count) as pool:
        list(pool.map(run_job, record_paths))  # Ctrl-C cancels those that have not started
