"""A compiled test of whether pairs of convex hulls keep a minimum distance, over many robot configurations.

Two hulls count as separated only once a separating plane is found. A search that does not converge reports a
violation, so every error is on the safe side.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from .kinematics import fill_joint_poses

Point3 = tuple[float, float, float]
MAX_ITERATIONS = 40
NO_VIOLATION = -1


class PackedHulls(NamedTuple):
    """Convex hulls as flat arrays, for compiled code.

    Hull `h` has the vertices `points[starts[h]:starts[h + 1]]` and the bounding box `centres[h] ± half_sizes[h]`, both
    in frame `frames[h]`, where frame 0 is the base. If `has_apex[h]`, it also includes the base-frame point
    `apexes[h]`, which makes it a viewing cone.
    """

    points: np.ndarray
    starts: np.ndarray
    frames: np.ndarray
    centres: np.ndarray
    half_sizes: np.ndarray
    has_apex: np.ndarray
    apexes: np.ndarray


@njit(cache=True, nogil=True, fastmath=True)
def _dot(a: Point3, b: Point3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, nogil=True, fastmath=True)
def _add_scaled(a: Point3, factor: float, b: Point3) -> Point3:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@njit(cache=True, nogil=True, fastmath=True)
def _find_support_point(hulls: PackedHulls, poses: np.ndarray, hull: int, direction: Point3) -> Point3:
    """Return the point of `hull` that lies farthest along `direction`. Both are in the base frame."""
    points = hulls.points
    frame = hulls.frames[hull]
    x = poses[frame, 0, 0] * direction[0] + poses[frame, 1, 0] * direction[1] + poses[frame, 2, 0] * direction[2]
    y = poses[frame, 0, 1] * direction[0] + poses[frame, 1, 1] * direction[1] + poses[frame, 2, 1] * direction[2]
    z = poses[frame, 0, 2] * direction[0] + poses[frame, 1, 2] * direction[1] + poses[frame, 2, 2] * direction[2]
    best_index = 0
    max_projection = -1e30
    for index in range(hulls.starts[hull], hulls.starts[hull + 1]):
        projection = points[index, 0] * x + points[index, 1] * y + points[index, 2] * z
        if projection > max_projection:
            best_index = index
            max_projection = projection
    x = points[best_index, 0]
    y = points[best_index, 1]
    z = points[best_index, 2]
    vertex = (
        poses[frame, 0, 0] * x + poses[frame, 0, 1] * y + poses[frame, 0, 2] * z + poses[frame, 0, 3],
        poses[frame, 1, 0] * x + poses[frame, 1, 1] * y + poses[frame, 1, 2] * z + poses[frame, 1, 3],
        poses[frame, 2, 0] * x + poses[frame, 2, 1] * y + poses[frame, 2, 2] * z + poses[frame, 2, 3],
    )
    apex = (hulls.apexes[hull, 0], hulls.apexes[hull, 1], hulls.apexes[hull, 2])
    return apex if hulls.has_apex[hull] and _dot(apex, direction) > _dot(vertex, direction) else vertex


@njit(cache=True, nogil=True, fastmath=True)
def _find_nearest_on_segment(a: Point3, b: Point3) -> Point3:
    """Return the point of the segment that is nearest the origin."""
    edge = _add_scaled(b, -1.0, a)
    return _add_scaled(a, min(max(-_dot(a, edge) / (_dot(edge, edge) + 1e-30), 0.0), 1.0), edge)


@njit(cache=True, nogil=True, fastmath=True)
def _find_nearest_on_triangle(a: Point3, b: Point3, c: Point3) -> Point3:
    """Return the point of the triangle that is nearest the origin, given that it is not on the edge from b to c."""
    ab = _add_scaled(b, -1.0, a)
    ac = _add_scaled(c, -1.0, a)
    ab_ab = _dot(ab, ab)
    ab_ac = _dot(ab, ac)
    ac_ac = _dot(ac, ac)
    determinant = ab_ab * ac_ac - ab_ac * ab_ac
    if determinant > 1e-20:
        u = (ab_ac * _dot(a, ac) - ac_ac * _dot(a, ab)) / determinant
        v = (ab_ac * _dot(a, ab) - ab_ab * _dot(a, ac)) / determinant
        if u >= 0 and v >= 0 and u + v <= 1:
            return _add_scaled(_add_scaled(a, u, ab), v, ac)
    on_ab = _find_nearest_on_segment(a, b)
    on_ac = _find_nearest_on_segment(a, c)
    return on_ab if _dot(on_ab, on_ab) < _dot(on_ac, on_ac) else on_ac


@njit(cache=True, nogil=True, fastmath=True)
def _is_separated(hulls: PackedHulls, poses: np.ndarray, a: int, b: int, margin: float, gap: Point3) -> bool:
    """Return whether hulls `a` and `b` are over `margin` apart, by Gilbert's algorithm on their Minkowski difference.

    `gap` is an initial estimate of the shortest vector from `b` to `a`.
    """
    previous = second_previous = gap
    for iteration in range(MAX_ITERATIONS):
        support_a = _find_support_point(hulls, poses, a, (-gap[0], -gap[1], -gap[2]))
        support = _add_scaled(support_a, -1.0, _find_support_point(hulls, poses, b, gap))
        if _dot(support, gap) > margin * np.sqrt(_dot(gap, gap)):
            return True
        if iteration == 0:
            gap = previous = support
        else:
            first = _find_nearest_on_triangle(support, gap, previous)
            second = _find_nearest_on_triangle(support, second_previous, previous)
            gap = first if _dot(first, first) < _dot(second, second) else second
        if _dot(gap, gap) <= margin * margin:
            return False
        second_previous = previous
        previous = support
    return False


@njit(cache=True, nogil=True, fastmath=True)
def _fill_bounding_boxes(hulls: PackedHulls, poses: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Fill `low` and `high` (hulls, 3) with each hull's axis-aligned bounds in the base frame."""
    for hull in range(len(hulls.frames)):
        frame = hulls.frames[hull]
        for axis in range(3):
            centre = poses[frame, axis, 3]
            half_size = 0.0
            for k in range(3):
                centre += poses[frame, axis, k] * hulls.centres[hull, k]
                half_size += abs(poses[frame, axis, k]) * hulls.half_sizes[hull, k]
            apex = hulls.apexes[hull, axis] if hulls.has_apex[hull] else centre
            low[hull, axis] = min(centre - half_size, apex)
            high[hull, axis] = max(centre + half_size, apex)


