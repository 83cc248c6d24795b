"""Scanning the rack in a cell, and pushing it for a second scan where holes are hidden."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...cell import Capture
from ...control.session import CellSession
from ...cutouts.record import RejectedError
from ...errors import CellError, PlanningError
from ...runtime.rng import derive_rng
from ...runtime.settings import MM
from ..capture.pushes import FilledRackPushPlanner
from ..setup import TubeSetup
from .rack_reader import RackReader
from .rack_state import RackState

MIN_REACHABILITY = 0.3
PUSH_HEIGHT_MARGIN = 5 * MM  # above the tallest taught tube

# Takes a rack's state and positions (N, 2) to which it could be pushed, and says how well the arms reach it at each.
type ReachabilityFunction = Callable[[RackState, np.ndarray], np.ndarray]


class RackScanner:
    """Scans and reads the rack in a session's cell."""

    last_capture: Capture
    """The most recent scan."""

    def __init__(self, session: CellSession[TubeSetup], reader: RackReader, *, seed: int) -> None:
        self._session = session
        self._reader = reader
        self._rng = derive_rng(seed, "second look")
        max_tube_length = max(tube.length_mm for tube in reader.setup.objects.tubes.values()) * MM
        self._max_load_height = float(reader.rack.holes[:, 2].max()) + max_tube_length + PUSH_HEIGHT_MARGIN

    def scan_rack(self, earlier: RackState | None = None) -> RackState:
        """Read one scan without moving the robot. Holes keep the labels that they had in `earlier`.

        Raises `CellError` if the rack cannot be located.
        """
        self.last_capture = self._session.capture_scan()
        try:
            return self._reader.read_capture(self.last_capture, self._session.cell.calibration, earlier)
        except RejectedError as reason:
            raise CellError(f"The rack cannot be read: {reason}. Check it, and run the same command") from None

    def scan_and_resolve(self, compute_reachability: ReachabilityFunction | None = None) -> RackState:
        """Call `scan_rack`, and then `resolve_unknown_holes`."""
        return self.resolve_unknown_holes(self.scan_rack(), compute_reachability)

    def resolve_unknown_holes(
        self, rack_state: RackState, compute_reachability: ReachabilityFunction | None = None
    ) -> RackState:
        """If another view could resolve a hole, push the rack towards the camera and merge a new scan.

        With `compute_reachability`, the rack goes only where the arms can then work on it: no push brings it back from
        against the robot.
        """
        if all(hole.state != "unknown" or hole.is_mismatch for hole in rack_state.holes):
            return rack_state
        rack_position = rack_state.T_base_rack[:2, 3]
        camera_position = self._session.cell.calibration.T_base_cam[:2, 3]

        def score_goals(goals: np.ndarray) -> np.ndarray:
            scores = np.linalg.norm(goals - rack_position, axis=1) - np.linalg.norm(goals - camera_position, axis=1)
            if compute_reachability is None:
                return scores
            return np.where(compute_reachability(rack_state, goals) > MIN_REACHABILITY, scores, -np.inf)

        return self.push_and_rescan(rack_state, score_goals)

    def push_and_rescan(self, rack_state: RackState, score_goals: Callable[[np.ndarray], np.ndarray]) -> RackState:
        """Push the rack to the goal position that `score_goals` ranks highest, and merge a new scan.

        Returns `rack_state` itself if no push is possible, or if a tube is taller than the push was planned for.
        """
        if any(hole.top is not None and hole.top[2] > self._max_load_height for hole in rack_state.holes):
            return rack_state
        try:
            moves = self._push_planner.plan_best_push(rack_state.T_base_rack, score_goals, self._rng)
        except PlanningError:
            return rack_state
        for gripper in self._session.cell.grippers.values():
            gripper.close()
        self._session.executor.execute_moves(moves)
        return self.merge_states(self.scan_rack(rack_state), rack_state)

    def merge_states(self, current: RackState, earlier: RackState) -> RackState:
        """Call `RackState.merge_earlier` with the reader's height tolerance."""
        return current.merge_earlier(earlier, height_tolerance=self._reader.settings.reading.height_tolerance_mm * MM)

    @cached_property
    def _push_planner(self) -> FilledRackPushPlanner:
        session = self._session
        return FilledRackPushPlanner(session.model, session.setup, session.clearance, self._rng, self._max_load_height)
