"""Generates `help.json` and the manual's key tables from the settings classes. `make docs` runs it."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..recipes.task import Component
from ..runtime.nested import iterate_leaves
from .configuration import compose_with_schema
from .help import HELP_PATH
from .key_descriptions import KeyDescription, describe_field, describe_group
from .launch_settings import LaunchSettings
from .overrides import Override, parse_overrides
from .presets import PresetLibrary, open_presets
from .schema import KeySchema, list_user_fields

PAGE_HEADER = """# Settings

Every key under a group, with its type and default. A preset or a recipe may set other values; `inhand COMMAND --help`
lists each command's own keys, and [commands.md](commands.md#presets-and-your-own-files) says how values are given.
`make docs` generates this page from the settings classes.
"""


def generate_reference() -> tuple[str, str]:
    """The content of `help.json`, and of `docs/settings.md`."""
    with open_presets() as library:
        command_help = {name: library.compose({"command": name})["help"] for name in library.list_presets("command")}
        commands = {}
        recipe_keys: dict[str, set[str]] = {}
        groups: dict[str, dict[str, KeyDescription]] = {}
        for name, entry in sorted(command_help.items(), key=lambda item: item[1]["order"]):
            sections: dict[str, dict[str, str]] = {}
            for config, schema in _iterate_variants(library, name, entry["examples"]):
                _add_sections(sections, library, config, schema)
                if recipe := config["presets"]["recipe"]:
                    recipe_keys.setdefault(recipe, set()).update(schema.keys)
                for group in schema.fields:
                    groups[group] = describe_group(schema, group) | groups.get(group, {})
            ordered_sections = sorted(sections.items(), key=lambda item: item[0] == LaunchSettings.title)
            commands[name] = {
                "summary": entry["summary"],
                "examples": entry["examples"],
                "sections": dict(ordered_sections),
            }
        groups = {group: keys for group, keys in groups.items() if keys}
        page = PAGE_HEADER + "".join(_format_group(library, group, keys) for group, keys in groups.items())
    help_content = {
        "commands": commands,
        "groups": {group: {key: entry.format() for key, entry in keys.items()} for group, keys in groups.items()},
        "recipe_keys": {recipe: sorted(keys) for recipe, keys in recipe_keys.items()},
    }
    return json.dumps(help_content, indent=1, ensure_ascii=False) + "\n", page


def _iterate_variants(
    library: PresetLibrary, command: str, examples: list[str]
) -> Iterator[tuple[dict[str, Any], KeySchema]]:
    """The configuration and keys of each task that `command` selects for its examples, inputs and recipes."""
    variants = [[], *(parse_overrides(shlex.split(example), example) for example in examples)]
    for group in {"run": ("input", "recipe"), "cut": ("input",)}.get(command, ()):
        variants += [[Override(group, name)] for name in library.list_presets(group)]
    for overrides in variants:
        with suppress(InputError):  # an example's file does not exist, or a key is required
            config, _, schema = compose_with_schema(library, command, overrides)
            yield config, schema


def _add_sections(
    sections: dict[str, dict[str, str]], library: PresetLibrary, config: dict[str, Any], schema: KeySchema
) -> None:
    """Add the help of each key of `schema` that no section has yet."""
    for component in schema.components:
        described_keys = {key for section in sections.values() for key in section}
        for key in [key for key in list_user_fields(component, config) if key not in described_keys]:
            text = describe_field(component, key).format()
            if key in library.groups:
                text += f" Presets: {', '.join(library.list_presets(key))}; or a .yaml file."
            sections.setdefault(_find_section_title(component, key), {})[key] = text
        for full_key in component.shorthands:
            group, *_, key = full_key.split(".")
            if key not in described_keys:
                text = f"{describe_group(schema, group)[full_key].text} Short for {full_key}."
                sections.setdefault(component.title, {})[key] = text


def _find_section_title(component: type[Component], key: str) -> str:
    """The title of the most basic class that has `key`. `seed` and `cluster` are shared by many, and go last."""
    if key in ("seed", "cluster"):
        return LaunchSettings.title
    return next(
        base.title for base in reversed(component.__mro__) if issubclass(base, Component) and key in base.model_fields
    )


def _format_group(library: PresetLibrary, group: str, keys: dict[str, KeyDescription]) -> str:
    lines = [f"\n## {group}\n", "| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    for key, entry in keys.items():
        default = entry.default and f"`{entry.default}`"
        lines.append(
            "| "
            + " | ".join(cell.replace("|", "\\|") for cell in (f"`{key}`", entry.type_name, default, entry.text))
            + " |"
        )
    if group in ("synth", "model"):  # the presets of the other groups describe hardware or objects
        lines += ["", "| Preset | Sets |", "|---|---|"]
        for name in library.list_presets(group):
            values = iterate_leaves(library.compose({group: name})[group])
            settings = (f"`{'.'.join(key)}={json.dumps(value, separators=(',', ':'))}`" for key, value in values)
            lines.append(f"| `{group}={name}` | {' '.join(settings)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    help_json, settings_page = generate_reference()
    HELP_PATH.write_text(help_json, "utf-8")
    Path(sys.argv[1]).write_text(settings_page, "utf-8")
