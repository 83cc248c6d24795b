"""Cartesian paths: one hand moves along straight lines while the other arms stay at home."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..geometry.transforms import compute_rotation_angle, interpolate_poses, make_transform_from_rotation
from .collision import CollisionChecker
from .kinematics import KinematicChain

MAX_TRANSLATION_STEP = 0.01  # metres between waypoints
MAX_ROTATION_STEP = 0.1  # radians between waypoints
MAX_JOINT_STEP = 0.3  # radians between waypoints; a larger step means that the arm changes its configuration branch


@dataclass(frozen=True)
class PlannedMove:
    """A path (waypoints, arms, joints), and the checker of the scene in which it is executed."""

    path: np.ndarray
    checker: CollisionChecker


def plan_cartesian_paths(
    chains: Sequence[KinematicChain], arm: int, start_joints: np.ndarray, hand_poses: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Plan a path (waypoints, arms, joints) from each of `hand_poses` to the next, without checking for collisions.

    `start_joints` are the angles of `arm` at the first pose. Returns an empty list if the arm cannot follow a line.
    """
    home = np.stack([chain.home for chain in chains])
    joints = start_joints[None]
    paths = []
    for start, end in pairwise(hand_poses):
        distance = np.linalg.norm(end[:3, 3] - start[:3, 3])
        angle = compute_rotation_angle(np.linalg.inv(start) @ end)
        fractions = np.linspace(0, 1, int(max(distance / MAX_TRANSLATION_STEP, angle / MAX_ROTATION_STEP)) + 2)
        path = np.repeat(home[None], len(fractions), axis=0)
        for waypoint, T_base_hand in zip(path, interpolate_poses(start, end, fractions), strict=True):
            next_joints, is_converged = chains[arm].solve_ik(T_base_hand[None], joints)
            if not is_converged[0] or np.abs(next_joints - joints).max() > MAX_JOINT_STEP:
                return []
            joints = next_joints
            waypoint[arm] = joints[0]
        paths.append(path)
    return paths


def make_downward_pose(yaw: float, position: np.ndarray, tilt: float = 0) -> np.ndarray:
    """Return the hand pose at `position` with the fingers pointing down and the z axis at the heading `yaw`.

    A positive `tilt` tilts the fingers towards that heading. Both angles are in radians.
    """
    heading = np.array([np.cos(yaw), np.sin(yaw), 0])
    down = np.array([0.0, 0, -1])
    x_axis = np.cos(tilt) * down + np.sin(tilt) * heading
    z_axis = np.cos(tilt) * heading - np.sin(tilt) * down
    return make_transform_from_rotation(np.column_stack([x_axis, np.cross(z_axis, x_axis), z_axis]), position)
