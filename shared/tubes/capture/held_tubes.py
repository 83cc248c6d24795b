"""Tubes as the `HeldObject` that the planner and the capturer take."""

import numpy as np

from ...cell import Capture, HeldObject
from ...cell.held_object import TargetNotFoundError
from ...cell.recording import HeldObjectRecord
from ...cutouts.record import RejectedError
from ...geometry.shapes import make_prism_corners
from ...runtime.settings import MM
from ..cutouts.cap_alignment import CapView, centre_view
from ..setup import TubeSetup


def make_held_tubes(setup: TubeSetup) -> HeldObject:
    """Describe all tube types of `setup` as one held object, whose target is the cap."""
    tubes = setup.objects.tubes
    cap_rise = setup.robot.cap_rise_mm * MM
    position_tolerance = setup.robot.handover_tolerance_mm * MM
    tilt_tolerance = np.radians(setup.robot.handover_tolerance_deg)

    # A tilt about the hand frame displaces each end sideways, in proportion to its distance from that frame.
    top = cap_rise + max(tube.cap.height_mm for tube in tubes.values()) * MM + position_tolerance
    cap_radius = max(tube.cap.diameter_mm for tube in tubes.values()) * MM / 2
    cap_hull = make_prism_corners(
        cap_radius + position_tolerance + top * tilt_tolerance, cap_rise - position_tolerance, top
    )
    body_length_mm = max(tube.length_mm - tube.cap.height_mm for tube in tubes.values())
    bottom = cap_rise - body_length_mm * MM - position_tolerance
    body_radius = max(tube.diameter_mm for tube in tubes.values()) * MM / 2
    bottom_face = make_prism_corners(body_radius - bottom * tilt_tolerance, bottom, bottom)

    return HeldObject(
        name="tube",
        target_name="cap",
        hull=np.vstack([cap_hull, bottom_face]),
        target_hull=cap_hull,
        target_offset=cap_rise,
        overhang_mm=body_length_mm - setup.robot.cap_rise_mm,
        standing_heights=[tube.length_mm * MM for tube in tubes.values()],
        class_dimensions={
            name: {
                "cap_rise": cap_rise,
                "cap_diameter": tube.cap.diameter_mm * MM,
                "cap_height": tube.cap.height_mm * MM,
                "length": tube.length_mm * MM,
                "diameter": tube.diameter_mm * MM,
                "clear": tube.clear,
            }
            for name, tube in tubes.items()
        },
        measure_offset=_measure_cap_offset,
    )


def _measure_cap_offset(capture: Capture, held: HeldObjectRecord, T_base_cam: np.ndarray) -> np.ndarray:
    view = CapView.from_capture(capture, held, T_base_cam)
    try:
        return centre_view(view).T_hand_cam[:3, 3] - view.T_hand_cam[:3, 3]
    except RejectedError as error:
        raise TargetNotFoundError(str(error)) from error
