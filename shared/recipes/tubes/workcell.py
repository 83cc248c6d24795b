"""A cell that works on tubes."""

from typing import cast, override

from ...errors import InputError
from ...tubes.model import RackCellModel
from ...tubes.setup import TubeSetup
from ..workcell import Workcell


class TubeWorkcell(Workcell):
    """A `Workcell` whose setup has tubes and a rack."""

    @property
    def tube_setup(self) -> TubeSetup:
        if not isinstance(self.setup, TubeSetup):
            raise InputError("This command works on tubes; use scene=tubes")
        return self.setup

    @override
    def build_model(self) -> RackCellModel:
        return cast(RackCellModel, super().build_model())
