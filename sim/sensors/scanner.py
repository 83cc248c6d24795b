"""A PhoXi-like structured-light scanner: a camera, and a projector beside it that is the only strong light."""

import cv2
import numpy as np

from ...shared.cell import Capture
from ...shared.cell.frames import bin_depth
from ...shared.datasets.records import Label
from ...shared.geometry.transforms import transform_points
from ...shared.parallel import run_in_slices
from ...shared.runtime.rng import derive_rng
from ..model.depth_buffer import ROWS_PER_TASK, DepthBuffer
from ..model.surfaces import ScanSurface
from ..model.world import World
from . import optics
from .table_finish import generate_table_finish

EXPOSURE = 0.95
AMBIENT_LIGHT_RANGE = (0.025, 0.06)
BLUR_PX = 0.7
MEAN_INTERREFLECTION_COUNT = 12
INTERREFLECTION_SIDE_RANGE_PX = (2, 12)
INTERREFLECTION_OFFSET_RANGE = (-0.05, 0.15)  # metres towards the camera


class _BufferPair:
    """The camera's and the projector's depth buffers of one set of surfaces."""

    def __init__(self, world: World) -> None:
        self.camera = DepthBuffer(world.setup.sensor.native_camera, world.calibration.T_base_cam)
        self.projector = DepthBuffer(world.setup.sensor.projector, world.calibration.T_base_projector)

    def rasterize(self, foreground: ScanSurface, scene: ScanSurface) -> optics.RasterizedSurfaces:
        """Draw `foreground`. `scene` is the frozen background, if there is one, followed by `foreground`."""
        self.camera.draw(foreground.corners)
        self.projector.draw(foreground.corners)
        return optics.RasterizedSurfaces(
            inverse_depth=self.camera.inverse_depth,
            triangle_indices=self.camera.triangle_indices,
            normal_planes=scene.normals.transpose(0, 2, 1) @ self.camera.planes,
            materials=scene.materials,
            shadow_map=self.projector.inverse_depth.ravel(),
        )


