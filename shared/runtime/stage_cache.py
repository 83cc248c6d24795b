"""A stage writes one directory and records what made it, so that a rerun reuses or resumes it."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from ..errors import InhandError, InputError
from .filesystem import (
    STAGE_RECORD_FILE,
    SUMMARY_FILE,
    OutputDirectory,
    check_format_version,
    list_visible_files,
    read_journal,
    read_json,
)
from .migrations import migrate_stage_record
from .progress import console
from .replacement import commit_pending, complete_commit, get_pending_directory

FORMAT = 2
STAGE_LOCK = ".inhand-lock"
CAPTURE_KINDS = ("collect", "filled", "board", "film")  # kinds of stage that are never replaced
Result = dict[str, Any]


@dataclass(frozen=True)
class StageCache:
    """A directory of stages, each in a subdirectory that is named after its kind and the digest of its inputs."""

    root: Path


Destination = Path | str | StageCache


@dataclass(frozen=True)
class Stage:
    """A finished stage. `seconds` is its original duration, also when it was `reused`."""

    path: Path
    result: Result
    seconds: float
    reused: bool


def compute_digest(value: Any) -> str:
    """A 12-character hash of a JSON-serialisable `value`."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=6).hexdigest()


def compute_fingerprint(path: Path | None) -> str | None:
    """A hash of a file's content, or of the names, sizes and modification times of a directory's files."""
    if path is None:
        return None
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if path.is_file():
        return hashlib.blake2b(path.read_bytes(), digest_size=6).hexdigest()
    files = [file for file in list_visible_files(path) if file.name not in (STAGE_RECORD_FILE, SUMMARY_FILE)]
    stats = ((file, file.stat()) for file in files if file.suffix != ".cache" and file.exists())
    return compute_digest([(file.relative_to(path).as_posix(), stat.st_size, stat.st_mtime_ns) for file, stat in stats])


def check_output_outside_inputs(out: Destination, inputs: dict[str, Path | None]) -> None:
    """Raise `InputError` if `out` is inside one of `inputs`, where the stage would read its own output next time."""
    target = (out.root if isinstance(out, StageCache) else Path(out)).resolve()
    for key, path in inputs.items():
        if path and target.is_relative_to(path.resolve()):
            raise InputError(f"{target} is inside {key}={path}, where it would become input; give another out=")


