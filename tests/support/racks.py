"""Ground truth for filled racks in the twin, and a detector that reports it."""

from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.learning.detector import Detection
from inhand.shared.tubes.cutouts.appearance.fitting import fit_reference
from inhand.shared.tubes.pattern import RackPattern

MIN_VISIBLE_FRACTION = 0.15
ORACLE_SCORE = 0.9


def fill_twin_rack(twin, type_names, T_base_rack=None):
    """Fill the twin's rack with a type name or None for each hole, and move it to `T_base_rack` if given."""
    twin.cell.operator.fill_rack(RackPattern(twin.world.rack.holes[:, :2], type_names), Path())
    if T_base_rack is not None:
        twin.world.T_base_rack = T_base_rack


def get_true_hole_types(world, T_base_rack):
    """Return the type name or None for each hole, for a rack pose that may be a half turn from the true one."""
    foot_positions = np.reshape([tube.T_holder_tube[:3, 3] for tube in world.racked_tubes], (-1, 3))
    foot_positions = transform_points(np.linalg.inv(T_base_rack) @ world.T_base_rack, foot_positions)
    type_names = [None] * len(world.rack.holes)
    for tube, position in zip(world.racked_tubes, foot_positions, strict=True):
        type_names[np.linalg.norm(world.rack.holes[:, :2] - position[:2], axis=1).argmin()] = tube.shape.name
    return type_names


def count_hole_outcomes(rack_state, true_types):
    """Count the holes that were read `right`, `wrong` or as `unknown`."""
    counts = Counter()
    for hole, true_type in zip(rack_state.holes, true_types, strict=True):
        if hole.state == "unknown":
            counts["unknown"] += 1
        else:
            counts["right" if hole.name == true_type else "wrong"] += 1
    return counts


@cache
def fit_preset_reference(cutout_directory):
    """Fit a reference to cut-outs of `objects=tubes`. It serves `shared_cap` too, whose extra type has a purple cap."""
    reference = fit_reference(cutout_directory, read_cutouts(cutout_directory)[0])
    return reference.model_copy(update={"caps": reference.caps | {"purple_short": reference.caps["purple"]}})


class OracleCapDetector:
    """A `Detector` for the types of `labware` that reports the true boxes of the twin's last capture.

    `classes_by_type` maps each type that it detects to the class that it reports. Edit it to simulate errors.
    """

    def __init__(self, twin, labware, reference=None, *, min_visible_fraction=MIN_VISIBLE_FRACTION):
        self._twin = twin
        self._min_visible_fraction = min_visible_fraction
        merged_classes = labware.shared_cap_classes
        attachments = reference.to_attachment() if reference else {}
        self.metadata = SimpleNamespace(merge=merged_classes, attachments=attachments)
        self.classes_by_type = {name: merged_classes.get(name, name) for name in labware.tubes}
        self.names = sorted(set(self.classes_by_type.values()))

    def detect(self, image, *, min_score):
        return [
            Detection(self.classes_by_type[cap.name], cap.box, ORACLE_SCORE)
            for cap in self._twin.scanner.compute_true_labels()
            if cap.name in self.classes_by_type and cap.visible_fraction >= self._min_visible_fraction
        ]
