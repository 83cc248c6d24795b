"""The adapter for PyBullet: no other module imports it or calls its API.

PyBullet prints from C on import, on connecting and while it loads a URDF. Those calls are silenced.
"""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ...shared.errors import InputError
from ...shared.geometry.transforms import make_transform_from_rotation

GRAVITY = 9.81
WORLD_SCALE = 20.0
"""Bullet's contact margins suit objects about a metre long, so small parts are simulated enlarged by this factor."""
MESH_MARGIN = 0.001
"""The distance in metres by which PyBullet inflates the collision meshes of a URDF."""
BASE_LINK = -1
NO_SHAPE = -1
ORIGIN = (0, 0, 0)
IDENTITY_QUATERNION = (0, 0, 0, 1)

type BulletPose = tuple[ArrayLike, ArrayLike]
"""A position, and a quaternion in xyzw order."""


class BulletLink(NamedTuple):
    """A link of an articulated body, attached to link `parent` by a joint whose frame is `T_parent_link`.

    `parent` indexes the body's list of links, in which 0 is the base.
    """

    shape: int
    mass: float
    centre_of_mass: ArrayLike = ORIGIN
    T_parent_link: np.ndarray = np.eye(4)
    parent: int = 0
    joint: Literal["FIXED", "PRISMATIC", "REVOLUTE"] = "FIXED"
    axis: ArrayLike = (0, 0, 1)


class BulletJoint(NamedTuple):
    """A joint of a loaded URDF. Its child link has the same index as the joint."""

    name: str
    link_name: str
    is_prismatic: bool
    limits: tuple[float, float]


class BulletContact(NamedTuple):
    """A contact point of a body's `link`. `distance` is negative where the two penetrate."""

    link: int
    other_body: int
    other_link: int
    distance: float
    normal_force: float


@contextmanager
def suppress_native_output() -> Iterator[None]:
    """Discard what is written to file descriptors 1 and 2 within the block, and then restore both."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for descriptor in saved_descriptors:
            os.dup2(sink, descriptor)
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        for descriptor, copy in saved_descriptors.items():
            os.dup2(copy, descriptor)
            os.close(copy)
        os.close(sink)


def create_client() -> Any:
    """Return a headless `BulletClient` with a simulation of its own, which ends when it is garbage-collected."""
    with suppress_native_output():
        import pybullet
        from pybullet_utils.bullet_client import BulletClient

        return BulletClient(pybullet.DIRECT)


def to_bullet_pose(T: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert transforms (..., 4, 4) to positions (..., 3) and xyzw quaternions (..., 4)."""
    return T[..., :3, 3], Rotation.from_matrix(T[..., :3, :3]).as_quat()


def from_bullet_pose(position: ArrayLike, quaternion: ArrayLike) -> np.ndarray:
    """Convert positions (..., 3) and xyzw quaternions (..., 4) to transforms (..., 4, 4)."""
    return make_transform_from_rotation(Rotation.from_quat(quaternion).as_matrix(), position)


def scale_translation(T: np.ndarray, scale: float) -> np.ndarray:
    """Return the pose `T` (4, 4) in a world that is enlarged by `scale`."""
    return make_transform_from_rotation(T[:3, :3], T[:3, 3] * scale)


