"""The protocol of an operator who handles racks."""

from pathlib import Path
from typing import Protocol, cast

from ..cell import Cell, Operator
from .pattern import RackPattern


class RackOperator(Operator, Protocol):
    """An operator who also places and fills racks, and hands tubes over with the cap above the fingers."""

    def place_rack(self) -> None:
        """Place the empty rack near the centre of the work area."""
        ...

    def fill_rack(self, pattern: RackPattern, sheet: Path) -> None:
        """Fill the rack to `pattern`, which the page `sheet` also shows, and place it anywhere in the work area."""
        ...

    def bring_rack(self, pattern: RackPattern) -> None:
        """Place a rack in the work area that holds the tubes of `pattern`, in any order."""
        ...


def get_rack_operator(cell: Cell) -> RackOperator:
    """Return the operator of a cell that was connected with a `TubeSetup`."""
    return cast("RackOperator", cell.operator)
