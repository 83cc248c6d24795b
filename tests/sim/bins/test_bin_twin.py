from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.cell import Setup
from inhand.shared.errors import CellError, InputError
from inhand.shared.geometry.transforms import make_transform, transform_points
from inhand.shared.planning.cartesian import make_downward_pose, plan_cartesian_paths
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.bins.filling import FLOOR_THICKNESS
from inhand.sim.bins.parts import FlexiblePart, make_cylinder, make_plate, make_usb_drive
from support.bins import make_bin_twin, place_parts

BIN_CENTRE = np.array([0.7, 0, FLOOR_THICKNESS])
CENTRED = (0.7, 0, 0)  # x, y and yaw
FINGERTIP_OFFSET = 0.014  # ahead of the hand's frame
LIFT_HEIGHT = 0.2
IK_SEED_JOINTS = np.radians([[0, -100, 110, -100, -90, 0]])


def grip_and_lift(twin, tip_offset, opening=0.04):
    """Close with the tool's tip at `tip_offset` from `BIN_CENTRE`, and rise by `LIFT_HEIGHT`.

    Returns the height of the first item's top, and whether the gripper senses an object.
    """
    chain = twin.world.chains[0]
    gripper = twin.cell.grippers["only"]
    T_tip_hand = make_transform((0 if twin.contacts.has_cup else -FINGERTIP_OFFSET, 0, 0))
    T_base_grip = make_downward_pose(0.0, BIN_CENTRE + tip_offset) @ T_tip_hand
    T_base_above = make_transform((0, 0, LIFT_HEIGHT)) @ T_base_grip
    start_joints, _ = chain.solve_ik(T_base_above[None], IK_SEED_JOINTS)
    descent, ascent = plan_cartesian_paths([chain], 0, start_joints[0], [T_base_above, T_base_grip, T_base_above])
    twin.world.joints = descent[0]
    gripper.open(opening)
    twin.robot.follow(descent)
    gripper.close()
    twin.robot.follow(ascent)
    return twin.contacts.bin.items[0].points[:, 2].max(), gripper.holding()


@pytest.fixture(scope="module")
def lifted_cable():
    """The item of a limp cable that was lifted by its midpoint, and the result of `grip_and_lift`."""
    nodes = np.linspace((-0.128, 0, 0.002), (0.128, 0, 0.002), 17)
    cable = FlexiblePart("cable", nodes, radius=0.002, colour=np.ones(3), gloss=0.3, mass_kg=0.01, yield_moment=1e-4)
    twin = place_parts(make_bin_twin(), {lambda _: cable: CENTRED})
    result = grip_and_lift(twin, (0, 0, 0.001), opening=0.015)
    return twin.contacts.bin.items[0], result


def compute_segment_starts(item):
    nodes = item.part.nodes[:-1]
    return np.array([transform_points(pose, node) for pose, node in zip(item.poses, nodes, strict=True)])


def test_bin_twin_is_built_without_tubes():
    world = make_bin_twin().world
    assert type(world.setup) is Setup
    assert not hasattr(world, "rack")


def test_bin_twin_refuses_to_hand_over_tube():
    cell = make_bin_twin().cell
    with pytest.raises(InputError, match="no object blue"):
        cell.operator.hand_over("only", "blue", cell.grippers["only"])


@pytest.mark.parametrize(
    ("tip_offset", "is_lifted"), [((0, 0, 0.001), True), ((0.04, 0, 0.001), False), ((0, 0, 0.006), False)]
)
def test_gripper_lifts_only_part_between_fingers(tip_offset, is_lifted):
    height, is_holding = grip_and_lift(place_parts(make_bin_twin(), {make_usb_drive: CENTRED}), tip_offset)
    assert (height > 0.19) == is_lifted
    assert is_holding == is_lifted


def test_fingertips_touch_floor_only_while_closing():
    twin = place_parts(make_bin_twin(), {make_usb_drive: (0.6, 0.1, 0)})
    grip_and_lift(twin, (0, 0, -0.003), opening=0.085)  # a collision of the open hand would raise
    assert twin.contacts.touched == ["the bin"]


def test_knuckle_collides_with_wall_that_fingertips_clear():
    twin = place_parts(make_bin_twin(), {make_usb_drive: CENTRED})
    T_base_bin = make_transform((0.7, 0.095, 0))  # its wall is then 45 mm from the hand's axis
    twin.place_bin(replace(twin.contacts.bin, T_base_bin=T_base_bin))
    with pytest.raises(CellError, match=r"finger_. hit the bin"):
        grip_and_lift(twin, (0, 0, 0.001), opening=0.01)


def test_gripper_drops_part_with_insufficient_friction(monkeypatch):
    monkeypatch.setattr("inhand.sim.physics.hand.FRICTION", 0.02)  # 2 × 20 N × 0.01 is under its weight of 1.6 N
    twin = place_parts(make_bin_twin(), {make_cylinder: CENTRED})
    height, is_holding = grip_and_lift(twin, (0, 0, 0.005), opening=0.05)
    assert height < 0.05
    assert not is_holding


def test_limp_cable_hangs_from_fingers(lifted_cable):
    item, (height, is_holding) = lifted_cable
    assert is_holding
    assert height == pytest.approx(0.208, abs=0.01)
    assert compute_segment_starts(item)[0, 2] < 0.13


def test_hanging_cable_keeps_segment_lengths(lifted_cable):
    item, _ = lifted_cable
    assert np.linalg.norm(np.diff(compute_segment_starts(item), axis=0), axis=1) == pytest.approx(0.016, abs=1e-4)


@pytest.mark.parametrize(
    ("mass_kg", "cup_x", "is_lifted"),
    [
        pytest.param(0.3, -0.01, True, id="within 7 N"),
        pytest.param(0.8, -0.01, False, id="too heavy"),
        pytest.param(0.3, -0.03, False, id="off centre"),
    ],
)
def test_suction_cup_lifts_only_within_vacuum_force(mass_kg, cup_x, is_lifted):
    plate = make_plate(derive_rng(0))
    plate = replace(plate, hulls=[plate.hulls[0] - (0.01, 0, 0)], mass_kg=mass_kg)  # centred beside its bore
    twin = place_parts(make_bin_twin("ur10e_suction"), {lambda _: plate: CENTRED})
    height, is_holding = grip_and_lift(twin, (cup_x, 0, 0.002))
    assert (height > 0.19) == is_lifted
    assert is_holding == is_lifted
