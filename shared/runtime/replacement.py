"""Transactional replacement of a directory's result with one that was built in a pending directory.

A commit archives the irreplaceable files, renames the pending directory to `INCOMING_DIRECTORY`, and then moves its
files. If it is interrupted before the rename, the old result is intact. After it, the next command completes it.
"""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path

from .archive import IRREPLACEABLE_PATTERN, archive_files, list_irreplaceable_files
from .filesystem import JOURNAL_FILE, STAGE_RECORD_FILE, SUMMARY_FILE, OutputDirectory, read_journal, read_json

PENDING_DIRECTORY = ".inhand-pending"
INCOMING_DIRECTORY = ".inhand-incoming"


def get_pending_directory(output_directory: Path, key: str) -> Path:
    """Return the directory in which to build a replacement for the result in `output_directory`.

    Each `key` has its own, so a mistyped command does not discard another command's progress.
    """
    return output_directory / PENDING_DIRECTORY / key


def get_final_path(path: Path) -> Path:
    """Return where `path` will be after the commit if it is in a pending directory, and otherwise `path` itself."""
    if PENDING_DIRECTORY not in path.parts:
        return path
    index = path.parts.index(PENDING_DIRECTORY)
    return Path(*path.parts[:index], *path.parts[index + 2 :])


def commit_pending(pending: Path, output_directory: Path) -> None:
    """Replace the files that inhand wrote to `output_directory` with those in `pending`.

    Raises `InputError`, and changes nothing, if a user's file has the name of a new one.
    """
    preserved = list_irreplaceable_files(output_directory)
    for subdirectory in _list_journaled_directories(pending):
        OutputDirectory(output_directory / subdirectory).check_writable(read_journal(pending / subdirectory))
        preserved += _list_edited_files(output_directory, subdirectory)
    changed = {name for name in preserved if not _has_same_content(output_directory / name, pending / name)}
    if "weights.pt" in preserved:
        changed = {name for name in changed if not name.endswith("/last.pt")}  # weights.pt was made from it
    archive_files(output_directory, changed)
    pending.rename(output_directory / INCOMING_DIRECTORY)
    try:
        complete_commit(output_directory)
    except KeyboardInterrupt:
        complete_commit(output_directory)
        raise


def complete_commit(output_directory: Path) -> None:
    """Finish the commit that was begun in `output_directory`, if any. It is safe to repeat after an interruption."""
    incoming = output_directory / INCOMING_DIRECTORY
    if not incoming.is_dir():
        return
    moves = [
        (incoming / subdirectory, OutputDirectory(output_directory / subdirectory))
        for subdirectory in _list_journaled_directories(incoming)
    ]
    # Every old file is deleted before any new one arrives, so that no reader pairs a new image with an old label.
    for source, target in moves:
        _delete_old_files(source, target)
    for source, target in reversed(moves):
        _move_new_files(source, target)
        delete_label_caches(target.path, read_journal(source))
    shutil.rmtree(output_directory / PENDING_DIRECTORY, ignore_errors=True)
    shutil.rmtree(incoming)


def delete_label_caches(directory: Path, names: Iterable[str]) -> None:
    """Delete ultralytics' `labels/SPLIT.cache` in `directory` for each `labels/SPLIT/FILE` among `names`.

    Call it once the new labels are in place. ultralytics validates its cache by file sizes alone, and our rows have a
    fixed width, so it would go on training with the old labels.
    """
    for parent in {name.rpartition("/")[0] for name in names}:
        if parent.startswith("labels/"):
            (directory / f"{parent}.cache").unlink(missing_ok=True)


def _delete_old_files(source: Path, target: OutputDirectory) -> None:
    new_names = read_journal(source)
    already_moved = {name for name in new_names if not (source / name).exists()}
    # A rename overwrites these, so that the directory is never without its weights or its record.
    overwritten = {name for name in new_names if name == STAGE_RECORD_FILE or IRREPLACEABLE_PATTERN.fullmatch(name)}
    old_names = read_journal(target.path) - already_moved - overwritten
    target.delete_files(sorted(old_names, key=_get_move_order, reverse=True))


def _move_new_files(source: Path, target: OutputDirectory) -> None:
    names = sorted((name for name in read_journal(source) if (source / name).exists()), key=_get_move_order)
    target.reserve_files(names)
    for name in names:
        (source / name).replace(target.path / name)


def _get_move_order(name: str) -> tuple[bool, bool]:
    """Return a sort key that puts the files that describe others last."""
    return name in (STAGE_RECORD_FILE, SUMMARY_FILE), "/" not in name


def _list_journaled_directories(root: Path) -> list[Path]:
    """Return `root` and its subdirectories with their own journal, such as a marker's cut-outs, relative to `root`."""
    journals = (*root.glob(JOURNAL_FILE), *root.glob(f"*/{JOURNAL_FILE}"))
    return [journal.parent.relative_to(root) for journal in journals]


def _list_edited_files(output_directory: Path, subdirectory: Path) -> list[str]:
    """Return the stage's files that were modified after it finished, such as a corrected label."""
    record = output_directory / STAGE_RECORD_FILE
    if not record.exists() or "result" not in read_json(record):
        return []
    finished_ns = record.stat().st_mtime_ns
    names = (name for name in read_journal(output_directory / subdirectory) if name != SUMMARY_FILE and name[0] != ".")
    paths = {(subdirectory / name).as_posix(): output_directory / subdirectory / name for name in names}
    return [name for name, path in paths.items() if path.is_file() and path.stat().st_mtime_ns > finished_ns]


def _has_same_content(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)
