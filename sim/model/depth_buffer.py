"""A software depth buffer for a pinhole camera.

A scanner's camera and projector are both pinholes, so rasterising triangles finds the same hits as one ray per pixel,
and its cost grows only with the region of the image that has changed.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ...shared.geometry.camera import Camera
from ...shared.parallel import run_in_slices

NEAR_PLANE = 0.02  # metres
ROWS_PER_TASK = 128
UNBOUNDED_PX = 1e9
MIN_DETERMINANT = 1e-9  # below this a triangle is seen edge-on
MIN_EDGE_SLOPE = 1e-14
EDGE_TOLERANCE_PX = 1e-6  # leaves no gap between triangles that share an edge


class _Background(NamedTuple):
    inverse_depth: np.ndarray
    triangle_indices: np.ndarray
    planes: np.ndarray


class DepthBuffer:
    """The nearest triangle at each pixel of `camera`, whose pose is `T_base_view`.

    `inverse_depth` (H, W) is in 1/m, and 0 where no triangle covers the pixel; `triangle_indices` (H, W) is valid
    elsewhere. For triangle t, `planes[t] @ (u, v, 1)` gives the weights of its three corners at a pixel, which sum
    to its inverse depth.
    """

    def __init__(self, camera: Camera, T_base_view: np.ndarray) -> None:
        self.camera = camera
        self.T_base_view = T_base_view
        self.projection = camera.K @ np.linalg.inv(T_base_view)[:3]
        self.inverse_depth = np.zeros((camera.height, camera.width), np.float32)
        self.triangle_indices = np.zeros((camera.height, camera.width), np.int32)
        self.planes = np.empty((0, 3, 3))
        self._background: _Background | None = None
        self._dirty_boxes = np.empty((0, 4), np.int64)

    def freeze_background(self) -> None:
        """Keep the current content as the background of every later `draw`."""
        self._background = _Background(self.inverse_depth.copy(), self.triangle_indices.copy(), self.planes)
        self._dirty_boxes = self._dirty_boxes[:0]

    def draw(self, corners: np.ndarray) -> None:
        """Replace the last call's triangles by `corners` (T, 3, 3), whose indices follow the background's."""
        self._restore_background()
        planes, boxes = _project_triangles(corners, self.projection, self.camera.width, self.camera.height)
        self.planes = np.concatenate([self._background.planes, planes]) if self._background else planes
        self._dirty_boxes = boxes[boxes[:, 2] > 0]
        first_index = len(self.planes) - len(planes)

        def rasterize(rows: slice) -> None:
            _rasterize_rows(
                planes, boxes, first_index, rows.start, rows.stop, self.inverse_depth, self.triangle_indices
            )

        run_in_slices(rasterize, self.camera.height, ROWS_PER_TASK)

    def interpolate_normals(self, corner_normals: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return the unit normals (N, 3) at the pixels of `mask`, from the triangles' `corner_normals` (T, 3, 3)."""
        rows, columns = np.nonzero(mask)
        pixels = np.column_stack([columns, rows, np.ones(len(rows))])
        normal_planes = corner_normals.transpose(0, 2, 1) @ self.planes
        normals = np.einsum("nij,nj->ni", normal_planes[self.triangle_indices[mask]], pixels)
        return normals / np.linalg.norm(normals, axis=1, keepdims=True)

    def _restore_background(self) -> None:
        if not len(self._dirty_boxes):
            return
        left, top = self._dirty_boxes[:, :2].min(axis=0)
        right, bottom = self._dirty_boxes[:, 2:].max(axis=0)
        region = np.s_[top:bottom, left:right]
        self.inverse_depth[region] = self._background.inverse_depth[region] if self._background else 0
        self.triangle_indices[region] = self._background.triangle_indices[region] if self._background else 0


@njit(cache=True, nogil=True)
def _project_triangles(
    corners: np.ndarray, projection: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's `planes` (T, 3, 3) and its xyxy pixel box (T, 4), which is zero if it covers no pixel."""
    planes = np.zeros((len(corners), 3, 3))
    boxes = np.zeros((len(corners), 4), np.int64)
    projected = np.empty((3, 3))
    for triangle in range(len(corners)):
        min_u = min_v = UNBOUNDED_PX
        max_u = max_v = -UNBOUNDED_PX
        behind_count = 0
        for i in range(3):
            for row in range(3):
                projected[i, row] = projection[row, 3]
                for k in range(3):
                    projected[i, row] += projection[row, k] * corners[triangle, i, k]
            if projected[i, 2] < NEAR_PLANE:
                min_u = min_v = -UNBOUNDED_PX
                max_u = max_v = UNBOUNDED_PX
                behind_count += 1
            else:
                u = projected[i, 0] / projected[i, 2]
                v = projected[i, 1] / projected[i, 2]
                min_u = min(min_u, u)
                min_v = min(min_v, v)
                max_u = max(max_u, u)
                max_v = max(max_v, v)
        left = max(int(np.ceil(min_u)), 0)
        top = max(int(np.ceil(min_v)), 0)
        right = min(int(np.floor(max_u)) + 1, width)
        bottom = min(int(np.floor(max_v)) + 1, height)
        if behind_count == 3 or left >= right or top >= bottom:
            continue
        for i in range(3):  # the inverse of `projected`, by cofactors
            j = (i + 1) % 3
            k = (i + 2) % 3
            for a in range(3):
                b = (a + 1) % 3
                c = (a + 2) % 3
                planes[triangle, i, a] = projected[j, b] * projected[k, c] - projected[j, c] * projected[k, b]
        determinant = (
            planes[triangle, 0, 0] * projected[0, 0]
            + planes[triangle, 0, 1] * projected[0, 1]
            + planes[triangle, 0, 2] * projected[0, 2]
        )
        if abs(determinant) > MIN_DETERMINANT:
            for i in range(3):
                for a in range(3):
                    planes[triangle, i, a] /= determinant
            boxes[triangle, 0] = left
            boxes[triangle, 1] = top
            boxes[triangle, 2] = right
            boxes[triangle, 3] = bottom
    return planes, boxes


@njit(cache=True, nogil=True, fastmath=True)
def _rasterize_rows(
    planes: np.ndarray,
    boxes: np.ndarray,
    first_index: int,
    top: int,
    bottom: int,
    inverse_depth: np.ndarray,
    triangle_indices: np.ndarray,
) -> None:
    """Write the triangles that pass the depth test into rows `top` to `bottom` of the last two arguments."""
    for triangle in range(len(planes)):
        for y in range(max(boxes[triangle, 1], top), min(boxes[triangle, 3], bottom)):
            left = float(boxes[triangle, 0])
            right = float(boxes[triangle, 2] - 1)
            slope = 0.0
            offset = 0.0
            for i in range(3):  # each weight must be positive, which bounds the row on one side
                weight_slope = planes[triangle, i, 0]
                weight_offset = planes[triangle, i, 1] * y + planes[triangle, i, 2]
                slope += weight_slope
                offset += weight_offset
                if weight_slope > MIN_EDGE_SLOPE:
                    left = max(left, -weight_offset / weight_slope - EDGE_TOLERANCE_PX)
                elif weight_slope < -MIN_EDGE_SLOPE:
                    right = min(right, -weight_offset / weight_slope + EDGE_TOLERANCE_PX)
                elif weight_offset < 0:
                    right = -1.0
            if left > right:
                continue
            for x in range(int(np.ceil(left)), int(right) + 1):
                value = slope * x + offset
                if inverse_depth[y, x] < value < 1 / NEAR_PLANE:
                    inverse_depth[y, x] = value
                    triangle_indices[y, x] = first_index + triangle
