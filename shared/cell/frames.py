"""Conversion of a device's or a file's raw frames to a `Capture`: undistortion, registration and binning."""

import cv2
import numpy as np
from numba import njit

from ..errors import CellError
from ..geometry.camera import Camera
from ..geometry.lens import Lens
from ..geometry.transforms import transform_points
from ..imaging.image_io import GreyMapping
from .capture import Capture
from .setup import SensorSettings

MAX_BIN_DEPTH_STEP = 0.004  # metres; a larger range within one bin is an edge, not a slope
_SPLAT_RADIUS = 0.55  # in source pixels; just over half, so that neighbouring splats leave no gap


def capture_of(image: np.ndarray, depth: np.ndarray, lens: Lens, grey: GreyMapping) -> Capture:
    """Build an undistorted `Capture` from a sensor's arrays.

    `image` is grey counts (H, W), which `grey` maps to 8 bits, or 8-bit RGB. `depth` (H, W) is in metres; any value
    that is not finite and positive is unmeasured.
    """
    depth = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan).astype(np.float32)
    is_colour = image.ndim == 3
    if not is_colour and image.dtype != np.uint16:
        image = np.rint(np.nan_to_num(image).clip(0, np.iinfo(np.uint16).max)).astype(np.uint16)
    return Capture(
        lens.undistort_image(image.copy()), lens.undistort_depth(depth), lens.camera, None if is_colour else grey
    )


def as_stated(capture: Capture, settings: SensorSettings) -> Capture:
    """Apply `settings.binning`, unless the device already has.

    Raises `CellError` if the capture has neither the native nor the binned size.
    """
    camera = capture.camera
    expected = settings.native_camera.bin_pixels(settings.binning)
    if (camera.width, camera.height) == (expected.width, expected.height):
        return capture
    if (camera.width, camera.height) != settings.native_size:
        raise CellError(
            f"The sensor's frames are {camera.width}×{camera.height}, where sensor.native_size is "
            f"{list(settings.native_size)}; make the two agree"
        )
    even_sized = capture.raw[: 2 * expected.height, : 2 * expected.width]
    raw = cv2.resize(even_sized, (expected.width, expected.height), interpolation=cv2.INTER_AREA)
    return Capture(raw, bin_depth(capture.depth), camera.bin_pixels(2), capture.grey)


def registered(depth: np.ndarray, own: Camera, T_other_own: np.ndarray, other: Camera) -> np.ndarray:
    """Reproject `depth`, in metres, from the camera `own` into the nearby camera `other`.

    Pixels that only `other` sees are infinite. `cv2.registerDepth` is not used, because it leaves holes when `other`
    has the finer pixels.
    """
    points = transform_points(T_other_own, own.unproject(depth)[depth > 0])
    other_depth = np.full((other.height, other.width), np.inf, np.float32)
    _splat_points(other.project(points), points[:, 2].copy(), _SPLAT_RADIUS * other.fx / own.fx, other_depth)
    return other_depth


@njit(cache=True, nogil=True)
def _splat_points(pixels: np.ndarray, depths: np.ndarray, radius: float, depth_buffer: np.ndarray) -> None:
    """Draw each point into `depth_buffer` as a square of half-width `radius` pixels, keeping the nearest depth."""
    height, width = depth_buffer.shape
    for index in range(len(depths)):
        x, y = pixels[index]
        for row in range(max(int(np.ceil(y - radius)), 0), min(int(np.floor(y + radius)) + 1, height)):
            for column in range(max(int(np.ceil(x - radius)), 0), min(int(np.floor(x + radius)) + 1, width)):
                depth_buffer[row, column] = min(depth_buffer[row, column], depths[index])


@njit(cache=True, nogil=True)
def bin_depth(depth: np.ndarray) -> np.ndarray:
    """Average 2×2 blocks. A block is NaN unless 3 of its pixels are measured and within `MAX_BIN_DEPTH_STEP`."""
    binned = np.full((depth.shape[0] // 2, depth.shape[1] // 2), np.nan, np.float32)
    for y in range(binned.shape[0]):
        for x in range(binned.shape[1]):
            count = 0
            total = 0.0
            min_depth = np.inf
            max_depth = 0.0
            for offset in range(4):
                value = depth[2 * y + offset // 2, 2 * x + offset % 2]
                if value > 0:
                    count += 1
                    total += value
                    min_depth = min(min_depth, value)
                    max_depth = max(max_depth, value)
            if count >= 3 and max_depth - min_depth < MAX_BIN_DEPTH_STEP:
                binned[y, x] = total / count
    return binned
