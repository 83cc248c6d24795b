"""Scanning the empty table, and checking the calibration against it."""

import numpy as np

from ..cell import Capture, Setup
from ..control.session import CellSession
from ..errors import CellError
from ..geometry.planes import fit_dominant_plane
from ..geometry.shapes import make_box_corners
from ..runtime.settings import MM

TABLE_STEM = "_table"  # no class name starts with an underscore
MIN_TABLE_POINTS = 1000
_INLIER_DISTANCE = 2 * MM
_PIXEL_STRIDE = 4


def fit_table_plane(capture: Capture, T_base_cam: np.ndarray, setup: Setup) -> np.ndarray | None:
    """Fit the plane (a, b, c, d) of the work area in the base frame, with its normal up.

    Returns None if `capture` has too little depth there.
    """
    points = capture.to_points(T_base_cam)[::_PIXEL_STRIDE, ::_PIXEL_STRIDE].reshape(-1, 3)
    low, high = setup.work_area.bounds
    points = points[np.all((points[:, :2] > low) & (points[:, :2] < high), axis=1)]
    if len(points) < MIN_TABLE_POINTS:
        return None
    plane = fit_dominant_plane(points, _INLIER_DISTANCE)
    return plane * np.sign(plane[2])


def check_table_height(capture: Capture, setup: Setup, tolerance: float) -> None:
    """Raise `CellError` if a corner of the work area is over `tolerance` metres from z = 0.

    That means that the scanner has moved since its calibration. A table that returns too little depth passes.
    """
    plane = fit_table_plane(capture, setup.calibration.T_base_cam, setup)
    if plane is None:
        return
    height_error = np.abs(make_box_corners(*setup.work_area.bounds) @ plane[:2] + plane[3]).max()
    if height_error > tolerance:
        raise CellError(
            f"The table seems {height_error / MM:.0f} mm out of place, over the tolerance of {tolerance / MM:g} mm. "
            "Clear it; if the scanner or the robot has been moved, run `inhand calibrate` again"
        )


def scan_table(session: CellSession) -> None:
    """Move home and, unless it is stored already, capture the empty table and check its height."""
    joints = session.move_home()
    stem = f"{TABLE_STEM}-0000"
    if not session.find_missing_indices([stem]):
        return
    capture = session.capture_scan()
    check_table_height(capture, session.setup, session.clearance / 2)
    metadata = session.make_metadata(joints, kind="table", work_area=session.setup.work_area.bounds.tolist())
    session.store_capture(stem, capture, metadata)
