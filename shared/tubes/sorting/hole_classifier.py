"""Deciding what each hole of a rack holds. Depth gives the caps' positions and heights; detections give their types."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...learning.detector import Detection
from ...runtime.settings import MM
from ..objects import Labware
from ..pattern import RackPattern
from ..rack_locator import compute_nearest_hole_maps
from ..settings import RackReadingSettings
from .cap_models import CapModel, build_cap_models
from .rack_state import HoleState, RackState
from .rack_view import BORDER_MM, CapPlaneMaps, RackView, StandingTube

# Caps with depth. The weights are of the evidence against a cap, relative to the measured fraction of its top.
SEE_THROUGH_WEIGHT = 2
VACANT_WEIGHT = 0.2
CAP_MARGIN_MM = 1
TOP_HEIGHT_PERCENTILE = 75  # not the median: a recess reaches down to the top of a slightly shorter type
MIN_DETECTION_IOU = 0.3
MIN_DETECTION_IOU_RATIO = 0.75  # to the best detection's
UNTAUGHT_MARGIN_MM = 2  # around known caps

# Caps without depth. Fractions are of a cap's top.
MAX_SHADOWED_VACANT_FRACTION = 0.4
MIN_BOXED_FRACTION = 0.05
MIN_PLACEMENT_IOU = 0.25
MAX_RUNNER_UP_IOU_RATIO = 0.85

# Holes without a cap. Fractions are of a cap's top.
MAX_OCCLUDED_SEE_THROUGH_FRACTION = 0.1
# With less than both, nothing in the scan rules out a cap that the detector does not know.
MIN_SEE_THROUGH_FRACTION = 0.012
MIN_VACANT_FRACTION = 0.15
LIKELY_OFFSET_FRACTION = 0.6  # of `CapModel.max_offset`


class _Placement(NamedTuple):
    """A cap centred on `cell`, and the IoU of its visible part with a detection's box."""

    iou: float
    hole_index: int
    model: CapModel
    cell: np.ndarray


def classify_holes(
    view: RackView,
    detections: Sequence[Detection],
    labware: Labware,
    *,
    merged_classes: Mapping[str, str],
    settings: RackReadingSettings,
) -> RackState:
    """Return the state of each hole in `view`.

    `detections` has every class that each box might be, down to `settings.min_detection_score`. `merged_classes` maps
    each type that shares its cap with another to the detector's class.
    """
    models = build_cap_models(view, labware, merged_classes, settings)
    holes = _HoleClassifier(view, detections, models, settings).classify_holes()
    return RackState(view.T_base_rack, RackPattern(view.rack.holes[:, :2], []).labels, holes)


