"""Temporary environment variables, for libraries that take their configuration in no other way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ..parallel import share_between_threads


@contextmanager
def using_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` in `os.environ` for this block.

    On exit the whole environment is restored, which also undoes what a library sets in the block. If blocks overlap in
    several threads, that happens when the last one exits.
    """
    with _preserve_environment(), preserve_environment_variables(variables):
        os.environ.update(variables)
        yield


@contextmanager
def preserve_environment_variables(names: Iterable[str]) -> Iterator[None]:
    """Restore only these variables, so that what the host's other threads set during a long call is kept."""
    originals = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        _set_variables(originals)


@share_between_threads
@contextmanager
def _preserve_environment() -> Iterator[None]:
    original = dict(os.environ)
    try:
        yield
    finally:
        _set_variables(dict.fromkeys(os.environ) | original)


def _set_variables(values: Mapping[str, str | None]) -> None:
    """Set each variable to its value in `values`, or unset it where that is None."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
