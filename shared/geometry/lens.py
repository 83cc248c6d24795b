"""Lens distortion: projection, estimation from measured points, and undistortion."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .camera import Camera

MIN_FIT_POINTS = 100
MAX_FIT_POINTS = 3000
MAX_FIT_RMS_PX = 0.5
MIN_FOCAL_LENGTH_RATIO = 0.25  # focal length over image width
DISTORTION_PENALTY_PX = 0.1  # for each unit of a coefficient; it bounds the distortion where the image has no points
MIN_DISTORTION_PX = 0.1  # below this, undistortion is not worth the blur of resampling


@dataclass(frozen=True)
class Lens:
    """A pinhole `camera` with `distortion` coefficients in OpenCV's order: k1, k2, p1, p2, k3 and so on."""

    camera: Camera
    distortion: tuple[float, ...] = (0, 0, 0, 0, 0)

    @classmethod
    def from_point_cloud(cls, points: np.ndarray) -> Lens | None:
        """Estimate the lens from an organised cloud (H, W, 3) in the camera frame. Returns None if none fits."""
        rows, columns = np.nonzero(points[..., 2] > 0)
        if len(rows) < MIN_FIT_POINTS:
            return None
        stride = len(rows) // MAX_FIT_POINTS + 1
        rows = rows[::stride]
        columns = columns[::stride]
        height, width = points.shape[:2]
        pixels = np.column_stack([columns, rows])
        return cls.from_correspondences(points[rows, columns].astype(float), pixels, (width, height))

    @classmethod
    def from_correspondences(cls, points: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Lens | None:
        """Estimate the lens that projects camera-frame `points` (N, 3) to `pixels` (N, 2).

        `size` is the image's (width, height). Returns None if the fit is poor or its focal length implausibly short.
        """
        from scipy.optimize import least_squares

        def make_lens(parameters: np.ndarray) -> Lens:
            return cls(Camera(*size, *parameters[:4].tolist()), tuple(parameters[4:].tolist()))

        def compute_residuals(parameters: np.ndarray) -> np.ndarray:
            return np.append(make_lens(parameters).project(points) - pixels, DISTORTION_PENALTY_PX * parameters[4:])

        fx, cx = np.polyfit(points[:, 0] / points[:, 2], pixels[:, 0], 1)
        fy, cy = np.polyfit(points[:, 1] / points[:, 2], pixels[:, 1], 1)
        solution = least_squares(compute_residuals, [fx, fy, cx, cy, 0, 0, 0, 0, 0], x_scale="jac", max_nfev=30)
        is_plausible = min(solution.x[:2]) > MIN_FOCAL_LENGTH_RATIO * size[0]
        is_accurate = np.sqrt(np.mean(solution.fun**2)) < MAX_FIT_RMS_PX
        return make_lens(solution.x) if is_plausible and is_accurate else None

    def project(self, points: np.ndarray) -> np.ndarray:
        """Project camera-frame points (..., 3) to pixel coordinates (..., 2) in the distorted image."""
        flat_points = np.ascontiguousarray(points.reshape(-1, 3), float)
        distortion = np.array(self.distortion, float)
        pixels = cv2.projectPoints(flat_points, np.zeros(3), np.zeros(3), self.camera.K, distortion)[0]
        return pixels.reshape(*points.shape[:-1], 2)

    def undistort_image(self, image: np.ndarray) -> np.ndarray:
        """Resample `image` to the pinhole `camera`. Returns `image` itself if the distortion is negligible."""
        if self._source_pixels is None:
            return image
        return cv2.remap(image, self._source_pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore

    def undistort_depth(self, depth: np.ndarray) -> np.ndarray:
        """Like `undistort_image`, but by nearest neighbour, because interpolation would create points at edges."""
        if self._source_pixels is None:
            return depth
        return cv2.remap(depth, self._source_pixels, None, cv2.INTER_NEAREST, borderValue=np.nan)  # type: ignore

    @cached_property
    def _source_pixels(self) -> np.ndarray | None:
        """The map (H, W, 2) from undistorted to distorted pixels, or None if the distortion is negligible."""
        if not any(self.distortion):
            return None
        size = (self.camera.width, self.camera.height)
        distortion = np.array(self.distortion, float)
        pixels, _ = cv2.initUndistortRectifyMap(self.camera.K, distortion, np.eye(3), self.camera.K, size, cv2.CV_32FC2)
        return pixels if np.abs(pixels - np.indices(size).T).max() > MIN_DISTORTION_PX else None