class _HoleClassifier:
    """Works from the tallest type down, so that a cap's occluders are known before the cap is searched for."""

    def __init__(
        self, view: RackView, detections: Sequence[Detection], models: list[CapModel], settings: RackReadingSettings
    ) -> None:
        self._view = view
        self._detections = list(detections)
        self._models = models
        self._settings = settings
        self._height_tolerance = settings.height_tolerance_mm * MM
        self._boxes = np.reshape([detection.box for detection in detections], (-1, 2, 2))
        hole_distances_mm, self._nearest_holes = compute_nearest_hole_maps(view.rack, BORDER_MM)
        self._hole_distances = hole_distances_mm * MM
        self._standing_tubes: list[StandingTube] = []
        self._states: dict[int, HoleState] = {}
        self._matched_indices: set[int] = set()

    def classify_holes(self) -> list[HoleState]:
        for model in self._models:
            self._find_caps_in_depth(model)
        self._find_untaught_caps()
        self._place_unmatched_detections()
        hidden_masks = np.stack([self._mask_hidden_placements(model) for model in self._models])
        placements = np.flatnonzero(hidden_masks)
        placement_holes = np.broadcast_to(self._nearest_holes, hidden_masks.shape)[hidden_masks]
        return [
            self._states.get(hole_index)
            or HoleState.from_hidden_placements(frozenset(placements[placement_holes == hole_index].tolist()))
            for hole_index in range(len(self._view.rack.holes))
        ]

    def _compute_plane_maps(self, model: CapModel) -> CapPlaneMaps:
        return self._view.compute_plane_maps(
            model.top_height, self._standing_tubes, recess_depth=model.recess_depth, tolerance=self._height_tolerance
        )

    def _find_caps_in_depth(self, model: CapModel) -> None:
        """Greedily find and classify the caps whose tops were measured at the height of `model`."""
        plane = self._compute_plane_maps(model)
        see_through = model.compute_coverage(plane.see_through)
        penalties = SEE_THROUGH_WEIGHT * see_through + VACANT_WEIGHT * model.compute_coverage(plane.lit_and_vacant)
        is_candidate = (self._hole_distances < model.max_offset) & ~np.isin(self._nearest_holes, list(self._states))
        is_candidate &= see_through < self._settings.max_see_through_fraction
        unclaimed_mask = plane.on_plane.copy()
        while True:
            coverage = model.compute_coverage(unclaimed_mask)
            scores = np.where(
                is_candidate & (coverage > self._settings.min_top_fraction), coverage - penalties, -np.inf
            )
            y, x = np.unravel_index(scores.argmax(), scores.shape)
            if not scores[y, x] > 0:
                return
            hole_index = int(self._nearest_holes[y, x])
            cell = np.array([x, y], float)
            cap_mask = self._draw_disc(cell, model.tube.cap.diameter_mm / 2 + CAP_MARGIN_MM)
            height = float(np.percentile(plane.heights[cap_mask & unclaimed_mask], TOP_HEIGHT_PERCENTILE))
            top = self._view.to_points(cell, height)
            state = self._classify_cap(top, self._match_detections(cap_mask & plane.visible, height))
            tube = next((other.tube for other in self._models if other.type_name == state.name), model.tube)
            self._states[hole_index] = state
            self._standing_tubes.append(StandingTube(hole_index, top, tube))
            unclaimed_mask &= ~cap_mask
            is_candidate &= self._nearest_holes != hole_index

    def _draw_disc(self, cell: np.ndarray, radius_mm: float) -> np.ndarray:
        y, x = np.ogrid[: self._hole_distances.shape[0], : self._hole_distances.shape[1]]
        return np.square(x - cell[0]) <= radius_mm**2 - np.square(y - cell[1])

    def _match_detections(self, visible_mask: np.ndarray, height: float) -> dict[str, float]:
        """Claim the detections on the visible part of a cap's top. Return the best score of each of their classes."""
        pixels = self._view.project_points(self._view.to_points(np.argwhere(visible_mask)[:, ::-1], height))
        min_corner = pixels.min(axis=0)
        max_corner = pixels.max(axis=0)
        overlap_sizes = np.minimum(self._boxes[:, 1], max_corner) - np.maximum(self._boxes[:, 0], min_corner)
        intersections = np.prod(np.maximum(overlap_sizes, 0), axis=1)
        box_areas = np.prod(self._boxes[:, 1] - self._boxes[:, 0], axis=1)
        ious = intersections / (box_areas + np.prod(max_corner - min_corner) - intersections)
        min_iou = max(MIN_DETECTION_IOU, MIN_DETECTION_IOU_RATIO * ious.max(initial=0))
        class_scores: dict[str, float] = {}
        for index in np.flatnonzero(ious > min_iou).tolist():
            detection = self._detections[index]
            class_scores[detection.name] = max(class_scores.get(detection.name, 0), detection.score)
            self._matched_indices.add(index)
        return class_scores

    def _classify_cap(self, top: np.ndarray, class_scores: dict[str, float]) -> HoleState:
        """Choose the highest-scoring class that has a type of the cap's height, if that choice is clear."""
        settings = self._settings
        if not class_scores or sum(class_scores.values()) < settings.min_score_with_depth:
            return HoleState("unknown", top=top, reason="the detector does not know its cap")
        type_names = {
            model.class_name: model.type_name
            for model in reversed(self._models)
            if abs(model.top_height - top[2]) < self._height_tolerance
        }
        ranked_classes = sorted(class_scores, key=lambda name: -class_scores[name])
        min_score = settings.min_height_override_ratio * class_scores[ranked_classes[0]]
        candidates = [name for name in ranked_classes if name in type_names and class_scores[name] > min_score]
        if not candidates:
            reason = f"its cap is like that of {ranked_classes[0]}, but it is not as tall"
            return HoleState("unknown", top=top, reason=reason)
        best_class, *runners_up = candidates
        if runners_up and class_scores[runners_up[0]] > settings.max_runner_up_ratio * class_scores[best_class]:
            return HoleState("unknown", top=top, reason=f"it may be {best_class} or {runners_up[0]}")
        return HoleState("tube", type_names[best_class], top, class_scores[best_class])

    def _find_untaught_caps(self) -> None:
        """Find level faces above the holes that belong to no known cap: caps at a height that no type has."""
        view = self._view
        points = view.points[view.level_mask & (view.points[..., 2] > view.rack.size[2] + 2 * self._height_tolerance)]
        for _, top, tube in self._standing_tubes:
            radius = (tube.cap.diameter_mm / 2 + UNTAUGHT_MARGIN_MM) * MM
            points = points[np.linalg.norm(points[:, :2] - top[:2], axis=1) > radius]
        x, y = np.rint(view.to_cells(points)).astype(int).clip(0, 2 * view.origin_cell).T
        is_above_hole = self._hole_distances[y, x] < view.rack.opening / 2
        points = points[is_above_hole]
        hole_indices = self._nearest_holes[y, x][is_above_hole]
        cell_diagonal_px = np.linalg.norm(np.diff(view.project_points(np.eye(2, 3) * MM), axis=0))
        pixel_area_mm2 = 2 / cell_diagonal_px**2
        for hole_index in set(hole_indices.tolist()) - self._states.keys():
            face = points[hole_indices == hole_index]
            face = face[np.abs(face[:, 2] - np.median(face[:, 2])) < self._height_tolerance]
            if len(face) * pixel_area_mm2 > self._settings.min_untaught_area_mm2:
                top = face.mean(axis=0)
                self._states[hole_index] = HoleState("unknown", top=top, reason="no taught type is as tall as it")
                self._standing_tubes.append(StandingTube(hole_index, top, self._models[0].tube))

    def _place_unmatched_detections(self) -> None:
        """Caps in the projector's shadow have no depth. Place each where it best fits its detection's box."""
        planes = [self._compute_plane_maps(model) for model in self._models]
        allowed_masks = [
            (model.compute_coverage(plane.see_through) < self._settings.max_see_through_fraction)
            & (model.compute_coverage(plane.lit_and_vacant) < MAX_SHADOWED_VACANT_FRACTION)
            & (self._hole_distances < model.max_offset)
            for model, plane in zip(self._models, planes, strict=True)
        ]
        unmatched_indices = set(range(len(self._detections))) - self._matched_indices
        for index in sorted(unmatched_indices, key=lambda index: -self._detections[index].score):
            detection = self._detections[index]
            placements = []
            for model, plane, allowed_mask in zip(self._models, planes, allowed_masks, strict=True):
                if model.class_name == detection.name:
                    placements += self._list_placements(self._boxes[index], model, plane, allowed_mask)
            if placements:
                self._place_detection(detection, placements)

    def _list_placements(
        self, box: np.ndarray, model: CapModel, plane: CapPlaneMaps, allowed_mask: np.ndarray
    ) -> list[_Placement]:
        """Return the best placement in each hole whose cap could fill `box` (2, 2)."""
        (x0, y0), (x1, y1) = box
        corners = self._view.back_project_pixels(np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]), model.top_height)
        box_mask = cv2.fillConvexPoly(np.zeros(allowed_mask.shape, np.uint8), np.rint(corners).astype(np.int32), (1,))
        visible_box_mask = (box_mask > 0) & plane.visible
        # Areas are in units of a cap's top.
        intersections = model.compute_coverage(visible_box_mask)
        box_area = np.count_nonzero(visible_box_mask) / (np.pi * model.reliable_radius_mm**2)
        unions = model.compute_coverage(plane.visible) + box_area - intersections + 1e-6
        ious = np.where(allowed_mask & (intersections > MIN_BOXED_FRACTION), intersections / unions, 0)
        placements = []
        for hole_index in np.unique(self._nearest_holes[ious > MIN_PLACEMENT_IOU]).tolist():
            y, x = np.unravel_index((ious * (self._nearest_holes == hole_index)).argmax(), ious.shape)
            placements.append(_Placement(float(ious[y, x]), hole_index, model, np.array([x, y], float)))
        return placements

    def _place_detection(self, detection: Detection, placements: list[_Placement]) -> None:
        """Fill the best placement's hole. If the detection is weak or ambiguous, its likely holes become unknown."""
        best, *others = sorted(placements, key=lambda placement: -placement.iou)
        if best.hole_index in self._states:
            return
        runner_up_holes = [
            placement.hole_index
            for placement in others
            if placement.iou > MAX_RUNNER_UP_IOU_RATIO * best.iou and placement.hole_index not in self._states
        ]
        if detection.score < self._settings.min_score_without_depth or runner_up_holes:
            unknown = HoleState("unknown", reason="too little of it shows")
            self._states |= dict.fromkeys([best.hole_index, *runner_up_holes], unknown)
            return
        top = self._view.to_points(best.cell, best.model.top_height)
        self._states[best.hole_index] = HoleState("tube", best.model.type_name, top, detection.score)
        self._standing_tubes.append(StandingTube(best.hole_index, top, best.model.tube))

    def _mask_hidden_placements(self, model: CapModel) -> np.ndarray:
        """Mask the cells on which a cap of `model` could be centred and go unnoticed."""
        plane = self._compute_plane_maps(model)
        see_through = model.compute_coverage(plane.see_through)
        is_occluded = model.compute_coverage(plane.visible) < self._settings.min_detectable_fraction
        is_occluded &= see_through < MAX_OCCLUDED_SEE_THROUGH_FRACTION
        is_shadowed = model.compute_coverage(plane.lit_and_vacant) < MIN_VACANT_FRACTION
        is_shadowed &= see_through < MIN_SEE_THROUGH_FRACTION
        return (is_occluded | is_shadowed) & (self._hole_distances < LIKELY_OFFSET_FRACTION * model.max_offset)
