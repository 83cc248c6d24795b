"""Candidate poses of the held object, and the joint angles with which each arm reaches them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree

from ..cell import HeldObject, Setup
from ..errors import InputError, PlanningError
from ..geometry.transforms import align_z_axis, make_transform, make_transform_from_rotation, transform_points
from ..parallel import get_core_count
from ..runtime.settings import MM
from .collision import CollisionChecker, CollisionScene, PoseStatus
from .settings import PlanSettings

MAX_CANDIDATES = 2_000_000
# The hand stays low, so that objects look as large as they do on the table.
MIN_HAND_HEIGHT_MM = 110
MIN_TABLE_GAP_MM = 30
VIEW_MARGIN = 0.04  # metres from the hand to the edge of the image and of the beam, so that the target is within both

IK_SEED_COUNT = 6000
MAX_IK_ATTEMPTS = 6
IK_SEED_SPREAD = 1.1  # radians; seeds near home give solutions of one family, between which moves are short
_COLLISION_FREE_STATUSES = [PoseStatus.KEPT, PoseStatus.HIDDEN_FROM_CAMERA, PoseStatus.SHADED_FROM_PROJECTOR]
# In the search for nearby seeds, the distance in metres that equals a unit change of the hand's x and z axes.
_X_AXIS_WEIGHT = 0.2
_Z_AXIS_WEIGHT = 0.1


@dataclass(frozen=True)
class CandidatePoses:
    """Hand poses, and each arm's solution for them.

    `T_base_hand` is (object poses, grasps, 4, 4), `joints` is (arms, object poses, grasps, joints), and `statuses`
    (arms, object poses, grasps) holds `PoseStatus` values.
    """

    T_base_hand: np.ndarray
    joints: np.ndarray
    statuses: np.ndarray

    @property
    def reachable(self) -> np.ndarray:
        """A mask (arms, object poses) of the poses that an arm can show with at least one grasp."""
        return (self.statuses == PoseStatus.KEPT).any(axis=2)


def sample_axis_directions(max_tilt: float) -> np.ndarray:
    """Return the vertices (N, 3) of a 642-vertex icosphere within `max_tilt` radians of +z, most upright first."""
    vertices = np.asarray(trimesh.creation.icosphere(subdivisions=3).vertices)
    vertices = vertices[np.argsort(-vertices[:, 2], kind="stable")]
    return vertices[vertices[:, 2] >= np.cos(max_tilt) - 1e-9]


def make_position_grid(setup: Setup, *, spacing_mm: float, heights_mm: Sequence[float]) -> np.ndarray:
    """Return the points (N, 3) of a grid centred on the work area that the camera sees and the projector lights."""
    spacing = spacing_mm * MM
    axes = []
    for low, high in setup.work_area.bounds.T:
        count = int((high - low) / spacing) + 1
        axes.append((low + high) / 2 + spacing * (np.arange(count) - (count - 1) / 2))
    points = np.stack(np.meshgrid(*axes, np.multiply(heights_mm, MM), indexing="ij"), axis=-1).reshape(-1, 3)
    neighbours = points[:, None] + VIEW_MARGIN * np.vstack([np.eye(3), -np.eye(3)])
    T_cam_base = np.linalg.inv(setup.calibration.T_base_cam)
    T_projector_base = np.linalg.inv(setup.calibration.T_base_projector)
    is_seen = setup.sensor.native_camera.is_in_view(transform_points(T_cam_base, neighbours))
    is_lit = setup.sensor.projector.is_in_view(transform_points(T_projector_base, neighbours))
    return points[(is_seen & is_lit).all(axis=1)]


def make_hand_poses(setup: Setup, held_object: HeldObject, settings: PlanSettings) -> np.ndarray:
    """Combine every grid position with every axis direction and grasp, into poses (object poses, grasps, 4, 4).

    Raises `PlanningError` if the scanner sees no position, and `InputError` for over `MAX_CANDIDATES` poses.
    """
    heights_mm = settings.heights_mm or [max(MIN_HAND_HEIGHT_MM, held_object.overhang_mm + MIN_TABLE_GAP_MM)]
    positions = make_position_grid(setup, spacing_mm=settings.grid_mm, heights_mm=heights_mm)
    if not len(positions):
        raise PlanningError("The scanner sees none of the grid; check sensor.position_mm and plan.heights_mm")
    tilts = np.array([align_z_axis(axis) for axis in sample_axis_directions(np.radians(settings.theta_deg))])
    grasp_angles = np.radians(np.arange(0, 360, settings.omega_deg))
    grasps = np.array([make_transform(rpy=(0, 0, angle))[:3, :3] for angle in grasp_angles])
    if (count := len(positions) * len(tilts) * len(grasps)) > MAX_CANDIDATES:
        raise InputError(f"{count} candidate poses is over the limit of {MAX_CANDIDATES}; raise plan.grid_mm")
    poses = make_transform_from_rotation(tilts[:, None] @ grasps, positions[:, None, None])
    return poses.reshape(-1, len(grasps), 4, 4)


def solve_candidates(scene: CollisionScene, T_base_hand: np.ndarray, rng: np.random.Generator) -> CandidatePoses:
    """Solve and check each pose for each arm alone. Arms are checked against each other when frames are selected."""
    shape = (len(scene.chains), *T_base_hand.shape[:2])
    solutions = [ArmSolver(scene, arm, rng).solve(T_base_hand.reshape(-1, 4, 4)) for arm in range(len(scene.chains))]
    joints, statuses = (np.stack(arrays) for arrays in zip(*solutions, strict=True))
    return CandidatePoses(T_base_hand, joints.reshape(*shape, -1), statuses.reshape(shape))


class ArmSolver:
    """Collision-aware inverse kinematics for one arm, seeded from sampled configurations with nearby hand poses."""

    def __init__(self, scene: CollisionScene, arm: int, rng: np.random.Generator) -> None:
        self._arm = arm
        self._chain = scene.chains[arm]
        self._checker = CollisionChecker(scene, only_arm=arm)
        low, high = self._chain.limits.T
        # Oversampled, since most samples violate a joint limit and about half of the rest collide.
        seeds = rng.normal(self._chain.home, IK_SEED_SPREAD, (20 * IK_SEED_COUNT, len(low)))
        seeds = seeds[np.all((seeds > low) & (seeds < high), axis=1)][: 2 * IK_SEED_COUNT]
        seeds = seeds[np.isin(self._classify_joints(seeds), _COLLISION_FREE_STATUSES)][:IK_SEED_COUNT]
        self._seeds = np.vstack([self._chain.home, seeds])
        self._seed_tree = KDTree(_compute_pose_features(self._chain.compute_hand_pose(self._seeds)))

    def solve(self, T_base_hand: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return joint angles (N, joints) and a `PoseStatus` (N,) for hand poses (N, 4, 4).

        Where no attempt is valid, it returns the attempt that passed the most checks.
        """
        attempt_count = min(MAX_IK_ATTEMPTS, len(self._seeds))
        _, nearest_seeds = self._seed_tree.query(
            _compute_pose_features(T_base_hand), attempt_count, eps=1, workers=get_core_count()
        )
        joints = np.zeros((len(T_base_hand), len(self._chain.home)))
        statuses = np.full(len(T_base_hand), PoseStatus.OUT_OF_REACH.value)
        for seed_indices in np.reshape(nearest_seeds, (-1, attempt_count)).T:
            unsolved = np.flatnonzero(statuses != PoseStatus.KEPT)
            solutions, is_converged = self._chain.solve_ik(T_base_hand[unsolved], self._seeds[seed_indices[unsolved]])
            converged = unsolved[is_converged]
            solutions = solutions[is_converged]
            new_statuses = self._classify_joints(solutions)
            is_better = (new_statuses == PoseStatus.KEPT) | (new_statuses > statuses[converged])
            joints[converged[is_better]] = solutions[is_better]
            statuses[converged[is_better]] = new_statuses[is_better]
        return joints, statuses

    def _classify_joints(self, arm_joints: np.ndarray) -> np.ndarray:
        return self._checker.classify_configurations(self._checker.embed_arm_joints(self._arm, arm_joints))


def _compute_pose_features(poses: np.ndarray) -> np.ndarray:
    return np.hstack([poses[:, :3, 3], _X_AXIS_WEIGHT * poses[:, :3, 0], _Z_AXIS_WEIGHT * poses[:, :3, 2]])
