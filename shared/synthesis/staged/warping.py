"""Rotates, shears, tilts and scales a cut-out in one resampling, from the nearest level of its image pyramid."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...cutouts.record import read_cutout
from ...imaging.image_io import downscale_image
from ..sprites import MIN_BILINEAR_SCALE, read_premultiplied
from ..staging_settings import PoseAugmentation

SOURCE_SPAN_FACTOR_RANGE = (0.7, 1.25)
CAMERA_DISTANCE = 2.5  # from a tilted object, in object lengths
_SMALLEST_LEVEL_PX = 24


class ImagePyramid(NamedTuple):
    """A cut-out at several resolutions. Lengths are in pixels of the first level."""

    levels: list[np.ndarray]
    """Premultiplied RGBA images, largest first."""
    hull: np.ndarray
    """(N, 2): the object's convex hull, relative to the image centre."""
    mean_thickness: float
    source_span: float | None
    """The fraction of its source photo that the object spans, if known."""

    @classmethod
    def load(cls, path: str, max_side: int) -> ImagePyramid:
        """Read a cut-out, downscaled to at most `max_side` pixels."""
        source_span = read_cutout(Path(path), "").span
        return cls.from_rgba(downscale_image(read_premultiplied(Path(path)), max_side), source_span)

    @classmethod
    def from_rgba(cls, rgba: np.ndarray, source_span: float | None = None) -> ImagePyramid:
        """Build the pyramid of a premultiplied RGBA image."""
        levels = [rgba]
        while (longer_side := max(levels[-1].shape[:2])) > _SMALLEST_LEVEL_PX:
            levels.append(downscale_image(levels[-1], round(longer_side * MIN_BILINEAR_SCALE)))
        contours = cv2.findContours(cv2.extractChannel(rgba, 3), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        hull = cv2.convexHull(np.vstack(contours))[:, 0] + 0.5 - np.divide(rgba.shape[1::-1], 2)
        area = cv2.sumElems(rgba)[3] / 255
        perimeter = max(sum(cv2.arcLength(contour, True) for contour in contours), 1)
        return cls(levels, hull, 2 * area / perimeter, source_span)

    @property
    def nbytes(self) -> int:
        return sum(level.nbytes for level in self.levels)

    def select_level(self, scale: float) -> np.ndarray:
        """Return the smallest level that is at least `scale` times as large as the first, or else the first."""
        min_side = scale * max(self.levels[0].shape[:2])
        return next((level for level in reversed(self.levels) if max(level.shape[:2]) >= min_side), self.levels[0])


def warp_randomly(
    pyramid: ImagePyramid,
    pose: PoseAugmentation,
    image_size: tuple[int, int],
    border_px: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the object in a random pose for `image_size`, as premultiplied RGBA with a transparent border."""
    max_angles = np.radians([pose.rotation_deg, pose.shear_deg, pose.tilt_deg, 180])
    rotation, shear, tilt, tilt_axis = max_angles * rng.uniform(-1, 1, 4)
    full_shape = pyramid.levels[0].shape
    perspective = math.sin(tilt) / (CAMERA_DISTANCE * max(full_shape))
    tilt_matrix = np.array([[1, 0, 0], [0, math.cos(tilt), 0], [0, perspective, 1]])
    shear_matrix = np.array([[1, math.tan(shear), 0], [0, 1, 0], [0, 0, 1]])
    homography = _make_rotation(rotation - tilt_axis) @ tilt_matrix @ _make_rotation(tilt_axis) @ shear_matrix

    warped_hull = cv2.perspectiveTransform(pyramid.hull[None], homography)[0]
    top_left = warped_hull.min(axis=0) - 0.5
    extent = np.ptp(warped_hull, axis=0) + 1
    scale = _sample_scale(pyramid, pose, 1 / float((extent / image_size).max()), rng)
    level = pyramid.select_level(scale)

    # OpenCV's coordinates refer to pixel centres.
    step_x, step_y = np.divide(full_shape[1::-1], level.shape[1::-1])
    level_to_centred = np.array(
        [[step_x, 0, (step_x - full_shape[1]) / 2], [0, step_y, (step_y - full_shape[0]) / 2], [0, 0, 1]]
    )
    x, y = border_px - 0.5 - top_left * scale
    matrix = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]) @ homography @ level_to_centred
    size = (np.ceil(extent * scale).astype(int) + 2 * border_px).tolist()
    return cv2.warpPerspective(level, matrix, size) if tilt else cv2.warpAffine(level, matrix[:2], size)


def _sample_scale(pyramid: ImagePyramid, pose: PoseAugmentation, fill_scale: float, rng: np.random.Generator) -> float:
    """Sample the object's scale. At `fill_scale`, it would span the whole image."""
    span = math.exp(rng.uniform(*np.log(pose.span)))  # log-uniform, so that small objects are equally common
    if pyramid.source_span and rng.random() < pose.as_photographed:
        span = min(pyramid.source_span * rng.uniform(*SOURCE_SPAN_FACTOR_RANGE), 1)
    min_scale = min(pose.least_width_px / pyramid.mean_thickness, fill_scale)
    return min(max(span * fill_scale, min_scale), pose.max_upscale)


def _make_rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])
