"""Grasp points and closing directions in an image, computed from instance masks alone."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from ..datasets.masks import Patch
from ..imaging.components import find_components
from ..runtime.settings import Settings, UnitInterval

# A mask is downsampled until its area over its perimeter is about this, which loses nothing that a finger could use.
FINGER_HALF_THICKNESS_PX = 2.2
CUP_HALF_THICKNESS_PX = 6  # a cup must land more exactly
OCCUPANCY_GRID_SIDE = 400
MAX_CANDIDATES = 120
MAX_SELF_CLEARANCE_SAMPLES = 8 * MAX_CANDIDATES
UNBOUNDED = 1e9
# A part's radius is that of the largest circle within its mask, and its thickness is twice that.
MIN_SKELETON_ASPECT_RATIO = 5  # length over thickness
CORE_DEPTH_FRACTION = 0.5  # of the radius; a part whose centroid is nearer its edge is bent
CUP_DEPTH_FRACTION = 0.8
AXIS_HALF_WIDTH_PX = 0.8
MAX_HALF_WIDTH_RADII = 4
SUFFICIENT_CLEARANCE_THICKNESSES = 4  # beyond this, being near the centroid matters more
SKELETON_CENTROID_WEIGHT = 0.05
MIN_SEPARATION_RADII = {"skeleton": 4, "principal axis": 0.5, "deepest point": 0.15}  # of two grasps of one part
# A skeleton point is judged by the mask within a disc around it.
DISC_OFFSETS = np.array([(x, y) for x in range(-6, 7) for y in range(-6, 7) if x * x + y * y <= 40]) / 6
MAX_STRAIGHT_STD_RATIO = 0.45  # across the skeleton over along it
MAX_DISC_CENTROID_OFFSET = 0.2  # in disc radii; it is larger at an end
MAX_SINGLE_STRAND_DEPTH_RATIO = 1.25  # to the median; strands that run together are deeper
OWN_STRAND_SLOPE = 0.4  # the cone along a strand within which it does not obstruct the fingers


class GraspSettings(Settings):
    """How grasps are found on masks."""

    least_px: Annotated[int, Field(ge=1)] = 100
    """Pieces of a mask with a smaller area than this are dropped, in pixels."""
    fragment: UnitInterval = 0.2
    """Pieces of a mask are dropped if they have under this fraction of the area of its largest piece."""
    suction: bool = False
    """Choose the point furthest from the mask's edge, for a cup, instead of a width that fingers can span."""
    plane_mm: float | None = None
    """The height of the parts' tops above the table in mm, for where there is no depth. For images, it needs
    `calibration=`, and takes the lens from `sensor=`."""


class Grasp(NamedTuple):
    """A grasp in an image."""

    number: int
    """The index of its mask."""
    x: int
    """With `y`, the pixel at whose centre it lies."""
    y: int
    angle: float
    """The direction in which the fingers close, in radians from the x axis towards y."""
    width_px: float
    """The mask's width in that direction."""
    clearance_px: float
    """The distance from the fingers to any other mask, or to a loop of this one."""
    by: str
    """The method that found it: `skeleton`, `principal axis` or `deepest point`."""

    @property
    def across(self) -> np.ndarray:
        """The unit vector (x, y) of `angle`."""
        return np.array([np.cos(self.angle), np.sin(self.angle)])


def find_grasps(masks: Sequence[Patch], settings: GraspSettings | None = None, *, max_per_mask: int = 1) -> list[Grasp]:
    """Return up to `max_per_mask` well-separated grasps on each mask that has any, the best first.

    The grasps of one mask are consecutive, and the masks with most clearance come first.
    """
    settings = settings or GraspSettings()
    occupancy = _OccupancyGrid(masks)
    grasps_by_mask = [
        _find_mask_grasps(index, patch, occupancy, settings, max_per_mask)
        for index, patch in enumerate(masks)
        if np.count_nonzero(patch.mask) >= settings.least_px
    ]
    ranked = sorted(filter(None, grasps_by_mask), key=lambda grasps: -grasps[0].clearance_px)
    return [grasp for grasps in ranked for grasp in grasps]


def remove_fragments(mask: np.ndarray, settings: GraspSettings, *, stride: int = 1) -> np.ndarray:
    """Drop the small pieces of a uint8 mask of 0 and 1, each of whose pixels stands for `stride` × `stride`."""
    components = find_components(mask)
    areas = components.areas * (np.arange(components.label_count) > 0)
    is_kept = (areas >= settings.fragment * areas.max()) & (areas * stride**2 >= settings.least_px)
    return mask if is_kept[1:].all() else is_kept.view(np.uint8)[components.labels]


