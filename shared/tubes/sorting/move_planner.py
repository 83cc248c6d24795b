"""Planning the move of one tube from its hole to another, with the fingers between its neighbours."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...geometry.shapes import make_box_corners, make_prism_corners
from ...geometry.transforms import make_transform, transform_points
from ...planning import scenes
from ...planning.cartesian import PlannedMove, make_downward_pose, plan_cartesian_paths
from ...planning.collision import CollisionChecker
from ...planning.model import ConvexSolid
from ...planning.paths import plan_round_trip
from ...runtime.settings import MM
from ..model import RackCellModel
from ..objects import Tube
from ..settings import TubeGrippingSettings
from ..setup import TubeSetup
from .rack_state import HoleState, RackState

YAWS = np.radians(np.arange(0, 360, 15))
NEIGHBOUR_RADIUS = 75 * MM  # tubes further from the hand's axis cannot touch it
UNKNOWN_CAP_OVERHANG = 4 * MM  # beyond the radius of its hole
CAP_PATH_START = 6 * MM  # above the hand frame
LIFT_MARGIN = 5 * MM
TYPICAL_OPENING = 30 * MM  # of the fingers, for screening arm configurations
# The arm follows a line only approximately, so it may come slightly nearer than the clearance found for the hand.
PATH_CLEARANCE_FRACTION = 0.7
RACK_END_FRACTION = 0.4  # of the rack's length, from its centre

IK_SEED_COUNT = 800
IK_SEED_SIGMA = 1.1  # radians around the home configuration
MAX_STARTS_PER_ARM = 16
# Terms of a start configuration's score, in millimetres of clearance for each radian.
LIMIT_MARGIN_WEIGHT = 3
HOME_DISTANCE_WEIGHT = 0.3
MAX_USEFUL_LIMIT_MARGIN = 0.4  # radians


@dataclass(frozen=True)
class TubeMove:
    """The motions of one pick and place, in order. The fingers close after `to_grip`, and open after `to_release`."""

    arm_index: int
    opening: float
    """The fingers' opening before the grip and after the release, in metres."""
    to_grip: list[PlannedMove]
    lift: list[PlannedMove]
    to_release: list[PlannedMove]
    retreat: PlannedMove
    home: PlannedMove


class _Transfer(NamedTuple):
    """One tube's move between two holes, in the base frame."""

    tube: Tube
    opening: float
    hand_positions: np.ndarray
    """The hand (3, 3) when it grips the cap, once it has stood the tube upright, and when it releases the tube."""
    neighbours: list[ConvexSolid]
    rack_solid: ConvexSolid

    @property
    def source_positions(self) -> np.ndarray:
        return self.hand_positions[:2]

    @property
    def target_positions(self) -> np.ndarray:
        return self.hand_positions[2:]


