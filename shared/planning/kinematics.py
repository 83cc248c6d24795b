"""Batched forward and inverse kinematics of an arm with revolute joints. Lengths are metres, and angles radians."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from ..parallel import run_in_slices

IK_TOLERANCE = 1e-4
ROTATION_WEIGHT = 0.2  # the position error that equals a rotation error of one radian
MAX_ITERATIONS = 60
JOINT_LIMIT_MARGIN = np.radians(0.5)  # a joint that is commanded to its exact limit is measured beyond it
# The solver gives up on a goal whose error has not fallen below this ratio within this many iterations.
_STALL_RATIO = 0.8
_STALL_ITERATIONS = 5
_DAMPING_GAIN = 0.3  # times the squared error
_MIN_DAMPING = 1e-5
_MIN_GOALS_PER_THREAD = 1024


@dataclass(frozen=True)
class KinematicChain:
    """One arm. Its field names are keys of `survey.json`."""

    name: str
    origins: np.ndarray
    """The pose (joints, 4, 4) of each joint in the frame of the previous one. Each joint rotates about its z axis."""
    limits: np.ndarray
    """The lower and upper limit (joints, 2) of each joint."""
    speeds: np.ndarray
    """The top speed of each joint, in radians per second."""
    T_last_hand: np.ndarray
    """The pose of the hand frame in the last joint's frame."""
    home: np.ndarray

    @property
    def goal_limits(self) -> np.ndarray:
        """The limits (joints, 2) within which goals are planned."""
        return self.limits + np.array([JOINT_LIMIT_MARGIN, -JOINT_LIMIT_MARGIN])

    def apply_mount(self, T_base_nominal: np.ndarray) -> KinematicChain:
        """Return this arm moved rigidly by a calibrated mounting transform."""
        return replace(self, origins=np.concatenate([T_base_nominal @ self.origins[:1], self.origins[1:]]))

    def compute_joint_poses(self, joints: np.ndarray) -> np.ndarray:
        """Return `T_base_joint` (N, joints, 4, 4) for joint angles (N, joints)."""
        return _compute_joint_poses(self.origins, np.ascontiguousarray(joints, float))

    def compute_hand_pose(self, joints: np.ndarray) -> np.ndarray:
        """Return `T_base_hand` (..., 4, 4) for joint angles (..., joints)."""
        T_base_last = self.compute_joint_poses(joints.reshape(-1, len(self.origins)))[:, -1]
        return (T_base_last @ self.T_last_hand).reshape(*joints.shape[:-1], 4, 4)

    def solve_ik(self, T_base_hand: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Solve for hand poses (N, 4, 4), starting from the joint angles `seeds` (N, joints).

        Returns joint angles (N, joints) within `goal_limits`, and a mask (N,) of the solutions that converged.
        """
        goals = T_base_hand @ np.linalg.inv(self.T_last_hand)
        joints = np.array(seeds, float, order="C")
        is_converged = np.zeros(len(goals), bool)

        def solve_slice(rows: slice) -> None:
            _solve_ik_in_place(self.origins, self.goal_limits, goals[rows], joints[rows], is_converged[rows])

        run_in_slices(solve_slice, len(goals), _MIN_GOALS_PER_THREAD)
        return joints, is_converged


@njit(cache=True, nogil=True, fastmath=True)
def fill_joint_poses(origins: np.ndarray, joints: np.ndarray, poses: np.ndarray) -> None:
    """Fill the first three rows of each of `poses` (joints, 4, 4) with one arm's forward kinematics."""
    for joint in range(len(origins)):
        cos = np.cos(joints[joint])
        sin = np.sin(joints[joint])
        for row in range(3):
            for column in range(4):
                value = origins[joint, row, column]
                if joint:
                    value = 0.0
                    for k in range(4):
                        value += poses[joint - 1, row, k] * origins[joint, k, column]
                poses[joint, row, column] = value
            x = poses[joint, row, 0]
            y = poses[joint, row, 1]
            poses[joint, row, 0] = cos * x + sin * y
            poses[joint, row, 1] = cos * y - sin * x


@njit(cache=True, nogil=True)
def _compute_joint_poses(origins: np.ndarray, joints: np.ndarray) -> np.ndarray:
    poses = np.zeros((len(joints), len(origins), 4, 4))
    poses[:, :, 3, 3] = 1
    for index in range(len(joints)):
        fill_joint_poses(origins, joints[index], poses[index])
    return poses


@njit(cache=True, nogil=True, fastmath=True)
def _fill_jacobian_and_error(poses: np.ndarray, goal: np.ndarray, jacobian: np.ndarray, error: np.ndarray) -> float:
    """Fill the last joint frame's Jacobian (6, joints) and error twist (6,), and return its distance from `goal`."""
    last = poses[-1]
    squared_distance = 0.0
    for a in range(3):
        b = (a + 1) % 3
        c = (a + 2) % 3
        error[a] = goal[a, 3] - last[a, 3]
        error[3 + a] = 0.0
        squared_distance += error[a] ** 2
        for k in range(3):
            error[3 + a] += ROTATION_WEIGHT / 2 * (last[b, k] * goal[c, k] - last[c, k] * goal[b, k])
            # Unlike the twist, the chordal distance is not zero at a rotation of 180°.
            squared_distance += (ROTATION_WEIGHT * (goal[a, k] - last[a, k])) ** 2 / 2
        for joint in range(len(poses)):
            lever_b = last[b, 3] - poses[joint, b, 3]
            lever_c = last[c, 3] - poses[joint, c, 3]
            jacobian[a, joint] = poses[joint, b, 2] * lever_c - poses[joint, c, 2] * lever_b
            jacobian[3 + a, joint] = ROTATION_WEIGHT * poses[joint, a, 2]
    return np.sqrt(squared_distance)


@njit(cache=True, nogil=True, fastmath=True)
def _solve_damped_system(jacobian: np.ndarray, damping: float, system: np.ndarray, error: np.ndarray) -> None:
    """Replace `error` by (J Jᵀ + damping I)⁻¹ error, using `system` (6, 6) as scratch space.

    At this size, calling LAPACK costs more than the elimination itself.
    """
    for a in range(6):
        for b in range(6):
            total = damping if a == b else 0.0
            for joint in range(jacobian.shape[1]):
                total += jacobian[a, joint] * jacobian[b, joint]
            system[a, b] = total
    for a in range(6):
        for b in range(a + 1, 6):
            factor = system[b, a] / system[a, a]
            error[b] -= factor * error[a]
            for k in range(a, 6):
                system[b, k] -= factor * system[a, k]
    for a in range(5, -1, -1):
        for k in range(a + 1, 6):
            error[a] -= system[a, k] * error[k]
        error[a] /= system[a, a]


@njit(cache=True, nogil=True, fastmath=True)
def _solve_ik_in_place(
    origins: np.ndarray, limits: np.ndarray, goals: np.ndarray, joints: np.ndarray, is_converged: np.ndarray
) -> None:
    """Move each row of `joints` towards its goal for the last joint frame, by damped least squares."""
    joint_count = len(origins)
    poses = np.empty((joint_count, 4, 4))
    jacobian = np.empty((6, joint_count))
    system = np.empty((6, 6))
    error = np.empty(6)
    for index in range(len(goals)):
        angles = joints[index]
        checkpoint_distance = 1e9
        for joint in range(joint_count):
            angles[joint] = min(max(angles[joint], limits[joint, 0]), limits[joint, 1])
        for iteration in range(MAX_ITERATIONS):
            fill_joint_poses(origins, angles, poses)
            distance = _fill_jacobian_and_error(poses, goals[index], jacobian, error)
            is_converged[index] = distance < IK_TOLERANCE
            is_checkpoint = iteration % _STALL_ITERATIONS == 0
            if is_converged[index] or (is_checkpoint and distance > _STALL_RATIO * checkpoint_distance):
                break
            if is_checkpoint:
                checkpoint_distance = distance
            _solve_damped_system(jacobian, _DAMPING_GAIN * distance**2 + _MIN_DAMPING, system, error)
            for joint in range(joint_count):
                change = 0.0
                for a in range(6):
                    change += jacobian[a, joint] * error[a]
                angles[joint] = min(max(angles[joint] + change, limits[joint, 0]), limits[joint, 1])
