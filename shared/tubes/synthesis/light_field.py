"""Models the projector's irradiance over the table, fitted to the brightness of the same objects in many poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SATURATION_LEVEL = 245
GLINT_WIDTH = 0.35  # as a slope; within it, an object's top reflects the projector into the camera
RIDGE_WEIGHT = 0.002  # keeps the profile flat in directions that few views cover
_ALBEDO_RIDGE_WEIGHT = 1e-9
_PROFILE_TERM_COUNT = 5


class BrightnessSample(NamedTuple):
    """The brightness of an object's top face in one view."""

    level: float
    """The mean 8-bit level."""
    projector_ray: np.ndarray
    """(3,): from the projector to the top, in metres in the base frame."""
    view_slopes: np.ndarray
    """(3,): as `compute_view_slopes` returns them."""
    exposure: float


@dataclass(frozen=True)
class LightField:
    """Irradiance = beam profile × cosine of incidence ÷ range².

    The log of the beam profile is quadratic in a ray's slopes relative to `mean_slopes`.
    """

    gamma: float
    mean_slopes: np.ndarray
    profile_coefficients: np.ndarray
    log_profile_bounds: tuple[float, float] = (0, 0)
    """Limits extrapolation beyond the fitted views."""

    @classmethod
    def fit(cls, samples: Sequence[BrightnessSample], class_ids: np.ndarray, gamma: float) -> LightField:
        """Fit the beam profile by ridge regression, ignoring saturated samples. `gamma` is that of the levels."""
        levels, rays, view_slopes, exposures = map(np.array, zip(*samples, strict=True))
        uniform_field = cls(gamma, (rays[:, :2] / rays[:, 2:]).mean(axis=0), np.zeros(_PROFILE_TERM_COUNT))
        residuals = gamma * np.log(np.maximum(levels, 1) / uniform_field.compute_gains(rays, view_slopes, exposures))

        # Each class has its own gloss and albedo, which must not be attributed to the beam.
        class_count = class_ids.max() + 1
        one_hot = np.eye(class_count)[class_ids]
        specular_offsets = np.hypot(view_slopes[:, 0] + view_slopes[:, 1], view_slopes[:, 2])
        glints = np.exp(-(specular_offsets**2) / GLINT_WIDTH**2)
        profile_terms = uniform_field._compute_profile_terms(rays)
        design = np.hstack([profile_terms, one_hot * glints[:, None], one_hot]) * (levels < SATURATION_LEVEL)[:, None]
        ridge = np.diag([RIDGE_WEIGHT] * (_PROFILE_TERM_COUNT + class_count) + [_ALBEDO_RIDGE_WEIGHT] * class_count)
        coefficients = np.linalg.solve(design.T @ design + ridge, design.T @ residuals)[:_PROFILE_TERM_COUNT]

        log_profile = profile_terms @ coefficients
        fitted_range = np.ptp(log_profile)
        bounds = log_profile.min() - fitted_range, log_profile.max() + fitted_range / 4
        return cls(gamma, uniform_field.mean_slopes, coefficients, bounds)

    def compute_gains(self, rays: np.ndarray, view_slopes: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        """Return factors (N,) proportional to the 8-bit level of matte tops at the projector `rays` (N, 3)."""
        beam = np.exp(np.clip(self._compute_profile_terms(rays) @ self.profile_coefficients, *self.log_profile_bounds))
        cos_incidence = 1 / np.sqrt(1 + view_slopes[:, 1] ** 2 + view_slopes[:, 2] ** 2)
        return (exposures * beam * cos_incidence / (rays**2).sum(axis=1)) ** (1 / self.gamma)

    def _compute_profile_terms(self, rays: np.ndarray) -> np.ndarray:
        x, y = (rays[:, :2] / rays[:, 2:] - self.mean_slopes).T
        return np.column_stack([x, y, x * x, x * y, y * y])
