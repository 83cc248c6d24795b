"""Perspective projections as 3×4 matrices, and their affine approximations around small objects."""

from typing import Any, NamedTuple

import cv2
import numpy as np

MAX_REMAP_ROWS = 32_000  # cv2.remap takes fewer than 2**15


def make_camera_projection(view: dict[str, Any], crop_origin: tuple[int, int]) -> np.ndarray:
    """Return the projection from the base frame to a crop, at pixel `crop_origin`, of the image that `view` records."""
    camera = view["camera"]
    intrinsics = [
        [camera["fx"], 0, camera["cx"] - crop_origin[0]],
        [0, camera["fy"], camera["cy"] - crop_origin[1]],
        [0, 0, 1],
    ]
    return intrinsics @ np.linalg.inv(view["T_base_cam"])[:3]


def make_plane_projection(viewpoint: np.ndarray, height: float) -> np.ndarray:
    """Return the projection from the base frame, along rays from `viewpoint`, to x and y on the plane z = `height`."""
    x, y, z = viewpoint.tolist()
    return np.array([[z - height, 0, -x, x * height], [0, z - height, -y, y * height], [0, 0, -1, z]])


class AffineProjections(NamedTuple):
    """A projection, linearized at the top of each of N objects."""

    origins: np.ndarray
    """(N, 2): the pixel of each top's centre."""
    jacobians: np.ndarray
    """(N, 2, 3): pixels per metre along the axes of each object's view frame."""

    @classmethod
    def from_projection(
        cls, projection: np.ndarray, top_positions: np.ndarray, view_frames: np.ndarray
    ) -> AffineProjections:
        """Linearize `projection` (3, 4) at `top_positions` (N, 3), with `view_frames` (N, 3, 3) as rotations."""
        points = top_positions @ projection[:, :3].T + projection[:, 3]
        origins = points[:, :2] / points[:, 2:]
        jacobians = (projection[:2, :3] - origins[..., None] * projection[2, :3]) / points[:, 2:, None]
        return cls(origins, jacobians @ view_frames)

    def scale_objects(self, factors: np.ndarray | float) -> AffineProjections:
        """Magnify each object about its top's centre, by one factor or by `factors` (N, 1, 1)."""
        return AffineProjections(self.origins, self.jacobians * factors)

    def project_prisms(self, outlines: np.ndarray, depth_ranges: np.ndarray) -> np.ndarray:
        """Return the vertices (N, 2K, 2) of `outlines` (N, K, 2), extruded over `depth_ranges` (N, 2) below the top."""
        top_vertices = self.origins[:, None] + outlines @ self.jacobians[..., :2].transpose(0, 2, 1)
        up_steps = self.jacobians[:, None, :, 2]
        return np.concatenate([top_vertices - depth_ranges[:, end, None, None] * up_steps for end in (0, 1)], axis=1)


class SpriteWindows(NamedTuple):
    """An image region for each of N objects. All have one size, so that they are processed as one array."""

    corners: np.ndarray
    """(N, 2): the top-left pixels."""
    size: tuple[int, int]
    """(width, height)."""
    pixel_to_top_plane: np.ndarray
    """(N, 2, 3): maps a window's (column, row, 1) to x and y where that pixel's ray meets the plane of the top."""

    @classmethod
    def from_vertices(cls, vertices: np.ndarray, projections: AffineProjections) -> SpriteWindows:
        """Return the smallest windows that enclose the projected `vertices` (N, K, 2), with a margin for resampling."""
        corners = np.floor(vertices.min(axis=1) - 0.5).astype(int)
        width, height = (np.ceil(vertices.max(axis=1) + 1.5) - corners).max(axis=0).astype(int).tolist()
        inverses = np.linalg.inv(projections.jacobians[..., :2])
        offsets = inverses @ (corners - projections.origins)[..., None]
        return cls(corners, (width, height), np.dstack([inverses, offsets]))

    def evaluate_linear(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients` (N, 3) · (column, row, 1) at every pixel, as (N, height, width)."""
        columns = np.arange(self.size[0], dtype=np.float32)
        rows = np.arange(self.size[1], dtype=np.float32)
        per_column, per_row, constant = coefficients.astype(np.float32).T[..., None]
        return (per_column * columns + constant)[:, None] + (per_row * rows)[..., None]

    def reproject_pixels(
        self, target: AffineProjections, camera_slopes: np.ndarray, depths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y maps, each (N, height, width), of each pixel's surface point in the `target` image.

        That point is `depths` (N, height, width) metres below the top, on a ray with `camera_slopes` (N,).
        """
        pixel_to_target = target.jacobians[..., :2] @ self.pixel_to_top_plane
        pixel_to_target[..., 2] += target.origins
        per_depth = (-target.jacobians[..., 0] * camera_slopes[:, None] - target.jacobians[..., 2]).astype(np.float32)
        map_x = self.evaluate_linear(pixel_to_target[:, 0]) + depths * per_depth[:, 0, None, None]
        map_y = self.evaluate_linear(pixel_to_target[:, 1]) + depths * per_depth[:, 1, None, None]
        return map_x, map_y


def remap_windows(image: np.ndarray, map_x: np.ndarray, map_y: np.ndarray, interpolation: int) -> np.ndarray:
    """Sample `image` at the maps from `reproject_pixels`. The result stacks the windows: (N × height, width, ...)."""
    map_x = map_x.reshape(-1, map_x.shape[-1])
    map_y = map_y.reshape(-1, map_y.shape[-1])
    chunks = (slice(start, start + MAX_REMAP_ROWS) for start in range(0, len(map_x), MAX_REMAP_ROWS))
    return np.concatenate([cv2.remap(image, map_x[rows], map_y[rows], interpolation) for rows in chunks])
