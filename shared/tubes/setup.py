"""The settings of a cell that handles tubes."""

from pathlib import Path
from typing import Any, ClassVar, override

from ..cell import Setup
from .objects import Labware


class TubeSetup(Setup):
    """A cell, with the tube types and the rack that it handles."""

    # `max_covered` only affects pasting, so changing it must not invalidate captures.
    _UNRECORDED_FIELDS: ClassVar[dict[str, Any]] = Setup._UNRECORDED_FIELDS | {
        "objects": {"tubes": {"__all__": {"max_covered"}}}
    }

    objects: Labware
    """The tube types and their rack."""

    @override
    def _list_files(self) -> list[Path | None]:
        return [*super()._list_files(), self.objects.rack.mesh, *(tube.mesh for tube in self.objects.tubes.values())]
