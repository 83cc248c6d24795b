"""Contact simulation of a hand among the items in a bin, in the base frame."""

import numpy as np

from ...shared.geometry.transforms import make_transform, transform_points
from ...shared.runtime.settings import MM
from ..model.world import World
from ..physics.bullet import GRAVITY, WORLD_SCALE, BulletLink, BulletWorld, scale_translation
from ..physics.hand import TIME_STEP_S, PhysicsHand
from .bodies import FRICTION, NEWTON, BinBody
from .filling import BinItem, FilledBin
from .suction import BELLOWS_STROKE, SuctionSeal, is_sealed

GRIP_FORCE = 20 * NEWTON  # the minimum of a Robotiq 2F-85
SOLVER_ITERATIONS = 40
ACTIVATION_DISTANCE = 0.03  # metres from the tool's tip to the bin's bounding box
MAX_HAND_STEP = 0.0003
SETTLING_STEP_COUNT = 250
TABLE_BOX = np.array([(-2, -2, -0.1), (2, 2, 0)])


class BinContacts:
    """The `ContactSimulation` of the first arm, with fingers or a suction cup.

    An item that it releases outside the work area is appended to `delivered`, and leaves the simulation.
    """

    def __init__(self, world: World) -> None:
        self._world = world
        self._physics = BulletWorld()
        self.touched: list[str] = []
        self.delivered: list[BinItem] = []
        self._hulls = [(link, points) for link, points in world.robot.hulls if link.arm == 0]
        self.has_cup = not any(link.slide.any() for link, _ in self._hulls)
        chain = world.chains[0]
        last_joint = len(chain.origins) - 1
        closed_hulls = [link.sweep_points(points, 0, 0) for link, points in self._hulls if link.joint == last_joint]
        tool_points = transform_points(np.linalg.inv(chain.T_last_hand), np.vstack(closed_hulls))
        self._tip = np.array([tool_points[:, 0].max(), 0, 0])
        tip_points = tool_points[tool_points[:, 0] > self._tip[0] - MM]
        self._cup_radius = float(np.linalg.norm(tip_points[:, 1:], axis=1).max())
        self.bin: FilledBin | None = None
        self._reset()

    def load_bin(self, filled_bin: FilledBin) -> None:
        """Replace the last bin by `filled_bin`, and let its items settle."""
        self._reset()
        self.bin = filled_bin
        physics = self._physics
        physics.set_gravity(GRAVITY * WORLD_SCALE)
        physics.configure_solver(time_step_s=TIME_STEP_S, iteration_count=SOLVER_ITERATIONS)
        for low, high in [*filled_bin.slabs, TABLE_BOX]:
            T_world_box = scale_translation(filled_bin.T_base_bin @ make_transform((low + high) / 2), WORLD_SCALE)
            shape = physics.create_box_shape((high - low) / 2 * WORLD_SCALE)
            physics.set_friction(
                physics.create_articulated_body([BulletLink(shape, 0, T_parent_link=T_world_box)]), FRICTION
            )
        self._bodies = [BinBody(physics, item) for item in filled_bin.items]
        physics.step(SETTLING_STEP_COUNT)
        self._update_item_poses()

    def remove_item(self, item: BinItem) -> None:
        """Remove `item` from the bin and the simulation, if it is still there."""
        body = next((body for body in self._bodies if body.item is item), None)
        if self.bin and body:
            self.bin.items.remove(item)
            self._physics.remove_body(body.id)
            self._bodies.remove(body)

    def move_hands(self) -> None:
        """Simulate the hand's motion to the world's current joints."""
        if self.bin is None:
            return
        T_base_hand = self._world.compute_hand_pose(0)
        tip_in_bin = transform_points(np.linalg.inv(self.bin.T_base_bin) @ T_base_hand, self._tip)
        is_near = np.all(np.abs(tip_in_bin) < self.bin.slabs.max(axis=(0, 1)) + ACTIVATION_DISTANCE)
        if self._hand:
            self._hand.move_to(T_base_hand, MAX_HAND_STEP)
            self._record_state(self._hand)
            if not is_near and not self._is_closed:
                self._hand.remove()
                self._hand = None
        elif is_near:
            self._hand = PhysicsHand(
                self._physics,
                self._hulls,
                self._world.chains[0],
                grip_force=GRIP_FORCE,
                T_world_hand=T_base_hand,
                opening=self._world.openings[0],
                compliance=BELLOWS_STROKE if self.has_cup else 0,
            )

    def set_opening(self, arm: int, opening: float) -> bool:
        """Drive the fingers to `opening` metres. Return False, and do nothing, if the hand is not being simulated."""
        if (hand := self._hand) is None:
            return False
        if opening:
            self._release_items(hand)
        self._is_closed = not opening
        hand.set_opening(opening)
        self._record_state(hand)
        return True

    def set_vacuum(self, is_on: bool) -> None:
        """Switch the suction cup, which then holds the first item that seals it."""
        if (hand := self._hand) is None:
            return
        self._is_closed = is_on
        if not is_on:
            self._release_items(hand)
            return
        T_base_mouth = hand.T_world_hand @ make_transform(self._tip)
        for body in self._bodies:
            if not self.seal and is_sealed(body.item.scene_object.outline, T_base_mouth, self._cup_radius):
                self.seal = SuctionSeal(self._physics, hand, body, self._tip, self._cup_radius)

    def _reset(self) -> None:
        self._physics.reset()
        self._bodies: list[BinBody] = []
        self._hand: PhysicsHand | None = None
        self.seal: SuctionSeal | None = None
        self._is_closed = False
        self._touching_ids: set[int] = set()

    def _release_items(self, hand: PhysicsHand) -> None:
        held_ids = {self.seal.body.id} if self.seal else self._find_touching_ids(hand)
        self._break_seal()
        tip = transform_points(hand.T_world_hand, self._tip)[:2]
        low, high = self._world.setup.work_area.bounds
        if np.any((tip < low) | (tip > high)):
            for item in [body.item for body in self._bodies if body.id in held_ids]:
                self.delivered.append(item)
                self.remove_item(item)

    def _break_seal(self) -> None:
        if self.seal:
            self.seal.release()
        self.seal = None

    def _find_touching_ids(self, hand: PhysicsHand) -> set[int]:
        return {contact.other_body for contact in self._physics.list_contacts(hand.body) if contact.normal_force > 0}

    def _update_item_poses(self) -> None:
        for body in self._bodies:
            body.update_item_poses()

    def _record_state(self, hand: PhysicsHand) -> None:
        """Store the poses and the opening, and append to `touched` any new contact but a closed hand's with an item."""
        self._update_item_poses()
        self._world.openings[0] = hand.opening
        if self.seal and self.seal.is_torn:
            self._break_seal()
        touching_ids = self._find_touching_ids(hand)
        names = {body.id: body.item.part.name or "distractor" for body in self._bodies}
        new_ids = touching_ids - self._touching_ids - (names.keys() if self._is_closed else set())
        self.touched += [names.get(body_id, "the bin") for body_id in new_ids]
        self._touching_ids = touching_ids
