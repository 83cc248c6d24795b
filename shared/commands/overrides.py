"""Overrides: `key=value` as a shell user types it, or a key and a Python value."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from pydantic import BaseModel

from ..errors import InputError


@dataclass(frozen=True)
class Override:
    """`key` may be dotted. If `is_typed`, `value` is text that is still to be parsed, according to the key's type."""

    key: str
    value: Any
    is_typed: bool = False

    @classmethod
    def from_python(cls, key: str, value: Any) -> Override:
        """A settings object contributes only the fields that were set on it."""
        return cls(key, _convert_python_value(key, value))

    @property
    def top_level_key(self) -> str:
        return re.split("[./]", self.key)[0]


def _convert_python_value(key: str, value: Any) -> Any:
    """`value` as plain data. The mappings and sequences may be those of a host program's OmegaConf."""
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    match value:
        case None | str() | bool() | int() | float():
            return value
        case os.PathLike():
            return os.fspath(value)
        case BaseModel():
            return value.model_dump(mode="json", exclude_unset=True)
        case Mapping():
            return {str(name): _convert_python_value(key, item) for name, item in value.items()}
        case Sequence():
            return [_convert_python_value(key, item) for item in value]
    raise InputError(f"{key}: a {type(value).__name__} is no path, number, text, list or settings object")


def parse_overrides(arguments: Iterable[str], usage: str) -> list[Override]:
    """Split each of `arguments` at its first `=`. Raises `InputError`, quoting `usage`, for one that has no value."""
    overrides = []
    for argument in arguments:
        key, _, text = argument.lstrip("+").partition("=")
        if key.lower().endswith("password"):  # a sweep would save it with its configuration
            raise InputError("A password is never a key; put it in the environment, as INHAND_ROBOT_PASSWORD")
        if not text or key.startswith("-"):
            raise InputError(f"`{argument}` is not key=value, as in `{usage}`")
        overrides.append(Override(key, text, is_typed=True))
    return overrides


def parse_value(key: str, text: str) -> Any:
    """A number, list or mapping in Hydra's grammar. Raises `InputError` for bad syntax, or for a sweep."""
    parsed = _parse_with_hydra(key, text)
    if parsed.is_sweep_override():
        raise InputError(f"{key}={text} has several values; a sweep over a,b needs -m, and a decimal takes a point")
    return parsed.value()


def split_sweep_values(override: Override, max_count: int) -> list[str]:
    """The values that a sweep takes from `a,b` or from a function such as `range(3)`, up to `max_count`.

    A comma in a list or in an existing path separates nothing.
    """
    text = override.value
    if override.key == "out" or os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111 (never raises)
        return [text]
    if re.match(r"(range|choice|sort|shuffle)\(", text):
        parsed = _parse_with_hydra(override.key, text)
        if parsed.is_discrete_sweep():
            return list(islice(parsed.sweep_string_iterator(), max_count))
    return re.split(r",(?![^\[({]*[\])}])", text)


def _parse_with_hydra(key: str, text: str) -> Any:
    try:
        # `key` may be a class name, which Hydra's grammar rejects.
        return OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        raise InputError(f"{key}={text} is not valid; write a list as [1,2]") from None


def escape_interpolations(node: Any) -> Any:
    """`node` with all of its text escaped, so that OmegaConf takes `${…}` literally."""
    if isinstance(node, dict):
        return {str(key): escape_interpolations(value) for key, value in node.items()}
    if isinstance(node, list):
        return [escape_interpolations(item) for item in node]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", node) if isinstance(node, str) else node