@njit(cache=True, nogil=True, fastmath=True)
def find_first_violations(
    origins: np.ndarray,
    hulls: PackedHulls,
    pairs: np.ndarray,
    margins: np.ndarray,
    configurations: np.ndarray,
    violations: np.ndarray,
) -> None:
    """Fill `violations` (N,) with the index of the first of `pairs` that is within its margin, or `NO_VIOLATION`.

    `origins` (arms, joints, 4, 4) are those of the kinematic chains, and `configurations` is (N, arms, joints).
    """
    arm_count, joint_count = origins.shape[:2]
    poses = np.zeros((1 + arm_count * joint_count, 4, 4))
    poses[0, 0, 0] = poses[0, 1, 1] = poses[0, 2, 2] = 1
    low = np.empty((len(hulls.frames), 3))
    high = np.empty((len(hulls.frames), 3))
    for index in range(len(configurations)):
        for arm in range(arm_count):
            arm_poses = poses[1 + arm * joint_count : 1 + (arm + 1) * joint_count]
            fill_joint_poses(origins[arm], configurations[index, arm], arm_poses)
        _fill_bounding_boxes(hulls, poses, low, high)
        violations[index] = NO_VIOLATION
        for pair in range(len(pairs)):
            a = pairs[pair, 0]
            b = pairs[pair, 1]
            box_distance = -1.0
            for axis in range(3):
                box_distance = max(box_distance, low[a, axis] - high[b, axis], low[b, axis] - high[a, axis])
            if box_distance > margins[pair]:
                continue
            initial_gap = (
                low[a, 0] + high[a, 0] - low[b, 0] - high[b, 0] + 1e-9,  # never the zero vector
                low[a, 1] + high[a, 1] - low[b, 1] - high[b, 1],
                low[a, 2] + high[a, 2] - low[b, 2] - high[b, 2],
            )
            if not _is_separated(hulls, poses, a, b, margins[pair], initial_gap):
                violations[index] = pair
                break
