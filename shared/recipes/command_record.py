"""The record from which the studio reruns a command. It names no code and no device, so a rerun can reach neither."""

from pathlib import Path
from typing import Any, Literal, Self

from ..errors import InputError
from ..runtime.filesystem import check_format_version, read_json
from ..runtime.nested import iterate_leaves
from ..runtime.settings import Settings, parse_settings
from ..runtime.targets import DRIVER_KEYS

COMMAND_FORMAT = 2
COMMAND_FILE = ".inhand-command.json"

_UNRECORDED_KEYS = ("command", "recipe", "input", "renderer", "presets", "cluster", "kept")
_RECORDED_CELL_KEYS = ("calibration", "table", "work_area", "obstacles", "flaws", "painted")
# Format 1 identified the recipe by the import path of release 0.1.0.
_RECIPES_BY_IMPORT_PATH = {
    "inhand.shared.commands.bins.run_bin": "bin",
    "inhand.shared.commands.marking.run_marker": "marker",
    "inhand.shared.commands.photos.run_photos": "photos",
    "inhand.shared.commands.rendering.run_rendered": "meshes",
    "inhand.shared.commands.tubes.run_tubes": "tubes",
}


class CommandRecord(Settings):
    """The configuration that made a directory."""

    format: int = COMMAND_FORMAT
    command: Literal["run", "cut"]
    presets: dict[str, str]
    """The presets that select code, by group."""
    values: dict[str, Any]
    """Every other key."""
    cwd: Path
    """The directory that relative paths in `values` start from."""
    review: str
    """The digest of the studio's decisions that the command applied."""

    @classmethod
    def from_config(cls, command: str, config: dict[str, Any], review: str) -> Self:
        """The record of a composed `config`, for the current working directory."""
        groups = ("recipe", "input", "scene")
        presets = {group: name for group in groups if (name := config["presets"].get(group))}
        presets["cell"] = _select_cell_preset(config)
        values = _remove_targets(config)
        return cls.model_validate(
            {"command": command, "presets": presets, "values": values, "cwd": Path.cwd(), "review": review}
        )


def read_command_record(directory: Path) -> CommandRecord:
    """Raises `InputError` if the record is invalid, or of a later format."""
    path = directory / COMMAND_FILE
    record = read_json(path)
    check_format_version(record, COMMAND_FORMAT, path)
    if record.get("format") == 1:
        record = _migrate_format_1(record)
    parsed = parse_settings(CommandRecord, record, str(path))
    for key_path, value in iterate_leaves(parsed.values):  # the file may come from anyone
        if "_target_" in key_path:
            raise InputError(f"{path} names the code {value}, which the studio will not call; repeat its command")
    return parsed.replace(values=_remove_targets(parsed.values))


def _select_cell_preset(config: dict[str, Any]) -> str:
    """A rerun needs only the twin's test scenes, if the command had them."""
    return "sim" if config.get("cell", {}).get("scenes") else "replay"


def _remove_targets(config: dict[str, Any]) -> dict[str, Any]:
    """`config` without whatever names code, a device or an address."""
    values = {key: value for key, value in config.items() if key not in _UNRECORDED_KEYS}
    values["cell"] = {key: value for key, value in config.get("cell", {}).items() if key in _RECORDED_CELL_KEYS}
    scene = config.get("scene", {})
    values["scene"] = {"filling": scene["filling"]} if "filling" in scene else {}
    if photo_count := (scene.get("photos") or {}).get("count"):
        values["scene"]["photos"] = {"count": photo_count}
    for group in ("robot", "sensor"):
        values[group] = {key: value for key, value in config.get(group, {}).items() if key not in DRIVER_KEYS}
    return values


def _migrate_format_1(record: dict[str, Any]) -> dict[str, Any]:
    values = dict(record["values"])
    presets = {"scene": "bin" if "photos" in values["scene"] else "tubes", "cell": _select_cell_preset(values)}
    if record["command"] == "run":
        import_path = str(values["recipe"]["_target_"])
        is_pallets = values["recipe"].get("of_meshes") is False
        presets["recipe"] = "pallets" if is_pallets else _RECIPES_BY_IMPORT_PATH.get(import_path, import_path)
    cell = values["cell"]
    if cell.get("scenes"):
        values["cell"] = cell | {"flaws": cell["scenes"]["flaws"], "painted": cell["booth_scenes"]["painted"]}
    if values.get("data"):
        values["data"] = [values["data"], *values.pop("also", {}).values()]
    return {**record, "format": COMMAND_FORMAT, "presets": presets, "values": _remove_targets(values)}
