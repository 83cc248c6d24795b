"""The light that reaches a surface: range, incidence, the projector's fall-off, gloss, and the frame's exposure."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....cell import Calibration, Capture
from ....geometry.transforms import transform_points
from ....runtime.settings import MM, Settings
from .surface import SATURATION_LEVEL, linearize_image

TABLE_TOLERANCE = 10 * MM
MIN_TABLE_SAMPLES = 20


class LightGeometry(NamedTuple):
    """The geometry of N surface points relative to the projector and the camera."""

    slopes: np.ndarray
    """x/z and y/z (N, 2) in the projector frame."""
    squared_range: np.ndarray
    """The squared distance to the projector, in square metres."""
    incidence_cosine: np.ndarray
    """The cosine of the angle between the normal and the direction to the projector."""
    half_angle_versine: np.ndarray
    """1 - cos of the angle between the normal and the half vector of the directions to the projector and camera."""


def compute_light_geometry(
    points: np.ndarray, normals: np.ndarray, T_frame_cam: np.ndarray, T_frame_projector: np.ndarray
) -> LightGeometry:
    """Compute the geometry of `points` and their unit `normals`, both (N, 3) in the frame of the two poses."""
    rays = transform_points(np.linalg.inv(T_frame_projector), points)
    to_projector = _normalize(T_frame_projector[:3, 3] - points)
    half_vectors = _normalize(to_projector + _normalize(T_frame_cam[:3, 3] - points))
    return LightGeometry(
        slopes=rays[:, :2] / rays[:, 2:],
        squared_range=np.vecdot(rays, rays),
        incidence_cosine=np.vecdot(normals, to_projector),
        half_angle_versine=1 - np.vecdot(normals, half_vectors),
    )


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class LightModel(Settings):
    """Predicts a pixel's linear level as exposure * (albedo * diffuse gain + gloss * specular gain)."""

    has_projector: bool
    """False for a colour camera under ambient light, for which range and incidence are ignored."""
    beam: tuple[float, float, float, float, float]
    """The coefficients of x, y, x², xy and y² in the logarithm of the beam's profile over a ray's slopes."""
    glint_sharpness: float
    """How fast the specular gain falls with `LightGeometry.half_angle_versine`."""

    def compute_gains(self, geometry: LightGeometry) -> tuple[np.ndarray, np.ndarray]:
        """Return the diffuse and the specular gain of each point."""
        x, y = geometry.slopes.T
        intensity = np.exp(np.column_stack([x, y, x * x, x * y, y * y]) @ self.beam)
        if not self.has_projector:
            return intensity, np.zeros_like(intensity)
        intensity = intensity / geometry.squared_range
        glint = 1 / (1 + self.glint_sharpness * geometry.half_angle_versine) ** 2  # Trowbridge-Reitz
        return intensity * geometry.incidence_cosine, intensity * glint

    def compute_table_gains(self, positions: np.ndarray, calibration: Calibration) -> np.ndarray:
        """Return the diffuse gain at `positions` (N, 3) on the table, in the base frame."""
        normals = np.broadcast_to([0, 0, 1], positions.shape)
        geometry = compute_light_geometry(positions, normals, calibration.T_base_cam, calibration.T_base_projector)
        return self.compute_gains(geometry)[0]


class TableSamples(Settings):
    """The apparent albedo of the empty table on a grid over the work area."""

    positions: list[tuple[float, float]]
    """The samples' (x, y) in the base frame, in metres."""
    albedos: list[float]
    """The linear level of each sample, divided by its diffuse gain."""

    def measure_exposure(self, capture: Capture, calibration: Calibration, light: LightModel) -> float:
        """Return the capture's exposure relative to the scan of the empty table.

        It is 1 if too little of the table has depth, and infinite if most of the table is saturated.
        """
        positions = np.pad(np.reshape(self.positions, (-1, 2)), ((0, 0), (0, 1)))
        points = transform_points(np.linalg.inv(calibration.T_base_cam), positions)
        visible = capture.camera.is_in_view(points)
        columns, rows = np.rint(capture.camera.project(points[visible])).astype(int).T
        levels = linearize_image(replace(capture, raw=capture.raw[None, rows, columns]).to_image(), capture.grey)[0]
        on_table = np.abs(capture.depth[rows, columns] - points[visible, 2]) < TABLE_TOLERANCE
        if on_table.sum() < MIN_TABLE_SAMPLES:
            return 1.0
        expected_levels = (np.array(self.albedos) * light.compute_table_gains(positions, calibration))[visible]
        # A saturated sample is a lower bound, which counts as the highest ratio and so leaves the median unbiased.
        ratios = np.where(levels < SATURATION_LEVEL, levels / expected_levels, np.inf)
        return float(np.median(ratios[on_table]))
