"""Detecting a chessboard's inner corners. A board's `corner_counts` are (columns, rows), as in OpenCV."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from ..cell import Capture
from ..geometry.planes import fit_dominant_plane
from ..parallel import map_in_threads
from ..runtime.settings import MM

RECTIFIED_SQUARE_PX = 32
RECTIFIED_MARGIN_SQUARES = 2
REFINEMENT_RADIUS_PX = RECTIFIED_SQUARE_PX // 2 - 2
REFINEMENT_CRITERIA = (cv2.TERM_CRITERIA_COUNT, 40, 0)
MAX_REFINEMENT_SQUARES = 0.3  # more than lens distortion moves a corner from the board's homography
MIN_PLANE_POINTS = 200
PLANE_INLIER_DISTANCE = 2 * MM


def make_corner_grid(corner_counts: tuple[int, int], square_size: float) -> np.ndarray:
    """Return the inner corners (rows, columns, 3) in the board's frame, whose origin is their centre."""
    column_count, row_count = corner_counts
    rows, columns = np.indices((row_count, column_count))
    x = columns - (column_count - 1) / 2
    y = rows - (row_count - 1) / 2
    return np.dstack([x, y, np.zeros_like(x)]) * square_size


def find_corners(image: np.ndarray, corner_counts: tuple[int, int]) -> np.ndarray | None:
    """Return the inner corners' pixels (rows, columns, 2), or None if the whole board is not found.

    The order is that of `make_corner_grid` seen from the front, but it may start at any outer corner.
    """
    grey = _normalize_to_grey(image)
    for candidate in (grey, cv2.equalizeHist(grey)):
        is_found, corners = cv2.findChessboardCorners(candidate, corner_counts, flags=cv2.CALIB_CB_ADAPTIVE_THRESH)
        if not is_found:
            is_found, corners = cv2.findChessboardCornersSB(candidate, corner_counts, flags=cv2.CALIB_CB_EXHAUSTIVE)
        if is_found and (refined := _refine_corners(grey, corners.reshape(*corner_counts[::-1], 2))) is not None:
            is_right_handed = np.linalg.det([refined[0, -1] - refined[0, 0], refined[-1, 0] - refined[0, 0]]) > 0
            return refined if is_right_handed else refined[::-1]
    return None


def detect_board_shape(images: Sequence[np.ndarray]) -> tuple[int, int] | None:
    """Return the `corner_counts` of the largest board found in at least two `images`, or None.

    The largest is taken because part of a chessboard is also detected as one.
    """
    image_counts = Counter(map_in_threads(_count_corners, images))
    shapes = [shape for shape, image_count in image_counts.items() if shape is not None and image_count > 1]
    return max(shapes, key=lambda shape: shape[0] * shape[1], default=None)


def back_project_corners(corners: np.ndarray, capture: Capture) -> np.ndarray | None:
    """Intersect the rays of `corners` (rows, columns, 2) with the board's measured plane.

    Returns camera-frame points (rows, columns, 3), which do not depend on the scale of the print, or None if too few
    of the board's pixels have depth.
    """
    board_mask = np.zeros(capture.depth.shape, np.uint8)
    cv2.fillConvexPoly(board_mask, cv2.convexHull(corners.reshape(-1, 2).astype(np.int32)), (1,))
    points = capture.to_points(np.eye(4))[(board_mask > 0) & np.isfinite(capture.depth)]
    if len(points) < MIN_PLANE_POINTS:
        return None
    plane = fit_dominant_plane(points, PLANE_INLIER_DISTANCE)
    camera = capture.camera
    rays = np.dstack([(corners - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(corners.shape[:2])])
    return rays * (-plane[3] / (rays @ plane[:3]))[..., None]


def _normalize_to_grey(image: np.ndarray) -> np.ndarray:
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX)


def _count_corners(image: np.ndarray) -> tuple[int, int] | None:
    flags = cv2.CALIB_CB_LARGER | cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_NORMALIZE_IMAGE
    is_found, _, metadata = cv2.findChessboardCornersSBWithMeta(_normalize_to_grey(image), (3, 3), flags)
    return (max(metadata.shape), min(metadata.shape)) if is_found else None


def _refine_corners(grey: np.ndarray, corners: np.ndarray) -> np.ndarray | None:
    """Refine `corners` in a fronto-parallel view, where all squares have the same size at any tilt of the board.

    Returns None if the corners do not form a planar grid.
    """
    grid_indices = np.indices(corners.shape[1::-1]).T.reshape(-1, 1, 2)
    grid_px = (grid_indices + RECTIFIED_MARGIN_SQUARES) * RECTIFIED_SQUARE_PX
    H_image_rectified, _ = cv2.findHomography(grid_px.astype(np.float32), corners.reshape(-1, 1, 2))
    if H_image_rectified is None:
        return None
    size = (grid_px[-1, 0] + RECTIFIED_MARGIN_SQUARES * RECTIFIED_SQUARE_PX).tolist()
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    rectified = cv2.warpPerspective(grey.astype(np.float32), H_image_rectified, size, flags=flags)
    window = (REFINEMENT_RADIUS_PX, REFINEMENT_RADIUS_PX)
    refined = cv2.cornerSubPix(rectified, grid_px.astype(np.float32), window, (-1, -1), REFINEMENT_CRITERIA)
    if np.abs(refined - grid_px).max() > MAX_REFINEMENT_SQUARES * RECTIFIED_SQUARE_PX:
        return None
    return cv2.perspectiveTransform(refined.astype(float), H_image_rectified).reshape(corners.shape)
