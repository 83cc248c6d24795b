"""Migration of stage records from earlier format versions."""

from typing import Any

# Format 1 identified devices by the import paths of release 0.1.0.
_DEVICE_IDS = {
    "inhand.real.booth.connect": "real_booth",
    "inhand.real.cell.connect": "real_cell",
    "inhand.real.emulated.connect": "emulated_scanner",
    "inhand.real.emulated.operator": "emulated_operator",
    "inhand.real.genicam.connect": "genicam",
    "inhand.real.phoxi.connect": "phoxi",
    "inhand.real.realsense.connect": "realsense",
    "inhand.real.ur.driver.connect": "ur",
    "inhand.real.yumi.driver.connect": "yumi",
    "inhand.sim.bins.twin.connect": "bin_twin",
    "inhand.sim.booth.twin.connect": "booth_twin",
    "inhand.sim.scenes.RackScenes": "rack_scenes",
    "inhand.sim.twin.connect": "tube_twin",
}


def migrate_stage_record(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a `stage.json` in format 2."""
    if record.get("format") != 1:
        return record
    return {**record, "format": 2, "inputs": _replace_import_paths(record.get("inputs"))}


def _replace_import_paths(node: Any) -> Any:
    if isinstance(node, list):
        return [_replace_import_paths(item) for item in node]
    if not isinstance(node, dict):
        return node
    migrated = {key: _replace_import_paths(value) for key, value in node.items() if key != "_partial_"}
    if import_path := migrated.pop("_target_", None):
        migrated["id"] = _DEVICE_IDS.get(import_path, import_path)
    return migrated
