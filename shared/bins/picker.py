"""The control loop of bin picking: scan, choose a part, plan, pick, deliver, and scan again."""

from typing import cast

import numpy as np

from ..cell.interface import BinOperator
from ..control.session import CellSession
from ..errors import CellError
from ..picking.attempt_log import AttemptLog, PickOutcome
from ..runtime.settings import MM
from .localization import LocalizedPart
from .observation import BinObservation, BinPerception
from .pick_planner import PickPlan, PickPlanner, PlanningFailure
from .settings import BinSettings

MAX_SCANS_PER_BIN = 1000
MAX_CONSECUTIVE_EMPTY_BINS = 3
MISSED_PART_RADIUS_PX = 60
FAILURE_DESCRIPTIONS = {
    "no grasp": "the hand has no room at it, or cannot span it",
    "no path": "the arm cannot carry it to its place",
}


class BinPicker:
    """Gives each part one attempt, and records it in `attempt_log`.

    If `is_supervised`, the operator's report on each pick overrides the robot's, and the operator removes failed parts.
    """

    def __init__(
        self,
        session: CellSession,
        perception: BinPerception,
        planner: PickPlanner,
        attempt_log: AttemptLog,
        *,
        settings: BinSettings,
        is_supervised: bool,
    ) -> None:
        self._session = session
        self._perception = perception
        self._planner = planner
        self._attempt_log = attempt_log
        self._settings = settings
        self._is_supervised = is_supervised
        self._operator = cast(BinOperator, session.cell.operator)
        self._abandoned_points: list[np.ndarray] = []

    def clear_bins(self) -> None:
        """Clear one bin or, if supervised, as many as it takes to complete the log.

        Raises `CellError` if a bin never becomes empty.
        """
        self._session.move_home()
        empty_bin_count = 0
        while not self._attempt_log.is_complete and empty_bin_count < MAX_CONSECUTIVE_EMPTY_BINS:
            self._operator.bring_bin()
            previous_attempt_count = len(self._attempt_log)
            self._clear_bin()
            if not self._is_supervised:
                return
            empty_bin_count = empty_bin_count + 1 if len(self._attempt_log) == previous_attempt_count else 0

    def _clear_bin(self) -> None:
        self._abandoned_points.clear()
        idle_scan_count = 0
        for _ in range(MAX_SCANS_PER_BIN):
            capture = self._session.capture_scan()
            observation = self._perception.observe_bin(capture, self._session.cell.calibration.T_base_cam)
            part, plan = self._select_pick(observation) or (None, None)
            idle_scan_count = 0 if isinstance(plan, PickPlan) else idle_scan_count + 1
            if 0 < idle_scan_count < self._settings.empty_scans:
                continue
            if part is None or plan is None:
                self._record_missed_parts(observation)
                return
            self._attempt_pick(observation, part, plan)
            if self._attempt_log.is_complete:
                return
        raise CellError(
            f"The bin is not empty after {MAX_SCANS_PER_BIN} scans; check that parts do not fall back into it"
        )

    def _select_pick(self, observation: BinObservation) -> tuple[LocalizedPart, PickPlan | PlanningFailure] | None:
        """Return the first part that has a plan, or else the first that has none, with the reason."""
        first_failure = None
        for part in observation.parts:
            if self._is_abandoned(part):
                continue
            other_parts = [other for other in observation.parts if other is not part]
            plan = self._planner.plan_pick(part, other_parts, observation.height_map)
            if isinstance(plan, PickPlan):
                return part, plan
            first_failure = first_failure or (part, plan)
        return first_failure

    def _is_abandoned(self, part: LocalizedPart) -> bool:
        max_distance = self._settings.same_part_distance_mm * MM
        distances = (np.linalg.norm(part.points[:, :2] - point[:2], axis=1).min() for point in self._abandoned_points)
        return any(distance < max_distance for distance in distances)

    def _attempt_pick(self, observation: BinObservation, part: LocalizedPart, plan: PickPlan | PlanningFailure) -> None:
        """Execute `plan` if it is one, and record the outcome."""
        point = plan.candidate.point if isinstance(plan, PickPlan) else part.center
        if not self._is_supervised:
            self._attempt_log.begin_attempt(point)
        outcome, description = (
            self._execute_plan(plan) if isinstance(plan, PickPlan) else (plan, FAILURE_DESCRIPTIONS[plan])
        )
        report = self._operator.judge(point) if self._is_supervised else None
        if report and report.result == "no part":
            self._attempt_log.stray_count += outcome == "picked"
            self._abandoned_points.append(point)
            return
        if outcome != "picked" and not report:  # an operator removes a part that failed
            self._abandoned_points.append(point)
        self._attempt_log.add_attempt(outcome, part.name, description, observation.image, part.box, report)

    def _execute_plan(self, plan: PickPlan) -> tuple[PickOutcome, str]:
        """Return the outcome, as the gripper sensed it, and its description for the report."""
        executor = self._session.executor
        gripper = next(iter(self._session.cell.grippers.values()))
        gripper.open(plan.opening)
        executor.execute_moves(plan.approach)
        gripper.close()
        was_gripped = gripper.holding()
        executor.execute_moves([plan.lift, *plan.transfer])  # a thin part may be held without being sensed
        was_carried = gripper.holding()
        gripper.open(plan.opening)
        executor.execute_moves(plan.retreat)
        if was_carried:
            return "picked", "carried"
        return "slipped", "it fell" if was_gripped else "the hand got no hold"

    def _record_missed_parts(self, observation: BinObservation) -> None:
        """The robot has finished with this bin, so what is listed here changes only the report."""
        observer = self._session.cell.observer
        if self._is_supervised:
            reports = self._operator.left_in_bin()
        else:
            reports = observer.list_untracked_parts() if observer else []
        for report in reports:
            box = (0, 0, *observation.image.shape[1::-1])
            if report.point is not None:
                pixel = observation.project_point(report.point)
                box = (*pixel - MISSED_PART_RADIUS_PX, *pixel + MISSED_PART_RADIUS_PX)
            self._attempt_log.add_missed_part(report.name, observation.image, box)
