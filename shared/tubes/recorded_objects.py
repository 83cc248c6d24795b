"""The description of the tubes and the rack that is stored with their captures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cell.recording import list_captures
from ..runtime.filesystem import STAGE_RECORD_FILE, OutputDirectory, check_format_version, read_json
from ..runtime.settings import MM, parse_settings
from ..runtime.stage_cache import read_record
from .objects import Cap, Labware

FORMAT = 1
OBJECTS_FILE_NAME = "objects.json"
COMMAND_FILE_NAME = ".inhand-command.json"
DEFAULT_COLOUR = list(Cap.model_fields["colour"].default)


@dataclass(frozen=True)
class RecordedObjects:
    """`values` are as in an objects file. Unless `is_complete`, they lack `max_covered` and any default `colour`."""

    values: dict[str, Any]
    is_complete: bool
    source: Path

    def parse_tubes(self, **cap_defaults: Any) -> Labware:
        """Parse the tube types alone. Their sizes are recorded, so no mesh file has to exist."""
        tubes = {
            name: {**tube, "mesh": None, "cap": cap_defaults | tube["cap"]}
            for name, tube in self.values["tubes"].items()
        }
        return parse_settings(Labware, {"tubes": tubes}, str(self.source))

    def list_ambiguous_types(self) -> list[str]:
        """List the types that share a cap only if the user gave their colours, which were not recorded."""
        if self.is_complete:
            return []
        shared_if_given = self.parse_tubes(colour=DEFAULT_COLOUR).shared_cap_classes
        return sorted(shared_if_given.keys() - self.parse_tubes().shared_cap_classes.keys())


def write_objects(output_directory: OutputDirectory, objects: Labware) -> None:
    """Write `objects.json` with only the keys that the user gave, since giving `colour` makes types share a cap."""
    values = objects.model_dump(mode="json", exclude_unset=True)
    output_directory.write_json(OBJECTS_FILE_NAME, {"format": FORMAT, "objects": values})


def read_objects(capture_directory: Path) -> RecordedObjects:
    """Read `objects.json`. For captures without it, use their stage record, or else the sizes in each capture."""
    if (path := capture_directory / OBJECTS_FILE_NAME).is_file():
        record = read_json(path)
        check_format_version(record, FORMAT, path)
        return RecordedObjects(record["objects"], is_complete=True, source=path)
    inputs = read_record(capture_directory).get("inputs", {})
    if "setup" in inputs:
        return _restore_from_stage_record(inputs["setup"]["objects"], capture_directory / STAGE_RECORD_FILE)
    return _restore_from_captures(capture_directory)


def _restore_from_stage_record(values: dict[str, Any], path: Path) -> RecordedObjects:
    """Restore the user's keys: a stage record has every default filled in, and no `max_covered`.

    The result is complete only if the stage belongs to a `run`, whose command file keeps the original description.
    """
    command_path = path.resolve().parent.parent.parent / COMMAND_FILE_NAME
    command = read_json(command_path)["values"] if command_path.is_file() else {}
    given_tubes = {} if "captures" in command else command.get("objects", {}).get("tubes", {})
    is_complete = given_tubes.keys() == values["tubes"].keys()
    for name, tube in values["tubes"].items():
        given_tube = given_tubes[name] if is_complete else {"cap": {}}
        tube["max_covered"] = given_tube.get("max_covered")
        if tube["cap"]["colour"] == DEFAULT_COLOUR and "colour" not in given_tube["cap"]:
            del tube["cap"]["colour"]
    return RecordedObjects(values, is_complete, path)


def _restore_from_captures(capture_directory: Path) -> RecordedObjects:
    tubes = {
        held.name: {
            "diameter_mm": round(held.diameter / MM, 3),
            "length_mm": round(held.length / MM, 3),
            "cap": {"diameter_mm": round(held.cap_diameter / MM, 3), "height_mm": round(held.cap_height / MM, 3)},
        }
        for capture in list_captures(capture_directory)
        for held in capture.record.situation.held
    }
    return RecordedObjects({"tubes": tubes}, is_complete=False, source=capture_directory)
