"""Rigid-body simulation of objects that fall on the floor and on each other. Each collides as its convex hull."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from ...shared.geometry.transforms import make_transform, make_transform_from_rotation
from ..physics.bullet import BulletWorld, from_bullet_pose, to_bullet_pose
from .scene import SceneObject

TIME_STEP_S = 1 / 120
SOLVER_ITERATIONS = 20
STEPS_PER_REST_CHECK = 20
MAX_REST_CHECKS = 30
MAX_REST_SPEED = 0.05
GRAVITY = 40  # objects are scaled to about 1 long, and would otherwise fall as slowly as crates do
FRICTION = 0.8
LINEAR_DAMPING = 0.3
ANGULAR_DAMPING = 0.9
SEPARATION_STEP_RATIO = 0.2  # of its radius, by which an overlapping object's start position is moved
MAX_HULL_POINTS = 150
MIN_HULL_POINT_SPACING = 1e-3

_get_physics = cache(BulletWorld)


class _BoundingSphere(NamedTuple):
    centre: np.ndarray
    radius: float


def select_hull_points(scene_object: SceneObject) -> np.ndarray:
    """Return up to `MAX_HULL_POINTS` vertices (N, 3) of an object's convex hull, by farthest-point sampling."""
    points = scene_object.outline.reshape(-1, 3)
    points = points[ConvexHull(points, qhull_options="QJ").vertices]
    selected = []
    distances = np.full(len(points), np.inf)
    while len(selected) < MAX_HULL_POINTS and distances.max() > MIN_HULL_POINT_SPACING:
        selected.append(points[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points - selected[-1], axis=1))
    return np.array(selected)


def simulate_drop(
    hulls: list[np.ndarray], is_upright: list[bool], spread: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the poses (4, 4) in which convex `hulls` come to rest, from within about `spread` of the origin.

    Those for which `is_upright` is set are placed on the floor first, clear of each other, and stay fixed.
    """
    physics = _get_physics()
    physics.reset()
    physics.configure_solver(time_step_s=TIME_STEP_S, iteration_count=SOLVER_ITERATIONS)
    physics.set_gravity(GRAVITY)
    physics.create_rigid_body(physics.create_plane_shape())
    centres = [np.unique(points.round(2), axis=0).mean(axis=0) for points in hulls]
    bodies = {}
    occupied: list[_BoundingSphere] = []
    for index in sorted(range(len(hulls)), key=lambda index: not is_upright[index]):
        points = hulls[index] - centres[index]
        sphere = _sample_start_position(points, is_upright[index], occupied, spread, rng)
        if not all(is_upright):  # falling objects must also start clear of an upright one's height
            sphere = sphere._replace(radius=float(np.linalg.norm(points, axis=1).max()))
        occupied.append(sphere)
        rotation = (
            Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)) if is_upright[index] else Rotation.random(rng=rng)
        )
        pose = to_bullet_pose(make_transform_from_rotation(rotation.as_matrix(), sphere.centre))
        body = physics.create_rigid_body(physics.create_convex_shape(points), pose, mass=0 if is_upright[index] else 1)
        physics.set_friction(body, FRICTION)
        physics.set_damping(body, linear=LINEAR_DAMPING, angular=ANGULAR_DAMPING)
        bodies[index] = body
    for _ in range(MAX_REST_CHECKS):
        physics.step(STEPS_PER_REST_CHECK)
        if np.abs(np.array([physics.get_velocity(body) for body in bodies.values()])).max() < MAX_REST_SPEED:
            break
    return [
        from_bullet_pose(*physics.get_pose(bodies[index])) @ make_transform(-centre)
        for index, centre in enumerate(centres)
    ]


def _sample_start_position(
    points: np.ndarray, is_upright: bool, occupied: list[_BoundingSphere], spread: float, rng: np.random.Generator
) -> _BoundingSphere:
    """Return bounds for centred `points` that overlap none of `occupied`.

    An upright object is moved aside, and only x and y count. Any other is moved up.
    """
    axis_count = 2 if is_upright else 3
    radius = float(np.linalg.norm(points[:, :axis_count], axis=1).max())
    position = np.array([*rng.normal(0, spread / 2, 2), -points[:, 2].min() if is_upright else radius])
    step = (
        np.append(rng.normal(0, SEPARATION_STEP_RATIO, 2), 0) if is_upright else np.array([0, 0, SEPARATION_STEP_RATIO])
    )
    while any(np.linalg.norm((position - other.centre)[:axis_count]) < radius + other.radius for other in occupied):
        position += step * radius
    return _BoundingSphere(position, radius)
