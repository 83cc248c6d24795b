"""Backups of the files that a new result replaces and that no command can reproduce."""

import hashlib
import re
import shutil
import time
from collections.abc import Collection
from pathlib import Path

from .filesystem import STAGE_RECORD_FILE, SUMMARY_FILE, read_journal
from .progress import console

ARCHIVE_DIRECTORY = ".replaced"
# Weights, a training's last checkpoint, calibrations, and a cell's pick attempts and scans.
IRREPLACEABLE_PATTERN = re.compile(r"(.*/)?(weights\.\w+|last\.pt)|calibration\.json|attempts\.json|scan-\d+\..+")
_METADATA_FILES = (STAGE_RECORD_FILE, SUMMARY_FILE, "report.html")


def list_irreplaceable_files(directory: Path) -> list[str]:
    """Return the names of the existing files that inhand wrote to `directory` and that no command can reproduce."""
    names = filter(IRREPLACEABLE_PATTERN.fullmatch, read_journal(directory))
    return [name for name in names if (directory / name).is_file()]


def archive_files(directory: Path, names: Collection[str]) -> None:
    """Copy `names`, with the records that describe them, to a subdirectory of `directory/.replaced`.

    The subdirectory is named after the files' modification time and content, so a repeated call adds nothing.
    """
    if not names:
        return
    target = directory / ARCHIVE_DIRECTORY / _make_archive_name(directory, names)
    if not target.exists():
        temporary_directory = target.with_name(f".partial.{target.name}")
        for name in {*names, *(name for name in _METADATA_FILES if (directory / name).is_file())}:
            (temporary_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(directory / name, temporary_directory / name)
        temporary_directory.rename(target)
    example = min(names, key=lambda name: (name.count("/"), name))
    suffix = f", with {len(names) - 1} more" if len(names) > 1 else ""
    console.print(f"The earlier {example} is kept in {target}{suffix}")


def _make_archive_name(directory: Path, names: Collection[str]) -> str:
    checksum = hashlib.blake2b(digest_size=3)
    for name in sorted(names):
        checksum.update(name.encode() + (directory / name).read_bytes())
    modified_time = time.localtime(max((directory / name).stat().st_mtime for name in names))
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S', modified_time)}_{checksum.hexdigest()}"
