"""Reads a command's output directory. The studio gets every path from here, and none that leads outside it."""

import os
from pathlib import Path
from typing import Any

from ..cutouts.contact_sheet import SHEET_FILE
from ..cutouts.review import get_review_directory
from ..cutouts.sources.marker import CUTOUTS_DIRECTORY
from ..errors import InputError
from ..recipes.command_record import COMMAND_FILE, read_command_record
from ..runtime.filesystem import STAGE_RECORD_FILE, SUMMARY_FILE, read_json
from ..runtime.replacement import PENDING_DIRECTORY
from ..runtime.stage_cache import CAPTURE_KINDS, read_record


class RunDirectory:
    """The stages in the output of any command, in an interrupted run, or in a plain directory of cut-outs.

    `stages` holds their directories by name, and `records` their `stage.json`. `warnings` explain what was excluded.
    Raises `InputError` if `root` is not a directory.
    """

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(
                f"{root} is not a directory; set run= to the output of `inhand run`, `cut`, `synth` or `train`"
            )
        self.root = root.resolve()
        self.warnings: list[str] = []
        self.stages: dict[str, Path] = {}
        self.records: dict[str, dict[str, Any]] = {}
        self.summary = self._read_summary()
        self.command = read_command_record(self.root) if self.find_file(COMMAND_FILE) else None
        for name, location in self._locate_stages():
            if directory := self._check_directory(location):
                self._add_stage(name, directory)
        if self._is_plain_cutout_directory() and self._check_directory(self.root):
            self.stages["cut"] = self.root
        self.cutout_directory = self._find_cutout_directory()

    @property
    def can_rerun(self) -> bool:
        return bool(self.command and self.cutout_directory)

    @property
    def has_small_objects(self) -> bool:
        """Whether the images are a scanner's full frames, in which objects need a close-up."""
        return bool(self.get_result("cut").get("racks"))

    @property
    def class_names(self) -> list[str]:
        """The classes that each stage's result lists, with repeats."""
        results = [self.get_result(name) for name in self.stages]
        return [name for result in results for key in ("cutouts", "labels") for name in result.get(key, {})]

    def get_result(self, stage_name: str) -> dict[str, Any]:
        """Return a stage's result, or an empty dict."""
        return self.records.get(stage_name, {}).get("result", {})

    def get_inputs(self, stage_name: str) -> dict[str, Any]:
        """Return a stage's recorded inputs, or an empty dict."""
        return self.records.get(stage_name, {}).get("inputs", {})

    def find_file(self, path: Path | str) -> Path | None:
        """Return the absolute path of a file inside the run, or None if it is missing or behind a symlink."""
        resolved = self._resolve_inside(path)
        return resolved if resolved and resolved.is_file() else None

    def require_file(self, path: Path | str) -> Path:
        """As `find_file`, but raise `InputError` instead of returning None."""
        if (resolved := self.find_file(path)) is None:
            raise InputError(f"{path} is missing, or is a symlink, which the studio does not follow")
        return resolved

    def _resolve_inside(self, path: Path | str) -> Path | None:
        normalized = Path(os.path.normpath(self.root / path))
        is_inside = normalized.is_relative_to(self.root) and os.path.realpath(normalized) == str(normalized)
        return normalized if is_inside else None

    def _check_directory(self, path: Path | str) -> Path | None:
        """Return the absolute path if it is inside the run and holds no symlink, so that any code may read it."""
        if (directory := self._resolve_inside(path)) is None:
            self.warnings.append(f"{path} is not shown: the studio reads only {self.root}, and follows no symlink.")
            return None
        if directory.is_dir() and (symlink := _find_symlink(directory)):
            self.warnings.append(f"{directory.name} is not shown, since {symlink} is a symlink; replace it by a copy.")
            return None
        return directory

    def _read_summary(self) -> dict[str, Any]:
        path = self.find_file(SUMMARY_FILE)
        summary = read_json(path) if path else {}
        return summary if isinstance(summary, dict) else {}

    def _locate_stages(self) -> list[tuple[str | None, Path | str]]:
        """Return each stage's name, or None to use its kind, and its path. A later entry replaces an earlier one."""
        listed_stages = self.summary.get("stages")
        if isinstance(listed_stages, dict):  # no tab reads captures
            return [(str(name), str(path)) for name, path in listed_stages.items() if name not in CAPTURE_KINDS]
        pending_sheets = self.root.glob(f"{PENDING_DIRECTORY}/*/{SHEET_FILE}")
        if failed_cuts := [path.parent for path in pending_sheets if self.find_file(path)]:
            self.warnings.append("This shows the latest `cut`, which failed. The earlier cut-outs are unchanged.")
            return [(None, max(failed_cuts, key=_get_mtime))]
        if self.find_file(STAGE_RECORD_FILE):
            return [(None, self.root)]
        # The run was interrupted.
        records = [path for path in self.root.glob(f"stages/*/{STAGE_RECORD_FILE}") if self.find_file(path)]
        return [(None, path.parent) for path in sorted(records, key=_get_mtime)]

    def _add_stage(self, name: str | None, directory: Path) -> None:
        if not (record := read_record(directory)):
            self.warnings.append(f"{directory} is missing.")
            return
        name = name or str(record.get("kind"))
        if "result" in record or name == "cut":  # a failed cut is the one that most needs review
            self.stages[name] = directory
            self.records[name] = record

    def _is_plain_cutout_directory(self) -> bool:
        if self.stages or self.summary:
            return False
        return any(self.root.glob("*.png")) or any(self.root.glob("*/*.png"))

    def _find_cutout_directory(self) -> Path | None:
        directory = self.stages["marker"] / CUTOUTS_DIRECTORY if "marker" in self.stages else self.stages.get("cut")
        return directory if directory and self._check_directory(get_review_directory(directory)) else None


def _get_mtime(path: Path) -> int:
    return path.stat().st_mtime_ns


def _find_symlink(directory: Path | str) -> str | None:
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_symlink():
                return entry.path
            if entry.is_dir() and (symlink := _find_symlink(entry.path)):
                return symlink
    return None
