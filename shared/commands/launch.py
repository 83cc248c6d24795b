"""Running a command from its overrides."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..recipes.task import CommandTask
from ..runtime.stage_cache import Result
from .configuration import build_config, check_command, create_task
from .help import SWEEP_FLAGS, get_usage_example
from .overrides import Override, parse_overrides
from .presets import open_presets
from .runner import run_config
from .sweep_expansion import SWEEP_KEYS, is_sweep_experiment


def execute(command: str, words: Sequence[str] = ()) -> Result:
    """Run `command` with the arguments that would follow it in a shell, and return its summary."""
    arguments = [word for word in words if word not in SWEEP_FLAGS]
    overrides = _parse_arguments(command, arguments)
    if len(arguments) < len(words) or is_sweep_experiment(command, overrides):
        from .sweep import run_sweep  # it loads matplotlib

        return run_sweep(command, overrides)
    return run_command(command, overrides)


def run_command(command: str, overrides: Sequence[Override]) -> Result:
    """Run `command` once. Raises `InputError` for a key or an experiment that needs a sweep."""
    for override in overrides:
        if override.top_level_key in SWEEP_KEYS:
            raise InputError(f"{override.key}= is for sweeps; add -m, or name an experiment that is one")
    with open_presets() as library:
        config = build_config(library, command, overrides)
    if config.get("sweep"):
        raise InputError("This experiment is a sweep; run it with `inhand.execute` or from the command line")
    return run_config(command, config)


def compose_config(command: str, arguments: Sequence[str] = ()) -> dict[str, Any]:
    """The resolved configuration of `command`, as plain values."""
    overrides = _parse_arguments(command, arguments)
    with open_presets() as library:
        return build_config(library, command, overrides)


def configure(command: str, arguments: Sequence[str] = ()) -> CommandTask:
    """The validated task of `command`, whose attributes are its keys."""
    return create_task(compose_config(command, arguments))


def _parse_arguments(command: str, arguments: Sequence[str]) -> list[Override]:
    check_command(command)
    return parse_overrides(arguments, get_usage_example(command))
