"""Running one configured command in its output directory."""

from contextlib import nullcontext
from typing import Any

from ..parallel import using_cores
from ..recipes.command_record import COMMAND_FILE, CommandRecord
from ..recipes.task import CommandTask
from ..recipes.workspace import Workspace
from ..runtime.allocator import retain_freed_memory
from ..runtime.archive import archive_files, list_irreplaceable_files
from ..runtime.filesystem import SUMMARY_FILE, OutputDirectory
from ..runtime.stage_cache import Result
from .configuration import create_task
from .launch_settings import LaunchSettings
from .output_ownership import check_owner, lock_output


def run_config(command: str, config: dict[str, Any], job_name: str = "") -> Result:
    """Validate a resolved `config`, run its task, and write and return its summary.

    `job_name` is the subdirectory of `out` for a sweep's job.
    """
    settings = LaunchSettings.from_config(config)
    task = create_task(config)
    workspace = settings.create_workspace(job_name)
    directory = workspace.directory
    with using_cores(settings.workers), retain_freed_memory():
        if not task.has_output:
            return task.execute(workspace)
        with nullcontext() if task.is_server else lock_output(directory):
            check_owner(directory, command)
            if task.writes_in_place:
                archive_files(directory, list_irreplaceable_files(directory))
            summary = (
                _run_and_record(task, workspace, command, config) if task.is_repeatable else task.execute(workspace)
            )
            if not task.writes_summary:
                OutputDirectory(directory).write_json(SUMMARY_FILE, summary)
    return summary


def _run_and_record(task: CommandTask, workspace: Workspace, command: str, config: dict[str, Any]) -> Result:
    """A task that succeeds leaves the record from which the studio reruns it."""
    from ..cutouts.review import get_review_directory, read_decisions  # it loads OpenCV

    review = read_decisions(get_review_directory(workspace.directory)).identity
    summary = task.execute(workspace)
    record = CommandRecord.from_config(command, config, review)
    OutputDirectory(workspace.directory).write_json(COMMAND_FILE, record.model_dump())
    return summary
