"""Writes the UR10e's URDFs and meshes from its Denavit-Hartenberg parameters and its links' dimensions.

Lengths are millimetres. Each shape is the convex hull of a few cylinders and boxes, and encloses the vendor's
collision mesh of that link; tests/sim/test_ur10e_shapes.py checks this.
Run `python -m inhand.assets.ur10e.make`.
"""

import xml.etree.ElementTree as ET
from math import pi, radians
from pathlib import Path

import numpy as np
import trimesh

from ...shared.geometry.shapes import make_box_corners, make_prism_corners

DIRECTORY = Path(__file__).parent
Vector = tuple[float, float, float]


def make_cylinder(
    axis: str, radius: float, span: tuple[float, float], centre: tuple[float, float] = (0, 0), side_count: int = 24
) -> np.ndarray:
    """Vertices of a prism that encloses a cylinder along `axis`. `centre` holds the other two coordinates, in order."""
    vertices = make_prism_corners(radius, *span, side_count) + np.append(centre, 0)
    return vertices[:, {"y": [0, 2, 1], "z": [0, 1, 2]}[axis]]


def make_pin(x: float, z: float, radius: float, half_length: float) -> np.ndarray:
    """Vertices of the rounded end of a link of the gripper."""
    return make_cylinder("y", radius, (-half_length, half_length), (x, z), side_count=12)


# For each joint: d, a and alpha of the previous one, its limit in degrees, and its top speed in degrees per second.
JOINTS = [
    (0, 0, 0, 360, 120),
    (180.7, 0, pi / 2, 360, 120),
    (0, -612.7, 0, 180, 180),
    (0, -571.55, 0, 360, 180),
    (174.15, 0, pi / 2, 360, 180),
    (119.85, 0, -pi / 2, 360, 180),
]
FLANGE_OFFSET = 116.55
ARM_SHAPES = {
    "base": [make_cylinder("z", 96, (-0.1, 22)), make_cylinder("z", 77, (22, 100))],
    "link_1": [
        make_cylinder("z", 77.5, (98, 262)),
        make_cylinder("z", 75.5, (262, 270)),
        make_box_corners((-30, -72, 262), (30, -40, 275.5)),
        make_cylinder("y", 77.5, (-95.5, 0), (0, 180.7)),
    ],
    "link_2": [
        make_cylinder("z", 77.5, (94, 262)),
        make_cylinder("z", 62, (262, 270.5), (-15, 0)),
        make_cylinder("z", 61, (97.5, 247), (-612.7, 0)),
    ],
    "link_3": [
        make_cylinder("z", 60, (30, 101)),
        make_cylinder("z", 56, (-20, 30), (-35, 0)),
        make_cylinder("z", 48, (-20, 107), (-571.55, 0)),
    ],
    "link_4": [
        make_cylinder("z", 47, (105, 174)),
        make_cylinder("y", 48, (-67.5, 53), (0, 174.15)),
        make_box_corners((-30, 0, 124), (30, 58.5, 150)),
    ],
    "link_5": [
        make_cylinder("z", 47, (65.5, 120)),
        make_cylinder("y", 48, (-53, 69), (0, 119.85)),
        make_box_corners((-30, -58, 70), (30, 0, 95)),
    ],
    "link_6": [make_cylinder("z", 46.5, (67, 116.6)), make_cylinder("z", 10, (73, 88), (0, -43))],
}
CUP_RADII = {"suction": 6, "small_cup": 3}

# The 2F-85 on its coupling, fully open, in the flange frame. The second finger is the first, rotated by half a turn.
PALM_SHAPES = {
    "coupling": [make_cylinder("z", 38, (-3.5, 14.5))],
    "palm": [
        make_cylinder("z", 38, (7, 43)),
        make_box_corners((-43, -14, 60), (43, 14, 71)),
        make_box_corners((-22.5, -10, 90), (22.5, 10, 101.5)),
    ],
}
KNUCKLE_PIVOT = (30.601, 0, 65.905)
INNER_KNUCKLE_PIVOT = (12.7, 0, 72.42)
TIP_PIVOT = (67.759, 0, 109.326)
CLOSED_ANGLE = 0.8
FINGER_SHAPES = {
    "knuckle": [make_pin(32, 66, 9.5, 9), make_pin(56.5, 66.5, 10.2, 9), make_pin(62.1, 62.1, 6.5, 9)],
    "finger": [
        make_pin(63.5, 62.5, 7.5, 14.8),
        make_pin(54, 67, 7, 14.8),
        make_pin(69.6, 108.8, 7, 14.8),
        make_pin(67.8, 109.3, 6.5, 14.8),
    ],
    "inner_knuckle": [make_pin(12.7, 72.4, 6.5, 18), make_pin(36, 99.6, 6.5, 18), make_pin(49.9, 115.8, 6.5, 15)],
    "tip": [
        make_box_corners((42.4, -12, 150), (48.7, 12, 160.4)),
        make_box_corners((42.4, -14.7, 110.5), (50, 14.7, 120)),
        make_pin(67.8, 109.3, 6.4, 14.7),
    ],
}


def format_metres(values_mm: tuple[float, ...] | np.ndarray) -> str:
    return " ".join(f"{value / 1000:.6g}" for value in values_mm)


