"""Parse a URDF into kinematic chains and rigid links, each link in the frame of the last joint that moves it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
import yourdfpy
from scipy.spatial import ConvexHull

from ...assets import ASSETS
from ...shared.cell.setup import RobotSettings
from ...shared.errors import InputError
from ...shared.geometry.transforms import align_z_axis, make_transform, make_transform_from_rotation, transform_points
from ...shared.planning.kinematics import KinematicChain
from ...shared.planning.model import FIXED
from ...shared.runtime.settings import suggest_choice
from .linkage import Linkage, Pivot, compose_pivots, is_parallel
from .surfaces import ScanSurface

ROTARY_JOINT_TYPES = ("revolute", "continuous")
MIN_ARM_JOINTS = 6
DEFAULT_JOINT_SPEED = 1.0  # rad/s
DEFAULT_LINK_COLOUR = (200, 200, 200)


@dataclass(frozen=True)
class RobotLink:
    """A rigid link, attached to joint `joint` of arm `arm`, or to the base if `arm` is `FIXED`.

    `slide` (3,) is a fingertip's sideways travel from closed to open, and zero for any other link. A link of a
    gripper's `linkage` is moved by its `pivots`. Any other fingertip is closed at its zero position, and slides.
    """

    name: str
    arm: int
    joint: int
    T_joint_link: np.ndarray
    slide: np.ndarray
    pivots: tuple[Pivot, ...] = ()
    linkage: Linkage | None = None

    @property
    def is_finger(self) -> bool:
        """Whether it moves as the gripper opens."""
        return self.linkage is not None or bool(self.slide.any())

    def get_shift(self, opening: float) -> np.ndarray:
        """Return its sideways translation (3,) when the fingers are `opening` metres apart."""
        travel = np.linalg.norm(self.slide)
        return self.slide * min(opening / 2 / travel, 1) if travel else self.slide

    def get_pivot_angles(self, opening: float) -> list[float]:
        """Return the angle of each of its `pivots` at `opening`."""
        if self.linkage is None:
            return []
        return [pivot.get_angle(self.linkage.get_drive_angle(opening)) for pivot in self.pivots]

    def get_displacement(self, opening: float) -> np.ndarray:
        """Return the transform from its zero pose to its pose at `opening`, in the frame of its arm's joint."""
        if self.linkage is None:
            return make_transform(self.get_shift(opening))
        return compose_pivots(self.pivots, np.array([self.linkage.get_drive_angle(opening)]))[0]

    def sweep_points(self, points: np.ndarray, min_opening: float, max_opening: float) -> np.ndarray:
        """Return points whose convex hull encloses `points` (N, 3) of this link at every opening in the range."""
        if self.linkage is not None:
            displacements = compose_pivots(self.pivots, self.linkage.sample_drive_angles(min_opening, max_opening))
            swept = np.vstack([transform_points(displacement, points) for displacement in displacements])
            return swept[ConvexHull(swept).vertices]
        if self.is_finger:
            return np.vstack([points + self.get_shift(min_opening), points + self.get_shift(max_opening)])
        return points