class _OccupancyGrid:
    """A coarse count of the masks at each position. Fragments count too, since something lies there."""

    def __init__(self, masks: Sequence[Patch]) -> None:
        self._extent_px = max((max(patch.box[2:]) for patch in masks), default=1)
        self._stride = math.ceil(self._extent_px / OCCUPANCY_GRID_SIDE)
        self._coarse_masks = [self._find_touched_cells(patch) for patch in masks]
        self._counts = np.zeros((self._extent_px // self._stride + 2,) * 2, np.int16)
        for patch in self._coarse_masks:
            self._counts[patch.slices] += patch.mask

    def measure_clearance(self, mask_index: int, points: np.ndarray) -> np.ndarray:
        """Return the distance in pixels from `points` (..., 2) to the nearest mask other than `mask_index`."""
        counts = self._counts.copy()
        counts[self._coarse_masks[mask_index].slices] -= self._coarse_masks[mask_index].mask
        distances = cv2.distanceTransform((counts == 0).view(np.uint8), cv2.DIST_L2, 3)
        x, y = np.moveaxis((points // self._stride).astype(int).clip(0, len(distances) - 1), -1, 0)
        return np.minimum(distances[y, x], self._extent_px / self._stride) * self._stride

    def _find_touched_cells(self, patch: Patch) -> Patch:
        stride = self._stride
        x, left_padding = divmod(patch.x, stride)
        y, top_padding = divmod(patch.y, stride)
        if not patch.mask.size:
            return Patch(x, y, patch.mask)
        padded = cv2.copyMakeBorder(patch.mask.view(np.uint8), top_padding, 0, left_padding, 0, cv2.BORDER_CONSTANT)
        dilated = cv2.dilate(padded, np.ones((stride, stride), np.uint8), anchor=(0, 0))
        return Patch(x, y, dilated[::stride, ::stride] > 0)


def _find_mask_grasps(
    mask_index: int, patch: Patch, occupancy: _OccupancyGrid, settings: GraspSettings, max_count: int
) -> list[Grasp]:
    """Score candidates on the downsampled mask by their clearance, less their distance from its centroid."""
    mask, stride = _downsample_mask(patch.mask, settings)
    edge_distances = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    radius = float(edge_distances.max())
    if not radius:
        return []
    moments = cv2.moments(mask, binaryImage=True)
    method, points, angles = _generate_candidates(mask, edge_distances, moments, suction=settings.suction)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    max_half_width = MAX_HALF_WIDTH_RADII * radius + 2
    forward, backward = (_cast_rays(mask, points, sign * directions, max_half_width) for sign in (1, -1))
    widths = (forward + backward) * stride
    finger_offsets = np.zeros((2, *points.shape))
    if not settings.suction:
        points = points + directions * (forward - backward)[:, None] / 2  # midway between the fingers
        finger_offsets = np.multiply.outer((1, -1), directions * widths[:, None] / 2)
    pixels = np.rint((points - 0.5) * stride - 0.5).astype(int)
    clearances = occupancy.measure_clearance(mask_index, np.add(pixels, (patch.x, patch.y)) + finger_offsets).min(
        axis=0
    )
    centroid_costs = np.linalg.norm(points - _compute_centroid(moments), axis=1) * stride
    if method == "skeleton":
        clearances = np.minimum(clearances, _measure_self_clearance(points, directions, edge_distances) * stride)
        centroid_costs *= SKELETON_CENTROID_WEIGHT
    scores = np.minimum(clearances, SUFFICIENT_CLEARANCE_THICKNESSES * 2 * radius * stride) - centroid_costs
    is_available = (_sample_image(patch.mask, pixels) > 0) & (widths < UNBOUNDED)
    grasps = []
    while is_available.any() and len(grasps) < max_count:
        best = int(np.where(is_available, scores, -np.inf).argmax())
        x, y = (pixels[best] + (patch.x, patch.y)).tolist()
        angle = float((angles[best] + np.pi / 2) % np.pi - np.pi / 2)
        grasps.append(Grasp(mask_index, x, y, angle, float(widths[best]), float(clearances[best]), method))
        is_available &= np.linalg.norm(points - points[best], axis=1) > radius * MIN_SEPARATION_RADII[method]
    return grasps


def _downsample_mask(mask: np.ndarray, settings: GraspSettings) -> tuple[np.ndarray, int]:
    """Return `mask` downsampled, without fragments and with a border of one pixel, and the downsampling factor."""
    mask = mask.view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    half_thickness = np.count_nonzero(mask) / max(sum(cv2.arcLength(contour, True) for contour in contours), 1)
    stride = max(int(half_thickness / (CUP_HALF_THICKNESS_PX if settings.suction else FINGER_HALF_THICKNESS_PX)), 1)
    mask = cv2.copyMakeBorder(mask, 0, -mask.shape[0] % stride, 0, -mask.shape[1] % stride, cv2.BORDER_CONSTANT)
    mask = np.pad(cv2.resize(mask, None, fx=1 / stride, fy=1 / stride, interpolation=cv2.INTER_AREA), 1)
    return remove_fragments(mask, settings, stride=stride), stride


def _generate_candidates(
    mask: np.ndarray, edge_distances: np.ndarray, moments: dict[str, float], *, suction: bool
) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the method that suits the mask's shape, its grasp points (N, 2), and their closing angles."""
    radius = float(edge_distances.max())
    centroid = _compute_centroid(moments)
    axis_angle = _compute_axis_angle(moments["mu20"], moments["mu11"], moments["mu02"])
    is_bent = _sample_image(edge_distances, centroid) < CORE_DEPTH_FRACTION * radius
    if suction:
        method = "deepest point"
        region = edge_distances >= CUP_DEPTH_FRACTION * radius
    elif is_bent or moments["m00"] > MIN_SKELETON_ASPECT_RATIO * (2 * radius) ** 2:
        return "skeleton", *_generate_skeleton_candidates(mask, edge_distances)
    else:
        method = "principal axis"
        y, x = np.indices(mask.shape)
        axis_distances = np.abs((y - centroid[1]) * np.cos(axis_angle) - (x - centroid[0]) * np.sin(axis_angle))
        region = (edge_distances >= CORE_DEPTH_FRACTION * radius) & (axis_distances < AXIS_HALF_WIDTH_PX)
    points = _sample_points(region)
    return method, points, np.full(len(points), axis_angle + np.pi / 2)


def _generate_skeleton_candidates(mask: np.ndarray, edge_distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points on the ridge of `edge_distances`, and the angles across it. It avoids ends and crossings."""
    local_maxima = cv2.dilate(edge_distances, np.ones((3, 3), np.uint8))
    points = _sample_points((edge_distances > 1) & (edge_distances >= local_maxima - 0.5))
    if not len(points):
        points = _sample_points(edge_distances > 0)
    half_widths = _sample_image(edge_distances, points)
    disc_radius = 3 * float(np.median(half_widths)) + 1
    weights = _sample_image(mask, points[:, None] + DISC_OFFSETS * disc_radius).astype(float)
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ DISC_OFFSETS
    xx, xy, yy = (
        weights @ (DISC_OFFSETS[:, i] * DISC_OFFSETS[:, j]) - means[:, i] * means[:, j]
        for i, j in ((0, 0), (0, 1), (1, 1))
    )
    eigenvalue_gap = np.hypot(xx - yy, 2 * xy)
    is_straight = xx + yy - eigenvalue_gap < MAX_STRAIGHT_STD_RATIO**2 * (xx + yy + eigenvalue_gap)
    is_interior = np.linalg.norm(means, axis=1) < MAX_DISC_CENTROID_OFFSET
    is_single_strand = half_widths < MAX_SINGLE_STRAND_DEPTH_RATIO * np.median(half_widths) + 0.3
    is_regular = is_straight & is_interior & is_single_strand
    selection = is_regular if is_regular.any() else slice(None)
    return points[selection], _compute_axis_angle(xx, xy, yy)[selection] + np.pi / 2


def _measure_self_clearance(points: np.ndarray, directions: np.ndarray, edge_distances: np.ndarray) -> np.ndarray:
    """Return each point's distance to what of its own mask lies to the side, such as a loop of the same cable."""
    samples = _sample_points(edge_distances > 1, MAX_SELF_CLEARANCE_SAMPLES).astype(np.float32)
    half_width = np.median(_sample_image(edge_distances, points))
    x, y = (samples[:, axis] - points[:, axis, None].astype(np.float32) for axis in (0, 1))
    cos, sin = directions.T[..., None].astype(np.float32)
    across = np.abs(x * cos + y * sin)
    along = np.abs(y * cos - x * sin)
    is_beside = across > OWN_STRAND_SLOPE * along + half_width + 1
    squared_distances = np.where(is_beside, x * x + y * y, np.inf).min(axis=1, initial=np.inf)
    return np.maximum(np.sqrt(squared_distances) - half_width - 1, 0)


def _cast_rays(mask: np.ndarray, points: np.ndarray, directions: np.ndarray, max_distance: float) -> np.ndarray:
    """Return the distance from each point to the mask's edge in its direction, or `UNBOUNDED` past `max_distance`."""
    distances = np.arange(0.25, max_distance, 0.5)
    is_outside = _sample_image(mask, points[:, None] + distances[:, None] * directions[:, None]) == 0
    return np.where(is_outside.any(axis=1), distances[is_outside.argmax(axis=1)] - 0.25, UNBOUNDED)


def _sample_image(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the pixels nearest `points` (..., 2), and 0 outside the image."""
    x, y = np.moveaxis(np.rint(points).astype(int), -1, 0)
    is_inside = (x >= 0) & (y >= 0) & (x < image.shape[1]) & (y < image.shape[0])
    return image[y * is_inside, x * is_inside] * is_inside


def _sample_points(region: np.ndarray, max_count: int = MAX_CANDIDATES) -> np.ndarray:
    """Return up to `max_count` evenly spaced pixels (x, y) of a boolean `region`."""
    points = np.reshape(cv2.findNonZero(region.view(np.uint8)), (-1, 2)) if region.any() else np.empty((0, 2))
    return points[:: len(points) // max_count + 1].astype(float)


def _compute_centroid(moments: dict[str, float]) -> np.ndarray:
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def _compute_axis_angle(xx: np.ndarray | float, xy: np.ndarray | float, yy: np.ndarray | float) -> np.ndarray:
    """Return the angle of the principal axis, given second central moments."""
    return np.arctan2(2 * xy, xx - yy) / 2