def run_stage(out: Destination, kind: str, inputs: dict[str, Any], make: Callable[[OutputDirectory], Result]) -> Stage:
    """Call `make` unless `out` holds its finished result.

    After an interruption, `make` finds its earlier files in place.
    `inputs` holds all that decides the result: settings, seeds and the fingerprints of files. If `out` holds another
    result, `make` writes to a pending directory, whose files replace that result once they are complete.
    """
    identity = {"kind": kind, "inhand": version("inhand"), "inputs": to_jsonable_python(inputs)}
    path = (_locate_in_cache(out, identity) if isinstance(out, StageCache) else Path(out)).resolve()
    OutputDirectory(path)
    lock = FileLock(path / STAGE_LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.print(f"{kind}: waiting for another process that is writing {path}")
        lock.acquire()
    try:
        complete_commit(path)
        return _update_stage(path, identity, make)
    finally:
        lock.release()


def read_finished_record(path: Path, kind: str) -> dict[str, Any]:
    """The record in `path`. Raises `InputError` unless it is a finished stage of `kind`."""
    record = read_record(path)
    if "result" not in record or record["kind"] != kind:
        raise InputError(f"{path} holds no finished `{kind}`; check the path, or run that command to its end")
    return record


def read_record(directory: Path) -> dict[str, Any]:
    """The `stage.json` in `directory`, or an empty dict if there is none."""
    if not (path := directory / STAGE_RECORD_FILE).exists():
        return {}
    check_format_version(record := read_json(path), FORMAT, path)
    return migrate_stage_record(record)


def _matches_identity(record: dict[str, Any], identity: dict[str, Any]) -> bool:
    """Captures are measurements, so they stay valid under a later release."""
    keys = ("kind", "inputs") if identity["kind"] in CAPTURE_KINDS else identity
    return all(record.get(key) == identity[key] for key in keys)


def _locate_in_cache(cache: StageCache, identity: dict[str, Any]) -> Path:
    kind = identity["kind"]
    recordings = sorted(cache.root.glob(f"{kind}-*")) if kind in CAPTURE_KINDS else []
    matches = (path for path in recordings if _matches_identity(read_record(path), identity))
    return next(matches, cache.root / f"{kind}-{compute_digest(identity)}")


def _list_missing_outputs(directory: Path, kind: str) -> list[str]:
    missing = [
        name
        for name in OutputDirectory(directory).list_missing_files()
        if name != SUMMARY_FILE and not name.startswith(".")
    ]
    # Deleting some cut-outs is a decision, and no damage.
    if kind == "cut" and any(directory.glob("[!._]*/*.png")):
        return [name for name in missing if "/" not in name]
    return missing


def _update_stage(path: Path, identity: dict[str, Any], make: Callable[[OutputDirectory], Result]) -> Stage:
    kind = identity["kind"]
    record = read_record(path)
    if not record:
        if foreign_names := sorted(read_journal(path) & {"weights.pt", "attempts.json"}):
            raise InputError(f"{path} holds {foreign_names[0]} from another command; give another out=")
        return _build_stage(path, path, identity, make)
    is_same = _matches_identity(record, identity)
    # Captures cost robot time, and another kind of stage may be this one's input.
    if record["kind"] != kind or (kind in CAPTURE_KINDS and not is_same):
        raise InputError(f"{path} holds the work of another `{record['kind']}`; give another out=")
    if is_same and "result" in record:
        if not (missing := _list_missing_outputs(path, kind)):
            console.print(f"{kind}: already done")
            return Stage(path, record["result"], record["seconds"], reused=True)
        console.print(f"{kind}: {path / min(missing)} is missing, so this stage runs again")
    if is_same and (kind in CAPTURE_KINDS or "result" not in record):
        return _build_stage(path, path, identity, make)
    pending = get_pending_directory(path, compute_digest(identity))
    # It is finished already if an earlier commit was interrupted or refused.
    if "result" in (record := read_record(pending)):
        stage = Stage(path, record["result"], record["seconds"], reused=False)
    else:
        stage = _build_stage(pending, path, identity, make)
    commit_pending(pending, path)
    return stage


def _build_stage(
    directory: Path, final_path: Path, identity: dict[str, Any], make: Callable[[OutputDirectory], Result]
) -> Stage:
    """Call `make` on `directory`. The paths in its result are given as they will be under `final_path`."""
    output = OutputDirectory(directory)
    output.write_json(STAGE_RECORD_FILE, {"format": FORMAT, **identity})
    start = time.perf_counter()
    try:
        result = _relocate_paths(to_jsonable_python(make(output)), str(directory), str(final_path))
    except InhandError:
        # With nothing to resume, the directory is left free for any other command.
        if read_journal(directory).difference(OutputDirectory(directory).list_missing_files()) == {STAGE_RECORD_FILE}:
            OutputDirectory(directory).delete_all_files()
        raise
    seconds = round(time.perf_counter() - start, 2)
    output = OutputDirectory(directory)
    output.delete_files(output.list_missing_files())  # temporary files, which must not count as missing outputs
    output.write_json(STAGE_RECORD_FILE, {"format": FORMAT, **identity, "result": result, "seconds": seconds})
    console.print(f"{identity['kind']}: done in {seconds:.0f} s")
    return Stage(final_path, result, seconds, reused=False)


def _relocate_paths(value: Any, old_prefix: str, new_prefix: str) -> Any:
    if isinstance(value, dict):
        return {key: _relocate_paths(item, old_prefix, new_prefix) for key, item in value.items()}
    if isinstance(value, list):
        return [_relocate_paths(item, old_prefix, new_prefix) for item in value]
    return value.replace(old_prefix, new_prefix) if isinstance(value, str) else value
