"""Extensions that are registered as entry points."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from ..errors import InputError


@cache
def load_plugin(group: str, name: str) -> Any:
    """Import the object of entry point `name` in `group`. Raises `InputError` if none is installed."""
    for entry_point in entry_points(group=group, name=name):
        return entry_point.load()
    raise InputError(f"No entry point {name} is installed in group {group}; reinstall inhand with `make install`")
