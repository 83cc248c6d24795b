"""Writes yumi.urdf and its meshes: `python assets/yumi/make.py`.

Each link is a few convex pieces, each the hull of some rings and rounded plates, in millimetres in the link's frame.
A piece is written twice: smooth, to look at, and coarse and padded, so that it encloses the real casting.
"""

import xml.etree.ElementTree as ET
from dataclasses import dataclass
from math import pi, radians
from pathlib import Path

import numpy as np
import trimesh

HERE = Path(__file__).parent
COLOURS = {"white": "0.86 0.86 0.84 1", "grey": "0.24 0.26 0.29 1"}
MOUNTS = {
    "left": ((53.55, 72.5, 414.92), (0.9781, -0.5716, 2.3180)),
    "right": ((53.55, -72.5, 414.92), (-0.9795, -0.5682, -2.3155)),
}


@dataclass(frozen=True)
class Ring:
    """A circle about `axis`, or a rounded plate where `half` gives the half-lengths of its straight sides."""

    axis: str
    centre: tuple[float, float, float]
    radius: float
    half: tuple[float, float] = (0, 0)
    rpy: tuple[float, float, float] = (0, 0, 0)

    def points(self, sides: int, pad: float) -> np.ndarray:
        angles = (np.arange(sides) + 0.5) * 2 * pi / sides
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        radius = (self.radius + pad) / np.cos(pi / sides) if pad else self.radius
        flat = circle * radius + np.sign(circle) * self.half
        layers = [np.insert(flat, "xyz".index(self.axis), offset, axis=1) for offset in {-pad, pad}]
        return np.vstack(layers) @ trimesh.transformations.euler_matrix(*self.rpy)[:3, :3].T + self.centre


@dataclass(frozen=True)
class Piece:
    """`pad` is how far the collision shape stands off; trim that lies within other pieces has none."""

    colour: str
    pad: float
    rings: list[Ring]


def about_y(x: float, z: float, *profile: tuple[float, float]) -> list[Ring]:
    """Rings of (y, radius) about an axis through (x, z)."""
    return [Ring("y", (x, y, z), radius) for y, radius in profile]


def about_z(x: float, y: float, *profile: tuple[float, float]) -> list[Ring]:
    """Rings of (z, radius) about an axis through (x, y)."""
    return [Ring("z", (x, y, z), radius) for z, radius in profile]


def plate(x: tuple[float, float], y: tuple[float, float], z: float, corner: float) -> Ring:
    """A level rectangle with rounded corners."""
    half = ((x[1] - x[0]) / 2 - corner, (y[1] - y[0]) / 2 - corner)
    return Ring("z", (sum(x) / 2, sum(y) / 2, z), corner, half)


def foot(side: int) -> Piece:
    def span(near: float, far: float) -> tuple[float, float]:
        return (near, far) if side > 0 else (-far, -near)

    plates = [plate((-322, 135), span(94, 198), -12, 12), plate((-322, 133), span(94, 194), 32, 12)]
    return Piece(
        "white", 4, [*plates, plate((-320, -10), span(92, 194), 74, 12), plate((-320, -230), span(92, 178), 95, 12)]
    )