class RobotDescription:
    """The arms that `settings` names in a URDF. A joint that is neither an arm's nor a finger's stays at zero.

    Raises `InputError` if the file cannot be parsed or does not match `settings`.
    """

    def __init__(self, settings: RobotSettings) -> None:
        self.path = settings.urdf or ASSETS / settings.built_in
        try:
            with _suppress_parser_log():
                self._urdf = yourdfpy.URDF.load(str(self.path), build_scene_graph=False, load_meshes=False)
        except Exception as error:  # the parser raises any type for a malformed file
            raise InputError(f"{self.path} cannot be read as a URDF ({error}); check robot.urdf") from None
        self._joint_by_child = {joint.child: joint for joint in self._urdf.robot.joints}
        self._arm_joints = [self._find_arm_joints(arm.flange) for arm in settings.arms.values()]
        self.joint_names = [[joint.name for joint in joints] for joints in self._arm_joints]
        distinct_count = len({name for names in self.joint_names for name in names})
        if distinct_count != len(self.joint_names) * len(self.joint_names[0]):
            raise InputError(f"The arms in {self.path} must have equally many joints, and share none; check robot.arms")
        self.links = {name: self._build_link(name) for name in self._urdf.link_map}
        self.chains = [self._build_chain(arm, name, settings) for arm, name in enumerate(settings.arms)]
        for arm, chain in enumerate(self.chains):
            self._attach_linkage(arm, chain)

    @cached_property
    def hulls(self) -> list[tuple[RobotLink, np.ndarray]]:
        """The vertices (N, 3) of each collision shape's convex hull, with its link."""
        hulls = []
        for link in self.links.values():
            urdf_link = self._urdf.link_map[link.name]
            for element in urdf_link.collisions or urdf_link.visuals:
                hulls.append((link, np.asarray(self._load_mesh(link, element).convex_hull.vertices)))
        return hulls

    @cached_property
    def visuals(self) -> list[tuple[RobotLink, ScanSurface]]:
        """The visual geometry of each link, or its collision geometry if it has none."""
        colours_by_material = {material.name: material.color for material in self._urdf.robot.materials}
        visuals = []
        for link in self.links.values():
            urdf_link = self._urdf.link_map[link.name]
            surfaces = []
            for element in urdf_link.visuals or urdf_link.collisions:
                material = getattr(element, "material", None)
                colour = material and (material.color or colours_by_material.get(material.name))
                rgb = np.multiply(colour.rgba[:3], 255) if colour else DEFAULT_LINK_COLOUR
                surfaces.append(ScanSurface.from_mesh(self._load_mesh(link, element), rgb, gloss=0.15))
            visuals.append((link, ScanSurface.concatenate(surfaces)))
        return visuals

    def pose_moving_links(
        self, chains: list[KinematicChain], joints: np.ndarray, openings: list[float]
    ) -> list[ScanSurface]:
        """Return the arms' visuals in the base frame, at `joints` (arms, joints) and the grippers' `openings`."""
        frames = [chain.compute_joint_poses(angles[None])[0] for chain, angles in zip(chains, joints, strict=True)]
        return [
            surface.transform(frames[link.arm][link.joint] @ link.get_displacement(openings[link.arm]))
            for link, surface in self.visuals
            if link.arm != FIXED
        ]

    def get_fixed_surfaces(self) -> list[ScanSurface]:
        """Return the visuals of the links that never move, in the base frame."""
        return [surface for link, surface in self.visuals if link.arm == FIXED]

    def _list_ancestor_joints(self, link_name: str) -> list[Any]:
        """Return the joints from the root to a link. The length limit ends the search in a cyclic file."""
        joints = []
        while link_name in self._joint_by_child and len(joints) <= len(self._joint_by_child):
            joints.append(self._joint_by_child[link_name])
            link_name = joints[-1].parent
        return joints[::-1]

    def _find_arm_joints(self, flange: str) -> list[Any]:
        if flange not in self._urdf.link_map:
            raise InputError(f"{self.path} has no link {flange}; {suggest_choice(flange, self._urdf.link_map)}")
        joints = [joint for joint in self._list_ancestor_joints(flange) if joint.type != "fixed"]
        are_rotary = all(joint.type in ROTARY_JOINT_TYPES and joint.limit is not None for joint in joints)
        if len(joints) < MIN_ARM_JOINTS or not are_rotary:
            raise InputError(f"The arm that ends in {flange} must have six or more revolute joints, with limits")
        return joints

    def _build_link(self, name: str) -> RobotLink:
        link = RobotLink(name, FIXED, -1, np.eye(4), np.zeros(3))
        for joint in self._list_ancestor_joints(name):
            link = replace(link, T_joint_link=link.T_joint_link @ _get_origin(joint))
            if joint.type == "prismatic" and link.arm != FIXED:
                travel = max(_get_limits(joint), key=abs)
                link = replace(link, slide=link.T_joint_link[:3, :3] @ joint.axis * travel)
            for arm, names in enumerate(self.joint_names):
                if joint.name in names:  # a `KinematicChain`'s joints rotate about z, whatever the URDF's axis
                    T_joint_link = make_transform_from_rotation(align_z_axis(joint.axis).T)
                    link = RobotLink(name, arm, names.index(joint.name), T_joint_link, np.zeros(3))
        return link

    def _build_chain(self, arm: int, name: str, settings: RobotSettings) -> KinematicChain:
        joints = self._arm_joints[arm]
        home_deg = settings.arms[name].home_deg
        if len(home_deg) != len(joints):
            raise InputError(f"robot.arms.{name}.home_deg needs {len(joints)} angles, but has {len(home_deg)}")
        origins = [
            self.links[joint.parent].T_joint_link
            @ _get_origin(joint)
            @ make_transform_from_rotation(align_z_axis(joint.axis))
            for joint in joints
        ]
        limits = [_get_limits(joint) if joint.type == "revolute" else (-np.pi, np.pi) for joint in joints]
        speeds = [joint.limit.velocity or DEFAULT_JOINT_SPEED for joint in joints]
        T_last_hand = self.links[settings.arms[name].flange].T_joint_link @ settings.T_flange_hand
        return KinematicChain(
            name, np.array(origins), np.array(limits, float), np.array(speeds), T_last_hand, np.radians(home_deg)
        )

    def _find_pivots(self, link: RobotLink) -> tuple[Pivot, ...]:
        """Return the revolute joints between the arm and `link` that mimic another joint, or are mimicked."""
        drive_names = {joint.mimic.joint for joint in self._urdf.robot.joints if joint.mimic}
        pivots = []
        for joint in self._list_ancestor_joints(link.name):
            is_coupled = joint.mimic or joint.name in drive_names
            if joint.type in ROTARY_JOINT_TYPES and is_coupled and joint.name not in self.joint_names[link.arm]:
                T_last_pivot = self.links[joint.child].T_joint_link
                axis = T_last_pivot[:3, :3] @ joint.axis / np.linalg.norm(joint.axis)
                multiplier = joint.mimic.multiplier if joint.mimic else 1.0
                offset = joint.mimic.offset if joint.mimic else 0.0
                pivots.append(Pivot(joint.name, tuple(T_last_pivot[:3, 3]), tuple(axis), multiplier, offset))
        return tuple(pivots)

    def _attach_linkage(self, arm: int, chain: KinematicChain) -> None:
        """Set the `pivots`, `linkage` and `slide` of the links of a parallelogram gripper, if `arm` has one."""
        hand_links = [link for link in self.links.values() if (link.arm, link.joint) == (arm, len(chain.origins) - 1)]
        pivots = {link.name: self._find_pivots(link) for link in hand_links}
        tip_pivots = next(filter(is_parallel, pivots.values()), None)
        if tip_pivots is None:
            return
        joint = self._urdf.joint_map[tip_pivots[0].name]
        drive = self._urdf.joint_map.get(joint.mimic.joint) if joint.mimic else joint
        if drive is None or drive.limit is None or np.ptp(_get_limits(drive)) == 0:
            raise InputError(f"In {self.path}, the joint that drives {joint.name} must exist and have limits")
        linkage = Linkage.from_fingertip(tip_pivots, _get_limits(drive), np.linalg.inv(chain.T_last_hand))
        sideways = chain.T_last_hand[:3, 1]
        for link in hand_links:
            if not pivots[link.name]:
                continue
            closed, opened = compose_pivots(pivots[link.name], linkage.drive_angles[[0, -1]])[:, :3, 3]
            slide = sideways * (sideways @ (opened - closed)) if is_parallel(pivots[link.name]) else np.zeros(3)
            self.links[link.name] = replace(link, slide=slide, pivots=pivots[link.name], linkage=linkage)

    def _load_mesh(self, link: RobotLink, element: Any) -> trimesh.Trimesh:
        """Return a visual or collision `element` of `link` as a mesh, in the frame of the link's joint."""
        geometry = element.geometry
        if geometry.box:
            mesh = trimesh.creation.box(geometry.box.size)
        elif geometry.cylinder:
            mesh = trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length)
        elif geometry.sphere:
            mesh = trimesh.creation.icosphere(2, geometry.sphere.radius)
        else:
            with _suppress_parser_log():
                path = Path(yourdfpy.filename_handler_magic(geometry.mesh.filename, str(self.path.parent)))
            if not path.is_file():
                raise InputError(
                    f"{self.path} names the mesh {geometry.mesh.filename}, which was not found; put it beside the URDF"
                )
            mesh = trimesh.load_mesh(path)
            mesh.apply_scale(1 if geometry.mesh.scale is None else geometry.mesh.scale)
        return mesh.apply_transform(link.T_joint_link @ _get_origin(element))


@contextmanager
def _suppress_parser_log() -> Iterator[None]:
    """Silence yourdfpy's logger within the block, since its failures are reported as `InputError`."""
    logger = logging.getLogger("yourdfpy")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


def _get_origin(element: Any) -> np.ndarray:
    return np.eye(4) if element.origin is None else element.origin


def _get_limits(joint: Any) -> tuple[float, float]:
    return joint.limit.lower or 0, joint.limit.upper or 0
