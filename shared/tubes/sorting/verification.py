"""Verifying each classified cap against the appearance reference of its type."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...cell import Calibration, Capture
from ...runtime.settings import MM
from ..cutouts.appearance.light import compute_light_geometry
from ..cutouts.appearance.reference import AppearanceReference
from ..cutouts.appearance.surface import measure_surface
from ..cutouts.appearance.template import CapDeviation
from ..settings import CapVerificationSettings
from .rack_state import HoleState, RackState

MIN_SATURATING_LEVEL = 0.65  # a taught cap that is darker than this at the taught exposure should never saturate
UNLIT_REASON = "too little of its cap is lit to verify it"
UNVERIFIED_REASON = "its cap is not verified, since the weights hold no appearance reference"


def verify_caps(
    rack_state: RackState,
    capture: Capture,
    calibration: Calibration,
    references: Mapping[str, AppearanceReference],
    settings: CapVerificationSettings,
) -> RackState:
    """Make each hole unknown whose cap does not match its type, and refine the position of each cap that does.

    A tube whose type is not in `references` keeps its type, and gets `UNVERIFIED_REASON`.
    """
    type_names = {hole.name or "" for hole in rack_state.holes} & references.keys()
    verifiers = {
        type_name: _CapVerifier(
            type_name,
            references[type_name],
            capture,
            calibration=calibration,
            T_base_rack=rack_state.T_base_rack,
            settings=settings,
        )
        for type_name in type_names
    }

    def verify_hole(hole: HoleState) -> HoleState:
        if hole.name is None:
            return hole
        if hole.name not in verifiers:
            return hole._replace(reason=UNVERIFIED_REASON)
        return verifiers[hole.name].verify_hole(hole)

    return replace(rack_state, holes=list(map(verify_hole, rack_state.holes)))


class _CapVerifier:
    """Verifies the caps of one type in one scan."""

    def __init__(
        self,
        type_name: str,
        reference: AppearanceReference,
        capture: Capture,
        *,
        calibration: Calibration,
        T_base_rack: np.ndarray,
        settings: CapVerificationSettings,
    ) -> None:
        self._light = reference.light
        self._taught_cap = reference.caps[type_name]
        self._capture = capture
        self._settings = settings
        T_rack_base = np.linalg.inv(T_base_rack)
        self._T_rack_cam = T_rack_base @ calibration.T_base_cam
        self._T_rack_projector = T_rack_base @ calibration.T_base_projector
        self._exposure = reference.table.measure_exposure(capture, calibration, reference.light)

    def verify_hole(self, hole: HoleState) -> HoleState:
        assert hole.top is not None
        settings = self._settings
        template = self._taught_cap.template
        unknown = HoleState("unknown", top=hole.top, reason=UNLIT_REASON)
        surface = measure_surface(self._capture, self._T_rack_cam, hole.top, template.radius_mm)
        if surface is None:
            return unknown
        if not 0 < self._exposure < np.inf:
            return unknown._replace(reason="the table is saturated or black, so the scan's exposure cannot be measured")
        geometry = compute_light_geometry(
            hole.top[None], surface.normal[None], self._T_rack_cam, self._T_rack_projector
        )
        diffuse_gain, specular_gain = np.ravel(self._light.compute_gains(geometry))
        deviation = template.compute_deviation(surface, self._exposure * diffuse_gain, self._exposure * specular_gain)
        if deviation is None:
            return unknown
        # Saturation gives only a lower bound. It must rule out a darker cap, and no lighter cap may be possible.
        is_light = max(template.albedos) * diffuse_gain + template.gloss * specular_gain > MIN_SATURATING_LEVEL
        if deviation.is_saturated and (not is_light or deviation.log_albedo < -settings.max_log_albedo):
            return unknown._replace(reason="its cap is saturated in the scan; lower the scanner's exposure")
        ratio, description = self._find_worst_deviation(deviation)
        if ratio <= 1:
            return hole._replace(top=hole.top + np.append(deviation.shift_mm * MM, 0))
        is_mismatch = ratio > settings.conclusive_factor and deviation.lit_pixel_count >= settings.min_conclusive_pixels
        return unknown._replace(reason=f"its cap {description} than that of {hole.name}", is_mismatch=is_mismatch)

    def _find_worst_deviation(self, deviation: CapDeviation) -> tuple[float, str]:
        """Return the largest ratio of a deviation to its tolerance, and that deviation's description."""
        settings = self._settings
        taught_cap = self._taught_cap
        albedo_description = "is darker" if deviation.log_albedo < 0 else "is lighter"
        checks = [
            (abs(deviation.log_albedo), settings.max_log_albedo, taught_cap.typical_log_albedo, albedo_description),
            (deviation.pattern, settings.max_pattern, taught_cap.typical_pattern, "has another pattern"),
            (deviation.shape_mm, settings.max_shape_mm, taught_cap.typical_shape_mm, "has another shape"),
        ]
        return max(
            (value / max(tolerance, settings.noise_factor * typical_value), description)
            for value, tolerance, typical_value, description in checks
        )
