import logging
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from inhand.assets import ASSETS
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.planning.scenes import make_empty_hand_scene
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.model.urdf import RobotDescription
from scipy.spatial import ConvexHull
from support.truth import BulletReference, find_real_data, load_setup

# Joint angles in degrees, and the position of tool0 in millimetres that RobotStudio gives for them.
ROBOT_STUDIO_POSES = [
    ([0] * 7, (341.5, 0, 598)),
    ([20] * 7, (292.46, 234.73, 348.75)),
    ([104, -31, 1, -18, -55, 117, 69], (32.02, 91.43, 763.94)),
]
# The axis, the height above the last joint, and the link's length.
CUSTOM_JOINTS = [
    ("0 0 1", 0.08, 0.06),
    ("0 1 0", 0.1, 0.28),
    ("0 -1 0", 0.34, 0.14),
    ("0 0 1", 0.19, 0.06),
    ("0 1 0", 0.1, 0.03),
    ("0 0 1", 0.07, 0.03),
]


def write_custom_robot(directory):
    """Write a one-armed robot of cylinders whose joints rotate about y and z, and return the override for it."""
    elements = ['<link name="stand"/>']
    parent = "stand"
    for index, (axis, height, length) in enumerate(CUSTOM_JOINTS):
        elements.append(
            f'<link name="l{index}"><collision><origin xyz="0 0 {length / 2 + 0.02}"/>'
            f'<geometry><cylinder radius="0.02" length="{length}"/></geometry></collision></link>'
            f'<joint name="j{index}" type="revolute"><parent link="{parent}"/><child link="l{index}"/>'
            f'<origin xyz="0 0 {height}"/><axis xyz="{axis}"/>'
            '<limit lower="-3" upper="3" velocity="2" effort="1"/></joint>'
        )
        parent = f"l{index}"
    (directory / "arm.urdf").write_text(f'<robot name="arm">{"".join(elements)}</robot>')
    (directory / "arm.yaml").write_text(
        "urdf: arm.urdf\n"
        "arms:\n"
        "  only: {flange: l5, home_deg: [0, -20, -60, 0, 30, 0]}\n"
        "hand_xyz_mm: [0, 0, 110]\n"
        "hand_rpy_deg: [-90, -90, 0]"
    )
    return f"robot={directory / 'arm.yaml'}"


@pytest.mark.parametrize(("joints_deg", "expected_mm"), ROBOT_STUDIO_POSES)
@pytest.mark.parametrize("arm", [0, 1])
def test_yumi_flange_position_matches_robotstudio(setup, model, arm, joints_deg, expected_mm):
    chain = model.chains[arm]
    upright_mount = make_transform((0, 0, 0.206), (0, 0, np.pi))
    upright_chain = replace(chain, origins=np.stack([upright_mount, *chain.origins[1:]]))
    T_base_flange = upright_chain.compute_hand_pose(np.radians(joints_deg)) @ np.linalg.inv(setup.robot.T_flange_hand)
    assert T_base_flange[:3, 3] * 1000 == pytest.approx(expected_mm, abs=0.02)


@pytest.mark.skipif(not find_real_data("yumi"), reason="INHAND_TEST_DATA does not name the real data")
@pytest.mark.parametrize("name", ["body", *(f"link_{index}" for index in range(1, 8)), "base", "finger"])
def test_yumi_collision_shapes_enclose_vendor_mesh_tightly(name):
    mesh = trimesh.load_mesh(find_real_data("yumi") / "meshes" / f"{name}.stl")
    points = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 20_000, seed=1)[0]])
    paths = (ASSETS / "yumi" / "meshes").glob(f"{name.replace('base', 'palm')}_?_collision.stl")
    hull_planes = [ConvexHull(trimesh.load_mesh(path).vertices).equations for path in paths]
    protrusion = np.min([(points @ planes[:, :3].T + planes[:, 3]).max(axis=1) for planes in hull_planes], axis=0)
    assert protrusion.max() <= 0
    assert np.median(protrusion) > -0.01


@pytest.mark.parametrize("is_custom", [False, True])
def test_forward_kinematics_match_pybullet(model, tmp_path, is_custom):
    if is_custom:
        model = TwinModel(load_setup(write_custom_robot(tmp_path)))
    reference = BulletReference(model, make_empty_hand_scene(model, 0.01))
    rng = np.random.default_rng(0)
    for arm, chain in enumerate(model.chains):
        for joints in rng.uniform(*chain.limits.T, (20, len(chain.home))):
            T_base_last = chain.compute_joint_poses(joints[None])[0, -1]
            assert T_base_last == pytest.approx(reference.set_arm_joints(arm, joints), abs=1e-5)


def test_collect_supports_custom_robot(tmp_path):
    captures = tmp_path / "captures"
    execute("collect", [write_custom_robot(tmp_path), "plan.captures=3", "collect.racks=0", f"out={captures}"])
    summary = execute("cut", [f"captures={captures}", f"out={tmp_path / 'cut'}"])
    assert summary["cutouts"] == {"blue": 3, "purple": 3, "purple_ring": 3, "white": 3}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("robot.urdf=nowhere.urdf", "cannot be read as a URDF"),
        ("robot.arms.left.flange=left_plam", "did you mean left_palm"),
        ("robot.arms.left.home_deg=[0,0]", "needs 7 angles"),
    ],
)
def test_robot_description_names_invalid_setting(override, message):
    with pytest.raises(InputError, match=message):
        RobotDescription(load_setup(override).robot)


def test_robot_description_restores_parser_log_level(setup, caplog):
    caplog.set_level(logging.INFO, logger="yourdfpy")
    RobotDescription(setup.robot)
    assert logging.getLogger("yourdfpy").level == logging.INFO
