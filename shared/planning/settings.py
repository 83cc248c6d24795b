"""The settings of the `plan` stage."""

from typing import Annotated, Literal

from pydantic import Field

from ..runtime.settings import Positive, Settings


class PlanSettings(Settings):
    """Which views of a held object to plan, and how far the robot keeps from obstacles."""

    captures: Annotated[int, Field(ge=1, le=5000)] = 20
    """The number of frames for each class. Each frame shows one object in every hand."""
    views: Literal["rack", "even"] = "rack"
    """`rack` covers the views that a rack in the work area will show. `even` spreads them over the whole grid, as in
    the paper."""
    theta_deg: Annotated[float, Field(ge=0, le=90)] = 30
    """θ, the largest tilt of the held object from upright, in degrees."""
    omega_deg: Annotated[float, Field(ge=5, le=360)] = 60
    """ω, the step between grasps about the object's axis, in degrees."""
    grid_mm: Annotated[float, Field(ge=10)] = 100
    """The spacing of the grid of positions, in millimetres. An arm may have up to 2 million candidate poses."""
    heights_mm: Annotated[list[Positive], Field(min_length=1, max_length=100)] | None = None
    """The heights of the hand above the table, in millimetres. If unset, it is 110, or more for long objects."""
    clearance_mm: Annotated[float, Field(ge=5, le=100)] = 12
    """The distance kept from the other arm and the surroundings, in millimetres, and half of it from the torso. It must
    exceed the sum of both arms' mounting errors, plus the 4 mm between the checked configurations of a path."""
