"""The mask of an object from its points in an organised point cloud."""

import cv2
import numpy as np

from ..geometry.camera import Camera
from ..geometry.transforms import transform_points
from .record import RejectedError

SUPERSAMPLING = 8
# A measured pixel extends half a pixel past its centre, and a scanner loses about another quarter at an edge.
HULL_MARGIN_PX = 0.75
MARGIN_DIRECTION_COUNT = 16


def compute_silhouette(points: np.ndarray, floor_height: float, T_cam_object: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the 8-bit alpha (H, W) of the convex hull of `points` (N, 3), extruded down to `floor_height`.

    Both are in the object frame, in metres. The side that faces away from the projector has no points, though the
    camera sees it; the extrusion restores it. Raises `RejectedError` if the hull reaches the edge of the image.
    """
    floor_points = np.column_stack([points[:, :2], np.full(len(points), floor_height)])
    pixels = camera.project(transform_points(T_cam_object, np.vstack([points, floor_points])))
    hull = cv2.convexHull(pixels.astype(np.float32))[:, 0]
    angles = np.linspace(0, 2 * np.pi, MARGIN_DIRECTION_COUNT, endpoint=False)
    outline = (hull[:, None] + HULL_MARGIN_PX * np.column_stack([np.cos(angles), np.sin(angles)])).reshape(-1, 2)
    x0, y0 = np.floor(outline.min(axis=0)).astype(int)
    x1, y1 = np.ceil(outline.max(axis=0)).astype(int) + 1
    if x0 < 0 or y0 < 0 or x1 > camera.width or y1 > camera.height:
        raise RejectedError("it reaches the edge of the image")
    supersampled = np.zeros(((y1 - y0) * SUPERSAMPLING, (x1 - x0) * SUPERSAMPLING), np.uint8)
    vertices = np.rint((outline - (x0, y0) + 0.5) * SUPERSAMPLING - 0.5).astype(np.int32)
    cv2.fillConvexPoly(supersampled, cv2.convexHull(vertices), (255,))
    alpha = np.zeros((camera.height, camera.width), np.uint8)
    alpha[y0:y1, x0:x1] = cv2.resize(supersampled, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
    return alpha
