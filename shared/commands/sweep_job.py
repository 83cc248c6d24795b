"""One job of a sweep: its record, and the process that runs it."""

import os
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from ..errors import InhandError, InputError
from ..runtime.filesystem import read_json, write_atomically
from ..runtime.progress import console
from ..runtime.settings import Settings
from .runner import run_config


class SweepJobRecord(Settings):
    """The content of `jobs/NAME.json`. Each sweep writes it anew, so it need not open in a later release."""

    name: str
    command: str
    values: dict[str, str]
    """The values that distinguish this job from the others."""
    paper: float | None
    config: dict[str, Any]
    cwd: Path
    summary: dict[str, Any] | None = None
    error: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.summary is not None or self.error is not None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate(read_json(path))

    def write(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(self.model_dump_json(indent=1).encode())

    def write_failure(self, path: Path, reason: str) -> None:
        self.replace(error=reason).write(path)
        console.print(f"{self.name} failed: {reason}")


def run_job(record_path: Path, workers: int) -> None:
    """Run the job on `workers` cores unless it sets its own, and record its summary or its error."""
    # When a cluster's worker dies, this process may outlive it and overlap with the retry.
    with FileLock(record_path.with_name(f".{record_path.stem}.lock")):
        record = SweepJobRecord.read(record_path)
        if record.summary is not None:
            return
        console.print(f"== {record.name}")
        try:
            os.chdir(record.cwd)
            summary = run_config(record.command, {"workers": workers} | record.config, record.name)
            record.replace(summary=summary).write(record_path)
        except (InhandError, OSError) as error:
            record.write_failure(record_path, str(error))
        except Exception as error:  # a bug, which needs its traceback
            traceback.print_exc()
            record.write_failure(record_path, repr(error))


def run_job_in_subprocess(record_path: Path, workers: int) -> None:
    """Isolate the job, so that a crash or an out-of-memory kill stops no other."""
    if not record_path.is_file():
        raise InputError(f"{record_path} is not on this machine; give out= a directory that every machine shares")
    command = [sys.executable, "-P", "-m", "inhand.shared.commands.sweep_job", record_path, str(workers)]
    status = subprocess.run(command, check=False).returncode
    record = SweepJobRecord.read(record_path)
    if not record.is_finished:
        record.write_failure(record_path, f"its process ended with status {status}, as when memory runs out")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # the sweep reports it
        run_job(Path(sys.argv[1]), int(sys.argv[2]))
