"""Motion planning for one pick: into the bin, out with the part, to the delivery point, and home."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from ..cell import Setup
from ..errors import InputError
from ..geometry.shapes import make_prism_corners
from ..geometry.transforms import make_transform, transform_points
from ..picking.lifting import UP
from ..planning import scenes
from ..planning.cartesian import PlannedMove, make_downward_pose, plan_cartesian_paths
from ..planning.collision import CollisionChecker
from ..planning.model import TABLE_NAME, CellModel
from ..planning.paths import plan_round_trip
from ..runtime.settings import MM
from .grasp_poses import COLLISION_MARGIN, GraspPose, GraspPoseGenerator
from .height_map import HeightMap
from .localization import BinGraspCandidate, LocalizedPart
from .settings import BinSettings, DeliverySettings

type PlanningFailure = Literal["no grasp", "no path"]

ARM_INDEX = 0
IK_SEED_COUNT = 60
DELIVERY_CHECK_HEIGHT = 0.05  # metres above the delivery point
MAX_HANG_PER_RADIUS = 1.6  # a winding part's length from the grasp, over its radius about the grasp
SWING_FRACTION = 0.45  # a hanging part is wide down to this fraction of its length, and this much narrower below


@dataclass(frozen=True)
class PickPlan:
    """The hand opens to `opening`, makes the `approach`, closes, does the `lift` and `transfer`, opens and retreats."""

    candidate: BinGraspCandidate
    opening: float
    approach: list[PlannedMove]
    lift: PlannedMove
    transfer: list[PlannedMove]
    retreat: list[PlannedMove]


class PickPlanner:
    """Plans picks for the first arm, which keeps `clearance` metres from the cell.

    Raises `InputError` if the delivery point is within the work area or out of reach.
    """

    def __init__(
        self,
        model: CellModel,
        setup: Setup,
        *,
        settings: BinSettings,
        delivery: DeliverySettings,
        clearance: float,
        rng: np.random.Generator,
    ) -> None:
        self._model = model
        self._settings = settings
        self._clearance = clearance
        self._rng = rng
        self._delivery_point = np.multiply(delivery.to_mm, MM)
        low_xy, high_xy = setup.work_area.bounds
        if np.all((self._delivery_point[:2] > low_xy) & (self._delivery_point[:2] < high_xy)):
            raise InputError(
                f"deliver.to_mm={list(delivery.to_mm)} lies in cell.work_area, where parts would be picked again; "
                "move it out"
            )
        self.grasp_generator = GraspPoseGenerator(model, settings)
        self._cell_checker = CollisionChecker(scenes.make_empty_hand_scene(model, clearance))
        if self._solve_nearest_home(make_downward_pose(0, self._delivery_point + DELIVERY_CHECK_HEIGHT * UP)) is None:
            raise InputError(f"The hand cannot reach deliver.to_mm={list(delivery.to_mm)}; give a point within reach")

    def plan_pick(
        self, part: LocalizedPart, other_parts: list[LocalizedPart], height_map: HeightMap
    ) -> PickPlan | PlanningFailure:
        """Return the plan for the safest grasp of `part` that the arm can execute, or the reason that there is none."""
        failure: PlanningFailure = "no grasp"
        poses = self.grasp_generator.generate_poses(part, other_parts, height_map)
        for pose in islice(poses, self._settings.max_planned_grasps):
            if plan := self._plan_motion(pose, part, height_map):
                return plan
            failure = "no path"
        return failure

    def _solve_nearest_home(self, T_base_hand: np.ndarray) -> np.ndarray | None:
        """Return the collision-free joint angles for `T_base_hand` that are nearest the home position, if any."""
        chain = self._model.chains[ARM_INDEX]
        seed_scales = np.linspace(0, 1, IK_SEED_COUNT)[:, None]
        seeds = chain.home + self._rng.normal(0, 1, (IK_SEED_COUNT, len(chain.home))) * seed_scales
        joints, is_solved = chain.solve_ik(np.repeat(T_base_hand[None], IK_SEED_COUNT, axis=0), seeds)
        statuses = self._cell_checker.classify_configurations(self._cell_checker.embed_arm_joints(ARM_INDEX, joints))
        distances = np.where(is_solved & (statuses == 0), np.abs(joints - chain.home).sum(axis=1), np.inf)
        return joints[distances.argmin()] if distances.min() < np.inf else None

    def _plan_motion(self, pose: GraspPose, part: LocalizedPart, height_map: HeightMap) -> PickPlan | None:
        tip = transform_points(pose.T_base_hand, np.array([self.grasp_generator.tip_offset, 0, 0]))
        radius = float(np.linalg.norm(part.points - pose.candidate.point, axis=1).max())
        # A rigid part may swing down, and a flexible one hangs straighter than it lay.
        hang_length = float(np.clip(part.length or 0, radius, radius * MAX_HANG_PER_RADIUS))
        length_below_tip = hang_length if part.length else tip[2] - pose.candidate.floor.height
        waypoints = self._list_tip_waypoints(tip, float(height_map.heights.max()), hang_length, length_below_tip)
        hand_poses = [make_transform(np.subtract(waypoint, tip)) @ pose.T_base_hand for waypoint in waypoints]
        start_joints = self._solve_nearest_home(hand_poses[0])
        if start_joints is None:
            return None
        paths = plan_cartesian_paths(self._model.chains, ARM_INDEX, start_joints, hand_poses)
        if not paths:
            return None
        in_bin, above_bin = self._build_empty_hand_checkers(pose, height_map)

        def build_carrying_checker(load_corners: np.ndarray) -> CollisionChecker:
            """`load_corners` (N, 3) are relative to the fingertips, along the base frame's axes."""
            corners = transform_points(np.linalg.inv(pose.T_base_hand), tip + load_corners)
            load = scenes.attach_to_hand(self._model, ARM_INDEX, "part", corners)
            return CollisionChecker(replace(above_bin.scene, held=[load]))

        upper_load = make_prism_corners(radius, -SWING_FRACTION * hang_length, 0)
        lower_load = make_prism_corners(SWING_FRACTION * radius, -hang_length, 0)
        carrying = build_carrying_checker(np.vstack([upper_load, lower_load]))
        lowering = carrying if part.length else build_carrying_checker(make_prism_corners(radius, -length_below_tip, 0))
        checkers = [in_bin, in_bin, carrying, lowering, above_bin]
        moves = plan_round_trip(list(map(PlannedMove, paths, checkers, strict=True)), above_bin, above_bin, self._rng)
        if not moves:
            return None
        return PickPlan(pose.candidate, pose.opening, moves[:2], moves[2], moves[3:5], moves[5:])

    def _list_tip_waypoints(
        self, tip: np.ndarray, max_height: float, hang_length: float, length_below_tip: float
    ) -> list[np.ndarray]:
        """Return the fingertips' positions: above the part, at it, lifted, above delivery, at it, and above it."""
        release = self._delivery_point + length_below_tip * UP
        travel_height = max(max_height + hang_length + 2 * self._clearance, release[2])
        above_part = np.append(tip[:2], max_height + 3 * self._clearance)
        above_release = np.append(release[:2], travel_height)
        return [above_part, tip, np.append(tip[:2], travel_height), above_release, release, above_release]

    def _build_empty_hand_checkers(
        self, pose: GraspPose, height_map: HeightMap
    ) -> tuple[CollisionChecker, CollisionChecker]:
        """Return a checker for passing close to the bin's contents, and one for staying clear of the whole bin."""
        scene = scenes.make_empty_hand_scene(self._model, self._clearance, pose.opening)
        table = [solid for solid in scene.solids if solid.name == TABLE_NAME]
        other_solids = [solid for solid in scene.solids if solid.name != TABLE_NAME]
        in_bin = replace(scene, solids=other_solids, close=[*table, *pose.obstacles], close_margin=COLLISION_MARGIN / 2)
        above_bin = replace(scene, solids=[*scene.solids, height_map.bounding_solid])
        return CollisionChecker(in_bin), CollisionChecker(above_bin)
