"""The mask of an empty rack in a scan."""

import numpy as np

from ...cell import Capture
from ...cell.recording import CaptureMetadata
from ...cutouts.segmentation import compute_silhouette
from ...geometry.transforms import transform_points
from ...runtime.settings import MM
from ..rack_locator import segment_empty_rack

SIDE_TOLERANCE = 2 * MM


def compute_rack_alpha(capture: Capture, metadata: CaptureMetadata, T_base_rack: np.ndarray) -> np.ndarray:
    """Return the rack's 8-bit alpha over the whole frame. Raises `RejectedError` unless the frame shows all of it."""
    points = transform_points(np.linalg.inv(T_base_rack), segment_empty_rack(capture, metadata))
    half_size = np.array(metadata.rack_size)[:2] / 2
    points = points[np.all(np.abs(points[:, :2]) < half_size + SIDE_TOLERANCE, axis=1)]
    T_cam_rack = np.linalg.inv(metadata.T_base_cam) @ T_base_rack
    return compute_silhouette(points, 0, T_cam_rack, capture.camera)
