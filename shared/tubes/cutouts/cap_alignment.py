"""Aligns in-hand views of a cap, and fits the annotation box that contains the cap in the hand frame.

The grasp, the arm's mount and the calibration each have errors of millimetres, which is much of a cap. So each view is
first rotated upright and translated to the nominal cap position. The annotation box applies to aligned views.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...cell import Capture
from ...cell.recording import HeldObjectRecord
from ...cutouts.annotation_box import AnnotationBox
from ...cutouts.record import RejectedError
from ...geometry.planes import fit_plane
from ...geometry.shapes import make_box_corners
from ...geometry.transforms import align_z_axis, make_transform, make_transform_from_rotation, transform_points
from ...imaging.components import keep_largest_components
from ...runtime.settings import MM

POSITION_TOLERANCE = 10 * MM  # the search distance around the nominal cap position
TOP_FACE_THICKNESS = 1.5 * MM
BOX_MARGIN = 0.5 * MM  # between the cap and the fitted box, for the scanner's noise
MAX_TILT = np.radians(10)
MIN_POINTS = 30
MAX_DIAMETER_RATIO = 1.25  # measured over nominal
MIN_VISIBLE_HEIGHT_RATIO = 0.8  # of the nominal cap height; with less, no view shows the lower rim


@dataclass(frozen=True)
class CapView:
    """The crop of a capture around one hand. `corner` is the (x, y) of the crop in the full frame."""

    held: HeldObjectRecord
    window: Capture
    corner: tuple[int, int]
    T_hand_cam: np.ndarray

    @classmethod
    def from_capture(cls, capture: Capture, held: HeldObjectRecord, T_base_cam: np.ndarray) -> CapView:
        """Crop `capture` to the volume that may contain the cap of `held`."""
        T_hand_cam = np.linalg.inv(held.T_base_hand) @ T_base_cam
        radius = held.cap_diameter / 2 + POSITION_TOLERANCE
        height = held.cap_rise + held.cap_height + POSITION_TOLERANCE
        corners = make_box_corners((-radius, -radius, 0), (radius, radius, height))
        rows, columns = capture.camera.get_bounding_slices(transform_points(np.linalg.inv(T_hand_cam), corners))
        return cls(held, capture.crop(rows, columns), (columns.start, rows.start), T_hand_cam)

    @property
    def nominal_top_height(self) -> float:
        """The nominal z of the cap's top face in the hand frame, in metres."""
        return self.held.cap_rise + self.held.cap_height

    def compute_points(self) -> np.ndarray:
        """Return the organised point cloud (H, W, 3) of the crop, in the hand frame."""
        return self.window.to_points(self.T_hand_cam)

    def apply_transform(self, T: np.ndarray) -> CapView:
        """Return the view whose points are those of this one, transformed by `T`."""
        return replace(self, T_hand_cam=T @ self.T_hand_cam)

    def find_top_face(self) -> np.ndarray:
        """Return the points (N, 3) of the cap's top face in the hand frame, or raise `RejectedError`.

        The search volume stays well above the fingers.
        """
        points = self.compute_points()
        heights = points[..., 2]
        mask = np.hypot(points[..., 0], points[..., 1]) < self.held.cap_diameter / 2 + POSITION_TOLERANCE
        mask &= np.abs(heights - self.nominal_top_height) < POSITION_TOLERANCE
        if mask.sum() >= MIN_POINTS:
            top_height = np.percentile(heights[keep_largest_components(mask)], 80)
            mask &= np.abs(heights - top_height) < TOP_FACE_THICKNESS
            mask = keep_largest_components(mask, min_area_ratio=0.2)
        if mask.sum() < MIN_POINTS:
            raise RejectedError("no cap was measured above the fingers")
        return points[mask]


def estimate_upright_transform(views: Sequence[CapView]) -> np.ndarray:
    """Return the rotation (4, 4) about the cap's top that makes the tube upright, from `views` of one grasp.

    It uses the median normal of the top face, and is the identity if that is tilted by more than `MAX_TILT`.
    """
    normals = []
    for view in views:
        try:
            normal = fit_plane(view.find_top_face())[:3]
        except RejectedError:
            continue
        normals.append(normal * np.sign(normal[2]))
    axis = np.median(normals, axis=0) if normals else np.array([0, 0, 1])
    # A steeper normal comes from a top face that is not flat, and does not measure the tilt.
    is_flat = axis[2] > np.cos(MAX_TILT) * np.linalg.norm(axis)
    if not is_flat:
        return np.eye(4)
    T_hand_top = make_transform((0, 0, views[0].nominal_top_height))
    return T_hand_top @ make_transform_from_rotation(align_z_axis(axis).T) @ np.linalg.inv(T_hand_top)


def centre_view(view: CapView) -> CapView:
    """Translate `view` so that the centre of the cap's top face is at its nominal position.

    Raises `RejectedError` if the top face is missing or too wide.
    """
    face = view.find_top_face()
    (x_mm, y_mm), radius_mm = cv2.minEnclosingCircle(np.ascontiguousarray(face[:, :2] / MM, np.float32))
    if 2 * radius_mm * MM > MAX_DIAMETER_RATIO * view.held.cap_diameter:
        raise RejectedError(
            f"its top is {2 * radius_mm:.0f} mm wide, but the cap is {view.held.cap_diameter / MM:.3g} mm"
        )
    translation = (-x_mm * MM, -y_mm * MM, view.nominal_top_height - np.median(face[:, 2]))
    return view.apply_transform(make_transform(translation))


def fit_annotation_box(views: Sequence[CapView]) -> AnnotationBox:
    """Fit the box that contains the cap in aligned `views` of one tube type."""
    held = views[0].held
    top_height = views[0].nominal_top_height
    cap_radii = []
    visible_heights = []
    for view in views:
        points = view.compute_points()
        radii = np.hypot(points[..., 0], points[..., 1])
        depths = top_height - points[..., 2]
        cap_mask = keep_largest_components(
            (radii < MAX_DIAMETER_RATIO / 2 * held.cap_diameter)
            & (depths > -TOP_FACE_THICKNESS)
            & (depths < held.cap_height + BOX_MARGIN)
        )
        if cap_mask.any():
            cap_radii.append(np.percentile(radii[cap_mask], 99))
            visible_heights.append(np.percentile(depths[cap_mask], 99.5))
    radius = np.median(cap_radii) + BOX_MARGIN
    # Only tilted views show the lower rim. If none does, the nominal height applies.
    visible_height = np.percentile(visible_heights, 90)
    is_rim_visible = visible_height > MIN_VISIBLE_HEIGHT_RATIO * held.cap_height
    height = min(visible_height, held.cap_height) if is_rim_visible else held.cap_height
    radial_mm = _round_to_mm(-radius, radius)
    axial_mm = _round_to_mm(top_height - height, top_height + TOP_FACE_THICKNESS)
    return AnnotationBox.model_validate({"x_mm": radial_mm, "y_mm": radial_mm, "z_mm": axial_mm})


def _round_to_mm(*lengths: float | np.floating) -> tuple[float, ...]:
    """Convert metres to millimetres with one decimal."""
    return tuple(round(float(length) / MM, 1) for length in lengths)