LINKS = {
    "body": [
        Piece("white", 4, [plate((-355, 1), (-170, 170), -100, 10), plate((-355, 1), (-200, 200), -30, 10),
                           plate((-355, 1), (-200, 200), -2, 10)]),
        Piece("white", 4, [plate((-358, 0), (-114, 114), 0, 30), plate((-358, -4), (-114, 114), 45, 30),
                           plate((-360, -118), (-112, 112), 102, 30)]),
        Piece("white", 4, [plate((-360, -123), (-111, 111), z, 35) for z in (102, 286)]),
        Piece("white", 5, [plate((-360, -118), (-113, 113), 286, 32), plate((-360, -14), (-120, 120), 310, 36),
                           plate((-360, 10), (-126, 126), 385, 36), plate((-343, 10), (-119, 119), 435, 36),
                           plate((-320, 10), (-97, 97), 456, 36), plate((-225, 22), (-50, 50), 470, 30),
                           *(Ring("z", xyz, 64, rpy=rpy) for xyz, rpy in MOUNTS.values()),
                           Ring("z", (25, 0, 333), 38), Ring("z", (30, 0, 355), 30, (20, 55)),
                           Ring("z", (-10, 0, 408), 30, (8, 100))]),
        foot(1),
        foot(-1),
    ],
    "link_1": [
        Piece("white", 3, [*about_z(0, 0, (0, 62), (36, 52)), Ring("z", (-4, -26, 49), 20, (24, 2))]),
        Piece("white", 3, [*about_y(30, 100, (-8, 49), (-60, 48)), Ring("z", (0, -29, 32), 18, (28, 3)),
                           Ring("y", (-6, -9, 72), 36), Ring("y", (4, -60, 78), 35)]),
        Piece("grey", 3, [*about_y(30, 100, (-58, 49), (-70, 47), (-77, 40)), Ring("y", (4, -65, 78), 31)]),
        Piece("white", 0, about_y(30, 100, (-70, 29), (-78, 28), (-79, 22))),
    ],
    "link_2": [
        Piece("white", 3, [*about_z(0, 0, (10, 48), (-55, 48)), Ring("y", (-27, 63, -22), 38),
                           *about_z(-18, 16, (-10, 40), (-58, 40))]),
        Piece("grey", 3, [*about_z(0, 0, (-52, 48), (-68, 46), (-77, 39)), *about_z(-18, 18, (-52, 40), (-65, 38))]),
        Piece("grey", 3, about_y(-30, 0, (52, 37), (72, 44), (146, 54), (162, 52))),
        Piece("white", 2, about_y(-30, 0, (160, 51), (172, 48))),
    ],
    "link_3": [
        Piece("white", 3, [*about_z(0, 0, (0, 46), (22, 48)), Ring("z", (-10, -26, 36), 20, (30, 2))]),
        Piece("grey", 3, [*about_y(-41, 79, (-8, 47), (-55, 49), (-70, 44), (-78, 36)),
                          Ring("z", (-8, -29, 27), 20, (30, 2)), Ring("y", (-7, -9, 62), 40)]),
        Piece("white", 0, about_y(-41, 79, (-70, 25), (-79, 24), (-80, 18))),
    ],
    "link_4": [
        Piece("grey", 3, [*about_z(0, 0, (10, 44), (-14, 48), (-52, 48), (-70, 43), (-77, 35)),
                          Ring("y", (34, 56, -16), 38), Ring("z", (32, 24, -16), 38)]),
        Piece("grey", 3, about_y(40, 0, (47, 36), (62, 46), (140, 47), (152, 45))),
        Piece("white", 2, about_y(40, 0, (150, 45), (164, 40))),
    ],
    "link_5": [
        Piece("white", 3, [*about_z(0, 0, (0, 40), (16, 43)), Ring("z", (0, -40, 39), 12, (22, 1))]),
        Piece("grey", 4, [*about_y(-27, 100, (-28, 32), (-56, 32), (-69, 25)), Ring("z", (0, -41, 19), 12, (22, 1)),
                          Ring("y", (-6, -68, 62), 20), Ring("y", (-5, -29, 62), 32)]),
    ],
    "link_6": [
        Piece("grey", 3.5, [*about_z(0, 0, (26, 26), (12, 33), (-30, 33), (-66, 20)),
                            *about_y(27, 0, (27, 32), (-40, 34)),
                          Ring("y", (52, 24, 0), 15), *about_y(16, 0, (-56, 28), (-66, 14)),
                          Ring("z", (2, -32, 16), 32), Ring("z", (2, -26, -20), 31)]),
    ],
    "link_7": [Piece("white", 2, about_z(0, 0, (-11, 28), (-4, 31), (7, 31), (12, 22)))],
    "palm": [
        Piece("white", 2.5, [plate((-33, 33), (-32, 32), 0, 28), plate((-40, 40), (-34, 34), 20, 24),
                           plate((-41, 41), (-33, 33), 42, 22), plate((-39, 39), (-27, 27), 66, 16),
                           plate((-35, 35), (-16, 16), 88, 10), plate((-28, 28), (-11, 11), 92, 8)]),
    ],
    "finger": [
        Piece("white", 1.2, [plate((-5, 0), (-4, 4), 0, 1), plate((-11, 0), (-4, 16.5), 9, 2),
                           plate((-7, 0), (0, 12.5), 46, 2), plate((-5, 0), (3, 9.5), 52, 2)]),
    ],
}  # fmt: skip

