"""The description of what a hand holds, which is all that planning, control and collection know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .capture import Capture
from .recording import HeldObjectRecord

OffsetMeasurement = Callable[[Capture, HeldObjectRecord, np.ndarray], np.ndarray]


class TargetNotFoundError(Exception):
    """A capture does not show the held object's target. The message gives the reason."""


@dataclass(frozen=True, kw_only=True)
class HeldObject:
    """A rigid object in a hand. Its geometry encloses all of its classes, so that one route serves them all.

    The *target* is the region that the camera must see and the projector must light. Points are in the hand frame, in
    metres, and the object's axis is that frame's z axis.
    """

    name: str
    """The noun for the object in messages, such as "tube"."""
    target_name: str
    """The noun for its target, such as "cap"."""
    hull: np.ndarray
    """Points (N, 3) whose convex hull encloses the object wherever a handover may leave it."""
    target_hull: np.ndarray
    """Points (N, 3) whose convex hull encloses the target likewise."""
    target_offset: float
    """The distance along the axis from the hand frame to the target, in metres."""
    overhang_mm: float
    """How far the object extends below the hand frame, which limits how low the hand can go."""
    standing_heights: Sequence[float]
    """For each class, the height of the target in metres when the object stands on the table."""
    class_dimensions: Mapping[str, Mapping[str, Any]]
    """For each class name, the nominal dimensions that are stored in its `HeldObjectRecord`s."""
    measure_offset: OffsetMeasurement
    """Given a capture, the record of one hand and `T_base_cam`, returns the translation (3,) in the hand frame between
    the target's measured and nominal positions. Raises `TargetNotFoundError` if the capture does not show it."""

    def make_record(self, class_name: str, *, arm: str, handover: str, T_base_hand: np.ndarray) -> HeldObjectRecord:
        """Describe one object of `class_name` in the hand of `arm`, for a capture's metadata."""
        return HeldObjectRecord(
            arm=arm,
            name=class_name,
            handover=handover,
            T_base_hand=T_base_hand.tolist(),
            **self.class_dimensions[class_name],
        )
