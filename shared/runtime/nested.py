"""Nested dictionaries of configuration values."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def merge_nested(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `base` with `changes` applied. Dictionaries are merged, and all other values replaced."""
    merged = dict(base)
    for key, value in changes.items():
        are_dicts = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_nested(base[key], value) if are_dicts else value
    return merged


def nest_value(key_path: Sequence[str], value: Any) -> dict[str, Any]:
    """`{"a": {"b": value}}` for the `key_path` ("a", "b")."""
    key, *subkeys = key_path
    return {key: nest_value(subkeys, value) if subkeys else value}


def iterate_leaves(node: Any, key_path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value under `node` that is no dictionary, with its key path."""
    if not isinstance(node, dict):
        yield key_path, node
        return
    for key, value in node.items():
        yield from iterate_leaves(value, (*key_path, str(key)))
