"""The twin's arms: collision detection along a path, and pushing a box across the table."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...shared.errors import CellError
from ...shared.geometry.transforms import make_transform
from ...shared.planning.model import FIXED
from ..model.fixtures import build_fixtures
from ..model.urdf import RobotLink
from ..model.world import World
from .bullet import BASE_LINK, GRAVITY, MESH_MARGIN, BulletWorld, from_bullet_pose, to_bullet_pose
from .contacts import ContactSimulation

# The largest change of any joint in one step, in radians.
FREE_STEP = 0.02
PUSH_STEP = 0.001
PUSH_MOTOR_FORCE = 500
TABLE_FRICTION = 0.35
PARKING_POSITION = (0, 0, -10)  # of a pushable box that is not in the cell


class PushableBox(NamedTuple):
    """A box that fingers may push. Its frame is at the centre of its bottom face, and `mass` is in kilograms.

    `get_pose` returns its `T_base_box`, or None while it is not in the cell, and `set_pose` stores a new one.
    """

    name: str
    extents: np.ndarray
    mass: float
    get_pose: Callable[[], np.ndarray | None]
    set_pose: Callable[[np.ndarray], None]


class _ArmBody(NamedTuple):
    """One arm in the simulation.

    `joint_indices` are its arm joints, its prismatic finger joints, which slide as far as `finger_travels`, and the
    last pivot of each of `pivoted_links`.
    """

    id: int
    joint_indices: list[int]
    finger_travels: np.ndarray
    pivoted_links: list[RobotLink]

    def compute_positions(self, angles: np.ndarray, opening: float) -> list[float]:
        """Return the position of each of `joint_indices`."""
        finger_positions = np.clip(self.finger_travels, -opening / 2, opening / 2)
        pivot_angles = [link.get_pivot_angles(opening)[-1] for link in self.pivoted_links]
        return np.concatenate([angles, finger_positions, pivot_angles]).tolist()


class TwinRobot:
    """A `Robot` that raises `CellError` on a collision, as a real controller does.

    Only fingertips may touch the `pushable` box. Grasping is left to `contacts`.
    """

    def __init__(self, world: World, contacts: ContactSimulation, pushable: PushableBox | None = None) -> None:
        self._world = world
        self.contacts = contacts
        self._physics = BulletWorld()
        self._physics.set_gravity(GRAVITY)
        self._obstacle_bodies: list[int] = []
        # Both are keyed by body and link.
        self._link_names: dict[tuple[int, int], str] = {}
        self._link_margins: dict[tuple[int, int], float] = {}
        for fixture in build_fixtures(world.setup):
            box = fixture.mesh.bounding_box_oriented.primitive
            self._add_box(fixture.name, np.array(box.transform), box.extents)
        # One copy of the URDF for each arm and one for the torso, since each arm has its own mounting error.
        self._load_arm(FIXED, np.eye(4))
        self._arms = [self._load_arm(arm, mount) for arm, mount in enumerate(world.mounts)]
        self._pushable = pushable
        if pushable:
            self._pushable_body = self._add_box(pushable.name, np.eye(4), pushable.extents, pushable.mass)
            self._T_box_centre = make_transform((0, 0, pushable.extents[2] / 2))

    def joints(self) -> np.ndarray:
        """Return the true joints (arms, joints)."""
        return self._world.joints.copy()

    def follow(self, path: np.ndarray) -> None:
        """Move through `path` (waypoints, arms, joints). Raises `CellError` at a joint limit or a collision."""
        for _ in self.iterate_path(path):
            pass

    def iterate_path(self, path: np.ndarray) -> Iterator[tuple[int, float]]:
        """As `follow`, but yield before each step: the index of the segment, and the step's fraction of it."""
        world = self._world
        limits = np.stack([chain.limits for chain in world.chains])
        if np.any((path < limits[..., 0]) | (path > limits[..., 1])):
            raise CellError("The robot refused a path that passes a joint's limit")
        self._reset_pushable()
        for segment_index, (start, end) in enumerate(pairwise([world.joints, *path])):
            steps = _interpolate_joints(start, end, FREE_STEP)
            for joints in steps:
                yield segment_index, 1 / len(steps)
                self._set_joints(joints)
                if self._check_contacts():
                    self._simulate_push(joints)
                world.joints = joints
                self.contacts.move_hands()

    def set_obstacle(self, name: str, T_base_obstacle: np.ndarray, boxes: np.ndarray) -> None:
        """Replace the last call's obstacle by one made of `boxes`: low and high corners (N, 2, 3) in its frame."""
        for body in self._obstacle_bodies:
            self._physics.remove_body(body)
        self._obstacle_bodies = [
            self._add_box(name, T_base_obstacle @ make_transform(box.mean(axis=0)), np.ptp(box, axis=0))
            for box in boxes
        ]

    def _add_box(self, name: str, T_base_box: np.ndarray, extents: np.ndarray, mass: float = 0) -> int:
        shape = self._physics.create_box_shape(extents / 2)
        body = self._physics.create_rigid_body(shape, to_bullet_pose(T_base_box), mass=mass)
        self._physics.set_friction(body, TABLE_FRICTION**0.5)
        self._link_names[body, BASE_LINK] = name
        return body

    def _load_arm(self, arm: int, mount: np.ndarray) -> _ArmBody:
        """Load the whole URDF at the pose `mount`, with collisions for the links of `arm` alone."""
        physics = self._physics
        robot = self._world.robot
        body = physics.load_urdf(robot.path, mount)
        joints = physics.list_joints(body)
        link_names = [physics.get_base_name(body), *(joint.link_name for joint in joints)]
        for index, name in enumerate(link_names, start=BASE_LINK):
            link = robot.links[name]
            self._link_names[body, index] = name
            if link.arm != arm or link.joint == 0:  # an arm's first link overlaps the torso
                physics.disable_collisions(body, index)
            if link.linkage and physics.has_only_meshes(body, index):
                self._link_margins[body, index] = MESH_MARGIN  # its fingertips work closer than that to a bin's floor
        finger_travels = {
            joint.name: max(joint.limits, key=abs)
            for joint in joints
            if joint.is_prismatic and robot.links[joint.link_name].arm == arm
        }
        pivoted = {link.pivots[-1].name: link for link in robot.links.values() if link.arm == arm and link.linkage}
        joint_names = [joint.name for joint in joints]
        joint_indices = [joint_names.index(name) for name in (*robot.joint_names[arm], *finger_travels, *pivoted)]
        return _ArmBody(body, joint_indices, np.array([*finger_travels.values()]), [*pivoted.values()])

    def _reset_pushable(self) -> None:
        if self._pushable is None:
            return
        T_base_box = self._pushable.get_pose()
        T_base_centre = make_transform(PARKING_POSITION) if T_base_box is None else T_base_box @ self._T_box_centre
        self._physics.set_pose(self._pushable_body, to_bullet_pose(T_base_centre))

    def _set_joints(self, joints: np.ndarray) -> None:
        for arm, angles, opening in zip(self._arms, joints, self._world.openings, strict=True):
            self._physics.set_joint_positions(arm.id, arm.joint_indices, arm.compute_positions(angles, opening))

    def _check_contacts(self) -> bool:
        """Return whether a fingertip touches the pushable box. Raises `CellError` for any other contact of an arm."""
        self._physics.detect_collisions()
        is_pushing = False
        for arm in self._arms:
            for contact in self._physics.list_contacts(arm.id):
                link_name = self._link_names[arm.id, contact.link]
                is_pushable = self._pushable is not None and contact.other_body == self._pushable_body
                if is_pushable and self._world.robot.links[link_name].slide.any():
                    is_pushing = True
                elif contact.distance + self._link_margins.get((arm.id, contact.link), 0) < 0:
                    other_name = self._link_names[contact.other_body, contact.other_link]
                    raise CellError(f"The robot stopped: {link_name} hit {other_name}")
        return is_pushing

    def _simulate_push(self, goal: np.ndarray) -> None:
        """Repeat the step to the joints `goal` slowly, with motors, so that contact and friction move the box."""
        assert self._pushable
        self._set_joints(self._world.joints)
        for joints in _interpolate_joints(self._world.joints, goal, PUSH_STEP):
            for arm, angles, opening in zip(self._arms, joints, self._world.openings, strict=True):
                targets = arm.compute_positions(angles, opening)
                self._physics.drive_joints(arm.id, arm.joint_indices, targets, force=PUSH_MOTOR_FORCE, gain=1)
            self._physics.step()
        T_base_centre = from_bullet_pose(*self._physics.get_pose(self._pushable_body))
        self._pushable.set_pose(T_base_centre @ np.linalg.inv(self._T_box_centre))


def _interpolate_joints(start: np.ndarray, end: np.ndarray, max_step: float) -> np.ndarray:
    """Return evenly spaced configurations after `start`, up to and including `end`."""
    return np.linspace(start, end, int(np.abs(end - start).max() / max_step) + 2)[1:]
