"""Back-projection of a grasp in an image to one in the base frame."""

from typing import NamedTuple

import numpy as np

from ..datasets.masks import Patch
from ..geometry.camera import Camera
from ..geometry.planes import fit_plane
from ..geometry.transforms import transform_points
from .grasps import Grasp

MIN_DEPTH_POINTS = 6
WINDOW_RADIUS_PER_WIDTH = 0.3
MIN_WINDOW_RADIUS_PX = 2
MAX_DISTANCE_PER_MEDIAN = 2
UP = np.array([0.0, 0, 1])


class GraspCandidate(NamedTuple):
    """A grasp in the base frame, in metres."""

    point: np.ndarray
    """On the object's surface."""
    normal: np.ndarray
    """The surface's unit normal."""
    across: np.ndarray
    """The unit vector along which the fingers close."""
    width: float
    """The object's width along `across`."""


def on_plane(grasp: Grasp, camera: Camera, T_base_cam: np.ndarray, height: float) -> GraspCandidate | None:
    """Back-project `grasp` onto the horizontal plane `height` metres above the table. None above the horizon."""
    return _back_project_grasp(grasp, camera, T_base_cam, np.array([0, 0, height]), UP)


def by_depth(
    grasp: Grasp, mask: Patch, depth: np.ndarray, camera: Camera, T_base_cam: np.ndarray
) -> GraspCandidate | None:
    """Back-project `grasp` with the `depth` image, in metres, at the nearby pixels of the object's `mask`.

    Returns None if too few of those pixels are measured.
    """
    radius = max(round(WINDOW_RADIUS_PER_WIDTH * grasp.width_px), MIN_WINDOW_RADIUS_PX)
    x = grasp.x - mask.x
    y = grasp.y - mask.y
    left = max(x - radius, 0)
    top = max(y - radius, 0)
    window = Patch(mask.x + left, mask.y + top, mask.mask[top : y + radius + 1, left : x + radius + 1])
    points = camera.crop(*window.slices).unproject(depth[window.slices])[window.mask]
    points = transform_points(T_base_cam, points[np.isfinite(points[:, 2])])
    if len(points) < MIN_DEPTH_POINTS:
        return None
    median_point = np.median(points, axis=0)
    # A mask's edge may include some of what lies behind the object.
    distances = np.linalg.norm(points - median_point, axis=1)
    inliers = points[distances <= MAX_DISTANCE_PER_MEDIAN * np.median(distances)]
    candidate = _back_project_grasp(grasp, camera, T_base_cam, inliers.mean(axis=0), T_base_cam[:3, 2])
    if candidate is None:
        return None
    normal = fit_plane(inliers)[:3]
    return candidate._replace(normal=normal * np.sign(normal @ (T_base_cam[:3, 3] - median_point)))


def back_project_to_plane(
    pixels: np.ndarray, camera: Camera, T_base_cam: np.ndarray, plane_point: np.ndarray, normal: np.ndarray = UP
) -> np.ndarray | None:
    """Return where the rays of `pixels` (N, 2) meet a base-frame plane, as (N, 3). None if any ray misses it."""
    rays = np.insert((pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), 2, 1, axis=1) @ T_base_cam[:3, :3].T
    depths = (plane_point - T_base_cam[:3, 3]) @ normal / (rays @ normal)
    return T_base_cam[:3, 3] + rays * depths[:, None] if np.all(depths > 0) else None


def _back_project_grasp(
    grasp: Grasp, camera: Camera, T_base_cam: np.ndarray, plane_point: np.ndarray, normal: np.ndarray
) -> GraspCandidate | None:
    pixels = np.add((grasp.x, grasp.y), np.outer((0, 0.5, -0.5), grasp.across * grasp.width_px))
    points = back_project_to_plane(pixels, camera, T_base_cam, plane_point, normal)
    if points is None:
        return None
    center, first_contact, second_contact = points
    width = float(np.linalg.norm(first_contact - second_contact))
    return GraspCandidate(center, normal, (first_contact - second_contact) / width, width)
