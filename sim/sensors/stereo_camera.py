"""A RealSense-like camera: a colour image, and the coarse, noisy depth of a stereo pair."""

from collections.abc import Callable

import cv2
import numpy as np

from ...shared.cell import Capture
from ...shared.geometry.transforms import transform_points
from ...shared.runtime.rng import derive_rng
from ..model.depth_buffer import DepthBuffer
from ..model.world import World
from ..rendering.materials import TextureLibrary
from ..rendering.photography import apply_camera_effects, sample_lighting
from ..rendering.renderer import get_renderer
from ..rendering.room import sample_table_top
from ..rendering.scene import RenderSurface, RenderView

DEPTH_BINNING = 3  # colour pixels per depth pixel, each way
DISPARITY_NOISE = 0.08 / 940  # radians: a twelfth of a D415's pixel
NOISE_CORRELATION_PX = 3  # depth pixels
OCCLUSION_TOLERANCE = 0.015  # metres; two surfaces that are closer than this count as one
MIN_INVERSE_DEPTH = 0.1  # replaces 0, where no surface is seen
SHADOW_RADIUS = 0.45  # metres around the centre of the work area


class StereoCamera:
    """A `Sensor` whose second camera is at the pose that the settings give the projector.

    `list_scene_surfaces` returns what stands around the robot, including the table; if nothing, the table is bare.
    """

    def __init__(self, world: World, list_scene_surfaces: Callable[[], list[RenderSurface]]) -> None:
        self._world = world
        self._list_scene_surfaces = list_scene_surfaces
        self._rng = derive_rng(world.seed, "camera")
        sensor = world.setup.sensor
        self._camera = sensor.native_camera.bin_pixels(sensor.binning)
        depth_camera = self._camera.bin_pixels(DEPTH_BINNING)
        self._reference_buffer = DepthBuffer(depth_camera, world.calibration.T_base_cam)
        self._second_buffer = DepthBuffer(depth_camera, world.calibration.T_base_projector)
        work_area_centre = np.append(world.setup.work_area.bounds.mean(axis=0), 0)
        self.view = RenderView(self._camera, world.calibration.T_base_cam, work_area_centre, SHADOW_RADIUS)
        self._bare_table = sample_table_top(TextureLibrary(world.seed, "cell"), self._rng, "concrete")
        self.randomize_lighting(self._rng)

    def randomize_lighting(self, rng: np.random.Generator) -> None:
        """Draw the lighting of all later captures."""
        self._lighting = sample_lighting(self.view, rng)

    def capture(self) -> Capture:
        """Render the world in its current state."""
        robot, _ = self._world.build_moving_surfaces()
        robot_surface = RenderSurface(robot.corners, robot.normals, np.zeros(2), robot.colours[:, None] / 255)
        surfaces = [robot_surface, *(self._list_scene_surfaces() or [self._bare_table])]
        renderer = get_renderer()
        renderer.set_surfaces(surfaces)
        image = apply_camera_effects(renderer.render(self.view, self._lighting), self._rng)
        depth = self._simulate_depth(np.concatenate([surface.corners for surface in surfaces]))
        return Capture(image, depth, self._camera, None)

    def _simulate_depth(self, corners: np.ndarray) -> np.ndarray:
        """Return the depth of triangles by block matching, which loses thin structures and half-occluded pixels."""
        reference = self._reference_buffer
        second = self._second_buffer
        reference.draw(corners)
        second.draw(corners)
        inverse_depth = cv2.medianBlur(reference.inverse_depth, 3)
        noise = self._rng.standard_normal(np.array(inverse_depth.shape) // NOISE_CORRELATION_PX, np.float32)
        noise = cv2.resize(noise, inverse_depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
        baseline = np.linalg.norm(reference.T_base_view[:3, 3] - second.T_base_view[:3, 3])
        noisy_depth = 1 / (inverse_depth + noise / noise.std() * DISPARITY_NOISE / baseline)
        depth = np.where(self._find_matched_pixels(inverse_depth), noisy_depth, np.nan).astype(np.float32)
        return cv2.resize(depth, (self._camera.width, self._camera.height), interpolation=cv2.INTER_NEAREST_EXACT)

    def _find_matched_pixels(self, inverse_depth: np.ndarray) -> np.ndarray:
        """Return the mask of the reference camera's pixels whose points the second camera sees too."""
        reference = self._reference_buffer
        second = self._second_buffer
        T_second_reference = np.linalg.inv(second.T_base_view) @ reference.T_base_view
        reference_points = reference.camera.unproject(1 / inverse_depth.clip(MIN_INVERSE_DEPTH))
        points = transform_points(T_second_reference, reference_points)
        pixels = second.camera.project(points).astype(np.float32)
        second_inverse_depth = cv2.remap(second.inverse_depth, pixels, None, cv2.INTER_NEAREST)  # type: ignore
        is_unoccluded = 1 / second_inverse_depth.clip(MIN_INVERSE_DEPTH) > points[..., 2] - OCCLUSION_TOLERANCE
        return (inverse_depth > 0) & (second_inverse_depth > 0) & is_unoccluded
