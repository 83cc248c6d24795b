"""Rigid-body simulation of tubes in a rack, where they lean against its walls and each other."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from ...shared.geometry.transforms import make_transform
from ...shared.runtime.settings import MM
from ..physics.bullet import GRAVITY, IDENTITY_QUATERNION, WORLD_SCALE, BulletWorld, from_bullet_pose
from .shapes import RackShape, TubeShape

SETTLING_STEP_COUNT = 70
TIME_STEP_S = 1 / 200
TUBE_MASS = 1
TUBE_FRICTION = 0.3
GROUND_BOX = np.array([(-10, -10, -1), (10, 10, 0)])  # in the enlarged world
DROP_HEIGHT = 1 * MM
MAX_FOOT_OFFSET_RATIO = 0.4  # of the clearance between a tube and its hole
TOPPLING_SPEED = 0.4  # rad/s


class RackSimulation:
    """A static `rack` in a `physics` world of its own. Poses are in the rack's frame, in real metres."""

    def __init__(self, rack: RackShape, *, solver_iterations: int = 20) -> None:
        self._rack = rack
        self._shapes_by_class: dict[str, int] = {}
        self.physics = physics = BulletWorld()
        physics.set_gravity(GRAVITY * WORLD_SCALE)
        physics.configure_solver(time_step_s=TIME_STEP_S, iteration_count=solver_iterations)
        for low, high in [*rack.collision_boxes * WORLD_SCALE, GROUND_BOX]:
            physics.create_rigid_body(
                physics.create_box_shape((high - low) / 2), ((low + high) / 2, IDENTITY_QUATERNION)
            )
        if not len(rack.collision_boxes):
            physics.create_rigid_body(physics.create_mesh_shape(rack.mesh.vertices * WORLD_SCALE, rack.mesh.faces))

    def add_tube(self, tube: TubeShape, centre: np.ndarray, quaternion: np.ndarray) -> int:
        """Add `tube` with its midpoint at `centre` and the xyzw orientation `quaternion`, and return its body id."""
        body = self.physics.create_rigid_body(
            self._get_collision_shape(tube),
            (centre * WORLD_SCALE, quaternion),
            mass=TUBE_MASS,
            maximal_coordinates=True,
        )
        self.physics.set_friction(body, TUBE_FRICTION)
        return body

    def get_tube_pose(self, tube: TubeShape, body: int) -> np.ndarray:
        """Return `T_rack_tube` of `tube`, whose body id is `body`. A tube's origin is its foot."""
        position, quaternion = self.physics.get_pose(body)
        return from_bullet_pose(np.divide(position, WORLD_SCALE), quaternion) @ make_transform((0, 0, -tube.length / 2))

    def settle_tubes(
        self, tubes: Sequence[TubeShape], hole_indices: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Drop each of `tubes` into its entry of `hole_indices`, and return each `T_rack_tube` once it has settled."""
        holes = self._rack.holes[hole_indices]
        bodies = [self._drop_tube(tube, hole, rng) for tube, hole in zip(tubes, holes, strict=True)]
        self.physics.step(SETTLING_STEP_COUNT)
        poses = [self.get_tube_pose(tube, body) for tube, body in zip(tubes, bodies, strict=True)]
        for body in bodies:
            self.physics.remove_body(body)
        return poses

    def _drop_tube(self, tube: TubeShape, hole: np.ndarray, rng: np.random.Generator) -> int:
        """Add `tube` with its foot offset towards one wall of `hole`, toppling towards the opposite wall."""
        cap = tube.nominal.cap
        clearance = self._rack.opening - tube.nominal.diameter_mm * MM
        direction = rng.normal(size=2)
        direction /= np.linalg.norm(direction)
        foot_offset = -MAX_FOOT_OFFSET_RATIO * clearance * direction * rng.random()
        centre = hole + np.append(foot_offset, tube.length / 2 + DROP_HEIGHT)
        if cap.diameter_mm * MM > self._rack.opening:  # a short tube then hangs by its cap
            centre[2] = max(centre[2], self._rack.mesh.extents[2] + cap.height_mm * MM - tube.length / 2 + DROP_HEIGHT)
        body = self.add_tube(tube, centre, Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_quat())
        linear_velocity = (*(direction * TOPPLING_SPEED * tube.length / 2 * WORLD_SCALE), 0)
        angular_velocity = (-TOPPLING_SPEED * direction[1], TOPPLING_SPEED * direction[0], 0)
        self.physics.set_velocity(body, linear_velocity, angular_velocity)
        return body

    def _get_collision_shape(self, tube: TubeShape) -> int:
        """Return the cached shape of the tube's class: a capsule and a cylinder, about the tube's midpoint."""
        if tube.name not in self._shapes_by_class:
            nominal = tube.nominal
            sizes_mm = (nominal.diameter_mm, nominal.length_mm, nominal.cap.diameter_mm, nominal.cap.height_mm)
            diameter, length, cap_diameter, cap_height = np.multiply(sizes_mm, MM * WORLD_SCALE)
            self._shapes_by_class[tube.name] = self.physics.create_compound_shape(
                [
                    ("CAPSULE", diameter / 2, length - diameter, 0),
                    ("CYLINDER", cap_diameter / 2, cap_height, (length - cap_height) / 2),
                ]
            )
        return self._shapes_by_class[tube.name]
