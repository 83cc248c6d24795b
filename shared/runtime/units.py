"""The length units that users' files may be in."""

from typing import Literal

LengthUnit = Literal["mm", "cm", "m", "in"]
METRES_PER_UNIT: dict[LengthUnit, float] = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254}
