"""Running a command with Python values as its keys."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..commands.launch import run_command
from ..commands.overrides import Override
from .results import PathLike, RunResult, StageResult


def invoke_command[R: StageResult](
    command: str, result_type: type[R], output_directory: PathLike, *values: Mapping[str, Any]
) -> R:
    """Run `command` with the dotted keys of each of `values`. A later one wins. None leaves a plain key unset."""
    overrides = [
        Override.from_python(key, value)
        for mapping in values
        for key, value in mapping.items()
        if value is not None or "." in key
    ]
    summary = run_command(command, [*overrides, Override.from_python("out", output_directory)])
    return result_type(Path(output_directory).expanduser().resolve(), summary)


def flatten_settings(group: str, settings: BaseModel | None) -> dict[str, Any]:
    """The fields that were set on `settings`, as keys under `group`. They change a preset, and do not replace it."""
    values = settings.model_dump(mode="json", exclude_unset=True) if settings else {}
    return {f"{group}.{key}": value for key, value in values.items()}


def get_weights_path(model: PathLike) -> PathLike:
    return model.weights if isinstance(model, RunResult) else model


def list_paths(paths: PathLike | Sequence[PathLike]) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
