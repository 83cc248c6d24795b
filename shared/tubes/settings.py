"""Settings of the tubes application: the `cut` stage's inputs, and the thresholds that depend on the hardware."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ..cutouts.settings import ScanCutSettings
from ..runtime.settings import NonNegative, Positive, Settings, UnitInterval

TubeSettingsGroup = Literal["cutting", "reading", "verification", "gripping", "acceptance"]


class CutSettings(ScanCutSettings):
    """Values that replace what the `cut` stage fits or measures."""

    hole_depth_mm: Positive | None = None
    """The depth of the rack's holes, in millimetres. If unset it is measured; holes whose floor no scan shows are taken
    to reach the table."""


class CapCuttingSettings(Settings):
    """When the `cut` stage rejects a view of a held cap."""

    min_measured_fraction: UnitInterval = 0.6
    """A view is rejected if less than this fraction of the cap's top has depth."""
    min_width_fraction: UnitInterval = 0.8
    """A view is rejected if the measured cap is narrower than this fraction of its nominal diameter."""
    max_occluded_fraction: UnitInterval = 0.03
    """A view is rejected if another object covers more than this fraction of the cap."""


class RackReadingSettings(Settings):
    """How depth and detections decide the state of each hole of a rack."""

    min_detection_score: UnitInterval = 0.05
    """Detections below this score are ignored. Those above it can at least make a hole unknown."""
    min_score_with_depth: UnitInterval = 0.33
    """A cap that was found in the depth is classified only if its detections' scores add up to this."""
    min_score_without_depth: UnitInterval = 0.6
    """A cap in the projector's shadow is classified only if its detection has at least this score."""
    min_height_override_ratio: UnitInterval = 0.2
    """A cap's height may select a lower-scoring class if that class has this fraction of the best score."""
    max_runner_up_ratio: UnitInterval = 0.5
    """A hole is unknown if a second class of the same height has more than this fraction of the best score."""
    height_tolerance_mm: Positive = 2.2
    """How far a measured cap's top may lie from the height of its type, in millimetres."""
    max_height_offset_mm: Positive = 5
    """The largest common error of all heights that is corrected, in millimetres, such as from the calibration or a
    wrong `floor_mm`."""
    min_top_fraction: UnitInterval = 0.15
    """A cap is found in the depth only if more than this fraction of its top is measured."""
    max_see_through_fraction: UnitInterval = 0.12
    """A cap is ruled out if the scan measures deeper points through this fraction of its top."""
    min_detectable_fraction: UnitInterval = 0.3
    """The detector is assumed to find any cap of which this fraction is visible. A hole in which a cap could be less
    visible is unknown."""
    min_untaught_area_mm2: Positive = 25
    """A level face of this area above a hole, in square millimetres, is a cap of an untaught height."""


class CapVerificationSettings(Settings):
    """How far a cap may differ from the appearance reference of its type before its hole is unknown."""

    max_log_albedo: Positive = 0.28
    """The largest difference in brightness, as the natural logarithm of a ratio of reflectances. 0.28 is a factor of
    1.32, or 14% in 8-bit levels."""
    max_pattern: Positive = 0.2
    """The largest difference in the brightness of one annulus, as the natural logarithm of a ratio. 0.2 is 22%."""
    max_shape_mm: Positive = 0.7
    """The largest difference in the height of one annulus, in millimetres."""
    noise_factor: NonNegative = 3
    """Each tolerance is at least this multiple of the taught views' own deviation, which a noisy scanner raises."""
    conclusive_factor: Annotated[float, Field(ge=1)] = 1.25
    """A difference above this multiple of its tolerance is conclusive: no other scan overrules it."""
    min_conclusive_pixels: Annotated[int, Field(ge=1)] = 40
    """A difference is conclusive only if the projector lights at least this many pixels of the cap."""


class TubeGrippingSettings(Settings):
    """How the hand grips, carries and releases a tube among its neighbours."""

    opening_margin_mm: Positive = 4
    """How much wider than a cap the fingers open, in millimetres."""
    grip_depth_mm: Positive = 9
    """How far below a cap's top the fingertips go, in millimetres. It is limited to the cap's height."""
    release_height_mm: NonNegative = 1.5
    """How far a tube falls when it is released, in millimetres."""
    clearances_mm: Annotated[tuple[Positive, ...], Field(min_length=1)] = (3, 2, 1)
    """Clearances between the hand and other tubes, in millimetres. The largest one that allows a grip is used."""
    max_brush_mm: NonNegative = 2
    """How far a cap may push a neighbour aside on its way out of or into a hole, in millimetres."""
    max_pushes: Annotated[int, Field(ge=0)] = 2
    """How often the robot may push one rack to bring its tubes within reach."""

    @field_validator("clearances_mm")
    @classmethod
    def _sort_descending(cls, clearances_mm: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(clearances_mm, reverse=True))


class AcceptanceSettings(Settings):
    """How the acceptance test matches detections to the holes of a filled rack."""

    min_score: UnitInterval = 0.5
    """Detections below this score are ignored."""
    max_distance_mm: Positive = 16
    """The largest distance from a cap's top to the centre of a box that is matched to it, in millimetres."""


class TubeSettings(Settings):
    """Thresholds to tune for a scanner, a hand or a kind of tube."""

    cutting: CapCuttingSettings = CapCuttingSettings()
    """When the `cut` stage rejects a view of a held cap."""
    reading: RackReadingSettings = RackReadingSettings()
    """How depth and detections decide the state of each hole of a rack."""
    verification: CapVerificationSettings = CapVerificationSettings()
    """How far a cap may differ from the appearance reference of its type."""
    gripping: TubeGrippingSettings = TubeGrippingSettings()
    """How the hand grips, carries and releases a tube among its neighbours."""
    acceptance: AcceptanceSettings = AcceptanceSettings()
    """How the acceptance test matches detections to holes."""

    def to_stage_inputs(self, *groups: TubeSettingsGroup) -> dict[str, Any]:
        """Return the stage inputs for the `groups` that a stage depends on.

        Defaults are left out, so that stages that were stored before these settings existed are still reused.
        """
        changed_values = self.model_dump(mode="json", include=set(groups), exclude_defaults=True)
        return {"tubes": changed_values} if changed_values else {}
