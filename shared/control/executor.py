"""The only code that moves a robot. It checks each path from the measured joint angles just before executing it."""

from collections.abc import Callable, Sequence

import numpy as np

from ..cell import Robot
from ..cell.setup import RobotSettings
from ..errors import CellError
from ..planning.cartesian import PlannedMove
from ..planning.collision import CollisionChecker
from ..planning.paths import find_escape_path, find_path


class MotionExecutor:
    """Executes collision-checked paths, and sums their duration at top speed in `motion_seconds`.

    `rng` drives the search for detours. `approve` receives the first path before it is executed, and raises to forbid
    it. Every move raises `CellError` if its path is blocked or the robot stops short of the goal.
    """

    def __init__(
        self, robot: Robot, settings: RobotSettings, *, rng: np.random.Generator, approve: Callable[[np.ndarray], None]
    ) -> None:
        self.motion_seconds = 0.0
        self._robot = robot
        self._settings = settings
        self._rng = rng
        self._approve = approve
        self._is_approved = False

    def move_to_valid_configuration(self, checker: CollisionChecker) -> None:
        """Move to a nearby valid configuration if the measured one violates `checker`'s margins.

        The manufacturer's home pose does, and so may the pose at which a fault stopped the robot. Raises
        `PlanningError` if no valid configuration is reachable.
        """
        joints = self._robot.joints()
        if not checker.is_free(joints):
            path, relaxed_checker = find_escape_path(checker, joints, self._rng)
            self._execute_path(joints, path, relaxed_checker)

    def move_to(
        self, goal: np.ndarray, checker: CollisionChecker, planned_path: np.ndarray | None = None
    ) -> np.ndarray:
        """Move to `goal` (arms, joints), and return the measured joint angles.

        It follows `planned_path` if the robot is at its start, and otherwise plans a new path.
        """
        joints = self._robot.joints()
        if _compute_max_error_deg(goal, joints) < self._settings.standstill_tolerance_deg:
            return joints
        if planned_path is None or not self._is_at(planned_path[0], joints):
            planned_path = find_path(checker, joints, goal, self._rng)
        return self._execute_path(joints, planned_path, checker)

    def follow_path(self, path: np.ndarray, checker: CollisionChecker) -> np.ndarray:
        """Follow exactly `path`, which must start where the robot is, and return the measured joint angles."""
        return self._execute_path(self._robot.joints(), path, checker)

    def execute_moves(self, moves: Sequence[PlannedMove]) -> None:
        """Follow the path of each move in order."""
        for move in moves:
            self.follow_path(move.path, move.checker)

    def _is_at(self, waypoint: np.ndarray, joints: np.ndarray) -> bool:
        return _compute_max_error_deg(waypoint, joints) <= self._settings.arrival_tolerance_deg

    def _execute_path(self, joints: np.ndarray, path: np.ndarray, checker: CollisionChecker) -> np.ndarray:
        if not self._is_approved:
            self._approve(path)
            self._is_approved = True
            joints = self._robot.joints()  # the operator may have moved the robot in the meantime
        full_path = np.array([joints, *path])
        if not self._is_at(path[0], joints) or not checker.is_path_free(full_path):
            raise CellError("The path is not free from the measured joint angles; run the same command to replan it")
        self._robot.follow(path)
        self.motion_seconds += float(checker.estimate_seconds(full_path[:-1], full_path[1:]).sum())
        final_joints = self._robot.joints()
        if not self._is_at(path[-1], final_joints):
            raise CellError(
                f"The robot stopped {_compute_max_error_deg(path[-1], final_joints):.1f}° short of its goal, over "
                f"robot.arrival_tolerance_deg={self._settings.arrival_tolerance_deg:g}; run the same command to resume"
            )
        return final_joints


def _compute_max_error_deg(goal: np.ndarray, joints: np.ndarray) -> float:
    return float(np.degrees(np.abs(goal - joints).max()))
