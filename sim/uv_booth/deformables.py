"""A cloth and a cable in motion, by formulas and not by physics. A length of 1 is about 0.3 m."""

from collections.abc import Callable

import numpy as np

from ...shared.geometry.transforms import make_transform, transform_points
from ..rendering.primitives import make_grid_surface
from ..rendering.scene import RenderSurface

PERIOD_S = 4
CLOTH_GRID_SIDE = 32
CABLE_LENGTH = 2.2
CABLE_RADIUS = 0.02
CABLE_RING_COUNT = 90
CABLE_SIDE_COUNT = 8

Motion = Callable[[float], tuple[RenderSurface, np.ndarray]]
"""Maps a time in seconds to the object's surface, and the point (3,) at which it is held."""


def sample_cloth_motion(rng: np.random.Generator) -> Motion:
    """Return a square cloth that is folded over and opened again, at up to 0.24 m/s, while it slides and creases."""
    coordinates = np.linspace(-0.5, 0.5, CLOTH_GRID_SIDE)
    fold_rotation = make_transform(rpy=(0, 0, rng.uniform(0, 2 * np.pi)))[:2, :2]
    grid = np.stack(np.meshgrid(coordinates, coordinates, indexing="ij"), axis=2) @ fold_rotation
    phase = rng.uniform(0, 2 * np.pi)
    T_base_cloth = make_transform(rpy=(0, 0, rng.uniform(0, 2 * np.pi)))
    fold_radius = rng.uniform(0.04, 0.09)
    creases = _sample_wave_field(rng, 6, (0.2, 0.7))
    slide_x = _sample_wave_field(rng, 3, (1.2, 3))
    slide_y = _sample_wave_field(rng, 3, (1.2, 3))

    def evaluate(time_s: float) -> tuple[RenderSurface, np.ndarray]:
        fold_x = grid[..., 0].max() - 0.35 + 0.25 * np.cos(2 * np.pi * time_s / PERIOD_S + phase)
        folded_length = np.maximum(grid[..., 0] - fold_x, 0)
        angle = np.minimum(folded_length / fold_radius, np.pi)
        x = np.minimum(grid[..., 0], fold_x) + fold_radius * np.sin(angle) - (folded_length - angle * fold_radius)
        x = x + 0.06 * slide_x(grid, time_s)
        y = grid[..., 1] + 0.06 * slide_y(grid, time_s)
        z = fold_radius * (1 - np.cos(angle)) + 0.03 + 0.012 * creases(grid, 0.3 * time_s).clip(-2)
        points = transform_points(T_base_cloth, np.stack([x, y, z], axis=2))
        return make_grid_surface(points), points.reshape(-1, 3)[grid[..., 0].argmax()]

    return evaluate


def sample_cable_motion(rng: np.random.Generator) -> Motion:
    """Return a cable, 12 mm thick, that is swung by one raised end."""
    arc_lengths = np.linspace(0, CABLE_LENGTH, CABLE_RING_COUNT)
    ring_angles = np.linspace(0, 2 * np.pi, CABLE_SIDE_COUNT + 1)[:, None]
    zeros = np.zeros(CABLE_RING_COUNT)
    lift = np.column_stack([zeros, zeros, CABLE_RADIUS + 0.03 * arc_lengths**2])
    bends = _sample_wave_field(rng, 3, (1, 3))
    initial_heading = rng.uniform(0, 2 * np.pi)

    def evaluate(time_s: float) -> tuple[RenderSurface, np.ndarray]:
        bend_angles = 1.2 * bends(np.column_stack([arc_lengths, arc_lengths]), 0.4 * time_s)
        headings = initial_heading + bend_angles + 1.2 * arc_lengths
        centre_line = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings), zeros]) * arc_lengths[1], axis=0)
        centre_line += lift - centre_line.mean(axis=0)
        sideways = np.column_stack([-np.sin(headings), np.cos(headings), zeros])[:, None]
        rings = np.cos(ring_angles) * sideways + np.sin(ring_angles) * np.array([0, 0, 1])
        return make_grid_surface(centre_line[:, None] + CABLE_RADIUS * rings), centre_line[-1]

    return evaluate


MOTION_SAMPLERS = {"cloth": sample_cloth_motion, "cable": sample_cable_motion}


def _sample_wave_field(
    rng: np.random.Generator, wave_count: int, wavelength_range: tuple[float, float]
) -> Callable[[np.ndarray, float], np.ndarray]:
    """Return a sum of random plane waves of about unit amplitude, as a function of positions (..., 2) and time."""
    directions = rng.uniform(0, 2 * np.pi, wave_count)
    wavelengths = rng.uniform(*wavelength_range, wave_count)
    wave_vectors = 2 * np.pi / wavelengths * np.array([np.cos(directions), np.sin(directions)])
    phases = rng.uniform(0, 2 * np.pi, wave_count)
    frequencies = rng.uniform(-1, 1, wave_count) * 2 * np.pi / PERIOD_S

    def evaluate(positions: np.ndarray, time_s: float) -> np.ndarray:
        return np.sin(positions @ wave_vectors + phases + frequencies * time_s).sum(axis=-1) / np.sqrt(wave_count)

    return evaluate
