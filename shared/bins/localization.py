"""Localization of a segmented part, and of its grasps, in the base frame."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..cell import Capture
from ..datasets.masks import Patch
from ..errors import CellError
from ..geometry.transforms import transform_points
from ..imaging.image_io import convert_to_rgb
from ..learning.detector import Detection
from ..learning.strands.detection import compute_slenderness
from ..picking.grasps import Grasp
from ..picking.lifting import UP, back_project_to_plane, by_depth, on_plane
from ..runtime.settings import MM
from .height_map import CELL_SIZE, Floor, HeightMap
from .settings import BinSettings

MIN_PART_HEIGHT = 1 * MM
MIN_CENTERING_SIGNAL_TO_NOISE = 2.5  # the part's height over the floor's noise
# The patch of the height map that centres a grasp: half sizes, in widths of the part.
CENTERING_HALF_WIDTH = 0.8
CENTERING_HALF_LENGTH = 0.3
CENTERING_LINE_COUNT = 9
# A cup's position costs its image gradient relative to the smoothest position's, plus its distance from the centroid.
CUP_OFFSET_COST = 0.15  # for each cup radius
GRADIENT_NOISE = 0.5  # 8-bit levels per pixel
CUP_LANDING_RADII = 1.4  # the area that a cup may land on


class BinGraspCandidate(NamedTuple):
    """Fingers close on a `width` along the unit vector `across`, at `point` on the part's top. In metres."""

    point: np.ndarray
    across: np.ndarray
    width: float
    floor: Floor

    @property
    def part_height(self) -> float:
        return self.point[2] - self.floor.height


@dataclass(frozen=True)
class LocalizedPart:
    name: str
    score: float
    box: tuple[int, int, int, int]
    """In the capture's image."""
    points: np.ndarray
    """(N, 3): its mask's pixels in the base frame, at half its height."""
    candidates: list[BinGraspCandidate]
    """The best first. It may be empty."""
    length: float | None
    """In metres, of a part that may bend, such as a cable."""

    @property
    def center(self) -> np.ndarray:
        """The one of `points` that is nearest their centroid."""
        return self.points[np.linalg.norm(self.points - self.points.mean(axis=0), axis=1).argmin()]


