"""The planner's model of a cell that has a rack."""

from typing import NamedTuple, Protocol

import numpy as np

from ..planning.model import CellModel


class RackLayout(NamedTuple):
    """A rack's geometry, in metres.

    `holes` (N, 3) are the centres of the holes' floors in the rack frame, `opening` is the width of the narrowest hole,
    and `size` is the rack's length, width and height.
    """

    holes: np.ndarray
    opening: float
    size: np.ndarray


class RackCellModel(CellModel, Protocol):
    """A `CellModel` that also knows the rack."""

    def get_rack_layout(self) -> RackLayout:
        """Return the rack's geometry, whether its dimensions or a mesh describe it."""
        ...
