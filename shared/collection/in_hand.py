"""Capturing held objects along a planned route, with one object in every hand."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ..cell import Capture, HeldObject, Setup
from ..cell.recording import CaptureMetadata
from ..control.session import CellSession
from ..control.settings import SlipSettings
from ..control.slip import SlipDetector
from ..planning.collision import CollisionChecker
from ..planning.plan import ViewPlan
from ..planning.scenes import make_holding_scene
from ..runtime.settings import MM


class _PendingView(NamedTuple):
    """A view whose grasps are not confirmed yet. One with no `stem` only serves to confirm earlier views."""

    stem: str | None
    capture: Capture
    metadata: CaptureMetadata


class InHandCapturer:
    """Captures each frame of `plan`. A view is stored once it, or a later one, shows that no object has slipped."""

    def __init__(
        self, session: CellSession, plan: ViewPlan, held_object: HeldObject, slip_settings: SlipSettings
    ) -> None:
        self._session = session
        self._plan = plan
        self._held_object = held_object
        self._slip_settings = slip_settings
        self._checker = CollisionChecker(make_holding_scene(session.model, held_object, plan.clearance))

    def capture_class(self, class_name: str, advance_progress: Callable[[int], None]) -> None:
        """Have objects of `class_name` handed over, capture the frames that are missing, and hand the objects back.

        Raises `CellError` if an object is dropped or slips. No view that was taken after that is stored.
        """
        session = self._session
        stems = [f"{class_name}-{index:04d}" for index in range(len(self._plan.frames))]
        missing_stems = {index: stems[index] for index in session.find_missing_indices(stems)}
        advance_progress(len(stems) - len(missing_stems))
        if not missing_stems:
            return
        session.executor.move_to(self._plan.frames[0], session.empty_hand_checker)
        for arm, gripper in session.cell.grippers.items():
            gripper.open()
            session.cell.operator.hand_over(arm, class_name, gripper)
        self._require_objects(class_name)
        self._capture_frames(class_name, missing_stems, advance_progress)
        session.executor.move_to(self._plan.frames[0], self._checker, self._plan.legs[-1])
        session.empty_hands()

    def _capture_frames(self, class_name: str, stems: dict[int, str], advance_progress: Callable[[int], None]) -> None:
        """Capture the frames at the keys of `stems`, and then further frames until all of them are confirmed."""
        frame_count = len(self._plan.frames)
        handover = stems[min(stems)]
        uncertainty = _estimate_position_uncertainty(self._session.setup, self._plan.clearance)
        detectors = [
            SlipDetector(self._held_object, self._slip_settings, position_uncertainty=uncertainty)
            for _ in self._session.cell.grippers
        ]
        pending = deque[_PendingView]()

        def capture_and_store_confirmed(index: int, stem: str | None) -> None:
            pending.append(_PendingView(stem, *self._capture_frame(index, class_name, handover, detectors)))
            while len(pending) > max(detector.missed_view_count for detector in detectors):
                view = pending.popleft()
                if view.stem:
                    self._session.store_capture(view.stem, view.capture, view.metadata)
                    advance_progress(1)

        for index, stem in stems.items():
            capture_and_store_confirmed(index, stem)
        for index in range(frame_count + self._slip_settings.max_missed_views):
            if not pending:
                break
            capture_and_store_confirmed(index % frame_count, None)

    def _capture_frame(
        self, index: int, class_name: str, handover: str, detectors: list[SlipDetector]
    ) -> tuple[Capture, CaptureMetadata]:
        session = self._session
        joints = session.executor.move_to(self._plan.frames[index], self._checker, self._plan.legs[index - 1])
        capture = session.capture_scan()
        self._require_objects(class_name)
        records = [
            self._held_object.make_record(
                class_name, arm=chain.name, handover=handover, T_base_hand=chain.compute_hand_pose(arm_joints)
            )
            for chain, arm_joints in zip(session.model.chains, joints, strict=True)
        ]
        for detector, record in zip(detectors, records, strict=True):
            detector.check_view(capture, record, session.cell.calibration.T_base_cam)
        return capture, session.make_metadata(joints, kind="in-hand", held=records)

    def _require_objects(self, class_name: str) -> None:
        for arm in self._session.cell.grippers:
            self._session.require_holding(arm, f"its {class_name} {self._held_object.name}")


def _estimate_position_uncertainty(setup: Setup, clearance: float) -> float:
    """Return how far the scanner and an arm may disagree about a position, in metres.

    Where the arms' mounts were not calibrated, the only known bound is one arm's half of the planner's `clearance`.
    """
    if setup.measured and setup.measured.mounts:
        return (1 + 2 * setup.measured.held_out_mm) * MM
    return clearance / 2
