"""Hand poses that hold a part and are clear of everything else in the bin. The hand's x axis is its approach."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..geometry.transforms import make_transform, transform_points
from ..planning import scenes
from ..planning.cartesian import make_downward_pose
from ..planning.collision import CollisionChecker
from ..planning.model import CellModel, ConvexSolid
from ..runtime.settings import MM
from .grasp_styles import GraspStyle, list_grasp_styles
from .height_map import CELL_SIZE, HeightMap, dilate_cells
from .localization import BinGraspCandidate, LocalizedPart
from .settings import BinSettings

COLLISION_MARGIN = 0.5 * MM  # on top of the margin that obstacles are grown by
MAX_FINGERTIP_HEIGHT_FRACTION = 0.55  # of a part's thickness, for the higher finger of a rolled hand
MAX_ROLL_RAD = 0.25


class GraspPose(NamedTuple):
    """The hand at `T_base_hand`, open by `opening` metres, is clear of `obstacles`, which exclude the part."""

    candidate: BinGraspCandidate
    T_base_hand: np.ndarray
    opening: float
    obstacles: list[ConvexSolid]


class _Fingertips(NamedTuple):
    """The hand's `extent` along its x axis, and the half sizes along y and z of its last millimetre."""

    extent: float
    half_span: float
    half_width: float


def _measure_fingertips(model: CellModel, opening_mm: float) -> _Fingertips:
    points = np.vstack([solid.points for solid in scenes.get_hand_solids(model, opening_mm * MM, opening_mm * MM)])
    extent = float(points[:, 0].max())
    return _Fingertips(extent, *np.abs(points[points[:, 0] > extent - MM, 1:]).max(axis=0).tolist())