class TubeMovePlanner:
    """Plans collision-free moves of tubes within one rack. `clearance` is the arms', in metres."""

    def __init__(
        self,
        model: RackCellModel,
        setup: TubeSetup,
        *,
        clearance: float,
        rng: np.random.Generator,
        settings: TubeGrippingSettings | None = None,
    ) -> None:
        self._model = model
        self._tubes = setup.objects.tubes
        self._rack = model.get_rack_layout()
        self._clearance = clearance
        self._rng = rng
        self._settings = settings or TubeGrippingSettings()
        self._opening_margin = self._settings.opening_margin_mm * MM
        self._grip_depth = self._settings.grip_depth_mm * MM
        self._empty_hand_checker = CollisionChecker(scenes.make_empty_hand_scene(model, clearance, TYPICAL_OPENING))
        self._floor_height = float(self._rack.holes[:, 2].max())
        self._max_top_height = self._floor_height + max(tube.length_mm for tube in self._tubes.values()) * MM
        self._fingertip_offset = max(float(solid.points[:, 0].max()) for solid in scenes.get_hand_solids(model, 0))

    def can_grip(self, rack_state: RackState, source: int) -> bool:
        """Return whether the fingers fit around the tube in the hole `source`."""
        transfer = self._describe_transfer(rack_state, source, source)
        return bool(self._compute_clearances(transfer, transfer.source_positions).any())

    def can_release(self, rack_state: RackState, source: int, target: int) -> bool:
        """Return whether the fingers fit around the tube from the hole `source` once it stands in `target`."""
        transfer = self._describe_transfer(rack_state, source, target)
        return bool(self._compute_clearances(transfer, transfer.target_positions).any())

    def plan_move(self, rack_state: RackState, source: int, target: int) -> TubeMove | None:
        """Plan the move from the hole `source` to `target`, nearest arm first. Returns None if no arm has a path."""
        transfer = self._describe_transfer(rack_state, source, target)
        hand_poses, clearances = self._list_hand_poses(transfer)
        if not len(hand_poses):
            return None
        grip_position = transfer.hand_positions[0]
        distances = [np.linalg.norm(chain.origins[0, :3, 3] - grip_position) for chain in self._model.chains]
        for arm_index in np.argsort(distances).tolist():
            for pose_index, joints in self._find_start_configurations(arm_index, hand_poses, clearances):
                if move := self._plan_paths(
                    transfer, arm_index, joints, hand_poses[pose_index], clearances[pose_index]
                ):
                    return move
        return None

    def compute_reachability(self, rack_state: RackState, rack_positions: np.ndarray) -> np.ndarray:
        """Score how well the arms would reach the rack at each of `rack_positions` (N, 2), in its current orientation.

        The score is the fraction of hand yaws that are reachable above the worse end of the rack, summed over the arms.
        """
        end_offsets = np.outer((-RACK_END_FRACTION, RACK_END_FRACTION), rack_state.T_base_rack[:2, 0])
        ends = (rack_positions[:, None] + end_offsets * self._rack.size[0]).reshape(-1, 2)
        poses = [make_downward_pose(yaw, np.append(end, self._max_top_height)) for end in ends for yaw in YAWS]
        poses = self._lift_poses(np.array(poses))
        arm_counts = np.zeros(len(poses))
        for arm_index, chain in enumerate(self._model.chains):
            joints, is_solved = chain.solve_ik(poses, self._sample_ik_seeds(arm_index, len(poses)))
            arm_counts += self._mask_collision_free(arm_index, joints, is_solved)
        return arm_counts.reshape(len(rack_positions), 2, -1).mean(axis=2).min(axis=1)

    def build_neighbour_solids(self, rack_state: RackState, source: int, target: int) -> list[ConvexSolid]:
        """Return a base-frame hull for each other tube that may be in the rack while one moves between two holes."""
        moved_radius = self._tubes[rack_state.holes[source].name or ""].cap.diameter_mm * MM / 2
        path_centres = self._rack.holes[[source, target], :2]
        rack_height = self._rack.size[2]
        opening_ring = make_prism_corners(self._rack.opening / 2, rack_height, rack_height)
        solids = []
        for index, (hole, centre) in enumerate(zip(rack_state.holes, self._rack.holes[:, :2], strict=True)):
            if hole.state == "empty" or index == source:
                continue
            cap_points = self._bound_cap(hole, centre, path_centres, moved_radius)
            points = np.vstack([cap_points, opening_ring + np.append(centre, 0)])
            name = f"the tube in {rack_state.labels[index]}"
            solids.append(ConvexSolid(name, transform_points(rack_state.T_base_rack, points)))
        return solids

    def _bound_cap(
        self, hole: HoleState, centre: np.ndarray, path_centres: np.ndarray, moved_radius: float
    ) -> np.ndarray:
        """Return rack-frame points whose hull contains the cap in `hole`, wherever it may be during the move."""
        tube = self._tubes.get(hole.name or "")
        if tube is None:  # an unknown hole may hold the tallest type, tilted in any direction
            top = np.append(centre, max(self._max_top_height, 0 if hole.top is None else hole.top[2]))
            return make_prism_corners(self._rack.opening / 2 + UNKNOWN_CAP_OVERHANG, 0, 0) + top
        assert hole.top is not None
        top = hole.top
        radius = tube.cap.diameter_mm * MM / 2
        # A tube that the moved one brushes on its way out or in may tilt to any side.
        if np.linalg.norm(path_centres - top[:2], axis=1).min() < radius + moved_radius:
            radius += float(np.linalg.norm(top[:2] - centre))
            top = np.append(centre, top[2])
        return make_prism_corners(radius, -tube.cap.height_mm * MM, 0) + top

    def _describe_transfer(self, rack_state: RackState, source: int, target: int) -> _Transfer:
        hole = rack_state.holes[source]
        assert hole.top is not None
        tube = self._tubes[hole.name or ""]
        source_floor, target_floor = self._rack.holes[[source, target]]
        release_height = hole.top[2] + self._settings.release_height_mm * MM + target_floor[2] - source_floor[2]
        tops = np.array([hole.top, (*source_floor[:2], hole.top[2]), (*target_floor[:2], release_height)])
        hand_offset = np.array([0, 0, self._fingertip_offset - min(self._grip_depth, tube.cap.height_mm * MM)])
        rack_corners = make_box_corners(self._rack.size * (-0.5, -0.5, 0), self._rack.size * (0.5, 0.5, 1))
        return _Transfer(
            tube=tube,
            opening=tube.cap.diameter_mm * MM + self._opening_margin,
            hand_positions=transform_points(rack_state.T_base_rack, tops + hand_offset),
            neighbours=self.build_neighbour_solids(rack_state, source, target),
            rack_solid=ConvexSolid("the rack", transform_points(rack_state.T_base_rack, rack_corners)),
        )

    def _compute_clearances(self, transfer: _Transfer, hand_positions: np.ndarray) -> np.ndarray:
        """Return, for each of `YAWS`, the largest clearance that the hand keeps at all `hand_positions`, or 0."""
        obstacles = [
            solid
            for solid in transfer.neighbours
            if np.linalg.norm(solid.points[0, :2] - hand_positions[0, :2]) < NEIGHBOUR_RADIUS
        ]
        obstacles.append(transfer.rack_solid)
        cap_diameter = transfer.opening - self._opening_margin
        T_downward = make_downward_pose(0, np.zeros(3))
        hand_solids = [
            replace(solid, points=transform_points(T_downward, solid.points))
            for solid in scenes.get_hand_solids(self._model, transfer.opening, cap_diameter)
        ]
        # A tube that is drawn out from under a taller cap wedges that cap against the fingers.
        cap_path_radius = cap_diameter / 2 - self._settings.max_brush_mm * MM
        cap_path = make_prism_corners(cap_path_radius, CAP_PATH_START, self._max_top_height)
        hand_solids.append(ConvexSolid("the cap's way up", cap_path, arm=0, joint=0))
        clearances = np.zeros(len(YAWS))
        for clearance_mm in reversed(self._settings.clearances_mm):
            is_free = np.ones(len(YAWS), bool)
            for position in hand_positions:
                scene = scenes.make_floating_hand_scene(hand_solids, position, obstacles, clearance_mm * MM)
                is_free &= CollisionChecker(scene).classify_configurations(YAWS[:, None, None]) == 0
            if not is_free.any():
                break
            clearances[is_free] = clearance_mm * MM
        return clearances

    def _list_hand_poses(self, transfer: _Transfer) -> tuple[np.ndarray, np.ndarray]:
        """Return the hand's poses (N, 3, 4, 4) and its clearance (N,) for each yaw at which it can grip the tube.

        Each grip yaw is paired with the release yaw that has the best clearance for the least rotation.
        """
        source_clearances = self._compute_clearances(transfer, transfer.source_positions)
        target_clearances = self._compute_clearances(transfer, transfer.target_positions)
        clearances = np.minimum(source_clearances[:, None], target_clearances)
        rotations = np.abs((YAWS[:, None] - YAWS + np.pi) % (2 * np.pi) - np.pi)
        grip_indices = np.flatnonzero(clearances.any(axis=1))
        release_indices = np.where(clearances > 0, clearances / MM - rotations, -np.inf).argmax(axis=1)[grip_indices]
        poses = [
            list(map(make_downward_pose, yaws, transfer.hand_positions, strict=True))
            for yaws in YAWS[np.column_stack([grip_indices, grip_indices, release_indices])]
        ]
        return np.array(poses), clearances[grip_indices, release_indices]

    def _find_start_configurations(
        self, arm_index: int, hand_poses: np.ndarray, clearances: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        """Return configurations above the grip from which the arm reaches both holes, best first.

        Each comes with its index into `hand_poses`.
        """
        chain = self._model.chains[arm_index]
        pose_indices = np.arange(IK_SEED_COUNT) % len(hand_poses)
        grip_poses = hand_poses[pose_indices, 0]
        release_poses = hand_poses[pose_indices, 2]
        starts, is_valid = chain.solve_ik(self._lift_poses(grip_poses), self._sample_ik_seeds(arm_index, IK_SEED_COUNT))
        limit_margins = np.full(IK_SEED_COUNT, MAX_USEFUL_LIMIT_MARGIN)
        for poses in (grip_poses, release_poses):
            joints = starts
            for waypoints in (self._lift_poses(poses), poses):
                joints, is_solved = chain.solve_ik(waypoints, joints)
                is_valid = self._mask_collision_free(arm_index, joints, is_valid & is_solved)
                joint_margins = np.minimum(joints - chain.limits[:, 0], chain.limits[:, 1] - joints)
                limit_margins = np.minimum(limit_margins, joint_margins.min(axis=1))
        scores = (
            clearances[pose_indices] / MM
            + LIMIT_MARGIN_WEIGHT * limit_margins
            - HOME_DISTANCE_WEIGHT * np.linalg.norm(starts - chain.home, axis=1)
        )
        ranked_indices = [index for index in np.argsort(-scores) if is_valid[index]]
        return [(int(pose_indices[index]), starts[index]) for index in ranked_indices[:MAX_STARTS_PER_ARM]]

    def _sample_ik_seeds(self, arm_index: int, count: int) -> np.ndarray:
        home = self._model.chains[arm_index].home
        return self._rng.normal(home, IK_SEED_SIGMA, (count, len(home)))

    def _mask_collision_free(self, arm_index: int, joints: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Narrow `mask` to the rows of `joints` at which the arm is collision-free in a cell without the rack."""
        checker = self._empty_hand_checker
        is_free = mask.copy()
        is_free[mask] = checker.classify_configurations(checker.embed_arm_joints(arm_index, joints[mask])) == 0
        return is_free

    def _lift_poses(self, T_base_hand: np.ndarray) -> np.ndarray:
        """Raise poses (..., 4, 4) until a held tube clears the tallest type."""
        lift = self._max_top_height - self._floor_height + self._clearance + LIFT_MARGIN
        return make_transform((0, 0, lift)) @ T_base_hand

    def _plan_paths(
        self, transfer: _Transfer, arm_index: int, start: np.ndarray, hand_poses: np.ndarray, hand_clearance: float
    ) -> TubeMove | None:
        """Plan straight lines through `hand_poses` (3, 4, 4) from `start`, and the paths from and to home."""
        grip, upright, release = hand_poses
        above_grip, above_upright, above_release = map(self._lift_poses, hand_poses)
        waypoints = [above_grip, grip, upright, above_upright, above_release, release, above_release]
        lines = plan_cartesian_paths(self._model.chains, arm_index, start, waypoints)
        carry_line_index = 3  # from `above_upright` to `above_release`

        obstacles = [*transfer.neighbours, transfer.rack_solid]
        cap_diameter = transfer.opening - self._opening_margin
        scene = scenes.make_empty_hand_scene(self._model, self._clearance, transfer.opening, cap_diameter)
        near_checker = CollisionChecker(
            replace(scene, close=obstacles, close_margin=PATH_CLEARANCE_FRACTION * hand_clearance)
        )
        held_tube = self._build_held_tube(transfer.tube, arm_index)
        carry_checker = CollisionChecker(replace(scene, solids=[*scene.solids, *obstacles], held=[held_tube]))
        # Between home and the rack, one hull stands for all the tubes.
        hull = ConvexSolid("the rack and its tubes", np.vstack([*(solid.points for solid in obstacles), grip[:3, 3]]))
        transit_checker = CollisionChecker(replace(scene, solids=[*scene.solids, hull]))

        moves = [
            PlannedMove(line, carry_checker if index == carry_line_index else near_checker)
            for index, line in enumerate(lines)
        ]
        if not (trip := plan_round_trip(moves, transit_checker, transit_checker, self._rng)):
            return None
        return TubeMove(
            arm_index,
            transfer.opening,
            to_grip=trip[:2],
            lift=trip[2:4],
            to_release=trip[4:6],
            retreat=trip[6],
            home=trip[7],
        )

    def _build_held_tube(self, tube: Tube, arm_index: int) -> ConvexSolid:
        """Return the hull of a tube that hangs from the fingertips, along the hand's x axis."""
        points = make_prism_corners(tube.cap.diameter_mm * MM / 2, 0, tube.length_mm * MM)[:, ::-1]
        offset = np.array([self._fingertip_offset - self._grip_depth, 0, 0])
        return scenes.attach_to_hand(self._model, arm_index, "tube", points + offset)
