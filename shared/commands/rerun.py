"""Rerunning a finished command from its record: the stages after the cell's, and with no device."""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..cutouts.review import get_review_directory, read_decisions
from ..errors import InhandError, InputError
from ..recipes.command_record import CommandRecord, read_command_record
from ..runtime.filesystem import SUMMARY_FILE, read_json
from ..runtime.nested import merge_nested
from ..runtime.stage_cache import Result
from .configuration import build_config
from .overrides import Override
from .presets import open_presets
from .runner import run_config

_DEVICE_KEYS = ("devices", "booth", "emulator", "checks")


def rerun_command(
    directory: Path, synth: dict[str, Any] | None = None, workers: int | None = None, device: str | None = None
) -> Result:
    """Rerun the command that made `directory`, with the studio's saved decisions and `synth` changes applied."""
    record = read_command_record(directory)
    config = _restore_config(record)
    if boxes := (config.get("cut") or {}).get("boxes"):  # a configured box would override one saved in the studio
        saved_boxes = read_decisions(get_review_directory(directory)).boxes
        config["cut"]["boxes"] = {name: box for name, box in boxes.items() if name not in saved_boxes}
    config = merge_nested(config, {"synth": synth or {}, "model": {"device": device} if device else {}})
    kept_stages = read_json(directory / SUMMARY_FILE).get("stages", {})
    return run_config(record.command, config | {"out": str(directory), "workers": workers, "kept": kept_stages})


def _restore_config(record: CommandRecord) -> dict[str, Any]:
    """The recorded values, with the code that the recorded presets select today."""
    values = dict(record.values)
    with open_presets() as library:
        for group, name in record.presets.items():
            is_allowed_cell = group != "cell" or name in ("sim", "replay")
            if group not in library.groups or name not in library.list_presets(group) or not is_allowed_cell:
                raise InputError(f"This run names {group}={name}, which the studio will not call; repeat its command")
        overrides = [Override(group, name) for group, name in record.presets.items()]
        overrides += [Override(key, values[key]) for key in library.list_presets("input") if values.get(key)]
        # Presets interpolate these two groups, so they are merged. The other values replace the presets'.
        for group in ("cell", "scene"):
            overrides += [Override(f"{group}.{key}", value) for key, value in values.pop(group).items()]
        config = build_config(library, record.command, overrides, allow_unread_keys=True)
    config["cell"] = {key: value for key, value in config["cell"].items() if key not in _DEVICE_KEYS}
    return config | {"explicit_keys": []} | values


def _main(directory: Path, options: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # the studio sends it, and a background job ignores it
    try:
        with suppress(FileNotFoundError):  # only relative paths need it, and their errors will say so
            os.chdir(read_command_record(directory).cwd)
        rerun_command(directory, **options)
    except (InhandError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Running again resumes from here.")


if __name__ == "__main__":
    _main(Path(sys.argv[1]), json.loads(sys.argv[2]))