class TwinScanner:
    """A `Sensor` that scans `world` with noise from `rng`. Like a PhoXi, it bins a frame of the native size."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self._world = world
        self._settings = world.setup.sensor
        self.rng = rng
        self._opaque_buffers = _BufferPair(world)
        self._transparent_buffers = _BufferPair(world)
        self._static_surface = self._scene = world.build_static_surface()
        camera = self._opaque_buffers.camera
        projector = self._opaque_buffers.projector
        self._rig = optics.ScannerRig(
            camera_position=camera.T_base_view[:3, 3].copy(),
            pixel_to_ray=np.ascontiguousarray(np.linalg.inv(camera.projection[:, :3])),
            projector_position=projector.T_base_view[:3, 3].copy(),
            projector_matrix=projector.projection,
            projector_size=(projector.camera.width, projector.camera.height),
            table_finish=generate_table_finish(derive_rng(world.seed, "table")),
        )
        self._static_shading = self._shade_static_surface()
        self._light = np.empty_like(camera.inverse_depth)
        self._blurred_light = np.empty_like(camera.inverse_depth)
        # Drawing millions of normal values would take longer than the rest of a scan, so scans take slices of a pool.
        self._noise_pool = derive_rng(world.seed, "noise").standard_normal(2 * self._light.size, np.float32)

    def capture(self) -> Capture:
        """Scan the world in its current state."""
        light, depth = self._render_native_frame()
        camera = self._settings.native_camera.bin_pixels(self._settings.binning)
        if self._settings.binning > 1:
            light = cv2.resize(light, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
            depth = bin_depth(depth)
        raw = np.empty(light.shape, np.uint16)
        exposure = EXPOSURE * self.rng.lognormal(0, self._world.perturbations.exposure)
        optics.expose_image(light, exposure, self._sample_noise(*light.shape), self._settings.grey.white, raw)
        return Capture(raw, depth, camera, self._settings.grey)

    def compute_true_labels(self) -> list[Label]:
        """Return a label for each of the world's instances in the last capture. Transparent surfaces occlude none."""
        class_names = self._world.list_instance_classes()
        return [self._compute_label(instance_id, name) for instance_id, name in enumerate(class_names, start=1)]

    def _shade_static_surface(self) -> optics.StaticShading:
        buffers = self._opaque_buffers
        surfaces = buffers.rasterize(self._static_surface, self._static_surface)
        buffers.camera.freeze_background()
        buffers.projector.freeze_background()
        height, width = surfaces.inverse_depth.shape
        shading = optics.StaticShading(
            triangle_count=len(self._static_surface.corners),
            terms=np.zeros((height, width, 4), np.float32),
            shadow_indices=np.zeros((height, width), np.int32),
        )

        def shade(rows: slice) -> None:
            optics.shade_static_rows(self._rig, surfaces, shading, rows.start, rows.stop)

        run_in_slices(shade, height, ROWS_PER_TASK)
        return shading

    def _render_native_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the light after the lens's blur, and the decoded depth."""
        opaque_surface, transparent_surface = self._world.build_moving_surfaces()
        self._scene = ScanSurface.concatenate([self._static_surface, opaque_surface])
        opaque = self._opaque_buffers.rasterize(opaque_surface, self._scene)
        transparent = self._transparent_buffers.rasterize(transparent_surface, transparent_surface)
        height, width = self._light.shape
        frame = optics.ScanFrame(
            ghost_noise=self._sample_noise(height // optics.GHOST_CELL_PX + 1, width // optics.GHOST_CELL_PX + 1, 2),
            ambient_light=self.rng.uniform(*AMBIENT_LIGHT_RANGE),
            noise=self._sample_noise(height, width),
            light=self._light,
            depth=np.empty_like(self._light),
        )

        def scan(rows: slice) -> None:
            optics.scan_rows(self._rig, opaque, transparent, self._static_shading, frame, rows.start, rows.stop)

        run_in_slices(scan, height, ROWS_PER_TASK)
        self._add_interreflections(frame.depth)
        return cv2.GaussianBlur(frame.light, (3, 3), BLUR_PX, dst=self._blurred_light), frame.depth

    def _sample_noise(self, *shape: int) -> np.ndarray:
        size = int(np.prod(shape))
        start = self.rng.integers(len(self._noise_pool) - size)
        return self._noise_pool[start : start + size].reshape(shape)

    def _add_interreflections(self, depth: np.ndarray) -> None:
        """Offset small patches of `depth`, as light that is reflected twice decodes to points in mid-air."""
        for _ in range(self.rng.poisson(MEAN_INTERREFLECTION_COUNT)):
            top, left = self.rng.integers(depth.shape)
            height, width = self.rng.integers(*INTERREFLECTION_SIDE_RANGE_PX, 2)
            depth[top : top + height, left : left + width] -= self.rng.uniform(*INTERREFLECTION_OFFSET_RANGE)

    def _compute_label(self, instance_id: int, class_name: str) -> Label:
        buffer = self._opaque_buffers.camera
        corners = self._scene.corners[self._scene.labels == instance_id]
        points = transform_points(np.linalg.inv(buffer.T_base_view), corners.reshape(-1, 3))

        pixels = buffer.camera.project(points)
        min_x, min_y = np.floor(pixels.min(axis=0)).astype(int)
        max_x, max_y = np.ceil(pixels.max(axis=0)).astype(int) + 1
        unoccluded = DepthBuffer(buffer.camera.crop(slice(min_y, max_y), slice(min_x, max_x)), buffer.T_base_view)
        unoccluded.draw(corners)

        rows, columns = buffer.camera.get_bounding_slices(points)
        mask = self._scene.labels[buffer.triangle_indices[rows, columns]] == instance_id
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        binning = self._settings.binning
        left = (columns.start + x) / binning
        top = (rows.start + y) / binning
        box = (left, top, left + width / binning, top + height / binning)
        return Label(class_name, box, float(mask.sum() / max(np.count_nonzero(unoccluded.inverse_depth), 1)))
