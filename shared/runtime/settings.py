"""Typed settings, and the reading of the YAML files that users write."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..errors import InputError

MM = 1e-3
MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 20


def _check_ordered(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    if pair[0] > pair[1]:
        raise ValueError(f"the lower bound comes first, but got {list(pair)}")
    return pair


Ordered = AfterValidator(_check_ordered)
UnitInterval = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Interval = Annotated[tuple[float, float], Ordered]
Vector3 = tuple[float, float, float]
UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
NAME_OR_PATH = "name or path"
NameOrPath = Annotated[str, NAME_OR_PATH]
"""A model's name or its path. In a user's YAML file it is resolved against that file if such a path exists."""


def suggest_choice(word: str, choices: Iterable[str], suffix: str = "") -> str:
    """The remedy for an unknown `word`: the nearest of `choices`, or else all of them followed by `suffix`."""
    choices = list(choices)
    near = get_close_matches(word, choices, n=1) or get_close_matches(word.casefold(), choices, n=1)
    return f"did you mean {near[0]}?" if near else f"choose from {', '.join(choices)}{suffix}"


class Settings(BaseModel):
    """Frozen, validated on construction, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if str(key).isdigit():
                raise ValueError(f"a decimal comma seems to come before {key}; write numbers with a point")
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key}; {suggest_choice(str(key), cls.model_fields)}")
        return values

    def replace(self, **changes: Any) -> Self:
        """A validated copy with `changes`. Raises `InputError` if the result is invalid."""
        return parse_settings(type(self), {name: getattr(self, name) for name in self.model_fields_set} | changes)


def parse_settings[S: BaseModel](settings_type: type[S], values: Any, prefix: str = "") -> S:
    """Validate `values`, raising an `InputError` that names the first bad key."""
    try:
        return settings_type.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in (prefix, *first["loc"]) if part != "")
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            reason = "this key is required"
        elif first["type"] != "value_error":
            reason += f", but got {first['input']!r:.80}"
        raise InputError(f"{key}: {reason}" if key else reason) from None


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as typed, for the settings to convert: YAML would read `013` as 11 and a class `no` as False."""

    yaml_implicit_resolvers = {
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _check_nodes(root: yaml.Node) -> None:
    """Refuse repeated keys, which YAML lets override each other, and aliases that expand beyond the limits."""
    pending = [(root, 0)]
    node_count = 0
    while pending:
        node, depth = pending.pop()
        if (node_count := node_count + 1) > MAX_YAML_VALUES or depth > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"it has over {MAX_YAML_VALUES} values or {MAX_YAML_DEPTH} levels")
        if isinstance(node, yaml.SequenceNode):
            pending += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, child in node.value:
                if str(key.value) in keys:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
                keys.add(str(key.value))
                pending.append((child, depth + 1))


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a user's text file that are not blank, stripped and numbered from 1."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    return [(line_number, line.strip()) for line_number, line in enumerate(lines, start=1) if line.strip()]


def read_yaml(path: Path) -> dict[str, Any]:
    """A user's YAML mapping, with every scalar but null as text. Raises `InputError` if it is invalid."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path} is over {MAX_YAML_BYTES} bytes, too large for a settings file")
    try:
        with path.open("rb") as stream:
            loader = _TextLoader(stream)
            root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} must hold `key: value` lines")
        _check_nodes(root)
        return loader.construct_document(root)
    except (yaml.YAMLError, RecursionError) as error:
        detail = " ".join(str(error).split())
        raise InputError(
            f"{path} is not valid YAML (use UTF-8, and no tabs or non-breaking spaces): {detail}"
        ) from None
