"""Rigid transforms as 4×4 matrices.

`T_a_b` maps points from frame b to frame a, so inner frames cancel: `T_a_c = T_a_b @ T_b_c`.
SciPy is imported inside the functions, because settings modules import this one and must load quickly.
"""

import numpy as np
from numpy.typing import ArrayLike


def make_transform(xyz: ArrayLike = (0, 0, 0), rpy: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Build a transform from a translation and, as in URDF, roll, pitch and yaw in radians about the fixed axes."""
    from scipy.spatial.transform import Rotation

    return make_transform_from_rotation(Rotation.from_euler("xyz", rpy).as_matrix(), xyz)


def make_transform_from_rotation(rotation: np.ndarray, xyz: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Build transforms (..., 4, 4) from rotation matrices (..., 3, 3) and translations (..., 3), which broadcast."""
    xyz = np.asarray(xyz)
    T = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], xyz.shape[:-1]), 4, 4))
    T[..., :3, :3] = rotation
    T[..., :3, 3] = xyz
    T[..., 3, 3] = 1
    return T


def make_transform_from_vector(parameters: np.ndarray) -> np.ndarray:
    """Build a transform from the first six `parameters`: a rotation vector in radians, then a translation."""
    from scipy.spatial.transform import Rotation

    return make_transform_from_rotation(Rotation.from_rotvec(parameters[:3]).as_matrix(), parameters[3:6])


def make_look_at_pose(camera_position: ArrayLike, target: ArrayLike, down: ArrayLike = (0, 0, -1)) -> np.ndarray:
    """Return the pose of a camera whose z axis points at `target`, and whose y axis is closest to `down`."""
    forward = np.subtract(target, camera_position)
    right = np.cross(np.asarray(down), forward)
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    return make_transform_from_rotation(axes / np.linalg.norm(axes, axis=0), camera_position)


def transform_points(T_a_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Map points (..., 3) from frame b to frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def align_z_axis(direction: ArrayLike) -> np.ndarray:
    """Return the matrix (3, 3) of the smallest rotation that maps the z axis onto `direction`."""
    from scipy.spatial.transform import Rotation

    return Rotation.align_vectors([np.asarray(direction, float)], [[0.0, 0.0, 1.0]])[0].as_matrix()


def interpolate_poses(start: np.ndarray, end: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return poses (N, 4, 4) at `fractions` (N,) from `start` (0) to `end` (1), by linear interpolation and slerp."""
    from scipy.spatial.transform import Rotation, Slerp

    rotations = Slerp((0, 1), Rotation.from_matrix([start[:3, :3], end[:3, :3]]))(fractions).as_matrix()
    return make_transform_from_rotation(rotations, start[:3, 3] + np.outer(fractions, end[:3, 3] - start[:3, 3]))


def compute_rotation_angle(T: np.ndarray) -> np.ndarray:
    """Return the rotation angle of each transform (..., 4, 4), from 0 to π."""
    return np.arccos(np.clip((np.trace(T[..., :3, :3], axis1=-2, axis2=-1) - 1) / 2, -1, 1))


def fit_rigid_transform(points_a: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Return the `T_a_b` that maps `points_b` (N, 3) onto `points_a` (N, 3) with the least squared error (Kabsch)."""
    from scipy.spatial.transform import Rotation

    centroid_a = points_a.mean(axis=0)
    centroid_b = points_b.mean(axis=0)
    rotation = Rotation.align_vectors(points_a - centroid_a, points_b - centroid_b)[0].as_matrix()
    return make_transform_from_rotation(rotation, centroid_a - rotation @ centroid_b)
