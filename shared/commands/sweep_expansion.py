"""From a sweep's overrides and its experiment's rows to its jobs."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from ..errors import InputError
from ..runtime.settings import Settings, UnitInterval, parse_settings, suggest_choice
from .configuration import build_config
from .overrides import Override, parse_overrides, split_sweep_values
from .preset_selection import select_presets
from .presets import PresetLibrary, open_presets, resolve_interpolations
from .sweep_job import SweepJobRecord

MAX_JOBS = 2000
MAX_JOB_NAME_BYTES = 200
SWEEP_KEYS = ("hydra", "jobs", "row")
"""Top-level keys that only a sweep takes."""

Arguments = Annotated[
    list[str], BeforeValidator(lambda text: text if isinstance(text, list) else shlex.split(str(text or "")))
]


class SweepRow(Settings):
    words: Arguments = []
    """Overrides, as typed after the command."""
    paper: UnitInterval | None = None
    """The mAP50 that the paper reports."""


class SweepSettings(Settings):
    """What an experiment sweeps."""

    words: Arguments = []
    """Overrides of every row."""
    rows: dict[str, SweepRow] = {}
    """The configurations to compare, by name."""


def is_sweep_experiment(command: str, overrides: Sequence[Override]) -> bool:
    """Whether `overrides` name an experiment that is a sweep in itself."""
    if _find_value(overrides, "experiment") is None:
        return False
    with open_presets() as library:
        return _load_sweep_settings(library, command, overrides) != SweepSettings()


def expand_sweep(command: str, overrides: Sequence[Override]) -> list[SweepJobRecord]:
    """Every job with its whole configuration, so that an unknown key is found before the first one runs."""
    job_overrides = [override for override in overrides if override.top_level_key not in (*SWEEP_KEYS, "cluster")]
    jobs: dict[str, SweepJobRecord] = {}
    with open_presets() as library:
        settings = _load_sweep_settings(library, command, overrides)
        for row_name, row in _select_rows(settings, _find_value(overrides, "row")).items():
            layers = [parse_overrides(words, "words: seed=0,1") for words in (settings.words, row.words)]
            combinations = _iterate_combinations(_flatten_layers(*layers, job_overrides), MAX_JOBS - len(jobs))
            for combination, swept_values in combinations:
                # Across recipes, a key need not apply to each of them.
                varies_recipe = not swept_values.keys().isdisjoint(("experiment", "recipe", "scene", "captures"))
                config = build_config(library, command, combination, allow_unread_keys=varies_recipe)
                if config.pop("sweep", None) and "experiment" in swept_values:
                    raise InputError("An experiment that is a sweep itself cannot be swept; run one at a time")
                values = ({"row": row_name} if row_name else {}) | swept_values
                name = _make_job_name(values)
                while name in jobs and jobs[name].config != config:
                    name += "_"
                jobs[name] = SweepJobRecord(
                    name=name, command=command, values=values, paper=row.paper, config=config, cwd=Path.cwd()
                )
    return list(jobs.values())


def _find_value(overrides: Sequence[Override], key: str) -> str | None:
    return next((override.value for override in reversed(overrides) if override.key == key), None)


def _load_sweep_settings(library: PresetLibrary, command: str, overrides: Sequence[Override]) -> SweepSettings:
    experiment = Override("experiment", _find_value(overrides, "experiment"), is_typed=True)
    if experiment.value is None or command != "run" or len(split_sweep_values(experiment, 2)) > 1:
        return SweepSettings()
    config = select_presets(library, command, [experiment]).config
    return parse_settings(SweepSettings, resolve_interpolations(config).get("sweep") or {}, "sweep")


def _select_rows(settings: SweepSettings, selection: str | None) -> dict[str, SweepRow]:
    """The rows that `row=selection` names; all without it, and one unnamed row if the sweep has none."""
    names = selection.split(",") if selection else list(settings.rows)
    if unknown_names := [name for name in names if name not in settings.rows]:
        remedy = (
            suggest_choice(unknown_names[0], settings.rows) if settings.rows else "name an experiment that has rows"
        )
        raise InputError(f"There is no row {unknown_names[0]}; {remedy}")
    return {name: settings.rows[name] for name in names} or {"": SweepRow()}


def _flatten_layers(*layers: Sequence[Override]) -> list[Override]:
    """A later layer's key replaces an earlier layer's, except `data`, which accumulates."""
    overrides: list[Override] = []
    for layer in layers:
        replaced_keys = {override.key for override in layer} - {"data"}
        overrides = [*(override for override in overrides if override.key not in replaced_keys), *layer]
    keys = [override.key for override in overrides]
    for index, override in enumerate(overrides):
        if override.key in keys[index + 1 :] and override.key != "data" and len(split_sweep_values(override, 2)) > 1:
            raise InputError(f"{override.key}= is swept and then given again; give it once")
    return overrides


def _iterate_combinations(
    overrides: Sequence[Override], max_count: int
) -> Iterator[tuple[list[Override], dict[str, str]]]:
    """Each job's overrides, and its values of the keys that vary between jobs."""
    value_lists = [split_sweep_values(override, max_count + 1) for override in overrides]
    if not 0 < math.prod(map(len, value_lists)) <= max_count:
        raise InputError(f"A sweep has at least one and at most {MAX_JOBS} jobs; check its ranges, or split it")
    for values in product(*value_lists):
        pairs = list(zip(overrides, values, strict=True))
        combination = [Override(override.key, value, is_typed=True) for override, value in pairs]
        swept_values = {override.key: value for override, value in pairs if value != override.value}
        yield combination, swept_values


def _make_job_name(values: dict[str, str]) -> str:
    """The name of a job's directory."""
    name = re.sub(r"[/\\:]", "_", ",".join(f"{key}={value}" for key, value in values.items()))
    return name.encode()[-MAX_JOB_NAME_BYTES:].decode(errors="ignore") or "job"
