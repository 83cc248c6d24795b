"""Contact simulation of the hands among the tubes of a rack, in the rack's frame."""

from functools import cached_property

import numpy as np

from ...shared.geometry.transforms import make_transform, transform_points
from ...shared.runtime.settings import MM
from ..physics.bullet import GRAVITY, WORLD_SCALE, to_bullet_pose
from ..physics.hand import PhysicsHand, build_visual_hulls
from .rack_simulation import RackSimulation
from .world import PlacedTube, TubeWorld

GRIP_FORCE = 127 * GRAVITY * WORLD_SCALE  # 15 N on a tube of 12 g, whose mass here is 1
SOLVER_ITERATIONS = 60
ACTIVATION_DISTANCE = 0.06  # metres from a hand to the nearest cap
MAX_HAND_STEP = 0.0002
GRIP_RADIUS = 0.007  # a cap this near to the closing fingers may touch them, also as it topples after release
MIN_PENETRATION = 0.1 * MM  # of a contact that exerts no force, for it to count as a touch
STEPS_AFTER_GRIPPING = 150  # in which a released tube falls and topples
STEPS_AFTER_LEAVING = 600


class RackContacts:
    """A `ContactSimulation` that runs while a hand is near tubes, and writes their poses back to `world`.

    `touched` names each body that a hand has touched, other than a tube that its fingers have closed on.
    """

    def __init__(self, world: TubeWorld) -> None:
        self._world = world
        self.touched: list[str] = []
        self._hands: dict[int, PhysicsHand] = {}
        self._tubes: list[PlacedTube] = []
        self._tube_bodies: list[int] = []
        self._gripped_bodies: set[int] = set()
        self._touching_bodies: set[int] = set()

    def move_hands(self) -> None:
        """Simulate the hands' motion to the world's current joints."""
        world = self._world
        if world.racked_tubes is not self._tubes and (world.racked_tubes or self._tubes):
            self._reload_tubes()
        if world.T_base_rack is None or not self._tubes:
            return
        tops = np.array([tube.top for tube in self._tubes])
        for arm in range(len(world.chains)):
            T_rack_hand = np.linalg.inv(world.T_base_rack) @ world.compute_hand_pose(arm)
            is_near = np.linalg.norm(tops - T_rack_hand[:3, 3], axis=1).min() < ACTIVATION_DISTANCE
            hand = self._hands.get(arm)
            if hand and not np.allclose(hand.T_world_hand, T_rack_hand):
                hand.move_to(T_rack_hand, MAX_HAND_STEP)
                self._record_state(arm)
            if is_near and not hand:
                self._add_hand(arm, T_rack_hand)
            elif hand and not is_near:
                self._remove_hand(arm)

    def set_opening(self, arm: int, opening: float) -> bool:
        """Drive the fingers of `arm` to `opening` metres. Return False, and do nothing, if no tube is near it."""
        if (hand := self._hands.get(arm)) is None:
            return False
        hand.set_opening(opening)
        self._simulation.physics.step(STEPS_AFTER_GRIPPING)
        if not opening:
            self._update_tube_poses()
            self._gripped_bodies |= self._find_gripped_bodies(hand)
        self._record_state(arm)
        return True

    @cached_property
    def _simulation(self) -> RackSimulation:
        return RackSimulation(self._world.rack, solver_iterations=SOLVER_ITERATIONS)

    def _add_hand(self, arm: int, T_rack_hand: np.ndarray) -> None:
        world = self._world
        self._hands[arm] = PhysicsHand(
            self._simulation.physics,
            build_visual_hulls(world.robot, arm),
            world.chains[arm],
            grip_force=GRIP_FORCE,
            T_world_hand=T_rack_hand,
            opening=world.openings[arm],
        )

    def _remove_hand(self, arm: int) -> None:
        self._hands.pop(arm).remove()
        self._gripped_bodies.clear()
        # The simulation pauses once the hands have left, which must not freeze a tube that is toppling.
        self._simulation.physics.step(STEPS_AFTER_LEAVING)
        self._update_tube_poses()

    def _reload_tubes(self) -> None:
        """Replace the simulated tubes by the world's, and remove the hands."""
        for hand in self._hands.values():
            hand.remove()
        for body in self._tube_bodies:
            self._simulation.physics.remove_body(body)
        self._hands = {}
        self._tube_bodies = []
        self._tubes = self._world.racked_tubes
        for tube in self._tubes:
            T_rack_centre = tube.T_holder_tube @ make_transform((0, 0, tube.shape.length / 2))
            self._tube_bodies.append(self._simulation.add_tube(tube.shape, *to_bullet_pose(T_rack_centre)))

    def _update_tube_poses(self) -> None:
        self._world.racked_tubes = self._tubes = [
            PlacedTube(tube.shape, self._simulation.get_tube_pose(tube.shape, body))
            for tube, body in zip(self._tubes, self._tube_bodies, strict=True)
        ]

    def _find_gripped_bodies(self, hand: PhysicsHand) -> set[int]:
        T_hand_rack = np.linalg.inv(hand.T_world_hand)
        gripped = set()
        for tube, body in zip(self._tubes, self._tube_bodies, strict=True):
            x, y, z = transform_points(T_hand_rack, tube.top)
            if np.hypot(y, z) < GRIP_RADIUS and abs(x) < 2 * GRIP_RADIUS:
                gripped.add(body)
        return gripped

    def _record_state(self, arm: int) -> None:
        """Write the tubes' poses and the hand's opening to the world, and append new contacts to `touched`."""
        hand = self._hands[arm]
        self._update_tube_poses()
        self._world.openings[arm] = hand.opening
        touching_bodies = {
            contact.other_body
            for contact in self._simulation.physics.list_contacts(hand.body)
            if contact.distance < -MIN_PENETRATION * WORLD_SCALE or contact.normal_force > 0
        } - self._gripped_bodies
        self.touched += [self._describe_body(body) for body in touching_bodies - self._touching_bodies]
        self._touching_bodies = touching_bodies

    def _describe_body(self, body: int) -> str:
        if body not in self._tube_bodies:
            return "the rack"
        return f"a {self._tubes[self._tube_bodies.index(body)].shape.name} tube"
