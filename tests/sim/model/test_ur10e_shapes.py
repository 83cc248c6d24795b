"""The UR10e and 2F-85 against the vendors' meshes, in the planner and in both of the twin's physics worlds."""

from functools import cache

import numpy as np
import pytest
import trimesh
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.planning.model import FIXED
from inhand.sim.bins.contacts import GRIP_FORCE
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.physics.bullet import BASE_LINK, NO_SHAPE, WORLD_SCALE, BulletWorld
from inhand.sim.physics.hand import PhysicsHand
from scipy.spatial import ConvexHull
from support.bins import make_bin_twin
from support.truth import find_real_data, load_setup
from support.ur_meshes import CLOSED_ANGLE, pose_arm, pose_gripper

pytestmark = pytest.mark.skipif(not find_real_data("ur10e"), reason="INHAND_TEST_DATA does not name the real data")

JOINTS = np.array([0.4, -1.3, 1.1, -0.7, 0.9, 2.1])
FIRST_GRIPPER_LINK = 6
PROBE_RADIUS = 100


@cache
def get_setup(robot="ur10e"):
    return load_setup(f"robot={robot}")


@cache
def get_model(robot="ur10e"):
    return TwinModel(get_setup(robot))


def pose_hulls(model, solids):
    """Return those of `solids` that are the robot's at `JOINTS`, as points in the base frame."""
    joint_poses = model.chains[0].compute_joint_poses(JOINTS[None])[0]
    return [
        solid.points if solid.mount else transform_points(joint_poses[solid.joint], solid.points)
        for solid in solids
        if solid.mount or solid.arm != FIXED
    ]


def pose_vendor_gripper(knuckle_angle):
    """Return the vendor's meshes at `JOINTS` in the base frame, and the opening."""
    meshes, opening = pose_gripper(knuckle_angle)
    T_base_flange = pose_arm(JOINTS)[1]
    return [mesh.apply_transform(T_base_flange) for mesh in meshes.values()], opening


def sample_points(meshes):
    surface_points = [trimesh.sample.sample_surface(mesh, 500, seed=1)[0] for mesh in meshes]
    return np.vstack([*(mesh.vertices for mesh in meshes), *surface_points])


def measure_protrusion(points, hulls):
    """Return how far each point is outside all `hulls`, by their faces' planes; negative if it is inside one."""
    hull_planes = [ConvexHull(hull).equations for hull in hulls]
    return np.min([(points @ planes[:, :3].T + planes[:, 3]).max(axis=1) for planes in hull_planes], axis=0)


def measure_extents(physics, body, T_world_flange, *, scale=1, first_link_index=BASE_LINK):
    """Return how far `body` extends along the flange's x and z axes, by PyBullet's distance to a large sphere."""
    client = physics.client
    extents = []
    for axis in T_world_flange[:3, [0, 2]].T:
        shape = client.createCollisionShape(client.GEOM_SPHERE, radius=PROBE_RADIUS * scale)
        probe = client.createMultiBody(0, shape, NO_SHAPE, (T_world_flange[:3, 3] + (PROBE_RADIUS + 1) * axis) * scale)
        points = client.getClosestPoints(body, probe, 2 * scale)
        extents.append(1 - min(point[8] for point in points if point[3] >= first_link_index) / scale)
        physics.remove_body(probe)
    return extents


def get_vendor_extents(knuckle_angle):
    meshes, opening = pose_gripper(knuckle_angle)
    return np.max([mesh.bounds[1] for mesh in meshes.values()], axis=0)[[0, 2]], opening


@pytest.mark.parametrize("robot", ["ur10e", "ur10e_suction", "ur10e_small_cup"])
def test_arm_links_enclose_vendor_meshes_tightly(robot):
    model = get_model(robot)
    hulls = pose_hulls(model, [solid for solid in model.get_solids(0) if solid.name.startswith(("base", "link_"))])
    for mesh, hull in zip(pose_arm(JOINTS)[0], hulls, strict=True):
        protrusion = measure_protrusion(sample_points([mesh]), [hull])
        assert protrusion.max() <= 0
        assert np.median(protrusion) > -0.005


@pytest.mark.parametrize("knuckle_angle", np.linspace(0, CLOSED_ANGLE, 17))
def test_gripper_encloses_vendor_meshes_tightly_at_each_opening(knuckle_angle):
    model = get_model()
    meshes, opening = pose_vendor_gripper(knuckle_angle)
    solids = [solid for solid in model.get_solids(opening, opening) if solid.finger or solid.name == "tool"]
    hulls = pose_hulls(model, solids)
    # A pad's face has no padding, since it sets the opening; the vendor's two pads differ by a few micrometres.
    assert measure_protrusion(sample_points(meshes), hulls).max() < 1e-5
    assert measure_protrusion(np.vstack(hulls), [mesh.vertices for mesh in meshes]).max() < 0.007


@pytest.mark.parametrize("widest_angle", [0, 0.3, 0.6])
def test_swept_gripper_encloses_vendor_meshes_while_closing(widest_angle):
    model = get_model()
    hulls = pose_hulls(model, model.get_solids(pose_gripper(widest_angle)[1]))
    for knuckle_angle in np.linspace(widest_angle, CLOSED_ANGLE, 14):
        vertices = np.vstack([mesh.vertices for mesh in pose_vendor_gripper(knuckle_angle)[0]])
        assert measure_protrusion(vertices, hulls).max() < 1e-5


@pytest.mark.parametrize("knuckle_angle", [0, 0.4, CLOSED_ANGLE])
def test_physics_hand_follows_vendor_linkage(knuckle_angle):
    model = get_model()
    expected_extents, opening = get_vendor_extents(knuckle_angle)
    physics = BulletWorld()
    hand = PhysicsHand(
        physics, model.robot.hulls, model.chains[0], grip_force=GRIP_FORCE, T_world_hand=np.eye(4), opening=0.03
    )
    hand.set_opening(opening)
    extents = measure_extents(physics, hand.body, np.linalg.inv(get_setup().robot.T_flange_hand), scale=WORLD_SCALE)
    assert extents == pytest.approx(expected_extents + 0.0005, abs=0.0007)


def test_twin_robot_gripper_follows_vendor_linkage():
    twin = make_bin_twin()
    robot = twin.robot
    T_base_flange = twin.world.compute_hand_pose(0) @ np.linalg.inv(twin.world.setup.robot.T_flange_hand)
    for knuckle_angle in (0, 0.4, CLOSED_ANGLE):
        expected_extents, opening = get_vendor_extents(knuckle_angle)
        twin.cell.grippers["only"].open(opening)
        robot.follow(twin.world.joints[None])
        extents = measure_extents(robot._physics, robot._arms[0].id, T_base_flange, first_link_index=FIRST_GRIPPER_LINK)
        assert extents == pytest.approx(expected_extents + 0.0015, abs=0.0007)  # PyBullet adds 1 mm to meshes
