"""The planner's model of a cell, built from the settings and the calibration, and never from the twin's truth."""

import cv2
import numpy as np

from ...shared.cell import Setup
from ...shared.geometry.camera import Camera
from ...shared.geometry.transforms import make_look_at_pose
from ...shared.planning.model import FIXED, ConvexSolid
from .depth_buffer import DepthBuffer
from .fixtures import build_fixtures
from .surfaces import ScanSurface
from .urdf import RobotDescription

OVERVIEW_CAMERA = Camera.from_fov(1600, 1600, 0.72, 0.72)  # rendered at twice the size, for anti-aliasing
OVERVIEW_CAMERA_POSITION = (2.1, 0.75, 1.0)
OVERVIEW_TARGET = (0.05, 0, 0.55)
OVERVIEW_LIGHT_DIRECTION = (0.6, 0.15, 0.78)
OVERVIEW_AMBIENT = 0.5
OVERVIEW_DIFFUSE = 0.65
OVERVIEW_BACKGROUND = 244
OVERVIEW_OPENING = 0.013


class TwinModel:
    """A `CellModel` from the robot's URDF and the fixtures in `setup`."""

    def __init__(self, setup: Setup) -> None:
        self.robot = RobotDescription(setup.robot)
        measured = setup.measured
        measured_mounts = measured.mounts if measured else {}
        mounts = [np.array(measured_mounts.get(name, np.eye(4))) for name in setup.robot.arms]
        self.chains = [chain.apply_mount(mount) for chain, mount in zip(self.robot.chains, mounts, strict=True)]
        self._torso_offset = np.mean(mounts, axis=0)[:3, 3]  # a base plate raises the whole robot
        self._fixtures = build_fixtures(setup, np.array(measured.T_base_cam) if measured else None)

    def get_solids(self, max_opening: float, min_opening: float = 0) -> list[ConvexSolid]:
        """Return the fixtures and the robot's links, with the fingers swept between the two openings."""
        solids = [ConvexSolid(fixture.name, np.asarray(fixture.mesh.vertices)) for fixture in self._fixtures]
        for link, points in self.robot.hulls:
            swept = link.sweep_points(points, min_opening, max_opening)
            is_fixed = link.arm == FIXED
            if is_fixed:
                swept = swept + self._torso_offset
            solids.append(ConvexSolid(link.name, swept, link.arm, link.joint, mount=is_fixed, finger=link.is_finger))
        return solids

    def render_overview(self, joints: np.ndarray) -> np.ndarray:
        """Render the cell at `joints` as RGB. Obstacles are translucent, since a wall may occlude the robot."""
        surfaces = [fixture.make_surface() for fixture in self._fixtures if not fixture.is_obstacle]
        surfaces += self.robot.get_fixed_surfaces()
        surfaces += self.robot.pose_moving_links(self.chains, joints, [OVERVIEW_OPENING] * len(joints))
        image = _render_surfaces(surfaces)
        if obstacles := [fixture.make_surface() for fixture in self._fixtures if fixture.is_obstacle]:
            return cv2.addWeighted(image, 0.5, _render_surfaces([*surfaces, *obstacles]), 0.5, 0)
        return image


def _render_surfaces(surfaces: list[ScanSurface]) -> np.ndarray:
    scene = ScanSurface.concatenate(surfaces)
    buffer = DepthBuffer(OVERVIEW_CAMERA, make_look_at_pose(OVERVIEW_CAMERA_POSITION, OVERVIEW_TARGET))
    buffer.draw(scene.corners)
    mask = buffer.inverse_depth > 0
    cosines = np.abs(buffer.interpolate_normals(scene.normals, mask) @ OVERVIEW_LIGHT_DIRECTION)
    shading = OVERVIEW_AMBIENT + OVERVIEW_DIFFUSE * cosines[:, None]
    image = np.full((*mask.shape, 3), OVERVIEW_BACKGROUND, np.uint8)
    image[mask] = np.minimum(scene.colours[buffer.triangle_indices[mask]] * shading, 255)
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
