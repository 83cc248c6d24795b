"""Deterministic subsampling of sequences."""

from collections.abc import Sequence

import numpy as np


def sample_evenly[T](items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` items at evenly spaced indices, starting with the first."""
    indices = np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)
    return [items[index] for index in indices]
