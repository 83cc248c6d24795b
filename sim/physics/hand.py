"""A gripper that holds by contact and friction alone, as a free body that follows the arm's hand pose."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from ...shared.geometry.transforms import compute_rotation_angle, interpolate_poses, make_transform, transform_points
from ...shared.planning.kinematics import KinematicChain
from ..model.linkage import Linkage, Pivot
from ..model.urdf import RobotDescription, RobotLink
from .bullet import NO_SHAPE, WORLD_SCALE, BulletLink, BulletWorld, scale_translation, to_bullet_pose

FRICTION = 1.3  # Bullet multiplies it by the object's
PAD_RADIUS = 0.003  # the lever arm of that friction against a spin between the fingers, in metres
TIME_STEP_S = 0.001  # with longer steps, a firm grip pushes objects through walls
# Masses are relative to a gripped object's.
PALM_MASS = 20
FINGER_MASS = 4
LINKAGE_MASS = 0.5
EXTRA_HULL_MASS = 0.01
# Force limits are relative to the grip force.
SERVO_FORCE_RATIO = 1000
WRIST_FORCE_RATIO = 1000
GEAR_FORCE_RATIO = 100
SERVO_TOLERANCE = 1e-5  # the change of opening, in metres, after which a linkage's targets are updated
CLOSING_SPEED = 0.05  # m/s
STALL_TOLERANCE = 2e-5  # the fingers have stopped if they move less than this in `STEPS_PER_STALL_CHECK`
STEPS_PER_STALL_CHECK = 30
MAX_STALL_CHECKS = 100
ROTATION_RADIUS = 0.1  # the radius in metres at which a rotation counts as travel

LinkHulls = list[tuple[RobotLink, np.ndarray]]
"""Convex hulls (N, 3), each with its link and in the frame of that link's joint."""


def build_visual_hulls(robot: RobotDescription, arm: int) -> LinkHulls:
    """Return one hull for the palm and one per finger from the visuals, since collision shapes may be padded."""
    last_joint = len(robot.chains[arm].origins) - 1
    hand_points = [
        (link, surface.corners.reshape(-1, 3))
        for link, surface in robot.visuals
        if (link.arm, link.joint) == (arm, last_joint)
    ]
    palm_links = [(link, points) for link, points in hand_points if not link.is_finger]
    fingers = [(link, points) for link, points in hand_points if link.is_finger]
    palm = (palm_links[0][0], np.vstack([points for _, points in palm_links]))
    return [(link, points[ConvexHull(points).vertices]) for link, points in (palm, *fingers)]


