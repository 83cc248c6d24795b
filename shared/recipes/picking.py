"""The keys that `inhand pick` has in every scene."""

from typing import Annotated

from pydantic import Field

from ..planning.settings import PlanSettings
from .model_keys import DeviceKey, Weights
from .task import CommandTask
from .workcell import Workcell


class PickTask(CommandTask):
    """The base class of a scene's `pick`."""

    writes_in_place = True  # so that an interruption keeps the record of what was done

    weights: Weights
    trials: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Continue with further racks or bins until this many objects have been attempted."""
    plan: PlanSettings = PlanSettings()
    """Motion planning, of which `plan.clearance_mm` applies here."""
    device: DeviceKey = None
    workcell: Workcell
