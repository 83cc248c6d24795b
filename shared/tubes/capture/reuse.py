"""Finding the captures of an earlier `collect` stage that are still valid when tube types are added."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from ...cell.recording import list_captures
from ...errors import InputError
from ...runtime.stage_cache import compute_fingerprint, read_finished_record
from ..setup import TubeSetup


class ReusableCaptures(NamedTuple):
    """The classes that need no new captures, and the `stems` of the captures to copy from `directory`."""

    directory: Path
    class_names: list[str]
    stems: set[str]

    @property
    def stage_record(self) -> list[Any]:
        """What identifies these captures among the inputs of the stage that reuses them."""
        return [compute_fingerprint(self.directory), self.class_names]


def find_reusable_captures(directory: Path, setup: TubeSetup, devices: Any) -> ReusableCaptures:
    """Find the captures in `directory` whose tube type, rack and work area are described as in `setup`.

    Raises `InputError` if they were taken with another robot, sensor, calibration or `devices`.
    """
    inputs = read_finished_record(directory, "collect")["inputs"]
    previous = inputs["setup"]
    current = setup.to_stage_record()

    def is_file_unchanged(path: str | None) -> bool:
        return previous["files"].get(path) == current["files"].get(path)

    def is_object_unchanged(previous_object: dict[str, Any] | None, current_object: dict[str, Any]) -> bool:
        return previous_object == current_object and is_file_unchanged(current_object["mesh"])

    is_key_unchanged = {
        "robot": previous["robot"] == current["robot"] and is_file_unchanged(current["robot"]["urdf"]),
        "sensor": previous["sensor"] == current["sensor"],
        "calibration": previous["measured"] == current["measured"],
        "cell": inputs["devices"] == to_jsonable_python(devices),
    }
    for key, is_unchanged in is_key_unchanged.items():
        if not is_unchanged:
            raise InputError(
                f"The captures in {directory} were taken with another {key}=; give the same, or leave out extend="
            )

    class_names = [
        name
        for name, tube in current["objects"]["tubes"].items()
        if is_object_unchanged(previous["objects"]["tubes"].get(name), tube)
    ]
    is_area_unchanged = previous["work_area"] == current["work_area"]
    is_rack_unchanged = is_object_unchanged(previous["objects"]["rack"], current["objects"]["rack"])
    is_kind_valid = {"in-hand": True, "table": is_area_unchanged, "rack": is_area_unchanged and is_rack_unchanged}
    stems = {
        capture.stem
        for capture in list_captures(directory)
        if is_kind_valid[capture.record.situation.kind]
        and all(held.name in class_names for held in capture.record.situation.held)
    }
    return ReusableCaptures(directory, class_names, stems)
