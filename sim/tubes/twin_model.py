"""The planner's model of a cell that has a rack."""

import numpy as np

from ...shared.tubes.model import RackLayout
from ...shared.tubes.setup import TubeSetup
from ..model.twin_model import TwinModel
from .shapes import RackShape


class TubeTwinModel(TwinModel):
    """A `RackCellModel`: a `TwinModel` that also knows the rack's holes."""

    def __init__(self, setup: TubeSetup) -> None:
        super().__init__(setup)
        self._rack = setup.objects.rack

    def get_rack_layout(self) -> RackLayout:
        """Return the rack's holes and size, from its mesh or its dimensions."""
        shape = RackShape.from_settings(self._rack)
        return RackLayout(shape.holes, shape.opening, np.array(shape.mesh.extents))
