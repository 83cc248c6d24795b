"""A bin's items as bodies in a physics world that is enlarged by `WORLD_SCALE`."""

import numpy as np
from scipy.spatial import ConvexHull

from ...shared.geometry.transforms import align_z_axis, make_transform_from_rotation
from ..physics.bullet import WORLD_SCALE, BulletLink, BulletWorld, from_bullet_pose, scale_translation
from .filling import BinItem
from .parts import FlexiblePart, RigidPart

# Real units in the simulation's. A `PhysicsHand` is tuned for objects whose mass is about 1.
KILOGRAM = 10
NEWTON = KILOGRAM * WORLD_SCALE
MIN_LINK_MASS = 0.05  # the solver lets fingers sink into a lighter link
FRICTION = 0.5


class BinBody:
    """The body `id` that simulates `item` in `physics`."""

    def __init__(self, physics: BulletWorld, item: BinItem) -> None:
        self._physics = physics
        self.item = item
        part = item.part
        is_flexible = isinstance(part, FlexiblePart)
        root, *children = _build_flexible_links(physics, part) if is_flexible else _build_rigid_links(physics, part)
        T_world_root = scale_translation(item.poses[0], WORLD_SCALE) @ root.T_parent_link
        self.id = physics.create_articulated_body([root._replace(T_parent_link=T_world_root), *children])
        physics.set_friction(self.id, FRICTION)
        child_indices = list(range(len(children)))
        for link in child_indices:
            physics.set_friction(self.id, FRICTION, link)
        if is_flexible:
            physics.set_joint_friction(self.id, child_indices, part.yield_moment * NEWTON * WORLD_SCALE)
        physics.enable_sleeping(self.id)
        self._T_link_part = np.linalg.inv(self._get_link_poses()) @ item.poses

    def update_item_poses(self) -> None:
        """Write the simulated poses to `item.poses`."""
        self.item.poses = self._get_link_poses() @ self._T_link_part

    def _get_link_poses(self) -> np.ndarray:
        """Return `T_base_link` (bodies, 4, 4) in real metres."""
        child_indices = list(range(self.item.part.body_count - 1))
        poses = [self._physics.get_pose(self.id), *self._physics.get_link_poses(self.id, child_indices)]
        positions, quaternions = zip(*poses, strict=True)
        return from_bullet_pose(np.array(positions) / WORLD_SCALE, np.array(quaternions))


def _build_rigid_links(physics: BulletWorld, part: RigidPart) -> list[BulletLink]:
    """Return one fixed link per hull, with the mass divided by volume."""
    volumes = np.array([ConvexHull(hull).volume for hull in part.hulls])
    masses = np.maximum(part.mass_kg * KILOGRAM * volumes / volumes.sum(), MIN_LINK_MASS)
    return [
        BulletLink(physics.create_convex_shape(hull * WORLD_SCALE), mass, hull.mean(axis=0) * WORLD_SCALE)
        for hull, mass in zip(part.hulls, masses, strict=True)
    ]


def _build_flexible_links(physics: BulletWorld, part: FlexiblePart) -> list[BulletLink]:
    """Return capsules along their z axes, whose joints alternate between vertical and horizontal bending."""
    segments = np.diff(part.nodes, axis=0) * WORLD_SCALE
    rotations = np.array([align_z_axis(segment) for segment in segments])
    poses = make_transform_from_rotation(rotations, part.nodes[:-1] * WORLD_SCALE)
    length = float(np.linalg.norm(segments[0]))
    mass = max(part.mass_kg * KILOGRAM / part.body_count, MIN_LINK_MASS)
    centre = (0, 0, length / 2)
    shape = physics.create_capsule_shape(part.radius * WORLD_SCALE, length, centre)
    links = [BulletLink(shape, mass, centre, poses[0])]
    for parent, pose in enumerate(poses[1:]):
        up = pose[2, :3]
        axis = up if parent % 2 else np.cross(up, (0, 0, 1))
        T_parent_link = np.linalg.inv(poses[parent]) @ pose
        links.append(BulletLink(shape, mass, centre, T_parent_link, parent=parent, joint="REVOLUTE", axis=axis))
    return links
