"""Vertices of simple convex shapes."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike


def make_box_corners(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Return the corners (2**D, D) of the axis-aligned box from `low` (D,) to `high` (D,)."""
    return np.array(list(product(*zip(np.asarray(low, float), np.asarray(high, float), strict=True))))


def make_prism_corners(radius: float, bottom: float, top: float, side_count: int = 12) -> np.ndarray:
    """Return the corners (2 * side_count, 3) of a prism that encloses a cylinder of `radius` about the z axis.

    The corners at z = `bottom` come first, then those at z = `top`.
    """
    angles = np.linspace(0, 2 * np.pi, side_count, endpoint=False)
    polygon = radius / np.cos(np.pi / side_count) * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([np.column_stack([polygon, np.full(side_count, z)]) for z in (bottom, top)])
