"""One frame from a depth sensor, and the poses of its camera and projector."""

from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Camera
from ..geometry.transforms import transform_points
from ..imaging.image_io import GreyMapping


@dataclass(frozen=True)
class Calibration:
    """The poses (4, 4) of the camera and its projector in the robot's base frame."""

    T_base_cam: np.ndarray
    T_base_projector: np.ndarray


@dataclass(frozen=True)
class Capture:
    """An undistorted image with registered depth.

    `raw` is either 16-bit counts (H, W) with their `grey` mapping, or 8-bit RGB (H, W, 3) with `grey=None`.
    `depth` (H, W) is along the camera's z axis in metres, and NaN where unmeasured.
    """

    raw: np.ndarray
    depth: np.ndarray
    camera: Camera
    grey: GreyMapping | None

    def to_image(self) -> np.ndarray:
        """Return the 8-bit image that detectors take."""
        return self.grey(self.raw) if self.grey else self.raw

    def to_points(self, T_frame_cam: np.ndarray) -> np.ndarray:
        """Back-project each pixel to a point (H, W, 3) in the given frame. Unmeasured pixels give NaN."""
        return transform_points(T_frame_cam.astype(np.float32), self.camera.unproject(self.depth))

    def crop(self, rows: slice, columns: slice) -> Capture:
        """Return a copy of a rectangular region, with intrinsics to match."""
        camera = self.camera.crop(rows, columns)
        return Capture(self.raw[rows, columns].copy(), self.depth[rows, columns].copy(), camera, self.grey)
