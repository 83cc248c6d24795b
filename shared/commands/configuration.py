"""From a command's overrides to its whole configuration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..recipes.task import CommandTask, import_component_type
from ..runtime.nested import iterate_leaves, merge_nested, nest_value
from ..runtime.settings import suggest_choice
from .help import load_help
from .launch_settings import LaunchSettings
from .overrides import Override, escape_interpolations, parse_value
from .preset_selection import UserFile, select_presets
from .presets import PresetLibrary, resolve_interpolations
from .schema import KeySchema, ValueKind


def build_config(
    library: PresetLibrary, command: str, overrides: Sequence[Override], *, allow_unread_keys: bool = False
) -> dict[str, Any]:
    """Compose the presets, apply `overrides` as the types of their keys require, and resolve interpolations.

    Raises `InputError` for an unknown key or preset; values are validated later, by the task. `allow_unread_keys`
    accepts a key that only another recipe reads.
    """
    config, files, schema = compose_with_schema(library, command, overrides)
    for file in files:
        _check_file_keys(file, schema)
        config = _resolve_file_paths(config, file, schema)
    typed_values: dict[str, Any] = {}
    for override in overrides:
        is_known = override.top_level_key in schema.keys or override.key == "input"
        if not is_known and not (allow_unread_keys and _list_recipes_reading(override.top_level_key)):
            raise InputError(_describe_unknown_key(override, command, config, schema))
        if is_known and override.key not in library.groups:
            key = schema.shorthands.get(override.key, override.key)
            value = _read_value(override, key, schema, typed_values)
            typed_values[key] = value
            config = merge_nested(config, nest_value(key.split("."), value))
    for key, field in schema.fields.items():
        if field.is_required() and key not in config:
            raise InputError(f"`{command}` needs {key}=; see `inhand {command} --help`")
    return resolve_interpolations({"out": f"runs/{command}"} | config)


def compose_with_schema(
    library: PresetLibrary, command: str, overrides: Sequence[Override]
) -> tuple[dict[str, Any], list[UserFile], KeySchema]:
    """The unresolved presets that `overrides` select, the users' files among them, and the keys of their task."""
    check_command(command)
    selection = select_presets(library, command, overrides)
    config = selection.config
    del config["help"]
    external_types = config.pop("external_types")
    config["explicit_keys"] = sorted({override.top_level_key for override in overrides})
    task_type = import_component_type(config["command"], CommandTask)
    config["command"] = task_type.select_target(config, {override.key: override.value for override in overrides})
    task_type = import_component_type(config["command"], CommandTask)
    return config, selection.files, KeySchema([task_type, LaunchSettings], config, external_types)


def create_task(config: dict[str, Any]) -> CommandTask:
    """The validated task of a resolved `config`. Raises `InputError` for the first invalid value."""
    return import_component_type(config["command"], CommandTask).from_config(config)


def check_command(command: str) -> None:
    if command not in (commands := load_help()["commands"]):
        raise InputError(f"There is no command {command}; {suggest_choice(command, commands)}")


def _read_value(override: Override, key: str, schema: KeySchema, earlier_values: dict[str, Any]) -> Any:
    """The value of `override` for the dotted `key`, escaped for OmegaConf unless it is in Hydra's grammar."""
    if not override.is_typed:
        return escape_interpolations(override.value)
    kind = schema.classify_key(key.split("."))
    if kind is ValueKind.OTHER:
        return parse_value(override.key, override.value)
    if override.value == "null":
        return [] if kind is ValueKind.PATH_LIST else None
    # Hydra's grammar would reject a path's commas, brackets and accents.
    text = escape_interpolations(override.value)
    if kind is ValueKind.PATH_LIST:
        return [*earlier_values.get(key, []), text]
    is_input = key == "query" or (kind is ValueKind.PATH and key != "out")
    if is_input and earlier_values.get(key) not in (None, text):
        raise InputError(f"{override.key}= is given twice, as {earlier_values[key]} and {text}; give it once")
    return text


def _resolve_file_paths(config: dict[str, Any], file: UserFile, schema: KeySchema) -> dict[str, Any]:
    """`config` with the paths that come from `file` made relative to that file's directory."""
    composed_values = dict(iterate_leaves(config))
    for key_path, value in iterate_leaves(file.values):
        if not value or composed_values.get(key_path) != escape_interpolations(value):  # a later preset replaced it
            continue
        match schema.classify_key(key_path), value:
            case ValueKind.PATH | ValueKind.PATH_LIST, str():
                resolved = str(file.path.parent / Path(value).expanduser())
            case ValueKind.PATH_LIST, list():
                resolved = [str(file.path.parent / Path(str(item)).expanduser()) for item in value]
            case ValueKind.NAME_OR_PATH, str() if (path := file.path.parent / Path(value).expanduser()).exists():
                resolved = str(path)
            case _:
                continue
        config = merge_nested(config, nest_value(key_path, escape_interpolations(resolved)))
    return config


def _check_file_keys(file: UserFile, schema: KeySchema) -> None:
    """An experiment's file may set keys for several recipes, but a key that none reads is a mistake."""
    for key in file.values.keys() - {*schema.fields, "defaults", "sweep", "input"}:
        if key in schema.shorthands:
            raise InputError(f"{file.path}: in a file, write {key} in full, as {schema.shorthands[key]}")
        if not _list_recipes_reading(key):
            raise InputError(f"{file.path}: unknown key {key}; {suggest_choice(key, schema.fields)}")


def _list_recipes_reading(key: str) -> list[str]:
    return [recipe for recipe, keys in load_help()["recipe_keys"].items() if key in keys]


def _describe_unknown_key(override: Override, command: str, config: dict[str, Any], schema: KeySchema) -> str:
    key = override.key
    documented_keys = [name for keys in load_help()["commands"][command]["sections"].values() for name in keys]
    if override.top_level_key not in documented_keys:
        return f"`{command}` has no key {key}; {suggest_choice(key, dict.fromkeys([*schema.keys, *documented_keys]))}"
    recipe = config["presets"]["recipe"]
    recipes = _list_recipes_reading(override.top_level_key)
    if recipe and recipe not in recipes:
        return f"{key}= is for recipe={' or '.join(recipes)}, and does nothing in recipe={recipe}"
    return f"{key}= does nothing with this input or scene; see `inhand {command} --help`"
