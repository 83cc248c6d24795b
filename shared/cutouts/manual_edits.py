"""Preserves the user's deletions and retouches of cut-out files when their sources are cut again."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..runtime.archive import archive_files
from ..runtime.filesystem import STAGE_RECORD_FILE, OutputDirectory, check_format_version, read_journal, read_json
from ..runtime.replacement import get_final_path
from .record import CANDIDATES_DIRECTORY, HEIGHTS_DIRECTORY, OVERLAYS_DIRECTORY, REJECTED_DIRECTORY, read_cutout
from .review import list_sibling_stages

FORMAT_VERSION = 1
MANIFEST_FILE = ".inhand-manifest.json"


class ManifestEntry(NamedTuple):
    """An image as `cut` wrote it. `key` identifies it in a later cut, by its class and what it was cut from."""

    key: str
    checksum: str


class ManualEdit(NamedTuple):
    """The image `name` in `directory` differs from its `entry`. It is deleted unless that file exists."""

    directory: Path
    name: str
    entry: ManifestEntry


def apply_manual_edits(output: OutputDirectory) -> list[str]:
    """Apply to the new cut `output` the edits that were made to earlier cuts. Return the names of the deleted images.

    The earlier cuts are the one that `output` replaces, and those of the same run.
    """
    final_path = get_final_path(output.path)
    directories = list_sibling_stages(final_path) + ([final_path] if final_path != output.path else [])
    edits = {edit.entry.key: edit for directory in directories for edit in _find_edits(directory)}
    names = [name for name in _list_images(output.path) if (output.path / name).exists()]
    manifest = _make_manifest(output.path, names)
    # A cut with no manifest, from an earlier release, may identify an image by its name alone.
    applied = {name: edit for name in names if (edit := edits.pop(manifest[name].key, None) or edits.pop(name, None))}
    deleted = [name for name, edit in applied.items() if not (edit.directory / edit.name).exists()]
    for name in applied.keys() - deleted:
        # Keep the original checksum: after an interruption, the file may already be the retouched one.
        manifest[name] = manifest[name]._replace(checksum=applied[name].entry.checksum)
        _copy_cutout(applied[name].directory / applied[name].name, output, name)
    output.write_json(MANIFEST_FILE, {"format": FORMAT_VERSION, "images": manifest}, indent=None)
    output.delete_files([*deleted, *(str(Path(name).with_suffix(".json")) for name in deleted)])
    unmatched = [edit.name for edit in edits.values() if edit.directory == final_path]
    archive_files(final_path, [name for name in unmatched if (final_path / name).exists()])
    return deleted


def describe_deleted_files(output: OutputDirectory, names: list[str]) -> list[dict[str, str]]:
    """Return the `skipped` entries for the `names` that `apply_manual_edits` returned."""
    return [{"file": str(output.path / name), "reason": "it was deleted from an earlier cut"} for name in names]


def _list_images(directory: Path) -> list[str]:
    excluded = (".", REJECTED_DIRECTORY, HEIGHTS_DIRECTORY, OVERLAYS_DIRECTORY)
    names = read_journal(directory)
    return sorted(name for name in names if name.endswith((".png", ".jpg")) and not name.startswith(excluded))


def _compute_checksum(path: Path) -> str:
    return hashlib.blake2b(path.read_bytes(), digest_size=8).hexdigest()


def _read_origin_key(directory: Path, name: str) -> str | None:
    class_name = name.partition("/")[0]
    origin = read_cutout(directory / name, class_name).origin
    return f"{class_name}:{origin}" if origin else None


def _make_manifest(directory: Path, names: list[str]) -> dict[str, ManifestEntry]:
    manifest = {}
    occurrences = Counter[str]()
    for name in names:
        checksum = _compute_checksum(directory / name)
        key = _read_origin_key(directory, name) or f"{name}:{checksum}"
        occurrences[key] += 1  # copies of a photo have one origin
        manifest[name] = ManifestEntry(key if occurrences[key] == 1 else f"{key}:{occurrences[key]}", checksum)
    return manifest


def _find_edits(directory: Path) -> list[ManualEdit]:
    if (path := directory / MANIFEST_FILE).exists():
        check_format_version(record := read_json(path), FORMAT_VERSION, path)
        entries = {name: ManifestEntry(*entry) for name, entry in record["images"].items()}
        edits = [
            ManualEdit(directory, name, entry)
            for name, entry in entries.items()
            if not (directory / name).exists() or _compute_checksum(directory / name) != entry.checksum
        ]
    else:
        edits = _find_edits_by_mtime(directory)
    # Deleting every cut-out requests a fresh cut.
    return (
        edits if any(directory.glob("[!._]*/*.png")) or any(directory.glob(f"{CANDIDATES_DIRECTORY}/*/*.png")) else []
    )


def _find_edits_by_mtime(directory: Path) -> list[ManualEdit]:
    """For a cut with no manifest, return the images that are absent, or newer than the finished stage's record."""
    record = next(
        (path for path in (directory / STAGE_RECORD_FILE, directory.parent / STAGE_RECORD_FILE) if path.exists()), None
    )
    if record is None or "result" not in read_json(record):
        return []
    finished_ns = record.stat().st_mtime_ns
    return [
        ManualEdit(directory, name, ManifestEntry(_read_origin_key(directory, name) or name, ""))
        for name in _list_images(directory)
        if not (directory / name).exists() or (directory / name).stat().st_mtime_ns > finished_ns
    ]


def _copy_cutout(source: Path, output: OutputDirectory, name: str) -> None:
    """Copy the image `source` to `name`, with its sidecar file, whose `box_xywh` belongs to those pixels."""
    if (record := source.with_suffix(".json")).exists():
        output.write_file(str(Path(name).with_suffix(".json")), record.read_bytes())
    output.write_file(name, source.read_bytes())
