"""Choosing each group's preset: by name, from a user's file, or from the input that a key implies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..runtime.settings import read_yaml, suggest_choice
from .overrides import Override, escape_interpolations
from .presets import PresetLibrary

# A user's file changes this preset, or the one that its `like` names. In other groups it stands alone.
_BASE_PRESETS = {"cell": "sim", "robot": "yumi", "sensor": "phoxi", "model": "small"}
# Files of these groups set top-level keys.
_GLOBAL_GROUPS = ("experiment", "recipe", "input")


@dataclass(frozen=True)
class UserFile:
    """A user's YAML file. `values` are nested under their top-level keys."""

    path: Path
    values: dict[str, Any]


@dataclass(frozen=True)
class PresetSelection:
    """The composed, unresolved `config`, and the users' files that went into it."""

    config: dict[str, Any]
    files: list[UserFile] = field(default_factory=list)


def select_presets(library: PresetLibrary, command: str, overrides: Sequence[Override]) -> PresetSelection:
    """Compose the presets that `overrides` name or imply. What a preset itself implies is in its defaults list."""
    choices = {"command": command}
    files: list[UserFile] = []
    values = {override.key: override.value for override in overrides}
    for group in library.groups:
        if group in values:
            choices[group] = _select_preset(library, group, values[group], files)
    choices = _select_input(library, values) | choices
    config = library.compose(choices)

    # Defaults lists cannot express these two: an experiment may hold the input, and `scene` overrides `recipe`.
    implied = {} if config["presets"]["input"] else _select_input(library, config)
    if (recipe := choices.get("recipe") or config["presets"]["recipe"]) in library.list_presets("scene"):
        implied |= {"scene": recipe} if recipe != config["presets"]["scene"] else {}
    if implied.keys() - choices.keys():
        config = library.compose(implied | choices)
    return PresetSelection(config, files)


def _select_input(library: PresetLibrary, values: dict[str, Any]) -> dict[str, str]:
    """The choice of the `input` group: the preset that has the name of a key in `values`."""
    keys = [key for key in library.list_presets("input") if values.get(key)]
    if len(keys) > 1:
        raise InputError(
            f"Give one of {'=, '.join(keys)}=. To train on both, make one's dataset first, and add it as data="
        )
    if keys == ["captures"]:
        from ..recipes.recordings import find_capture_stages  # it loads OpenCV

        return {"input": "captures" if find_capture_stages(Path(values["captures"]).expanduser()) else "scans"}
    return {"input": keys[0]} if keys else {}


def _select_preset(library: PresetLibrary, group: str, value: Any, files: list[UserFile]) -> str:
    """The name of the preset `value`. A user's file or mapping is registered as one, and a file added to `files`."""
    presets = library.list_presets(group)
    if value in presets:
        return value
    is_global = group in _GLOBAL_GROUPS
    if isinstance(value, dict):
        node = _add_base_preset(value, group, presets)
    else:
        path = Path(str(value)).expanduser()
        if group == "model" and _is_network(path):
            node = {"defaults": ["stock", "_self_"], "source": str(path.resolve()) if path.is_file() else value}
        elif path.suffix.lower() in (".yaml", ".yml") or path.is_file():
            content = read_yaml(path)
            files.append(UserFile(path.resolve(), content if is_global else {group: content}))
            node = _add_base_preset(content, group, presets)
        else:
            remedy = suggest_choice(str(value), presets, ", or a .yaml file")
            raise InputError(f"There is no preset {group}={value}; {remedy}")
    return library.register_preset(group, escape_interpolations(node), is_global=is_global)


def _add_base_preset(content: dict[str, Any], group: str, presets: list[str]) -> dict[str, Any]:
    """A robot with arms of its own stands alone."""
    if group not in _BASE_PRESETS or ("arms" in content and "like" not in content):
        return content
    base = content.get("like", _BASE_PRESETS[group])
    if base not in presets:
        raise InputError(f"{group}.like: there is no preset {base} to be like; {suggest_choice(str(base), presets)}")
    return {"defaults": [base, "_self_"], **{key: value for key, value in content.items() if key != "like"}}


def _is_network(path: Path) -> bool:
    """Whether `path` is a checkpoint or an ultralytics layout, and not a file of training settings."""
    return path.suffix == ".pt" or (path.suffix == ".yaml" and (not path.is_file() or "backbone" in read_yaml(path)))
