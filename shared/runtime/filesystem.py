"""Atomic writes, file listings, and output directories that never overwrite or delete a user's files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError

JOURNAL_FILE = ".inhand-files"
STAGE_RECORD_FILE = "stage.json"
SUMMARY_FILE = "summary.json"
SORT_KEY_DIGITS = 20


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path to write to, and rename it to `path` if the block raises no exception."""
    temporary_path = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    """Parse the JSON file `path`. Raises `InputError` if it is malformed."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def check_format_version(record: Any, max_version: int, path: Path) -> None:
    """Raise `InputError` unless `record`, read from `path`, has a `format` of at most `max_version`."""
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{path} was not written by inhand; move it out of this directory")
    if record["format"] > max_version:
        raise InputError(f"{path} has format {record['format']}, and this release reads {max_version}; upgrade inhand")


def list_visible_files(root: Path) -> list[Path]:
    """Return the sorted files below `root`, without hidden files and directories or a ZIP archive's `__MACOSX`.

    Symlinks are followed, unless they form a cycle.
    """
    paths = []
    ancestors_by_directory = {os.fspath(root): frozenset[str]()}
    for directory, subdirectories, names in os.walk(root, followlinks=True):
        ancestors = ancestors_by_directory.pop(directory)
        resolved = os.path.realpath(directory)
        if resolved in ancestors:
            subdirectories.clear()
            continue
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".") and name != "__MACOSX"]
        for name in subdirectories:
            # The key must be spelled as os.walk spells it.
            ancestors_by_directory[os.path.join(directory, name)] = ancestors | {resolved}  # noqa: PTH118
        paths += [Path(directory, name) for name in names if not name.startswith(".")]
    return sorted(paths)


def read_journal(directory: Path) -> set[str]:
    """Return the relative names of the files that inhand wrote to `directory`, except any that point outside it."""
    journal = directory / JOURNAL_FILE
    names = journal.read_text("utf-8").split("\n") if journal.exists() else []
    return {name for name in names if name and not name.startswith("/") and ".." not in name.split("/")}


def make_natural_sort_key(name: object) -> str:
    """Return a key that orders the numbers in `name` by value, so that `2` sorts before `10`."""
    return re.sub(r"\d+", lambda match: match[0].zfill(SORT_KEY_DIGITS), str(name))


class OutputDirectory:
    """A directory with a journal of the files that inhand wrote, which are the only ones that it replaces or deletes.

    A name enters the journal before its file is written. Names are POSIX paths relative to `path`. The constructor
    creates the directory, and raises `InputError` if `path` is a file.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give out= a directory")
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._journal_path = path / JOURNAL_FILE
        self._journaled_names = read_journal(path)

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise `InputError` if a file that inhand did not write has one of `names`."""
        for name in names:
            if name not in self._journaled_names and self._has_entry(name):
                raise InputError(f"{self.path / name} was not made by inhand; move it, or give another out=")

    def reserve_files(self, names: Iterable[str]) -> None:
        """Add `names` to the journal and create their parent directories, so that the caller can write the files."""
        names = list(names)
        # Journaled names too: an interrupted stage may already have removed a directory of temporary files.
        for parent in {name.rpartition("/")[0] for name in names}:
            (self.path / parent).mkdir(parents=True, exist_ok=True)
        new_names = [name for name in names if name not in self._journaled_names]
        self.check_writable(new_names)
        with self._journal_path.open("a", encoding="utf-8") as journal:
            journal.writelines(f"\n{name}" for name in new_names)
        self._journaled_names.update(new_names)

    def write_file(self, name: str, data: bytes, *, durable: bool = False) -> Path:
        """Write `data` atomically and return its path. With `durable`, sync it to disk to survive a power failure."""
        self.reserve_files([name])
        with write_atomically(self.path / name) as temporary_path, temporary_path.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        return self.path / name

    def write_json(self, name: str, value: Any, *, durable: bool = False, indent: int | None = 1) -> Path:
        """Write `value` as JSON with `write_file`. Paths are stored as strings."""
        text = json.dumps(value, indent=indent, ensure_ascii=False, default=str)
        return self.write_file(name, text.encode(), durable=durable)

    def delete_files(self, names: Iterable[str]) -> None:
        """Delete those of `names` that inhand wrote, in the given order, and the subdirectories that become empty."""
        names = [name for name in names if name in self._journaled_names]
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        self._remove_empty_parents(names)
        self._journaled_names.difference_update(names)
        if not self._journaled_names:
            self._journal_path.unlink(missing_ok=True)
        elif names:
            with write_atomically(self._journal_path) as temporary_path:
                temporary_path.write_text("\n".join(sorted(self._journaled_names)), "utf-8")

    def delete_all_files(self) -> None:
        """Delete every file that inhand wrote here."""
        self.delete_files(self._journaled_names)

    def list_missing_files(self) -> list[str]:
        """Return the names in the journal that have no file."""
        return [name for name in self._journaled_names if not self._has_entry(name)]

    def _has_entry(self, name: str) -> bool:
        return os.path.lexists(f"{self.path}/{name}")

    def _remove_empty_parents(self, names: Iterable[str]) -> None:
        parents = {Path(parent) for parent in {name.rpartition("/")[0] for name in names}}
        ancestors = {path for parent in parents for path in (parent, *parent.parents)} - {Path()}
        for directory in sorted(ancestors, reverse=True):
            with suppress(OSError):  # it is not empty
                (self.path / directory).rmdir()
