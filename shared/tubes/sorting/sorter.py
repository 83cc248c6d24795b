"""Sorting the tubes of a rack into a pattern: scan, choose a move, plan it, execute it, and scan again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...control.session import CellSession
from ...geometry.transforms import transform_points
from ...picking.attempt_log import AttemptLog, PickOutcome
from ...runtime.settings import MM
from ..operator import get_rack_operator
from ..pattern import RackPattern
from ..setup import TubeSetup
from .move_planner import TubeMove, TubeMovePlanner
from .rack_scanner import RackScanner
from .rack_state import HoleState, RackState

MAX_SPARE_HOLES = 8
CROWDING_SCALE = 10 * MM  # the distance over which a neighbour's weight falls by a factor of e
REPORT_BOX_RADIUS_PX = 14
REPORT_DEFAULT_HEIGHT = 70 * MM  # at which a hole without a measured cap is marked


class _HolePair(NamedTuple):
    """The indices of the holes between which a tube moves."""

    source: int
    target: int


class TubeSorter:
    """Moves tubes towards `pattern`, and records each attempt. It never moves an unknown tube or fills an unknown hole.

    `max_pushes` limits how often one rack is pushed to bring its tubes within reach.
    """

    def __init__(
        self,
        session: CellSession[TubeSetup],
        scanner: RackScanner,
        planner: TubeMovePlanner,
        *,
        pattern: RackPattern,
        attempt_log: AttemptLog,
        max_pushes: int,
    ) -> None:
        self._session = session
        self._scanner = scanner
        self._planner = planner
        self._pattern = pattern
        self._attempt_log = attempt_log
        self._max_pushes = max_pushes
        self._unconfirmed_holes: set[int] = set()

    def sort_racks(self, *, repeat: bool) -> None:
        """Ask the operator for a rack and sort it.

        With `repeat`, continue with further racks until the log is complete or a rack gives no attempt.
        """
        self._session.move_home()
        operator = get_rack_operator(self._session.cell)
        while not self._attempt_log.is_complete:
            operator.bring_rack(self._pattern)
            previous_count = len(self._attempt_log)
            self._sort_rack()
            if not repeat or len(self._attempt_log) == previous_count:
                return

    def _sort_rack(self) -> None:
        """Sort the rack in the work area as far as possible."""
        rack_state = self._scanner.scan_and_resolve(self._planner.compute_reachability)
        self._unconfirmed_holes.clear()
        unplannable_pairs: set[_HolePair] = set()
        push_count = 0
        while not self._attempt_log.is_complete:
            if planned := self._plan_next_move(rack_state, unplannable_pairs):
                rack_state = self._transfer_tube(rack_state, *planned)
                if rack_state is None:  # the lost tube may lie anywhere, and obstruct any further move
                    return
            elif unplannable_pairs and push_count < self._max_pushes:  # the rack may be too far or too near
                score_goals = partial(self._planner.compute_reachability, rack_state)
                rack_state = self._scanner.push_and_rescan(rack_state, score_goals)
                unplannable_pairs.clear()
                push_count += 1
            else:
                self._log_remaining_tubes(rack_state, unplannable_pairs)
                return

    def _plan_next_move(
        self, rack_state: RackState, unplannable_pairs: set[_HolePair]
    ) -> tuple[_HolePair, TubeMove] | None:
        """Return the first candidate that has a path. Candidates that have none are added to `unplannable_pairs`."""
        for pair in self._iterate_candidate_pairs(rack_state):
            if pair in unplannable_pairs:
                continue
            if move := self._planner.plan_move(rack_state, *pair):
                return pair, move
            unplannable_pairs.add(pair)
        return None

    def _iterate_candidate_pairs(self, rack_state: RackState) -> Iterator[_HolePair]:
        """Yield moves with clearance for the fingers: first to a tube's final hole, then out of another tube's."""
        holes = rack_state.holes
        target_types = self._pattern.names
        empty_holes = [index for index, hole in enumerate(holes) if hole.state == "empty"]
        spare_holes = [
            index for index in self._find_isolated_holes(rack_state, empty_holes) if target_types[index] is None
        ]
        misplaced_holes = self._list_misplaced_holes(rack_state)
        misplaced_types = {holes[index].name for index in misplaced_holes}
        # The tallest come first, since they obstruct the others.
        sources = sorted(misplaced_holes, key=lambda index: -np.asarray(holes[index].top)[2])
        sources = [source for source in sources if self._planner.can_grip(rack_state, source)]
        direct_pairs = [
            _HolePair(source, target)
            for source in sources
            for target in empty_holes
            if target_types[target] == holes[source].name
        ]
        parking_pairs = [
            _HolePair(source, target)
            for source in sources
            if target_types[source] in misplaced_types
            for target in spare_holes
        ]
        return (pair for pair in direct_pairs + parking_pairs if self._planner.can_release(rack_state, *pair))

    def _list_misplaced_holes(self, rack_state: RackState) -> list[int]:
        return [
            index
            for index, hole in enumerate(rack_state.holes)
            if hole.state == "tube" and hole.name != self._pattern.names[index]
        ]

    def _find_isolated_holes(self, rack_state: RackState, hole_indices: list[int]) -> list[int]:
        """Return those of `hole_indices` that are furthest from all holes that are occupied or are to be filled."""
        centres = self._pattern.holes
        is_reserved = [
            hole.state != "empty" or target_type is not None
            for hole, target_type in zip(rack_state.holes, self._pattern.names, strict=True)
        ]
        distances = np.linalg.norm(centres[:, None] - centres[is_reserved], axis=2)
        crowding = np.exp(-distances / CROWDING_SCALE).sum(axis=1)
        return sorted(hole_indices, key=lambda index: crowding[index])[:MAX_SPARE_HOLES]

    def _transfer_tube(self, rack_state: RackState, pair: _HolePair, move: TubeMove) -> RackState | None:
        """Execute `move`, scan, and log the attempt. Return the rack's new state, or None if the tube was lost."""
        tube = rack_state.holes[pair.source]
        tops = np.array([tube.top, self._compute_expected_top(tube, pair.target)])
        self._attempt_log.begin_attempt(*transform_points(rack_state.T_base_rack, tops))
        failure = self._execute_move(move)
        scanned_state = self._scanner.scan_rack(rack_state)
        description = f"from {rack_state.labels[pair.source]} to {rack_state.labels[pair.target]}"
        if failure:
            self._log_attempt("slipped", scanned_state, pair.source, tube.name, f"{description}; {failure}")
            return None
        return self._confirm_arrival(rack_state, scanned_state, pair, description)

    def _execute_move(self, move: TubeMove) -> str | None:
        """Pick, place and return home. Return what went wrong, or None if the gripper held the tube throughout."""
        executor = self._session.executor
        grippers = list(self._session.cell.grippers.values())
        for gripper in grippers:
            gripper.open(move.opening)
        gripper = grippers[move.arm_index]
        executor.execute_moves(move.to_grip)
        gripper.close()
        has_gripped = gripper.holding()
        if not has_gripped:
            gripper.open(move.opening)  # the lift was checked with this opening
        executor.execute_moves(move.lift)
        is_holding = has_gripped and gripper.holding()
        if is_holding:
            executor.execute_moves(move.to_release)
            is_holding = gripper.holding()
            gripper.open(move.opening)
            executor.execute_moves([move.retreat])
        executor.move_to(move.home.path[-1], move.home.checker, move.home.path)
        if is_holding:
            return None
        return "it fell" if has_gripped else "the fingers closed on nothing"

    def _confirm_arrival(
        self, previous_state: RackState, scanned_state: RackState, pair: _HolePair, description: str
    ) -> RackState | None:
        """Log a move as a success only if a scan shows the tube at its target. Return None if one shows it is not."""
        source, target = pair
        tube = previous_state.holes[source]
        has_stayed = scanned_state.holes[source].name == tube.name
        if scanned_state.holes[target].state == "unknown" and not has_stayed:
            scanned_state = self._scanner.resolve_unknown_holes(scanned_state, self._planner.compute_reachability)
        target_hole = scanned_state.holes[target]
        if target_hole.name == tube.name:
            self._log_attempt("picked", scanned_state, target, tube.name, description)
        elif target_hole.state == "unknown" and not has_stayed:
            description += f"; that hole is unknown, since {target_hole.reason}"
            self._log_attempt("unconfirmed", scanned_state, target, tube.name, description)
            self._unconfirmed_holes.add(target)
        else:
            self._log_attempt("slipped", scanned_state, target, tube.name, f"{description}; it is not there")
            return None
        expected_holes = list(previous_state.holes)
        expected_holes[source] = HoleState("empty")
        # Without `hidden_placements`, merging two views cannot make the hole empty again.
        expected_holes[target] = target_hole._replace(
            hidden_placements=frozenset(), top=self._compute_expected_top(tube, target)
        )
        return self._scanner.merge_states(scanned_state, replace(previous_state, holes=expected_holes))

    def _compute_expected_top(self, tube: HoleState, target: int) -> np.ndarray:
        return np.append(self._pattern.holes[target], np.asarray(tube.top)[2])

    def _log_remaining_tubes(self, rack_state: RackState, unplannable_pairs: set[_HolePair]) -> None:
        """Log a failure for each tube that the pattern still needs, be it misplaced or possibly in an unknown hole."""
        holes = rack_state.holes
        unlogged_holes = [index for index in range(len(holes)) if index not in self._unconfirmed_holes]
        missing_counts = Counter(
            target_type
            for index in unlogged_holes
            if (target_type := self._pattern.names[index]) and holes[index].name != target_type
        )
        for source in self._list_misplaced_holes(rack_state):
            type_name = holes[source].name or ""
            if missing_counts[type_name] <= 0:
                continue
            missing_counts[type_name] -= 1
            label = rack_state.labels[source]
            if any(pair.source == source for pair in unplannable_pairs):
                self._log_attempt("no path", rack_state, source, type_name, f"no arm can move it from {label}")
            else:
                location = "its place" if self._planner.can_grip(rack_state, source) else label
                description = f"there is no room for the fingers at {location}"
                self._log_attempt("no grasp", rack_state, source, type_name, description)
        unknown_holes = [index for index in unlogged_holes if holes[index].state == "unknown"]
        unknown_holes.sort(key=lambda index: holes[index].top is None)
        for index in unknown_holes[: missing_counts.total()]:
            description = f"{rack_state.labels[index]} is unknown, since {holes[index].reason}"
            self._log_attempt("not seen", rack_state, index, None, description)

    def _log_attempt(
        self, outcome: PickOutcome, rack_state: RackState, hole_index: int, type_name: str | None, description: str
    ) -> None:
        """Add an attempt, with a box around `hole_index` in the last scan."""
        top = rack_state.holes[hole_index].top
        if top is None:
            top = np.append(self._pattern.holes[hole_index], REPORT_DEFAULT_HEIGHT)
        T_cam_rack = np.linalg.inv(self._session.cell.calibration.T_base_cam) @ rack_state.T_base_rack
        capture = self._scanner.last_capture
        pixel = capture.camera.project(transform_points(T_cam_rack, top))
        box = [*pixel - REPORT_BOX_RADIUS_PX, *pixel + REPORT_BOX_RADIUS_PX]
        self._attempt_log.add_attempt(outcome, type_name, description, capture.to_image(), box)
