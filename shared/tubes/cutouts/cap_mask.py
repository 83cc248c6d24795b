"""The mask and the cut-out image of a held cap in one aligned view."""

import cv2
import numpy as np

from ...cutouts.annotation_box import AnnotationBox
from ...cutouts.matting import add_alpha_channel
from ...cutouts.record import RejectedError
from ...cutouts.segmentation import compute_silhouette
from ...imaging.components import keep_largest_components
from ...runtime.settings import MM
from ..settings import CapCuttingSettings
from .cap_alignment import CapView

MIN_COMPONENT_AREA_RATIO = 0.2  # to the largest component; ghost points form smaller ones
MIN_OPAQUE_ALPHA = 128
MIN_OCCLUDER_HEIGHT = 10 * MM  # above the cap's top
WIDTH_DIRECTION_COUNT = 8


def crop_cap_image(
    view: CapView, box: AnnotationBox, settings: CapCuttingSettings | None = None
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the cap's RGBA image, and its top left pixel (x, y) in the view's window.

    Raises `RejectedError` if the mask might be wrong.
    """
    alpha = _compute_cap_alpha(view, box, settings or CapCuttingSettings())
    x, y, width, height = cv2.boundingRect((alpha >= MIN_OPAQUE_ALPHA).astype(np.uint8))
    return add_alpha_channel(view.window.to_image(), alpha)[y : y + height, x : x + width], (x, y)


def _compute_cap_alpha(view: CapView, box: AnnotationBox, settings: CapCuttingSettings) -> np.ndarray:
    points = view.compute_points()
    cap_mask = keep_largest_components(box.contains(points), min_area_ratio=MIN_COMPONENT_AREA_RATIO)
    if not cap_mask.any():
        raise RejectedError("no points are in the annotation box")
    camera = view.window.camera
    min_corner, max_corner = box.bounds
    alpha = compute_silhouette(points[cap_mask], min_corner[2], np.linalg.inv(view.T_hand_cam), camera)

    occluder_height = max(max_corner[2], view.nominal_top_height) + MIN_OCCLUDER_HEIGHT
    occluded_fraction = np.mean(points[alpha >= MIN_OPAQUE_ALPHA][:, 2] > occluder_height)
    if occluded_fraction > settings.max_occluded_fraction:
        raise RejectedError(f"something hides {occluded_fraction:.0%} of it")

    diameter = min(view.held.cap_diameter, *(max_corner - min_corner)[:2])
    pixel_size = np.nanmedian(view.window.depth[cap_mask]) / camera.fx
    width = _measure_min_width(points[cap_mask]) + pixel_size
    if width < settings.min_width_fraction * diameter:
        raise RejectedError(f"only {width / MM:.1f} mm of its {diameter / MM:.3g} mm width was measured")

    camera_position = view.T_hand_cam[:3, 3]
    foreshortening = camera_position[2] / np.linalg.norm(camera_position)
    measured_fraction = cap_mask.sum() / (np.pi * (diameter / 2 / pixel_size) ** 2 * foreshortening)
    if measured_fraction < settings.min_measured_fraction:
        raise RejectedError(f"only {measured_fraction:.0%} of its top was measured")
    return alpha


def _measure_min_width(points: np.ndarray) -> float:
    """Return the smallest horizontal extent of `points`. A shadow or a dropout shortens a cap on one side only."""
    angles = np.linspace(0, np.pi, WIDTH_DIRECTION_COUNT, endpoint=False)
    return np.ptp(points[:, :2] @ [np.cos(angles), np.sin(angles)], axis=0).min()
