"""Memoization with a memory limit in bytes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from ..parallel import map_in_threads


class _HasByteCount(Protocol):
    @property
    def nbytes(self) -> int: ...


class ByteLimitedCache[V: _HasByteCount]:
    """Memoizes `create_value` until the sum of its results' `nbytes` reaches `max_bytes`.

    Nothing is evicted: keys are sampled at random, so eviction would not raise the hit rate.
    """

    def __init__(self, create_value: Callable[..., V], max_bytes: int) -> None:
        self._create_value = create_value
        self._free_bytes = max_bytes
        self._values: dict[Hashable, V] = {}

    def __call__(self, *key: Hashable) -> V:
        """Return `create_value(*key)`, from the cache if it is stored."""
        value = self._values.get(key)
        if value is None:
            value = self._create_value(*key)
            self._store_value(key, value)
        return value

    def prefetch_values(self, keys: Sequence[Hashable]) -> None:
        """Store `create_value(key)` for each of `keys`, computed on every core, until the cache is full."""
        for key, value in zip(keys, map_in_threads(self._create_value, keys), strict=True):
            if not self._store_value((key,), value):
                return

    def _store_value(self, key: Hashable, value: V) -> bool:
        """Store `value` if it fits, and return whether it did."""
        if value.nbytes >= self._free_bytes:
            return False
        self._values[key] = value
        self._free_bytes -= value.nbytes
        return True
