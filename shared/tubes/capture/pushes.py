"""Planning pushes of a rack across the table with closed fingers."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, override

import numpy as np

from ...errors import PlanningError
from ...geometry.shapes import make_box_corners, make_prism_corners
from ...geometry.transforms import make_transform, transform_points
from ...planning.candidates import ArmSolver
from ...planning.cartesian import PlannedMove, make_downward_pose, plan_cartesian_paths
from ...planning.collision import CollisionChecker, PoseStatus
from ...planning.model import CellModel, ConvexSolid
from ...planning.paths import plan_round_trip
from ...planning.scenes import make_empty_hand_scene
from ...runtime.settings import MM
from ..setup import TubeSetup

# All in metres.
APPROACH_DISTANCE = 0.035  # of the fingers from the rack, before the stroke
FINGER_DEPTH = 0.016  # of the hand frame below the rack's top, which keeps the palm clear of it
TABLE_MARGIN = 0.01  # of the hand frame above the table, in addition to the clearance
LIFT_MARGIN = 0.025  # of the raised hand frame above the rack, in addition to the clearance
WORK_AREA_MARGIN = 0.01  # of the rack from the edge of the work area
DRIFT_MARGIN = 0.02  # how far the pushed rack may deviate from the stroke


class _Stroke(NamedTuple):
    """A point (3,) on a side of the rack, and a displacement (3,) perpendicular to that side, in the base frame."""

    contact: np.ndarray
    displacement: np.ndarray


class RackPushPlanner:
    """Plans pushes of the empty rack. Each starts and ends with the robot at home."""

    _stroke_sample_count = 400
    _stroke_length_range = (0.04, 0.14)
    _max_contact_offset = 0.3  # from the centre of a side, as a fraction of its length; such a push rotates the rack
    _hand_tilt = 0.0
    _retreat_distance = 0.01

    def __init__(self, model: CellModel, setup: TubeSetup, clearance: float, rng: np.random.Generator) -> None:
        self._scene = make_empty_hand_scene(model, clearance, max_opening=0.0)
        self._size = np.multiply(setup.objects.rack.size_mm, MM)
        self._height = float(self._size[2])  # including any tubes
        self._radius = float(np.hypot(*self._size[:2])) / 2
        self._solvers = [ArmSolver(self._scene, arm, rng) for arm in range(len(model.chains))]
        # With its centre within these bounds, the rack is inside the work area at any rotation.
        self._centre_bounds = setup.work_area.bounds + np.array([[1], [-1]]) * (self._radius + WORK_AREA_MARGIN)

    def plan_exploring_push(
        self, T_base_rack: np.ndarray, visited_positions: np.ndarray, rng: np.random.Generator
    ) -> list[PlannedMove]:
        """Plan one push that takes the rack far from `visited_positions` (N, 2)."""

        def score_novelty(goals: np.ndarray) -> np.ndarray:
            distances = np.linalg.norm(goals[:, None] - visited_positions, axis=2).min(axis=1)
            return distances * rng.uniform(0.5, 1, len(goals))

        return self.plan_best_push(T_base_rack, score_novelty, rng)

    def plan_best_push(
        self, T_base_rack: np.ndarray, score_goals: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> list[PlannedMove]:
        """Sample strokes, and plan the feasible one whose goal has the highest score.

        `score_goals` maps the rack's goal positions (N, 2) to scores (N,), with -inf for a forbidden goal. Raises
        `PlanningError` if no arm can execute any stroke.
        """
        strokes = [self._sample_stroke(T_base_rack, rng) for _ in range(self._stroke_sample_count)]
        goals = T_base_rack[:2, 3] + np.array([stroke.displacement[:2] for stroke in strokes])
        low, high = self._get_goal_bounds(T_base_rack)
        scores = np.where(np.all((goals >= low) & (goals <= high), axis=1), score_goals(goals), -np.inf)
        ranking = np.argsort(-scores)
        for index in ranking[scores[ranking] > -np.inf].tolist():
            for arm in rng.permutation(len(self._solvers)).tolist():
                if moves := self._plan_stroke(arm, T_base_rack, strokes[index], rng):
                    return moves
        x, y = T_base_rack[:2, 3] / MM
        raise PlanningError(
            f"No arm can push the rack at x={x:.0f}, y={y:.0f} mm; it must stand well inside cell.work_area, within "
            "reach, and be at least 25 mm tall"
        )

    def _get_goal_bounds(self, T_base_rack: np.ndarray) -> np.ndarray:
        """Return the low and the high corner (2, 2) of the region in which the rack's centre may end."""
        return self._centre_bounds

    def _make_stroke_checker(
        self, swept_rack: ConvexSolid, T_base_goal: np.ndarray, fingertip_offset: np.ndarray
    ) -> CollisionChecker:
        """Build the checker of the stroke, during which the fingertips lead the hand frame by `fingertip_offset`."""
        return CollisionChecker(replace(self._scene, pushed=[swept_rack]))

    def _make_obstacle_checker(self, obstacle: ConvexSolid) -> CollisionChecker:
        return CollisionChecker(replace(self._scene, solids=[*self._scene.solids, obstacle]))

    def _sample_stroke(self, T_base_rack: np.ndarray, rng: np.random.Generator) -> _Stroke:
        axis = rng.integers(2)
        sign = rng.choice([-1, 1])
        contact = self._size * np.append(rng.uniform(-self._max_contact_offset, self._max_contact_offset, 2), 1)
        contact[axis] = sign * self._size[axis] / 2
        contact[2] = max(contact[2] - FINGER_DEPTH, self._scene.clearance + TABLE_MARGIN)
        displacement = -sign * T_base_rack[:3, axis] * rng.uniform(*self._stroke_length_range)
        return _Stroke(transform_points(T_base_rack, contact), displacement)

    def _plan_stroke(
        self, arm: int, T_base_rack: np.ndarray, stroke: _Stroke, rng: np.random.Generator
    ) -> list[PlannedMove]:
        """Plan the moves from home, through `stroke`, and back. Returns an empty list if any is infeasible."""
        direction = stroke.displacement / np.linalg.norm(stroke.displacement)
        paths = self._plan_hand_paths(arm, stroke, direction)
        if not paths:
            return []
        descent, push, retreat, ascent = paths
        box = make_box_corners(self._size * (-0.5, -0.5, 0), (*self._size[:2] / 2, self._height))
        standing_rack = ConvexSolid("the rack", transform_points(T_base_rack, box))
        cylinder = make_prism_corners(self._radius + DRIFT_MARGIN, 0, self._height)
        cylinder = transform_points(make_transform(T_base_rack[:3, 3]), cylinder)
        swept_rack = ConvexSolid("the pushed rack", np.vstack([cylinder, cylinder + stroke.displacement]))
        fingertip_lead = self._compute_fingertip_lead(arm, push[-1], stroke.contact + stroke.displacement, direction)
        approach_checker = self._make_obstacle_checker(standing_rack)
        stroke_checker = self._make_stroke_checker(
            swept_rack, make_transform(stroke.displacement) @ T_base_rack, fingertip_lead * direction
        )
        moves = [
            PlannedMove(descent, approach_checker),
            *(PlannedMove(path, stroke_checker) for path in (push, retreat, ascent)),
        ]
        return plan_round_trip(moves, approach_checker, self._make_obstacle_checker(swept_rack), rng)

    def _plan_hand_paths(self, arm: int, stroke: _Stroke, direction: np.ndarray) -> list[np.ndarray]:
        """Plan the descent, the push, the retreat and the ascent. Returns an empty list if one is out of reach."""
        lift = np.array([0, 0, self._height - self._size[2] + FINGER_DEPTH + self._scene.clearance + LIFT_MARGIN])
        start = stroke.contact - APPROACH_DISTANCE * direction
        end = stroke.contact + stroke.displacement
        retreated = end - self._retreat_distance * direction
        positions = (start + lift, start, end, retreated, retreated + lift)
        # The fingers point down, with either of their narrow sides leading.
        for side in (1, -1):
            yaw = np.arctan2(side * direction[1], side * direction[0])
            hand_poses = [make_downward_pose(yaw, position, side * self._hand_tilt) for position in positions]
            joints, statuses = self._solvers[arm].solve(hand_poses[0][None])
            if statuses[0] != PoseStatus.KEPT:
                continue
            if paths := plan_cartesian_paths(self._scene.chains, arm, joints[0], hand_poses):
                return paths
        return []

    def _compute_fingertip_lead(
        self, arm: int, joints: np.ndarray, hand_position: np.ndarray, direction: np.ndarray
    ) -> float:
        """Return how far the fingertips extend beyond `hand_position` along `direction`, in metres."""
        T_base_last = self._scene.chains[arm].compute_joint_poses(joints[arm][None])[0, -1]
        points = np.vstack([solid.points for solid in self._scene.solids if solid.finger and solid.arm == arm])
        return float(((transform_points(T_base_last, points) - hand_position) @ direction).max())