def add_link(robot: ET.Element, name: str) -> ET.Element:
    return ET.SubElement(robot, "link", name=name)


def add_geometry(link: ET.Element, kind: str, xyz: Vector | np.ndarray = (0, 0, 0), **attributes: str) -> None:
    for role in ("visual", "collision"):
        element = ET.SubElement(link, role)
        ET.SubElement(element, "origin", xyz=format_metres(xyz))
        ET.SubElement(ET.SubElement(element, "geometry"), kind, attributes)


def add_mesh(link: ET.Element, shape_name: str, link_origin: Vector = (0, 0, 0)) -> None:
    """`link_origin` is the origin of the link's frame in the shape's coordinates."""
    add_geometry(link, "mesh", 0 - np.array(link_origin), filename=f"meshes/{shape_name}.stl")


def add_joint(
    robot: ET.Element, parent: str, child: str, xyz: Vector | np.ndarray = (0, 0, 0), rpy: Vector = (0, 0, 0)
) -> ET.Element:
    """Adds a fixed joint."""
    joint = ET.SubElement(robot, "joint", name=f"{child}_joint", type="fixed")
    ET.SubElement(joint, "parent", link=parent)
    ET.SubElement(joint, "child", link=child)
    ET.SubElement(joint, "origin", xyz=format_metres(xyz), rpy=" ".join(map(str, rpy)))
    return joint


def make_revolute(joint: ET.Element, axis: str, lower: float, upper: float, velocity: float) -> None:
    joint.set("type", "revolute")
    ET.SubElement(joint, "axis", xyz=axis)
    ET.SubElement(joint, "limit", lower=str(lower), upper=str(upper), velocity=str(velocity), effort="150")


def add_arm(robot: ET.Element) -> None:
    names = list(ARM_SHAPES)
    for name in names:
        add_mesh(add_link(robot, name), name)
    for index, (d, a, alpha, limit, speed) in enumerate(JOINTS):
        yaw = pi * (index == 0)  # at zero the arm lies along -x of the controller's frame, and along +x of ours
        joint = add_joint(robot, names[index], names[index + 1], (a, 0, d), (alpha, 0, yaw))
        make_revolute(joint, "0 0 1", -radians(limit), radians(limit), radians(speed))
    add_joint(robot, "link_6", "tool", (0, 0, FLANGE_OFFSET))


def add_cup(robot: ET.Element, cup_radius: float) -> None:
    tool = add_link(robot, "tool")
    add_geometry(tool, "cylinder", (0, 0, 30), radius="0.035", length="0.06")
    add_geometry(tool, "cylinder", (0, 0, 130), radius=format_metres((cup_radius,)), length="0.14")


def add_gripper(robot: ET.Element) -> None:
    """Each finger is a parallelogram, whose tip moves along an arc without rotating. One joint drives all."""
    tool = add_link(robot, "tool")
    for name in PALM_SHAPES:
        add_mesh(tool, name)
    for side, sign, yaw in (("a", 1, 0), ("b", -1, pi)):
        for name, link_origin in zip(
            FINGER_SHAPES, (KNUCKLE_PIVOT, KNUCKLE_PIVOT, INNER_KNUCKLE_PIVOT, TIP_PIVOT), strict=True
        ):
            add_mesh(add_link(robot, f"{name}_{side}"), name, link_origin)
        add_joint(robot, f"knuckle_{side}", f"finger_{side}")
        for parent, child, xyz, rpy, axis in (
            ("tool", "knuckle", np.multiply(KNUCKLE_PIVOT, (sign, 1, 1)), (0, 0, yaw), "0 -1 0"),
            ("tool", "inner_knuckle", np.multiply(INNER_KNUCKLE_PIVOT, (sign, 1, 1)), (0, 0, yaw), "0 -1 0"),
            (f"finger_{side}", "tip", np.subtract(TIP_PIVOT, KNUCKLE_PIVOT), (0, 0, 0), "0 1 0"),
        ):
            joint = add_joint(robot, parent, f"{child}_{side}", xyz, rpy)
            make_revolute(joint, axis, 0, CLOSED_ANGLE, 1.4)
            if (child, side) != ("knuckle", "a"):
                ET.SubElement(joint, "mimic", joint="knuckle_a_joint", multiplier="1", offset="0")


def write_urdf(tool_name: str) -> None:
    robot = ET.Element("robot", name="ur10e")
    robot.append(ET.Comment(" Written by make.py; edit that instead. "))
    add_arm(robot)
    if tool_name in CUP_RADII:
        add_cup(robot, CUP_RADII[tool_name])
    else:
        add_gripper(robot)
    ET.indent(robot)
    (DIRECTORY / f"ur10e_{tool_name}.urdf").write_bytes(ET.tostring(robot) + b"\n")


def write_assets() -> None:
    (DIRECTORY / "meshes").mkdir(exist_ok=True)
    for name, primitives in (ARM_SHAPES | PALM_SHAPES | FINGER_SHAPES).items():
        trimesh.convex.convex_hull(np.vstack(primitives) / 1000).export(DIRECTORY / f"meshes/{name}.stl")
    for tool_name in ("2f85", *CUP_RADII):
        write_urdf(tool_name)


if __name__ == "__main__":
    write_assets()
