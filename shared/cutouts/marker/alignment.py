"""Registers a UV frame to its regular frame, to compensate for camera motion between them."""

from typing import NamedTuple

import cv2
import numpy as np

from ..record import RejectedError

FEATURE_COUNT = 300
MATCHING_SIZE_PX = 400  # the approximate longer side at which features are matched
MIN_MATCHES = 15
MIN_INLIER_FRACTION = 0.3
RANSAC_ITERATIONS = 500
MAX_TRACKED_POINTS = 120
TRACKING_THRESHOLD_PX = 0.7
MAX_SHIFT_FRACTION = 0.12  # of the longer side
MIN_SHIFT_PX = 0.2  # a smaller motion is not compensated
# A homography replaces a similarity if its inliers span a wide fraction of the frame, or a narrow one and are more.
WIDE_COVERAGE = 0.45
NARROW_COVERAGE = 0.15
MIN_INLIER_GAIN = 1.3
# For frames with too few features.
EDGE_THRESHOLD = 3  # in 8-bit levels
MAX_BLANK_EDGE_FRACTION = 0.001
MIN_EDGE_AGREEMENT = 0.85


class _GreyFrame(NamedTuple):
    full: np.ndarray
    downscaled: np.ndarray


def align_uv_frame(regular: np.ndarray, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the RGB frame `uv` warped onto `regular`, and a uint8 mask of its valid pixels, or None if all are.

    Raises `RejectedError` if the frames cannot be registered, or the camera moved too far.
    """
    height, width = regular.shape[:2]
    downscale_factor = max(round(max(height, width) / MATCHING_SIZE_PX), 1)
    regular_grey = _convert_to_grey(regular, downscale_factor)
    uv_grey = _convert_to_grey(uv, downscale_factor)
    H_uv_regular = _estimate_homography(regular_grey, uv_grey, downscale_factor)
    if H_uv_regular is None:
        if not _have_same_edges(regular_grey.downscaled, uv_grey.downscaled):
            raise RejectedError("its frames could not be aligned")
        return uv, None
    corners = np.array([[(0, 0), (width, 0), (width, height), (0, height)]], float)
    shift_px = np.abs(cv2.perspectiveTransform(corners, H_uv_regular) - corners).max()
    if shift_px > MAX_SHIFT_FRACTION * max(height, width):
        raise RejectedError("the camera moved too far between its frames")
    if not shift_px > MIN_SHIFT_PX:
        return uv, None
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    warped = cv2.warpPerspective(uv, H_uv_regular, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    valid_corners = np.rint(cv2.perspectiveTransform(corners, np.linalg.inv(H_uv_regular))[0]).astype(np.int32)
    return warped, cv2.fillConvexPoly(np.zeros((height, width), np.uint8), valid_corners, (1,))


def _convert_to_grey(frame: np.ndarray, downscale_factor: int) -> _GreyFrame:
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    scale = 1 / downscale_factor
    return _GreyFrame(grey, cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _estimate_homography(regular: _GreyFrame, uv: _GreyFrame, downscale_factor: int) -> np.ndarray | None:
    """Return the homography from pixels of `regular` to pixels of `uv`, or None if too few features match."""
    matches = _match_features(regular.downscaled, uv.downscaled)
    if len(matches) < MIN_MATCHES:
        return None
    regular_points, uv_points = np.ascontiguousarray(((matches + 0.5) * downscale_factor - 0.5).swapaxes(0, 1))
    frame_area = regular.full.size
    coarse, inliers = _fit_transform(regular_points, uv_points, 2 * downscale_factor, frame_area)
    if coarse is None or inliers.sum() < max(MIN_MATCHES, MIN_INLIER_FRACTION * len(matches)):
        return None
    # ORB corners are at whole pixels, and an edge that is misaligned by half a pixel would appear to fluoresce.
    regular_points = regular_points[inliers][:MAX_TRACKED_POINTS]
    predicted_points = cv2.perspectiveTransform(regular_points[None], coarse)[0]
    equalized_uv = cv2.convertScaleAbs(uv.full, alpha=(regular.downscaled.mean() + 1) / (uv.downscaled.mean() + 1))
    uv_points, _, _ = cv2.calcOpticalFlowPyrLK(
        regular.full,
        equalized_uv,
        regular_points,
        predicted_points,
        winSize=(13, 13),
        maxLevel=0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    refined, inliers = _fit_transform(regular_points, uv_points, TRACKING_THRESHOLD_PX, frame_area)
    # Features on the paint cannot be tracked, since it fluoresces.
    return refined if inliers.mean() > MIN_INLIER_FRACTION else coarse


def _match_features(regular: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Return ORB matches (N, 2, 2): the (x, y) in `regular`, and the (x, y) in `uv`."""
    orb = cv2.ORB.create(FEATURE_COUNT, nlevels=2, edgeThreshold=16, patchSize=21, fastThreshold=10)
    regular_keypoints, regular_descriptors = orb.detectAndCompute(regular, None)  # type: ignore
    uv_keypoints, uv_descriptors = orb.detectAndCompute(uv, None)  # type: ignore
    if min(len(regular_keypoints), len(uv_keypoints)) < MIN_MATCHES:
        return np.empty((0, 2, 2), np.float32)
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(regular_descriptors, uv_descriptors)
    return np.array(
        [(regular_keypoints[match.queryIdx].pt, uv_keypoints[match.trainIdx].pt) for match in matches], np.float32
    )


def _fit_transform(
    source_points: np.ndarray, target_points: np.ndarray, threshold_px: float, frame_area: int
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return a transform (3, 3) and its inlier mask, by RANSAC.

    A homography extrapolates badly, so points in a small region give only a similarity transform.
    """
    similarity, similarity_inliers = cv2.estimateAffinePartial2D(
        source_points, target_points, ransacReprojThreshold=threshold_px, maxIters=RANSAC_ITERATIONS
    )
    if similarity is None:
        return None, np.zeros(len(source_points), bool)
    homography, homography_inliers = cv2.findHomography(
        source_points, target_points, cv2.RANSAC, threshold_px, maxIters=RANSAC_ITERATIONS
    )
    if homography is not None:
        inliers = homography_inliers[:, 0] > 0
        coverage = cv2.contourArea(cv2.convexHull(source_points[inliers])) / frame_area
        has_more_inliers = homography_inliers.sum() > MIN_INLIER_GAIN * similarity_inliers.sum()
        if coverage > WIDE_COVERAGE or (coverage > NARROW_COVERAGE and has_more_inliers):
            return homography, inliers
    return np.vstack([similarity, (0, 0, 1)]), similarity_inliers[:, 0] > 0


def _have_same_edges(regular: np.ndarray, uv: np.ndarray) -> bool:
    """Whether two grey frames are aligned as they are. A blank `regular` frame is aligned with any other."""
    regular_detail = _compute_difference_of_gaussians(regular)
    uv_detail = _compute_difference_of_gaussians(uv)
    is_edge = np.abs(regular_detail) > EDGE_THRESHOLD
    if is_edge.mean() < MAX_BLANK_EDGE_FRACTION:
        return True
    return bool(np.mean(regular_detail[is_edge] * uv_detail[is_edge] > 0) > MIN_EDGE_AGREEMENT)


def _compute_difference_of_gaussians(grey: np.ndarray) -> np.ndarray:
    levels = grey.astype(np.float32)
    return cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 3)
