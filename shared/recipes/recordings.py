"""Finding the captures that an earlier command recorded."""

from pathlib import Path

from ..cell.recording import has_captures
from ..runtime.filesystem import SUMMARY_FILE, read_json
from ..runtime.stage_cache import read_finished_record


def find_capture_stages(path: Path) -> dict[str, Path] | None:
    """The directories of the `collect` and `filled` stages of a run or a collection. None for other tools' scans.

    Raises `InputError` for an interrupted collection, which would lack some classes.
    """
    summary = read_json(path / SUMMARY_FILE) if (path / SUMMARY_FILE).is_file() else {}
    stages = summary.get("stages", {}) if isinstance(summary, dict) else {}
    if "collect" in stages:
        return {name: (path / stages[name]).resolve() for name in ("collect", "filled") if name in stages}
    if not summary and len(directories := list(path.glob("stages/collect-*"))) == 1:
        read_finished_record(directories[0], "collect")
        return {"collect": directories[0]}
    return {"collect": path} if has_captures(path) else None