class PhysicsHand:
    """The gripper of `chain`, as a body of `hulls` in a `physics` world that is enlarged by `WORLD_SCALE`.

    Poses and lengths are in real metres, and `grip_force` is in the simulation's units. The last `compliance` metres
    of the tool do not collide, as a suction cup's bellows compress.
    """

    def __init__(
        self,
        physics: BulletWorld,
        hulls: LinkHulls,
        chain: KinematicChain,
        *,
        grip_force: float,
        T_world_hand: np.ndarray,
        opening: float,
        compliance: float = 0,
    ) -> None:
        self._physics = physics
        self._grip_force = grip_force
        self.T_world_hand = T_world_hand
        physics.set_time_step(TIME_STEP_S)
        links = _build_palm_and_sliders(physics, hulls, chain, compliance)
        self._servos = _append_linkage(physics, links, hulls, chain)
        palm, *children = links  # joint indices count from the first link after the base
        palm = palm._replace(T_parent_link=scale_translation(T_world_hand, WORLD_SCALE))
        self.body = physics.create_articulated_body([palm, *children])
        self._finger_joints = [
            index for index, link in enumerate(children) if link.joint == "PRISMATIC" and link.parent == 0
        ]
        self._max_finger_travel = max(float(np.linalg.norm(link.slide)) for link, _ in hulls)
        self._wrist_constraint = physics.create_fixed_constraint(self.body)
        for index in range(min(self._finger_joints, default=len(children)), len(children)):
            physics.set_pad_friction(self.body, index, lateral=FRICTION, spinning=PAD_RADIUS * WORLD_SCALE)
        for joint in self._finger_joints[1:]:  # geared, so that they centre what they hold
            physics.couple_joints(self.body, self._finger_joints[0], joint, max_force=GEAR_FORCE_RATIO * grip_force)
        self._reset_joints(opening)
        self._servo_opening = np.inf
        self._update_servos()
        self._drive_wrist(*to_bullet_pose(T_world_hand))
        self._drive_fingers(opening)

    @property
    def opening(self) -> float:
        """The gap between the fingers, in metres."""
        return sum(self._physics.get_joint_position(self.body, joint) for joint in self._finger_joints) / WORLD_SCALE

    def move_to(self, T_world_hand: np.ndarray, max_step: float) -> None:
        """Simulate a straight move to `T_world_hand`, of at most `max_step` metres per time step."""
        T_world_start = self.T_world_hand
        self.T_world_hand = T_world_hand
        distance = np.linalg.norm(T_world_hand[:3, 3] - T_world_start[:3, 3])
        angle = compute_rotation_angle(np.linalg.inv(T_world_start) @ T_world_hand)
        fractions = np.linspace(0, 1, int((distance + ROTATION_RADIUS * angle) / max_step) + 2)[1:]
        positions, quaternions = to_bullet_pose(interpolate_poses(T_world_start, T_world_hand, fractions))
        for position, quaternion in zip(positions, quaternions, strict=True):
            self._drive_wrist(position, quaternion)
            self._step()

    def set_opening(self, opening: float) -> None:
        """Simulate until the fingers are `opening` metres apart, or have stalled against an object."""
        self._drive_fingers(opening)
        previous_opening = np.inf
        for _ in range(MAX_STALL_CHECKS):
            if abs(previous_opening - self.opening) < STALL_TOLERANCE:
                return
            previous_opening = self.opening
            for _ in range(STEPS_PER_STALL_CHECK):
                self._step()

    def remove(self) -> None:
        """Remove its body from the simulation."""
        self._physics.remove_body(self.body)

    def _step(self) -> None:
        self._update_servos()
        self._physics.step()

    def _get_finger_position(self, opening: float) -> float:
        return min(opening / 2, self._max_finger_travel) * WORLD_SCALE

    def _reset_joints(self, opening: float) -> None:
        positions = dict.fromkeys(self._finger_joints, self._get_finger_position(opening))
        positions |= {servo.joint_index: servo.get_position(opening) for servo in self._servos}
        if positions:
            self._physics.set_joint_positions(self.body, list(positions), list(positions.values()))

    def _drive_wrist(self, position: np.ndarray, quaternion: np.ndarray) -> None:
        self._physics.move_constraint(
            self._wrist_constraint,
            (position * WORLD_SCALE, quaternion),
            max_force=WRIST_FORCE_RATIO * self._grip_force,
            error_reduction=0.8,
        )

    def _drive_fingers(self, opening: float) -> None:
        target = self._get_finger_position(opening)
        for joint in self._finger_joints:
            self._physics.drive_joint(
                self.body, joint, target, force=self._grip_force, speed=CLOSING_SPEED * WORLD_SCALE, gain=0.5
            )

    def _update_servos(self) -> None:
        if not self._servos or abs((opening := self.opening) - self._servo_opening) < SERVO_TOLERANCE:
            return
        self._servo_opening = opening
        self._physics.drive_joints(
            self.body,
            [servo.joint_index for servo in self._servos],
            [servo.get_position(opening) for servo in self._servos],
            force=SERVO_FORCE_RATIO * self._grip_force,
            gain=0.8,
        )


class _Servo(NamedTuple):
    """A joint of a linkage, whose position is a function of the opening in metres."""

    joint_index: int
    get_position: Callable[[float], float]