@dataclass(frozen=True, kw_only=True)
class PartLocalizer:
    """Localizes the parts in one capture, whose 8-bit picture is `image`."""

    capture: Capture
    image: np.ndarray
    T_base_cam: np.ndarray
    height_map: HeightMap
    settings: BinSettings
    cup_radius: float
    """In metres, or 0 for fingers."""
    nominal_top_height: float | None
    """The height of the parts' tops in metres, for those that give no depth."""

    def localize_part(self, detection: Detection, patch: Patch, grasps: list[Grasp]) -> LocalizedPart:
        """Lift a mask and its `grasps` to 3D. Raises `CellError` if the camera does not look down on them."""
        pixels = np.argwhere(patch.mask)[:, ::-1] + (patch.x, patch.y)
        top_heights = [self._measure_top_height(grasp, patch) for grasp in grasps]
        median_top = float(np.median([height for height in top_heights if height is not None] or [0]))
        is_flexible = grasps[0].by == "skeleton"
        points = self._back_project(pixels, median_top)
        candidates = []
        floor = None
        for grasp, top_height in zip(grasps, top_heights, strict=True):
            if is_flexible or floor is None:
                floor = self._fit_floor(points, self._back_project(np.array([(grasp.x, grasp.y)]), median_top)[0])
            if floor is None or (top_height is None and self.cup_radius):
                continue
            if candidate := self._lift_grasp(grasp, median_top if top_height is None else top_height, floor):
                candidates.append(candidate)
        length = None
        if candidates:
            points = self._back_project(pixels, (candidates[0].floor.height + median_top) / 2)
            if self.cup_radius:
                candidates = self._sort_for_suction(candidates, points.mean(axis=0))
            if is_flexible:
                median_width = float(np.median([candidate.width for candidate in candidates]))
                length = compute_slenderness(patch.mask) * median_width
        return LocalizedPart(detection.name, detection.score, patch.box, points, candidates, length)

    def _measure_top_height(self, grasp: Grasp, patch: Patch) -> float | None:
        candidate = by_depth(grasp, patch, self.capture.depth, self.capture.camera, self.T_base_cam)
        return float(candidate.point[2]) if candidate else self.nominal_top_height

    def _back_project(self, pixels: np.ndarray, height: float) -> np.ndarray:
        points = back_project_to_plane(pixels, self.capture.camera, self.T_base_cam, UP * height)
        if points is None:
            raise CellError("The camera must look down into the bin; check sensor= and the calibration")
        return points

    def _fit_floor(self, part_points: np.ndarray, grasp_point: np.ndarray) -> Floor | None:
        local_map = self.height_map.crop_around(grasp_point)
        return local_map.fit_floor(
            local_map.rasterize_points(part_points),
            grasp_point,
            noise_sigmas=self.settings.noise_sigmas,
            min_noise=self.settings.min_obstacle_height_mm * MM,
        )

    def _lift_grasp(self, grasp: Grasp, top_height: float, floor: Floor) -> BinGraspCandidate | None:
        top_height = max(floor.height + MIN_PART_HEIGHT, top_height)
        # Seen obliquely, the centre of a part's silhouette is the centre of its body, and not of its top.
        lifted = on_plane(grasp, self.capture.camera, self.T_base_cam, (floor.height + top_height) / 2)
        if lifted is None:
            return None
        point = np.append(lifted.point[:2], top_height)
        return self._center_by_depth(BinGraspCandidate(point, lifted.across, lifted.width, floor))

    def _center_by_depth(self, candidate: BinGraspCandidate) -> BinGraspCandidate:
        """Centre the grasp on the height map, if the part stands well above the noise. A mask may include a shadow."""
        point, across, width, floor = candidate
        if candidate.part_height < MIN_CENTERING_SIGNAL_TO_NOISE * floor.noise:
            return candidate
        offsets = np.arange(-CENTERING_HALF_WIDTH, CENTERING_HALF_WIDTH, CELL_SIZE / 2 / width) * width
        line_offsets = np.linspace(-CENTERING_HALF_LENGTH, CENTERING_HALF_LENGTH, CENTERING_LINE_COUNT) * width
        line_centers = point + np.outer(line_offsets, np.cross(UP, across))
        heights = self.height_map.get_heights((line_centers[:, None] + np.outer(offsets, across)).reshape(-1, 3))
        is_part = heights.reshape(CENTERING_LINE_COUNT, -1) > floor.height + candidate.part_height / 2
        if is_part[:, [0, -1]].any() or not is_part.any():  # another object stands beside it
            return candidate
        return candidate._replace(point=point + across * np.mean(np.broadcast_to(offsets, is_part.shape)[is_part]))

    def _sort_for_suction(self, candidates: list[BinGraspCandidate], centroid: np.ndarray) -> list[BinGraspCandidate]:
        """Put smooth positions near `centroid` first, since a part peels off a cup that is far from its centroid."""
        gradients = np.array([self._measure_image_gradient(candidate.point) for candidate in candidates])
        distances = np.array([np.linalg.norm((candidate.point - centroid)[:2]) for candidate in candidates])
        costs = gradients / (gradients.min() + GRADIENT_NOISE) + CUP_OFFSET_COST * (distances / self.cup_radius)
        return [candidates[index] for index in np.argsort(costs)]

    def _measure_image_gradient(self, point: np.ndarray) -> float:
        """Return the RMS gradient under a cup at `point`. Depth is too coarse to show a hole or a step there."""
        T_cam_base = np.linalg.inv(self.T_base_cam)
        edge_point = np.add(point, (self.cup_radius * CUP_LANDING_RADII, 0, 0))
        center_pixel = self.capture.camera.project(transform_points(T_cam_base, point))
        edge_pixel = self.capture.camera.project(transform_points(T_cam_base, edge_point))
        size = (2 * round(float(np.linalg.norm(edge_pixel - center_pixel))) + 1,) * 2
        crop = convert_to_rgb(cv2.getRectSubPix(self.image, size, center_pixel.tolist())).astype(np.float32)
        gradients = np.hypot(*np.gradient(cv2.GaussianBlur(crop, (0, 0), 1), axis=(0, 1))).max(axis=2)
        return float(np.mean(gradients[cv2.getStructuringElement(cv2.MORPH_ELLIPSE, size) > 0] ** 2) ** 0.5)