class BulletWorld:
    """One independent simulation. Shapes, bodies and constraints are integer ids that are valid in it alone."""

    def __init__(self) -> None:
        self.client = create_client()

    def reset(self) -> None:
        """Remove every shape, body and constraint."""
        self.client.resetSimulation()

    def set_gravity(self, acceleration: float) -> None:
        """Set gravity along -z."""
        self.client.setGravity(0, 0, -acceleration)

    def set_time_step(self, time_step_s: float) -> None:
        """Set the duration of each `step`."""
        self.client.setTimeStep(time_step_s)

    def configure_solver(self, *, time_step_s: float, iteration_count: int) -> None:
        """Set the time step and the solver's iterations, and make the order of contacts deterministic."""
        self.client.setPhysicsEngineParameter(
            fixedTimeStep=time_step_s, numSolverIterations=iteration_count, deterministicOverlappingPairs=1
        )

    def step(self, count: int = 1) -> None:
        """Advance the simulation by `count` time steps."""
        step_simulation = self.client.stepSimulation
        for _ in range(count):
            step_simulation()

    # Collision shapes

    def create_plane_shape(self) -> int:
        """Create the plane z = 0."""
        return self.client.createCollisionShape(self.client.GEOM_PLANE)

    def create_box_shape(self, half_extents: np.ndarray) -> int:
        """Create a box centred on the origin."""
        return self.client.createCollisionShape(self.client.GEOM_BOX, halfExtents=half_extents)

    def create_capsule_shape(self, radius: float, length: float, centre: ArrayLike) -> int:
        """Create a capsule along z, whose cylindrical section has `length`."""
        return self.client.createCollisionShape(
            self.client.GEOM_CAPSULE, radius=radius, height=length, collisionFramePosition=centre
        )

    def create_compound_shape(self, parts: Sequence[tuple[Literal["CAPSULE", "CYLINDER"], float, float, float]]) -> int:
        """Create the union of `parts` along z, each given as its kind, radius, length and the z of its centre."""
        kinds, radii, lengths, heights = zip(*parts, strict=True)
        return self.client.createCollisionShapeArray(
            [getattr(self.client, f"GEOM_{kind}") for kind in kinds],
            radii=list(radii),
            lengths=list(lengths),
            collisionFramePositions=[(0, 0, height) for height in heights],
        )

    def create_convex_shape(self, points: np.ndarray) -> int:
        """Create the convex hull of `points` (N, 3)."""
        return self.client.createCollisionShape(self.client.GEOM_MESH, vertices=points.tolist())

    def create_mesh_shape(self, vertices: np.ndarray, faces: np.ndarray) -> int:
        """Create a concave triangle mesh, which only a static body may have."""
        return self.client.createCollisionShape(
            self.client.GEOM_MESH, vertices=vertices.tolist(), indices=faces.ravel().tolist()
        )

    # Bodies

    def create_rigid_body(
        self,
        shape: int,
        pose: BulletPose = (ORIGIN, IDENTITY_QUATERNION),
        *,
        mass: float = 0,
        maximal_coordinates: bool = False,
    ) -> int:
        """Create a body of one link, which is static if `mass` is 0."""
        options = {"useMaximalCoordinates": True} if maximal_coordinates else {}
        return self.client.createMultiBody(mass, shape, NO_SHAPE, *pose, **options)

    def create_articulated_body(self, links: Sequence[BulletLink]) -> int:
        """Create a body from `links` in depth-first order. The first is its base, whose parent is the world."""
        base, *children = links
        poses = [to_bullet_pose(link.T_parent_link) for link in children]
        return self.client.createMultiBody(
            base.mass,
            base.shape,
            NO_SHAPE,
            *to_bullet_pose(base.T_parent_link),
            baseInertialFramePosition=list(np.asarray(base.centre_of_mass, float)),
            linkMasses=[link.mass for link in children],
            linkCollisionShapeIndices=[link.shape for link in children],
            linkVisualShapeIndices=[NO_SHAPE] * len(children),
            linkPositions=[position.tolist() for position, _ in poses],
            linkOrientations=[quaternion.tolist() for _, quaternion in poses],
            linkInertialFramePositions=[np.asarray(link.centre_of_mass, float).tolist() for link in children],
            linkInertialFrameOrientations=[IDENTITY_QUATERNION] * len(children),
            linkParentIndices=[link.parent for link in children],
            linkJointTypes=[getattr(self.client, f"JOINT_{link.joint}") for link in children],
            linkJointAxis=[np.asarray(link.axis, float).tolist() for link in children],
        )

    def load_urdf(self, path: Path, T_world_base: np.ndarray) -> int:
        """Load a URDF's collision geometry, with a fixed base. Raises `InputError` if PyBullet rejects it."""
        client = self.client
        flags = client.URDF_IGNORE_VISUAL_SHAPES | client.URDF_USE_IMPLICIT_CYLINDER  # or cylinders grow by 1 mm
        try:
            with suppress_native_output():
                return client.loadURDF(str(path), *to_bullet_pose(T_world_base), useFixedBase=True, flags=flags)
        except client.error:
            raise InputError(f"PyBullet cannot load {path}; its collision meshes must be STL or OBJ") from None

    def remove_body(self, body: int) -> None:
        """Remove `body` and its constraints."""
        self.client.removeBody(body)

    def get_base_name(self, body: int) -> str:
        """Return the name of the root link of a loaded URDF."""
        return self.client.getBodyInfo(body)[0].decode()

    def list_joints(self, body: int) -> list[BulletJoint]:
        """Return the joints of `body`, by index."""
        infos = (self.client.getJointInfo(body, index) for index in range(self.client.getNumJoints(body)))
        return [
            BulletJoint(info[1].decode(), info[12].decode(), info[2] == self.client.JOINT_PRISMATIC, info[8:10])
            for info in infos
        ]

    def has_only_meshes(self, body: int, link: int) -> bool:
        """Return whether every collision shape of `link` is a mesh, and so inflated by `MESH_MARGIN`."""
        return all(shape[2] == self.client.GEOM_MESH for shape in self.client.getCollisionShapeData(body, link))

    def get_pose(self, body: int) -> BulletPose:
        """Return the pose of the base's centre of mass."""
        return self.client.getBasePositionAndOrientation(body)

    def get_link_poses(self, body: int, links: list[int]) -> list[BulletPose]:
        """Return the poses of the centres of mass of `links`."""
        states = self.client.getLinkStates(body, links, computeLinkVelocity=0, computeForwardKinematics=True)
        return [state[:2] for state in states or ()]

    def set_pose(self, body: int, pose: BulletPose) -> None:
        """Teleport `body`, and set its velocity to zero."""
        self.client.resetBasePositionAndOrientation(body, *pose)

    def get_velocity(self, body: int) -> tuple[ArrayLike, ArrayLike]:
        """Return the linear and the angular velocity of the base."""
        return self.client.getBaseVelocity(body)

    def set_velocity(self, body: int, linear: ArrayLike, angular: ArrayLike) -> None:
        """Set the velocity of the base, in the world's frame."""
        self.client.resetBaseVelocity(body, linear, angular)

    # Dynamics

    def set_friction(self, body: int, friction: float, link: int = BASE_LINK) -> None:
        """Set a link's friction coefficient. Bullet multiplies those of the two links in a contact."""
        self.client.changeDynamics(body, link, lateralFriction=friction)

    def set_pad_friction(self, body: int, link: int, *, lateral: float, spinning: float) -> None:
        """Give a gripping pad anchored friction, which does not creep, and resistance to spin about its normal."""
        self.client.changeDynamics(body, link, lateralFriction=lateral, spinningFriction=spinning, frictionAnchor=True)

    def set_damping(self, body: int, *, linear: float, angular: float) -> None:
        """Set the damping of a body's velocity, from 0 to 1."""
        self.client.changeDynamics(body, BASE_LINK, linearDamping=linear, angularDamping=angular)

    def enable_sleeping(self, body: int) -> None:
        """Let the solver skip `body` while it is at rest."""
        self.client.changeDynamics(body, BASE_LINK, activationState=self.client.ACTIVATION_STATE_ENABLE_SLEEPING)

    def wake_body(self, body: int) -> None:
        """Resume simulating a sleeping body."""
        self.client.changeDynamics(body, BASE_LINK, activationState=self.client.ACTIVATION_STATE_WAKE_UP)

    # Joints

    def get_joint_position(self, body: int, joint: int) -> float:
        """Return the angle or the travel of `joint`."""
        return self.client.getJointState(body, joint)[0]

    def set_joint_positions(self, body: int, joints: list[int], positions: Sequence[float]) -> None:
        """Teleport `joints` to `positions`."""
        self.client.resetJointStatesMultiDof(body, joints, [[position] for position in positions])

    def drive_joint(self, body: int, joint: int, target: float, *, force: float, speed: float, gain: float) -> None:
        """Drive one joint towards `target` by position control, with at most `force` and `speed`."""
        self.client.setJointMotorControl2(
            body, joint, self.client.POSITION_CONTROL, target, force=force, maxVelocity=speed, positionGain=gain
        )

    def drive_joints(self, body: int, joints: list[int], targets: list[float], *, force: float, gain: float) -> None:
        """Drive `joints` towards `targets` by position control, each with at most `force`."""
        count = len(joints)
        self.client.setJointMotorControlArray(
            body, joints, self.client.POSITION_CONTROL, targets, forces=[force] * count, positionGains=[gain] * count
        )

    def set_joint_friction(self, body: int, joints: list[int], torque: float) -> None:
        """Make `joints` hold their positions until the load exceeds `torque`."""
        self.client.setJointMotorControlArray(body, joints, self.client.VELOCITY_CONTROL, forces=[torque] * len(joints))

    # Constraints

    def create_fixed_constraint(self, body: int) -> int:
        """Fix the base of `body` to a frame in the world, which `move_constraint` places."""
        return self.client.createConstraint(body, BASE_LINK, -1, -1, self.client.JOINT_FIXED, ORIGIN, ORIGIN, ORIGIN)

    def move_constraint(self, constraint: int, pose: BulletPose, *, max_force: float, error_reduction: float) -> None:
        """Move a fixed constraint's frame. Each step corrects the fraction `error_reduction` of the pose error."""
        self.client.changeConstraint(constraint, *pose, maxForce=max_force, erp=error_reduction)

    def couple_joints(self, body: int, joint: int, other_joint: int, *, max_force: float) -> None:
        """Gear two joints of `body` so that their positions stay equal."""
        client = self.client
        gear = client.createConstraint(body, joint, body, other_joint, client.JOINT_GEAR, (1, 0, 0), ORIGIN, ORIGIN)
        client.changeConstraint(gear, gearRatio=-1, erp=0.5, maxForce=max_force)

    def create_point_constraint(
        self, body: int, point: np.ndarray, other_body: int, other_point: np.ndarray, *, max_force: float
    ) -> int:
        """Join a point on each of two bodies, given in the frames of their bases' centres of mass."""
        constraint = self.client.createConstraint(
            body, BASE_LINK, other_body, BASE_LINK, self.client.JOINT_POINT2POINT, ORIGIN, point, other_point
        )
        self.client.changeConstraint(constraint, maxForce=max_force)
        return constraint

    def remove_constraint(self, constraint: int) -> None:
        """Remove one constraint."""
        self.client.removeConstraint(constraint)

    # Collisions

    def disable_collisions(self, body: int, link: int) -> None:
        """Exclude `link` from collision detection."""
        self.client.setCollisionFilterGroupMask(body, link, 0, 0)

    def detect_collisions(self) -> None:
        """Update the contacts without advancing the simulation."""
        self.client.performCollisionDetection()

    def list_contacts(self, body: int) -> list[BulletContact]:
        """Return the contacts of `body` from the last `step` or `detect_collisions`."""
        return [
            BulletContact(point[3], point[2], point[4], point[8], point[9])
            for point in self.client.getContactPoints(body)
        ]