class GraspPoseGenerator:
    """Generates grasps for the first arm's hand. One with no fingers has a suction cup, as wide as its end.

    `tip_offset` is the closed hand's extent along its x axis, and `cup_radius` is 0 for fingers; both are in metres.
    Fingertips may retract as they open. Fingers that miss a part close fully, so a grasp is checked with the volume
    that they sweep from its opening to zero.
    """

    def __init__(self, model: CellModel, settings: BinSettings) -> None:
        self._settings = settings
        self._floor_clearance = settings.floor_clearance_mm * MM
        self._grip_depth = settings.grip_depth_mm * MM
        self._depth_blur = settings.depth_blur_mm * MM
        self._get_swept_solids = lru_cache(lambda opening_mm: scenes.get_hand_solids(model, opening_mm * MM))
        self._get_fingertips = lru_cache(partial(_measure_fingertips, model))
        closed = self._get_fingertips(0)
        self._stroke = 2 * (self._get_fingertips(np.inf).half_span - closed.half_span)
        self._half_pad_width = closed.half_width
        self.tip_offset = closed.extent
        self.cup_radius = 0.0 if self._stroke else closed.half_width
        self._styles = list_grasp_styles(settings, suction=bool(self.cup_radius))

    def generate_poses(
        self, part: LocalizedPart, other_parts: list[LocalizedPart], height_map: HeightMap
    ) -> Iterator[GraspPose]:
        """Yield the collision-free grasps of `part`, the safest first. The arm's reach is not checked."""
        for style in self._styles:
            for candidate in part.candidates:
                skewed = self._skew_candidate(candidate, part, style) if style.skew_deg else candidate
                if pose := self._build_pose(skewed, style, part, other_parts, height_map):
                    yield pose

    def _skew_candidate(
        self, candidate: BinGraspCandidate, part: LocalizedPart, style: GraspStyle
    ) -> BinGraspCandidate:
        """Rotate the closing direction, and span all of the part that then lies between the fingers."""
        yaw = np.arctan2(candidate.across[1], candidate.across[0]) + np.radians(style.skew_deg)
        rotation = make_transform(rpy=(0, 0, yaw))[:3, :3]
        across, along, _ = ((part.points - candidate.point) @ rotation).T
        pad_start = -self._half_pad_width
        pad_end = self._half_pad_width
        if style.tilt_deg:  # from the pad's lowest edge, until it has risen clear of the part
            part_height = max(candidate.part_height, candidate.floor.noise + CELL_SIZE)
            run = (part_height + style.obstacle_margin + COLLISION_MARGIN) / np.tan(np.radians(style.tilt_deg))
            pad_start, pad_end = sorted([0, np.clip(run, 2 * pad_start, 2 * pad_end)])
        is_between_pads = (along > pad_start - self._depth_blur) & (along < pad_end + self._depth_blur)
        offsets = np.append(across[is_between_pads], 0)
        center = candidate.point + rotation[:, 0] * (offsets.min() + offsets.max()) / 2
        return candidate._replace(point=center, across=rotation[:, 0], width=float(np.ptp(offsets)))

    def _build_pose(
        self,
        candidate: BinGraspCandidate,
        style: GraspStyle,
        part: LocalizedPart,
        other_parts: list[LocalizedPart],
        height_map: HeightMap,
    ) -> GraspPose | None:
        """Return the grasp of `candidate` in `style`, or None if the hand cannot hold the part there or collides."""
        floor = candidate.floor
        opening_mm = 0 if self.cup_radius else np.ceil((candidate.width + 2 * style.opening_margin) / MM)
        opening = opening_mm * MM
        if opening > self._stroke:
            return None
        retraction = max(self.tip_offset - self._get_fingertips(round(candidate.width / MM)).extent, 0)
        if self._floor_clearance + retraction > candidate.part_height + floor.noise / 2:
            return None  # the fingertips would pass over the part
        thickness = candidate.width if part.length else candidate.part_height  # a flexible part is round
        T_base_hand = self._place_hand(candidate, style, opening_mm, thickness=thickness, retraction=retraction)
        hand_solids = [
            replace(solid, points=transform_points(T_base_hand, solid.points))
            for solid in self._get_swept_solids(opening_mm)
        ]
        local_map = height_map.crop_around(candidate.point)
        part_mask = local_map.rasterize_points(part.points)
        obstacle_map = self._build_obstacle_map(local_map, part_mask, candidate, opening, part, other_parts)
        vertices = np.vstack([solid.points for solid in hand_solids])
        if np.any(obstacle_map.get_heights(vertices) > np.maximum(vertices[:, 2], floor.height + floor.noise)):
            return None  # most grasps fail this cheap test
        tolerance = self._settings.floor_tolerance_mm * MM
        if not local_map.is_floor_consistent(floor, part_mask, candidate.point, tolerance=tolerance):
            return None
        obstacles = [
            *obstacle_map.build_solids(floor, style.obstacle_margin),
            *height_map.build_outer_solids(local_map),
        ]
        scene = scenes.make_floating_hand_scene(hand_solids, np.zeros(3), obstacles, COLLISION_MARGIN)
        is_free = CollisionChecker(scene).is_free(np.zeros((1, 1)))
        return GraspPose(candidate, T_base_hand, opening, obstacles) if is_free else None

    def _place_hand(
        self, candidate: BinGraspCandidate, style: GraspStyle, opening_mm: float, *, thickness: float, retraction: float
    ) -> np.ndarray:
        """Return `T_base_hand` with the hand's lowest edge at the grasp, as deep as it may go.

        The fingertips meet the part `retraction` metres short of `tip_offset`.
        """
        max_fingertip_rise = MAX_FINGERTIP_HEIGHT_FRACTION * thickness - self._floor_clearance
        roll = style.roll_sign * np.clip(
            max_fingertip_rise / self._get_fingertips(opening_mm).half_span, 0, MAX_ROLL_RAD
        )
        yaw = np.arctan2(candidate.across[0], -candidate.across[1])
        tilt = np.radians(style.tilt_deg)
        orientation = make_downward_pose(yaw, np.zeros(3), tilt) @ make_transform(rpy=(0, 0, roll))
        low_edge = transform_points(orientation, np.array([self.tip_offset, 0, -np.sign(tilt) * self._half_pad_width]))
        max_depth = self._settings.cup_compression_mm * MM if self.cup_radius else self._grip_depth + retraction
        tip_height = max(candidate.point[2] - max_depth, candidate.floor.height + self._floor_clearance)
        vertices = np.vstack([solid.points for solid in self._get_swept_solids(opening_mm)])
        hand_height = tip_height - transform_points(orientation, vertices)[:, 2].min()
        return make_transform((*(candidate.point - low_edge)[:2], hand_height)) @ orientation

    def _build_obstacle_map(
        self,
        local_map: HeightMap,
        part_mask: np.ndarray,
        candidate: BinGraspCandidate,
        opening: float,
        part: LocalizedPart,
        other_parts: list[LocalizedPart],
    ) -> HeightMap:
        """Remove what of `part` lies between the fingers, and add from their masks the parts too thin for depth."""
        floor = candidate.floor
        is_part = dilate_cells(part_mask, self._depth_blur) & (
            local_map.heights < candidate.point[2] + self._grip_depth
        )
        half_opening = opening / 2 if opening else np.inf  # a cup has no fingers for its own part to obstruct
        outer_points = part.points[np.abs((part.points - candidate.point) @ candidate.across) > half_opening]
        is_obstacle = local_map.rasterize_points(np.vstack([outer_points, *(other.points for other in other_parts)]))
        obstacle_heights = np.maximum(local_map.heights, floor.height + floor.noise + CELL_SIZE)
        return local_map.replace_heights(is_part, floor.height).replace_heights(is_obstacle, obstacle_heights)