# In chain order: ABB's axis number, limits in degrees, top speed in degrees a second, origin in mm, roll-pitch-yaw.
# The origin of axis 3 differs from the widely copied URDF, which misses RobotStudio's poses by 1.4 mm.
JOINTS = [
    (1, (-168.5, 168.5), 180, None, None),
    (2, (-143.5, 43.5), 180, (30, 0, 100), (pi / 2, 0, 0)),
    (7, (-168.5, 168.5), 180, (-30, 172.83, 0), (-pi / 2, 0, 0)),
    (3, (-123.5, 80), 180, (-40.5, 0, 78.67), (pi / 2, -pi / 2, 0)),
    (4, (-290, 290), 400, (40.5, 164.61, 0), (-pi / 2, 0, 0)),
    (5, (-88, 138), 400, (-27, 0, 100.39), (pi / 2, 0, 0)),
    (6, (-229, 229), 400, (27, 29, 0), (-pi / 2, 0, 0)),
]


def write_meshes() -> None:
    (HERE / "meshes").mkdir(exist_ok=True)
    for shape, pieces in LINKS.items():
        for index, piece in enumerate(pieces):
            for role, sides, pad in [("visual", 40, 0), ("collision", 12, piece.pad)][: 2 if piece.pad else 1]:
                points = np.vstack([ring.points(sides, pad) for ring in piece.rings]) / 1000
                trimesh.convex.convex_hull(points).export(HERE / f"meshes/{shape}_{index}_{role}.stl")


def add_link(robot: ET.Element, name: str, shape: str) -> None:
    link = ET.SubElement(robot, "link", name=name)
    inertial = ET.SubElement(link, "inertial")  # nominal: the twin moves the arms by position
    ET.SubElement(inertial, "mass", value="1")
    ET.SubElement(inertial, "inertia", ixx="0.002", iyy="0.002", izz="0.002", ixy="0", ixz="0", iyz="0")
    for index, piece in enumerate(LINKS[shape]):
        for role in ["visual", "collision"][: 2 if piece.pad else 1]:
            element = ET.SubElement(link, role)
            ET.SubElement(ET.SubElement(element, "geometry"), "mesh", filename=f"meshes/{shape}_{index}_{role}.stl")
            if role == "visual":
                ET.SubElement(
                    ET.SubElement(element, "material", name=piece.colour), "color", rgba=COLOURS[piece.colour]
                )


def add_joint(robot: ET.Element, name: str, kind: str, links: tuple[str, str], xyz_mm: tuple, rpy: tuple) -> ET.Element:
    joint = ET.SubElement(robot, "joint", name=name, type=kind)
    ET.SubElement(joint, "parent", link=links[0])
    ET.SubElement(joint, "child", link=links[1])
    ET.SubElement(
        joint, "origin", xyz=" ".join(f"{v / 1000:.6g}" for v in xyz_mm), rpy=" ".join(f"{v:.9g}" for v in rpy)
    )
    return joint


def add_motion(joint: ET.Element, axis: str, lower: float, upper: float, speed: float, effort: float) -> None:
    ET.SubElement(joint, "axis", xyz=axis)
    limits = {"lower": lower, "upper": upper, "velocity": speed, "effort": effort}
    ET.SubElement(joint, "limit", {key: f"{value:.7g}" for key, value in limits.items()})


def add_arm(robot: ET.Element, side: str) -> None:
    parent = "body"
    for number, (axis, (lower, upper), speed, xyz, rpy) in enumerate(JOINTS, start=1):
        child = f"{side}_link_{number}"
        add_link(robot, child, f"link_{number}")
        origin = (xyz, rpy) if xyz and rpy else MOUNTS[side]
        joint = add_joint(robot, f"{side}_axis_{axis}", "revolute", (parent, child), *origin)
        add_motion(joint, "0 0 1", radians(lower), radians(upper), radians(speed), effort=30)
        parent = child
    add_link(robot, f"{side}_palm", "palm")
    add_joint(robot, f"{side}_tool0", "fixed", (parent, f"{side}_palm"), (0, 0, 7), (0, 0, pi))
    for letter, y, yaw in [("a", -6.2, 0), ("b", 6.2, pi)]:
        finger = f"{side}_finger_{letter}"
        add_link(robot, finger, "finger")
        joint = add_joint(robot, f"{finger}_slide", "prismatic", (f"{side}_palm", finger), (0, y, 83.7), (0, 0, yaw))
        add_motion(joint, "-1 0 0", 0, 0.025, speed=0.025, effort=20)


def write_urdf() -> None:
    robot = ET.Element("robot", name="yumi")
    robot.append(ET.Comment(" Written by make.py; edit that instead. "))
    add_link(robot, "body", "body")
    for side in MOUNTS:
        add_arm(robot, side)
    ET.indent(robot)
    ET.ElementTree(robot).write(HERE / "yumi.urdf", encoding="utf-8", xml_declaration=True)


if __name__ == "__main__":
    write_meshes()
    write_urdf()
