"""The pinhole camera model, with OpenCV's conventions: x right, y down, z forward, and pixel centres at integers."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Camera:
    """Pinhole intrinsics: the image size, focal lengths and principal point, all in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_fov(cls, width: int, height: int, fov_x: float, fov_y: float) -> Camera:
        """Create a camera with a centred principal point from its fields of view, in radians."""
        fx = width / 2 / np.tan(fov_x / 2)
        fy = height / 2 / np.tan(fov_y / 2)
        return cls(width, height, float(fx), float(fy), (width - 1) / 2, (height - 1) / 2)

    @property
    def K(self) -> np.ndarray:
        """The intrinsic matrix (3, 3)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def project(self, points: np.ndarray) -> np.ndarray:
        """Project camera-frame points (..., 3) to pixel coordinates (..., 2), as (x, y)."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """Convert a depth image (H, W) to camera-frame points (H, W, 3). A NaN depth gives a NaN point."""
        x = ((np.arange(self.width) - self.cx) / self.fx).astype(depth.dtype)
        y = ((np.arange(self.height) - self.cy) / self.fy).astype(depth.dtype)
        return np.stack([x * depth, y[:, None] * depth, depth], axis=-1)

    def is_in_view(self, points: np.ndarray) -> np.ndarray:
        """Return whether each camera-frame point (..., 3) is in front of the camera and projects into the image."""
        pixels = self.project(points)
        is_inside = np.all((pixels >= 0) & (pixels <= (self.width - 1, self.height - 1)), axis=-1)
        return (points[..., 2] > 0) & is_inside

    def get_bounding_slices(self, points: np.ndarray) -> tuple[slice, slice]:
        """Return the rows and columns that cover camera-frame points (N, 3). Clipping to the image may empty them."""
        pixels = self.project(points)
        size = (self.width, self.height)
        x0, y0 = np.clip(np.floor(pixels.min(axis=0)), 0, size).astype(int).tolist()
        x1, y1 = np.clip(np.ceil(pixels.max(axis=0)) + 1, 0, size).astype(int).tolist()
        return slice(y0, y1), slice(x0, x1)

    def crop(self, rows: slice, columns: slice) -> Camera:
        """Return the intrinsics of `image[rows, columns]`."""
        return replace(
            self,
            width=columns.stop - columns.start,
            height=rows.stop - rows.start,
            cx=self.cx - columns.start,
            cy=self.cy - rows.start,
        )

    def bin_pixels(self, factor: int) -> Camera:
        """Return the intrinsics after merging each block of `factor` × `factor` pixels into one."""
        return self.resize(1 / factor, (self.width // factor, self.height // factor))

    def resize(self, scale: float, size: tuple[int, int]) -> Camera:
        """Return the intrinsics after scaling the image by `scale`. `size` is its new (width, height)."""
        cx = (self.cx + 0.5) * scale - 0.5
        cy = (self.cy + 0.5) * scale - 0.5
        return Camera(*size, self.fx * scale, self.fy * scale, cx, cy)
