"""The vendors' UR10e and 2F-85 collision meshes, posed by the vendors' own joints."""

import csv
import re
from functools import cache

import numpy as np
import trimesh
import yaml
from trimesh.transformations import euler_matrix, rotation_matrix, translation_matrix

from support.truth import find_real_data

ARM_LINKS = ["base", "shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3"]
COUPLING_HEIGHT = 0.011  # from PickNik's ur_to_robotiq_adapter.urdf.xacro
CLOSED_ANGLE = 0.8


def pose_arm(joints):
    """Return the meshes of `ARM_LINKS` in the base frame, and `T_base_flange`."""
    kinematics = _load_yaml("default_kinematics.yaml")["kinematics"]
    mesh_files = _load_yaml("visual_parameters.yaml")["mesh_files"]
    link_poses = [euler_matrix(0, 0, np.pi)]  # base_link_inertia
    for name, angle in zip(ARM_LINKS[1:], joints, strict=True):
        link_poses.append(link_poses[-1] @ _parse_origin(kinematics[name]) @ euler_matrix(0, 0, angle))
    meshes = []
    for name, T_base_link in zip(ARM_LINKS, link_poses, strict=True):
        mesh = _load_mesh(f"arm/{name.replace('_', '')}").copy()
        meshes.append(mesh.apply_transform(T_base_link @ _parse_origin(mesh_files[name]["mesh_offset"])))
    return meshes, link_poses[-1]


def pose_gripper(knuckle_angle):
    """Return the meshes by name in the flange frame, and the gap between the pads. At angle 0 it is open."""
    link_poses = {"base": translation_matrix((0, 0, COUPLING_HEIGHT))}
    for joint in csv.DictReader((find_real_data("ur10e") / "gripper/joints.csv").read_text().splitlines()):
        T_parent_child = translation_matrix(np.array(joint["xyz_m"].split(), float))
        if joint["axis"]:
            angle = knuckle_angle * float(joint["mimic_multiplier"] or 1)
            T_parent_child = T_parent_child @ rotation_matrix(angle, np.array(joint["axis"].split(), float))
        link_poses[joint["child"]] = link_poses[joint["parent"]] @ T_parent_child
    link_poses["robotiq_base"] = link_poses.pop("base")
    link_poses["ur_to_robotiq_adapter"] = np.eye(4)
    meshes = {name: _load_mesh(f"gripper/{name}").copy().apply_transform(pose) for name, pose in link_poses.items()}
    return meshes, meshes["left_finger_tip"].bounds[0, 0] - meshes["right_finger_tip"].bounds[1, 0]


@cache
def _load_mesh(name):
    return trimesh.load_mesh(find_real_data("ur10e") / f"{name}.stl")


def _load_yaml(name):
    text = (find_real_data("ur10e") / "arm" / name).read_text()
    return yaml.safe_load(re.sub(r"!degrees (\S+)", lambda match: str(np.radians(float(match[1]))), text))


def _parse_origin(origin):
    rotation = euler_matrix(origin["roll"], origin["pitch"], origin["yaw"])
    return translation_matrix([origin[axis] for axis in "xyz"]) @ rotation
