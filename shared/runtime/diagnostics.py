"""The checks of `inhand doctor`. They only inspect, and each failure names its remedy."""

from collections.abc import Callable, Iterable, Iterator

from ..errors import InhandError
from .progress import console

Check = tuple[str, Callable[[], str]]
"""A name, and a function that describes what it found or raises an `InhandError`."""
Checks = Iterator[Check]


def run_checks(checks: Iterable[Check]) -> dict[str, dict[str, str]]:
    """Run and print every check, whatever the others find. Returns their messages under `passed` and `failed`."""
    messages: dict[str, dict[str, str]] = {"passed": {}, "failed": {}}
    for name, check in checks:
        try:
            messages["passed"][name] = check()
            console.print(f"ok  {name:<14}{messages['passed'][name]}")
        except (InhandError, ImportError, OSError) as error:
            messages["failed"][name] = str(error)
            console.print(f"FIX {name:<14}{error}", style="red")
    return messages
