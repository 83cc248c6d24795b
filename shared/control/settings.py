"""The settings of slip detection."""

from typing import Annotated

from pydantic import Field

from ..runtime.settings import Positive, Settings


class SlipSettings(Settings):
    """Thresholds of slip detection."""

    tolerance_mm: Positive = 2.5
    """How far the cap may appear to move in the hand between two views, in millimetres, beyond what the calibration's
    error explains. Raise it for a noisy scanner."""
    max_missed_views: Annotated[int, Field(ge=0, le=20)] = 2
    """How many consecutive views may fail to show the cap, as glare can cause, before the run stops."""
