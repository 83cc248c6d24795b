"""Perception of a bin: from one capture to a height map and the parts that can be picked."""

from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from ..cell import Capture
from ..datasets.masks import Patch, decode_mask
from ..geometry.camera import Camera
from ..geometry.shapes import make_box_corners
from ..geometry.transforms import transform_points
from ..learning.detector import Detection, Detector
from ..learning.strands.detection import compute_slenderness
from ..picking.grasps import GraspSettings, find_grasps, remove_fragments
from ..runtime.settings import MM
from .height_map import HeightMap
from .localization import LocalizedPart, PartLocalizer
from .settings import BinSettings

MAX_GRASPS_PER_PART = 40


@dataclass(frozen=True)
class BinObservation:
    image: np.ndarray
    camera: Camera
    T_base_cam: np.ndarray
    height_map: HeightMap
    parts: list[LocalizedPart]
    """Those in the bin, or in the work area if it holds none. Confident parts with most clearance come first."""

    def project_point(self, point: np.ndarray) -> np.ndarray:
        """Return the pixel (x, y) of `image` that shows a base-frame point."""
        return self.camera.project(transform_points(np.linalg.inv(self.T_base_cam), point))


@dataclass(frozen=True, kw_only=True)
class BinPerception:
    """Finds the parts in captures of a bin, with a `detector` that segments."""

    detector: Detector
    work_area: np.ndarray
    """The low and the high (x, y) in the base frame, in metres."""
    min_score: float
    settings: BinSettings
    grasp_settings: GraspSettings
    cup_radius: float
    """In metres, or 0 for fingers."""

    def observe_bin(self, capture: Capture, T_base_cam: np.ndarray) -> BinObservation:
        """Raises `CellError` if `capture` does not show the work area from above."""
        image = capture.to_image()
        height_map = HeightMap.from_capture(capture, T_base_cam, self.work_area)
        rim = height_map.find_rim(self.settings.min_wall_height_mm * MM)
        # The detector is given the bin alone, at the largest possible scale.
        region = make_box_corners((*self.work_area[0], 0), (*self.work_area[1], 0)) if rim is None else rim
        rows, columns = capture.camera.get_bounding_slices(transform_points(np.linalg.inv(T_base_cam), region))
        detected = self._detect_parts(image, rows, columns)
        grasp_settings = self.grasp_settings.model_copy(update={"suction": bool(self.cup_radius)})
        grasps = find_grasps([patch for _, patch in detected], grasp_settings, max_per_mask=MAX_GRASPS_PER_PART)
        plane_mm = grasp_settings.plane_mm
        localizer = PartLocalizer(
            capture=capture,
            image=image,
            T_base_cam=T_base_cam,
            height_map=height_map,
            settings=self.settings,
            cup_radius=self.cup_radius,
            nominal_top_height=None if plane_mm is None else plane_mm * MM,
        )
        parts = []
        for index, part_grasps in groupby(grasps, lambda grasp: grasp.number):
            part = localizer.localize_part(*detected[index], list(part_grasps))
            if (part.score >= self.min_score or part.length) and self._is_inside_bin(part, rim):
                parts.append(part)
        parts.sort(key=lambda part: part.score < self.min_score)
        return BinObservation(image, capture.camera, T_base_cam, height_map, parts)

    def _detect_parts(self, image: np.ndarray, rows: slice, columns: slice) -> list[tuple[Detection, Patch]]:
        """Detect within a crop, and return each object once, whatever its classes, with its mask in `image`."""
        crop = image[rows, columns]
        is_claimed = np.zeros(crop.shape[:2], bool)
        detected = []
        for detection in self.detector.detect(crop, min_score=self.min_score * self.settings.thin_score_ratio):
            patch = decode_mask(detection.mask or [], crop.shape[1::-1])
            if not patch.mask.any():
                continue
            mask = remove_fragments(patch.mask.view(np.uint8), self.grasp_settings) > 0
            if not mask.any() or is_claimed[patch.slices][mask].mean() > self.settings.max_mask_overlap:
                continue
            # Little but a cable or a hose is so thin, so a low score is enough.
            if detection.score >= self.min_score or compute_slenderness(mask) > self.settings.thin_aspect_ratio:
                is_claimed[patch.slices] |= mask
                detected.append((detection, Patch(patch.x + columns.start, patch.y + rows.start, mask)))
        return detected

    def _is_inside_bin(self, part: LocalizedPart, rim: np.ndarray | None) -> bool:
        """A wall's edge may be detected as a hose, and the hand must not pick the bin by it."""
        position = part.center[:2]
        if np.any((position < self.work_area[0]) | (position > self.work_area[1])):
            return False
        if rim is None:
            return True
        wall_thickness = self.settings.wall_thickness_mm * MM
        is_at_rim_height = any(candidate.point[2] > rim[0, 2] - wall_thickness for candidate in part.candidates)
        min_distance = 3 * wall_thickness if is_at_rim_height else wall_thickness
        return cv2.pointPolygonTest(rim[:, :2].astype(np.float32), position.tolist(), True) > min_distance
