"""Where the cap of each tube type can be in a rack: the height of its top, and its offset from its hole."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from ...runtime.settings import MM
from ..objects import Labware, Tube
from ..settings import RackReadingSettings
from .rack_view import RackView

EDGE_MARGIN_MM = 0.7  # of a cap's radius, where depth is unreliable
TILT_SAFETY_FACTOR = 1.5
POSITION_TOLERANCE = 1.5 * MM
HEIGHT_OFFSET_STEP = MM / 4
HEIGHT_OFFSET_PENALTY = 60  # the fraction of the score that is lost for each metre of offset
HEIGHT_SAMPLE_STRIDE = 4


class CapModel(NamedTuple):
    """The expected cap of one tube type. Lengths are in metres."""

    type_name: str
    class_name: str
    """The detector's class, which types with the same cap share."""
    tube: Tube
    top_height: float
    max_offset: float
    """How far the cap's centre may lie from its hole's when the tube tilts."""

    @property
    def reliable_radius_mm(self) -> float:
        """The radius of the top without its edge."""
        return self.tube.cap.diameter_mm / 2 - EDGE_MARGIN_MM

    @property
    def recess_depth(self) -> float:
        """The depth of the recess in the top, or 0 if it has none."""
        return self.tube.cap.recess_depth_mm * MM if self.tube.cap.recess_diameter_mm else 0

    def compute_coverage(self, mask: np.ndarray) -> np.ndarray:
        """For a cap centred on each 1 mm cell, return the fraction of its top that lies in `mask`."""
        half_size = int(self.tube.cap.diameter_mm / 2)
        radii_mm = np.hypot(*np.indices((2 * half_size + 1,) * 2) - half_size)
        disc = (radii_mm <= self.reliable_radius_mm).astype(np.float32)
        return cv2.filter2D(mask.astype(np.float32), -1, disc / disc.sum(), borderType=cv2.BORDER_CONSTANT)


def build_cap_models(
    view: RackView, labware: Labware, merged_classes: Mapping[str, str], settings: RackReadingSettings
) -> list[CapModel]:
    """Return a model for each tube type, tallest first, with the heights corrected to fit the scan.

    `merged_classes` maps each type that shares its cap with another to the detector's class.
    """
    rack = view.rack
    rack_height = rack.size[2]
    floor_height = float(np.median(rack.holes[:, 2]))
    models = []
    for type_name, tube in labware.tubes.items():
        top_height = floor_height + tube.length_mm * MM
        if tube.cap.diameter_mm * MM > rack.opening:  # a short tube then hangs by its cap
            top_height = max(top_height, rack_height + tube.cap.height_mm * MM)
        gap = rack.opening - tube.diameter_mm * MM
        leverage = 0.5 + (top_height - rack_height) / (rack_height - floor_height)
        max_offset = min(TILT_SAFETY_FACTOR * gap * leverage + POSITION_TOLERANCE, rack.opening / 2 + MM)
        models.append(CapModel(type_name, merged_classes.get(type_name, type_name), tube, top_height, max_offset))
    offset = _estimate_height_offset(view, np.array([model.top_height for model in models]), settings)
    models = [model._replace(top_height=model.top_height + offset) for model in models]
    return sorted(models, key=lambda model: -model.top_height)


def _estimate_height_offset(view: RackView, nominal_heights: np.ndarray, settings: RackReadingSettings) -> float:
    """Return the common offset of the measured cap tops from `nominal_heights`, preferring a small one."""
    tolerance = settings.height_tolerance_mm * MM
    heights = view.points[view.level_mask][:, 2]
    heights = heights[heights > view.rack.size[2] + tolerance][::HEIGHT_SAMPLE_STRIDE]
    if not len(heights):
        return 0
    max_offset = settings.max_height_offset_mm * MM
    offsets = np.arange(-max_offset, max_offset, HEIGHT_OFFSET_STEP)
    residuals = np.abs(heights - offsets[:, None, None] - nominal_heights[:, None]).min(axis=1)
    scores = np.maximum(tolerance - residuals, 0).sum(axis=1) * (1 - HEIGHT_OFFSET_PENALTY * np.abs(offsets))
    return offsets[scores.argmax()]
