"""The settings of the `collect` stage."""

from typing import Annotated

from pydantic import Field

from ...control.settings import SlipSettings
from ...runtime.settings import Settings


class CollectSettings(Settings):
    """What to capture besides the planned frames, and when to stop for a slipped tube."""

    racks: Annotated[int, Field(ge=0, le=500)] = 15
    """The number of poses in which the empty rack is captured. The empty table is always scanned once."""
    slip: SlipSettings = SlipSettings()
    """The thresholds of slip detection. An interrupted run can be resumed with other values."""
