"""Recorded captures in place of a cell."""

from pathlib import Path

from ...cell.recording import list_captures
from ...errors import InputError
from ...runtime.stage_cache import Stage
from ...tubes.capture.collect import summarize_captures
from .source import require_capture_stages


def load_recorded_stages(path: Path) -> dict[str, Stage]:
    """The captures under `path` as finished stages. Raises `InputError` if they show no tubes."""
    stages = {
        name: Stage(
            directory, summarize_captures([stored.record.situation for stored in list_captures(directory)]), 0, True
        )
        for name, directory in require_capture_stages(path).items()
    }
    if not stages["collect"].result["classes"]:
        raise InputError(f"{path} holds no captures of tubes; name the directory that `inhand collect` or `run` wrote")
    return stages
