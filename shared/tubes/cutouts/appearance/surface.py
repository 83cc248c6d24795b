"""Measuring the top of one cap in a scan. Teaching and reading use the same estimator, so that its bias cancels."""

from typing import NamedTuple

import cv2
import numpy as np

from ....cell import Capture
from ....geometry.planes import fit_height_plane
from ....geometry.shapes import make_box_corners
from ....geometry.transforms import transform_points
from ....imaging.image_io import GreyMapping
from ....runtime.settings import MM

SRGB_GAMMA = 2.2
SATURATION_LEVEL = 0.98
EDGE_MARGIN_MM = 1.2  # the bevel, and the pixels that the lens blurs across the outline
WINDOW_MARGIN_MM = 5
MAX_DEPTH_MM = 4  # below the top; anything deeper counts as this deep
MAX_RISE_MM = 1.5  # above the top; anything higher is an occluder
PLANE_INLIER_MM = (1.4, 0.8, 0.7)  # one for each iteration
SLOPE_RIDGE_MM2 = 20  # keeps the plane level if only a narrow crescent is measured
MIN_PLANE_PIXELS = 12


class CapSurface(NamedTuple):
    """The pixels on and around a cap's top, in a frame whose z axis is about the tube's.

    `offsets_mm` (N, 2) are from `centre`. `heights_mm` are above the top's plane, and NaN where unmeasured. `levels`
    are linear, from 0 to 1, and NaN unless the projector lights the pixel and its four neighbours.
    """

    centre: np.ndarray
    normal: np.ndarray
    offsets_mm: np.ndarray
    heights_mm: np.ndarray
    levels: np.ndarray


def linearize_image(image: np.ndarray, grey: GreyMapping | None) -> np.ndarray:
    """Convert an 8-bit image to fractions of full scale. Of a colour image, the green channel is used."""
    channel = image if image.ndim == 2 else image[..., 1]
    return (channel / np.float32(255)) ** (grey.gamma if grey else SRGB_GAMMA)


def measure_surface(
    capture: Capture, T_frame_cam: np.ndarray, centre: np.ndarray, radius_mm: float
) -> CapSurface | None:
    """Measure the top whose `centre` (3,), in metres, is known to about 2 mm.

    Returns None if too little of the top has depth.
    """
    extent = np.array([radius_mm + WINDOW_MARGIN_MM] * 2 + [MAX_DEPTH_MM]) * MM
    corners = make_box_corners(centre - extent, centre + extent)
    window = capture.crop(*capture.camera.get_bounding_slices(transform_points(np.linalg.inv(T_frame_cam), corners)))
    points_mm = (window.to_points(T_frame_cam) - centre) / MM
    plane = _fit_top_plane(points_mm[np.hypot(points_mm[..., 0], points_mm[..., 1]) < radius_mm - EDGE_MARGIN_MM])
    if plane is None:
        return None
    normal = np.append(-plane[:2], 1)
    heights_mm = points_mm @ normal - plane[2]
    occluded = heights_mm > MAX_RISE_MM
    on_top = (heights_mm > -MAX_DEPTH_MM) & ~occluded
    # A pixel that is not on the top is located where its ray crosses the top's plane.
    camera_mm = (T_frame_cam[:3, 3] - centre) / MM
    rays = window.camera.unproject(np.ones_like(window.depth)) @ T_frame_cam[:3, :3].T
    distances = (plane[2] + np.where(on_top, heights_mm, 0) - camera_mm @ normal) / (rays @ normal)
    offsets_mm = camera_mm[:2] + rays[..., :2] * distances[..., None]
    # Light that passed through a clear tube gives only scattered depth, which the erosion removes.
    lit = cv2.erode(on_top.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    levels = np.where(lit, linearize_image(window.to_image(), window.grey), np.nan)
    in_window = ~occluded & (np.linalg.norm(offsets_mm, axis=2) < radius_mm + WINDOW_MARGIN_MM)
    heights_mm = np.maximum(heights_mm, -MAX_DEPTH_MM)
    return CapSurface(
        centre, normal / np.linalg.norm(normal), offsets_mm[in_window], heights_mm[in_window], levels[in_window]
    )


def _fit_top_plane(points_mm: np.ndarray) -> np.ndarray | None:
    """Return (a, b, c) of z = ax + by + c through the points near z = 0, or None if there are too few."""
    plane = np.zeros(3)
    xy_mm = points_mm[:, :2]
    heights_mm = points_mm[:, 2]
    for max_residual_mm in PLANE_INLIER_MM:
        inliers = np.abs(heights_mm - xy_mm @ plane[:2] - plane[2]) < max_residual_mm
        if inliers.sum() < MIN_PLANE_PIXELS:
            return None
        plane = fit_height_plane(xy_mm[inliers], heights_mm[inliers], slope_ridge=SLOPE_RIDGE_MM2)
    return plane