def _build_palm_and_sliders(
    physics: BulletWorld, hulls: LinkHulls, chain: KinematicChain, compliance: float
) -> list[BulletLink]:
    """Return the palm's links, and then those of each sliding finger, in the hand's frame."""
    T_hand_last = np.linalg.inv(chain.T_last_hand)
    hulls_by_slide: dict[tuple[float, ...], list[np.ndarray]] = {}
    for link, points in hulls:
        if link.joint == len(chain.origins) - 1 and link.linkage is None:
            slide = tuple(T_hand_last[:3, :3] @ link.slide)
            hulls_by_slide.setdefault(slide, []).append(transform_points(T_hand_last, points))
    tip_x = max(points[:, 0].max() for group in hulls_by_slide.values() for points in group)
    upper_bound = (tip_x - compliance, 1, 1)
    links = []
    for slide in sorted(hulls_by_slide, key=any):
        first_shape, *other_shapes = (
            physics.create_convex_shape(np.minimum(points, upper_bound) * WORLD_SCALE)
            for points in hulls_by_slide[slide]
        )
        if any(slide):
            axis = np.divide(slide, np.linalg.norm(slide))
            links.append(BulletLink(first_shape, FINGER_MASS, joint="PRISMATIC", axis=axis))
        else:
            links.append(BulletLink(first_shape, PALM_MASS))
        links += [BulletLink(shape, EXTRA_HULL_MASS, parent=len(links) - 1) for shape in other_shapes]
    return links


def _append_linkage(
    physics: BulletWorld, links: list[BulletLink], hulls: LinkHulls, chain: KinematicChain
) -> list[_Servo]:
    """Append the moving links of a parallelogram gripper to `links`, and return the joints that follow the opening.

    A fingertip gets a sideways joint, which applies the grip force as on a sliding finger, and an axial servo.
    """
    T_hand_last = np.linalg.inv(chain.T_last_hand)
    servos = []
    for link, points in hulls:
        if (linkage := link.linkage) is None:
            continue
        if link.slide.any():
            closed_points = transform_points(T_hand_last @ link.get_displacement(0), points)
            sideways = T_hand_last[:3, :3] @ link.slide / np.linalg.norm(link.slide)
            links.append(BulletLink(NO_SHAPE, FINGER_MASS / 2, joint="PRISMATIC", axis=sideways))
            carriage_index = len(links) - 1
            shape = physics.create_convex_shape(closed_points * WORLD_SCALE)
            links.append(BulletLink(shape, FINGER_MASS / 2, parent=carriage_index, joint="PRISMATIC", axis=(1, 0, 0)))
            servos.append(_Servo(carriage_index, partial(_get_scaled_extension, linkage)))
            continue
        parent_index = 0
        origin = np.zeros(3)
        for pivot in link.pivots:
            offset = transform_points(T_hand_last, np.array(pivot.point)) - origin
            origin = origin + offset
            shape = NO_SHAPE
            if pivot is link.pivots[-1]:
                shape = physics.create_convex_shape((transform_points(T_hand_last, points) - origin) * WORLD_SCALE)
            links.append(
                BulletLink(
                    shape,
                    LINKAGE_MASS,
                    T_parent_link=make_transform(offset * WORLD_SCALE),
                    parent=parent_index,
                    joint="REVOLUTE",
                    axis=T_hand_last[:3, :3] @ pivot.axis,
                )
            )
            parent_index = len(links) - 1
            servos.append(_Servo(parent_index - 1, partial(_get_pivot_angle, linkage, pivot)))
    return servos


def _get_scaled_extension(linkage: Linkage, opening: float) -> float:
    return linkage.get_extension(opening) * WORLD_SCALE


def _get_pivot_angle(linkage: Linkage, pivot: Pivot, opening: float) -> float:
    return pivot.get_angle(linkage.get_drive_angle(opening))