class FilledRackPushPlanner(RackPushPlanner):
    """Plans pushes of a rack whose tubes reach `height` metres above the table."""

    _stroke_sample_count = 80
    _stroke_length_range = (0.04, 0.26)
    _max_contact_offset = 0.0  # a rotation would swing the tubes into the hand
    _hand_tilt = np.radians(35)  # upright, the palm would hit the tubes
    _retreat_distance = APPROACH_DISTANCE

    def __init__(
        self, model: CellModel, setup: TubeSetup, clearance: float, rng: np.random.Generator, height: float
    ) -> None:
        super().__init__(model, setup, clearance, rng)
        self._height = height

    @override
    def _get_goal_bounds(self, T_base_rack: np.ndarray) -> np.ndarray:
        """The rack hardly rotates, so only its present footprint must stay inside the work area."""
        low, high = self._centre_bounds
        position = T_base_rack[:2, 3]
        extra_range = self._radius - np.abs(T_base_rack[:2, :2]) @ self._size[:2] / 2
        return np.array([np.minimum(low - extra_range, position), np.maximum(high + extra_range, position)])

    @override
    def _make_stroke_checker(
        self, swept_rack: ConvexSolid, T_base_goal: np.ndarray, fingertip_offset: np.ndarray
    ) -> CollisionChecker:
        """The tubes keep their distance from the hand throughout the stroke, so their final position suffices."""
        box = make_box_corners((*-self._size[:2] / 2, self._size[2]), (*self._size[:2] / 2, self._height))
        tubes = ConvexSolid("the tubes", transform_points(T_base_goal, box) + fingertip_offset)
        return CollisionChecker(replace(self._scene, close=[tubes], close_margin=self._scene.clearance / 2))
