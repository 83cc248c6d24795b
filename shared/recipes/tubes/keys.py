"""Keys that several commands for tubes share."""

from typing import Annotated

from pydantic import Field

from ...tubes.settings import TubeSettings

TubeThresholds = Annotated[TubeSettings, Field(description="Thresholds of cutting caps, reading racks and gripping.")]
