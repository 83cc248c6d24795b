"""The metadata of a capture that shows the rack."""

from typing import Any, Literal

import numpy as np

from ...cell.recording import CaptureMetadata
from ...control.session import CellSession
from ..setup import TubeSetup


def make_rack_metadata(
    session: CellSession[TubeSetup], joints: np.ndarray, kind: Literal["rack", "filled"], **fields: Any
) -> CaptureMetadata:
    """Describe the cell at `joints`, with the work area and the rack's nominal geometry, which `fields` override."""
    rack = session.setup.objects.rack
    defaults = {
        "rack_size": np.divide(rack.size_mm, 1000).tolist(),
        "rack_holes": rack.hole_centres,
        "work_area": session.setup.work_area.bounds.tolist(),
    }
    return session.make_metadata(joints, kind=kind, **(defaults | fields))
