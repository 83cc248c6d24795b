"""Shadow mapping from the projector's viewpoint."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...runtime.settings import MM
from .projection import AffineProjections, make_plane_projection, remap_windows
from .support import SupportScan

MIN_TEXEL_SIZE = 0.5 * MM
MAX_MAP_SIDE = 2048
EMPTY_ID = 0
CLEAR_BODY_ID = 1
FIRST_OBJECT_ID = 2
_SUBPIXEL_BITS = 4
_LENS_BLUR_SIGMA_PX = 0.5


class ShadowMap:
    """An image from the projector's position, in which each texel holds the ID of the nearest occluder.

    It covers the objects at `top_positions` (N, 3), their shadows, and `margin` metres around them. Shadow strengths
    are uint8: 0 is lit, 255 is behind an opaque object, and `clear_shadow_strength` × 255 is behind a clear body.
    """

    def __init__(
        self,
        support: SupportScan,
        projector_position: np.ndarray,
        top_positions: np.ndarray,
        view_frames: np.ndarray,
        *,
        margin: float,
        clear_shadow_strength: float,
    ) -> None:
        self._support = support
        self._projector_position = projector_position
        base_to_plane = make_plane_projection(projector_position, support.plane_height)
        shadow_tips = AffineProjections.from_projection(base_to_plane, top_positions, view_frames).origins
        covered_points = np.vstack([shadow_tips, top_positions[:, :2]])
        extent = np.ptp(covered_points, axis=0) + 2 * margin
        self._origin = covered_points.min(axis=0) - margin
        self._texel_size = max(MIN_TEXEL_SIZE, extent.max() / MAX_MAP_SIDE)
        plane_to_texels = np.array([[1, 0, -self._origin[0]], [0, 1, -self._origin[1]], [0, 0, self._texel_size]])
        base_to_texels = plane_to_texels @ base_to_plane
        self.projections = AffineProjections.from_projection(base_to_texels, top_positions, view_frames)
        self._occluder_ids = np.zeros((extent[::-1] / self._texel_size).astype(int) + 1, np.uint16)
        self._strength_by_id = np.full(256, 255, np.uint8)
        self._strength_by_id[EMPTY_ID] = 0
        self._strength_by_id[CLEAR_BODY_ID] = round(255 * clear_shadow_strength)

    def draw_occluders(self, vertices: np.ndarray, occluder_ids: Sequence[int]) -> None:
        """Fill the convex hulls of `vertices` (M, K, 2), in texels. They must be ordered from far to near."""
        fixed_point_vertices = np.rint(vertices * 2**_SUBPIXEL_BITS).astype(np.int32)
        for points, occluder_id in zip(fixed_point_vertices, occluder_ids, strict=True):
            cv2.fillConvexPoly(self._occluder_ids, cv2.convexHull(points), (occluder_id,), cv2.LINE_8, _SUBPIXEL_BITS)

    def sample_object_shadows(self, map_x: np.ndarray, map_y: np.ndarray) -> np.ndarray:
        """Return the shadow strengths (N × H, W) at each object's texels (N, H, W). No object shadows itself."""
        object_count = len(map_x)
        occluder_ids = remap_windows(self._occluder_ids, map_x, map_y, cv2.INTER_NEAREST)
        ids_by_object = occluder_ids.reshape(object_count, -1)
        ids_by_object[ids_by_object == FIRST_OBJECT_ID + np.arange(object_count, dtype=np.uint16)[:, None]] = EMPTY_ID
        return self._convert_to_strengths(occluder_ids)

    def sample_support_shadows(self) -> np.ndarray:
        """Return the shadow strength of each pixel in the support's `shadow_region`."""
        x, y, z = cv2.split(self._support.points)
        projector_x, projector_y, projector_z = self._projector_position.tolist()
        scale = (projector_z - self._support.plane_height) / self._texel_size / (projector_z - z)
        foot_x, foot_y = ((self._projector_position[:2] - self._origin) / self._texel_size).tolist()
        map_x = (x - projector_x) * scale + foot_x
        map_y = (y - projector_y) * scale + foot_y
        return self._convert_to_strengths(cv2.remap(self._occluder_ids, map_x, map_y, cv2.INTER_NEAREST))

    def _convert_to_strengths(self, occluder_ids: np.ndarray) -> np.ndarray:
        strengths = cv2.LUT(cv2.convertScaleAbs(occluder_ids), self._strength_by_id)
        return cv2.GaussianBlur(strengths, (3, 3), _LENS_BLUR_SIGMA_PX)
