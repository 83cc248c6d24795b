"""The radial profile of a taught cap, and how far a measured top deviates from it."""

from typing import NamedTuple

import numpy as np

from ....runtime.settings import Settings
from .surface import EDGE_MARGIN_MM, MAX_DEPTH_MM, SATURATION_LEVEL, CapSurface

PROFILE_STEP_MM = 0.5
ANNULUS_WIDTH_MM = 1.5
MIN_PIXELS = 6  # for the median of an annulus, or of the whole top
RIM_MM = (-1.4, -0.4)  # from the outline: on the top, unless the cap is narrower
SURROUND_MM = (1.0, 2.5)  # off the top, unless the cap is wider
SURROUND_PERCENTILE = 30  # neighbours of the same height may fill the rest of that annulus
COARSE_SHIFTS_MM = np.mgrid[-2:3, -2:3].reshape(2, -1).T
FINE_SHIFTS_MM = np.mgrid[-1:2, -1:2].reshape(2, -1).T / 2
HEIGHT_SCALE_MM = 1.0  # in the search for the centre, residuals are clipped to these two sizes
LOG_LEVEL_SCALE = 0.3
MIN_LEVEL = 1e-4


class CapDeviation(NamedTuple):
    """How a measured top differs from a template."""

    log_albedo: float
    """The logarithm of the top's albedo over the taught one. It is a lower bound if the top is saturated."""
    is_saturated: bool
    pattern: float
    """The largest median residual of any annulus, as the logarithm of a ratio of levels."""
    shape_mm: float
    """The largest median height residual of any annulus, or the outline's error if that is larger."""
    shift_mm: np.ndarray
    """The template's best position (x, y), relative to the surface's `centre`."""
    lit_pixel_count: int


class _Residuals(NamedTuple):
    """Values (C, N) for each candidate centre and each pixel. NaN marks a pixel that is ignored."""

    radii: np.ndarray
    albedo_ratios: np.ndarray
    log_levels: np.ndarray
    heights_mm: np.ndarray

    def find_best_index(self) -> int:
        scaled = np.hstack([self.heights_mm / HEIGHT_SCALE_MM, self.log_levels / LOG_LEVEL_SCALE])
        return int(np.nansum(np.minimum(scaled * scaled, 1), axis=1).argmin())


class CapTemplate(Settings):
    """The radial profile of a cap's top, sampled every `PROFILE_STEP_MM` from the centre to the bevel."""

    radius_mm: float
    """The cap's nominal radius, in millimetres."""
    gloss: float
    """The factor of the specular gain in `LightModel`."""
    albedos: list[float]
    """The factor of the diffuse gain at each radius."""
    heights_mm: list[float]
    """The height above the top's plane at each radius, in millimetres."""

    def compute_deviation(self, surface: CapSurface, diffuse_gain: float, specular_gain: float) -> CapDeviation | None:
        """Align the template with `surface` and compare them. The gains include the exposure.

        Returns None if the projector lights too few pixels of the top.
        """
        coarse = self._compute_residuals(surface, COARSE_SHIFTS_MM, diffuse_gain, specular_gain)
        shifts_mm = COARSE_SHIFTS_MM[coarse.find_best_index()] + FINE_SHIFTS_MM
        fine = self._compute_residuals(surface, shifts_mm, diffuse_gain, specular_gain)
        best_index = fine.find_best_index()
        radii, albedo_ratios, log_levels, heights_mm = (values[best_index] for values in fine)
        lit = np.isfinite(albedo_ratios)
        if lit.sum() < MIN_PIXELS:
            return None
        inside = radii < self.radius_mm - EDGE_MARGIN_MM
        profile_mm = _find_largest_median(heights_mm[inside], radii[inside])
        return CapDeviation(
            log_albedo=float(np.log(max(np.median(albedo_ratios[lit]), MIN_LEVEL))),
            is_saturated=bool(np.median(surface.levels[lit]) >= SATURATION_LEVEL),
            pattern=_find_largest_median(log_levels, radii),
            shape_mm=max(profile_mm, _measure_outline_error(surface.heights_mm, radii - self.radius_mm)),
            shift_mm=shifts_mm[best_index],
            lit_pixel_count=int(lit.sum()),
        )

    def _compute_residuals(
        self, surface: CapSurface, shifts_mm: np.ndarray, diffuse_gain: float, specular_gain: float
    ) -> _Residuals:
        radii = np.hypot(*(surface.offsets_mm.T[:, None] - shifts_mm.T[..., None]))
        steps = (radii / PROFILE_STEP_MM).astype(int)
        levels = np.where(radii < self.radius_mm - EDGE_MARGIN_MM, surface.levels, np.nan)
        diffuse = diffuse_gain * np.take(self.albedos, steps, mode="clip")
        specular = specular_gain * self.gloss
        albedo_ratios = (levels - specular) / diffuse
        # The pattern is compared at the top's own mean albedo.
        mean_ratios = np.nansum(albedo_ratios, axis=1) / np.maximum(np.isfinite(levels).sum(axis=1), 1)
        expected_levels = np.clip(mean_ratios[:, None] * diffuse + specular, MIN_LEVEL, 1)
        log_levels = np.log(np.maximum(levels, MIN_LEVEL) / expected_levels)
        expected_mm = np.where(radii < self.radius_mm, np.take(self.heights_mm, steps, mode="clip"), -MAX_DEPTH_MM)
        return _Residuals(radii, albedo_ratios, log_levels, surface.heights_mm - expected_mm)


def _find_largest_median(residuals: np.ndarray, radii: np.ndarray) -> float:
    """Return the largest absolute median of `residuals` over any annulus with enough pixels."""
    valid = np.isfinite(residuals)
    annuli = (radii[valid] / ANNULUS_WIDTH_MM).astype(int)
    indices = np.flatnonzero(np.bincount(annuli) >= MIN_PIXELS)
    return max((abs(float(np.median(residuals[valid][annuli == index]))) for index in indices), default=0.0)


def _measure_outline_error(heights_mm: np.ndarray, distances_mm: np.ndarray) -> float:
    """Return how far the rim lies below the top, or the surround above the background, in millimetres.

    `distances_mm` are outwards from the template's outline. The result is halved, since depth is noisy at edges.
    """
    rim = heights_mm[(distances_mm > RIM_MM[0]) & (distances_mm < RIM_MM[1]) & np.isfinite(heights_mm)]
    surround = heights_mm[(distances_mm > SURROUND_MM[0]) & (distances_mm < SURROUND_MM[1])]
    drop_mm = -np.median(rim) if len(rim) >= MIN_PIXELS else 0
    rises_mm = np.nan_to_num(surround + MAX_DEPTH_MM)
    rise_mm = np.percentile(rises_mm, SURROUND_PERCENTILE) if len(surround) >= MIN_PIXELS else 0
    return float(max(drop_mm, rise_mm)) / 2
