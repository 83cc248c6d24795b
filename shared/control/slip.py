"""Visual detection of an object's slipping in the hand, which the gripper cannot sense."""

import numpy as np

from ..cell import Capture, HeldObject
from ..cell.held_object import TargetNotFoundError
from ..cell.recording import HeldObjectRecord
from ..errors import CellError
from ..geometry.transforms import compute_rotation_angle
from ..runtime.settings import MM
from .settings import SlipSettings


class SlipDetector:
    """Compares the position of one object in one hand across the views of a handover.

    `position_uncertainty` is how far the scanner and the arm may disagree about a position, in metres.
    `missed_view_count` counts the latest views that did not show the target, and so could not confirm the grasp.
    """

    def __init__(self, held_object: HeldObject, settings: SlipSettings, *, position_uncertainty: float) -> None:
        self.missed_view_count = 0
        self._held_object = held_object
        self._settings = settings
        self._position_uncertainty = position_uncertainty
        self._offsets: list[np.ndarray] = []
        self._hand_poses: list[np.ndarray] = []

    def check_view(self, capture: Capture, held: HeldObjectRecord, T_base_cam: np.ndarray) -> None:
        """Add a view. Raises `CellError` if the object has moved in the hand, or too many views have missed it."""
        try:
            offset = self._held_object.measure_offset(capture, held, T_base_cam)
        except TargetNotFoundError as reason:
            self._count_missed_view(held, reason)
            return
        T_base_hand = np.array(held.T_base_hand)
        if self._offsets:
            self._check_displacement(held, offset, T_base_hand)
        self.missed_view_count = 0
        self._offsets.append(offset)
        self._hand_poses.append(T_base_hand)

    def _count_missed_view(self, held: HeldObjectRecord, reason: TargetNotFoundError) -> None:
        self.missed_view_count += 1
        if self.missed_view_count > self._settings.max_missed_views:
            raise CellError(
                f"The {held.name} {self._held_object.target_name} is not where the {held.arm} hand should have it: "
                f"{reason}. If the {self._held_object.name} has slipped, run the same command; else check the "
                "calibration, objects= and robot.cap_rise_mm"
            ) from None

    def _check_displacement(self, held: HeldObjectRecord, offset: np.ndarray, T_base_hand: np.ndarray) -> None:
        displacements = np.linalg.norm(np.array(self._offsets) - offset, axis=1)
        # A calibration error is fixed in the base frame, so it rotates in the hand frame as the hand rotates.
        hand_rotations = compute_rotation_angle(np.linalg.inv(T_base_hand) @ self._hand_poses)
        limits = self._settings.tolerance_mm * MM + 2 * self._position_uncertainty * np.sin(hand_rotations / 2)
        if np.any(displacements > limits):
            slip = displacements[(displacements - limits).argmax()]
            raise CellError(
                f"The {held.name} {self._held_object.name} has slipped by {slip / MM:.0f} mm in the {held.arm} hand; "
                "run the same command to hand it over again. If it has not moved, raise "
                f"collect.slip.tolerance_mm={self._settings.tolerance_mm:g}"
            )
