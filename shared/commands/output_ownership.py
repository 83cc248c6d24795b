"""An output directory belongs to the command that wrote it, and to one process at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..recipes.command_record import COMMAND_FILE, read_command_record
from ..runtime.filesystem import SUMMARY_FILE, OutputDirectory, read_journal
from ..runtime.replacement import complete_commit
from ..runtime.stage_cache import STAGE_LOCK, read_record

LOCK = ".inhand-command-lock"
_COMMAND_BY_STAGE_KIND = {"score": "eval", "read": "detect"}
# For the commands that write no stage.json to their own directory.
_COMMAND_BY_FILE = {"weights.pt": "run", "attempts.json": "pick", "rack.csv": "detect"}


def get_owner(directory: Path) -> str | None:
    """The command whose result is in `directory`, finished or not. None if it holds no result."""
    if (directory / COMMAND_FILE).exists():
        return read_command_record(directory).command
    if record := read_record(directory):
        return _COMMAND_BY_STAGE_KIND.get(record["kind"], record["kind"])
    names = read_journal(directory)
    return next((command for name, command in _COMMAND_BY_FILE.items() if name in names), None)


def check_owner(directory: Path, command: str) -> None:
    """Raise `InputError` if `directory` holds the result of a command other than `command`, or a user's summary."""
    if (owner := get_owner(directory)) not in (None, command):
        raise InputError(
            f"{directory} holds the result of `{owner}`, which `{command}` would overwrite; give another out="
        )
    if (directory / SUMMARY_FILE).exists():
        OutputDirectory(directory).check_writable([SUMMARY_FILE])


@contextmanager
def lock_output(directory: Path) -> Iterator[None]:
    """Raises `InputError` if another command holds `directory`. A command that writes nothing leaves no directory."""
    created = list(takewhile(lambda path: not path.exists(), (directory, *directory.parents)))
    OutputDirectory(directory)
    lock = FileLock(directory / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another inhand command is writing to {directory}; wait for it, or give another out="
        ) from None
    try:
        complete_commit(directory)
        yield
    finally:
        if created and {path.name for path in directory.iterdir()} <= {LOCK, STAGE_LOCK}:
            shutil.rmtree(directory)
            with suppress(OSError):  # another command has written to a parent
                for path in created[1:]:
                    path.rmdir()
        lock.release()
