"""Cutting out every view of one class of cap. It writes nothing, so it can run while the next class is captured."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...cell.recording import StoredCapture
from ...cutouts.annotation_box import AnnotationBox
from ...cutouts.record import RejectedError
from ...errors import InputError
from ...parallel import map_in_threads
from ...runtime.sampling import sample_evenly
from ..recorded_objects import read_objects
from ..settings import CapCuttingSettings
from .cap_alignment import CapView, centre_view, estimate_upright_transform, fit_annotation_box
from .cap_mask import crop_cap_image
from .exposure import sample_exposure
from .stored_views import MAX_VIEWS_PER_CLASS


class PendingCutout(NamedTuple):
    """A cut-out that is not written yet."""

    capture: StoredCapture
    stem: str
    rgba: np.ndarray
    corner: list[int]
    """The image's top left pixel (x, y) in its capture."""
    geometry: dict[str, Any]
    """Entries for the `view` of its record."""


class RejectedView(NamedTuple):
    """A capture, or one hand's view in it, that gave no cut-out. Hands are numbered from 1."""

    capture: StoredCapture
    reason: Exception
    hand_number: int = 0
    view: CapView | None = None


@dataclass
class CapCutouts:
    """The result of cutting one class."""

    box: AnnotationBox = field(default_factory=AnnotationBox)
    """The fitted box with the user's overrides."""
    fitted_box: AnnotationBox = field(default_factory=AnnotationBox)
    views: list[CapView] = field(default_factory=list)
    """An even sample of the aligned views."""
    cutouts: list[PendingCutout] = field(default_factory=list)
    rejections: list[RejectedView] = field(default_factory=list)
    exposure_samples: dict[str, np.ndarray] = field(default_factory=dict)
    """The input of `ExposureMeter` for each capture, by its stem."""


class _HandView(NamedTuple):
    capture: StoredCapture
    hand_number: int
    view: CapView


def cut_caps(
    class_name: str, captures: list[StoredCapture], box_overrides: AnnotationBox, settings: CapCuttingSettings
) -> CapCutouts:
    """Align the views of `class_name`, fit its annotation box and cut each view.

    The spans that `box_overrides` sets replace the fitted ones.
    """
    result = CapCutouts()
    aligned_views = []
    for grip_views in _load_views_by_grip(class_name, captures, result):
        aligned_views += _align_views(grip_views, result)
    if views := [hand_view.view for hand_view in aligned_views]:
        result.fitted_box = fit_annotation_box(views)
        result.views = sample_evenly(views, MAX_VIEWS_PER_CLASS)
    result.box = result.fitted_box.model_copy(update=box_overrides.model_dump(exclude_none=True))
    labware = read_objects(captures[0].image_path.parent).parse_tubes()
    type_record = {
        "merged_class": labware.shared_cap_classes.get(class_name),
        "max_covered": labware.tubes[class_name].max_covered,
    }
    for hand_view in aligned_views:
        try:
            result.cutouts.append(_cut_view(hand_view, result.box, type_record, settings))
        except RejectedError as reason:
            result.rejections.append(RejectedView(hand_view.capture, reason, hand_view.hand_number, hand_view.view))
    return result


def _load_views_by_grip(class_name: str, captures: list[StoredCapture], result: CapCutouts) -> list[list[_HandView]]:
    """Group the views of a class by handover and arm. Exposure samples and unreadable captures go to `result`."""
    captures = [
        capture for capture in captures if any(held.name == class_name for held in capture.record.situation.held)
    ]
    views_by_grip = defaultdict(list)
    for capture, loaded in zip(captures, map_in_threads(_load_views, captures), strict=True):
        if isinstance(loaded, InputError):
            result.rejections.append(RejectedView(capture, loaded))
            continue
        result.exposure_samples[capture.stem], views = loaded
        for hand_number, view in enumerate(views, start=1):
            if view.held.name == class_name:
                views_by_grip[view.held.handover, view.held.arm].append(_HandView(capture, hand_number, view))
    return list(views_by_grip.values())


def _load_views(capture: StoredCapture) -> tuple[np.ndarray, list[CapView]] | InputError:
    """Return the capture's exposure samples and a view for each hand, or the error if it is unreadable."""
    try:
        frame = capture.load()
    except InputError as error:
        return error
    metadata = capture.record.situation
    T_base_cam = np.array(metadata.T_base_cam)
    return sample_exposure(frame), [CapView.from_capture(frame, held, T_base_cam) for held in metadata.held]


def _align_views(grip_views: list[_HandView], result: CapCutouts) -> list[_HandView]:
    """Stand the cap of one grip upright, and centre it in each view. Rejected views go to `result`."""
    T_upright_hand = estimate_upright_transform([hand_view.view for hand_view in grip_views])
    aligned_views = []
    for capture, hand_number, view in grip_views:
        try:
            aligned_views.append(_HandView(capture, hand_number, centre_view(view.apply_transform(T_upright_hand))))
        except RejectedError as reason:
            result.rejections.append(RejectedView(capture, reason, hand_number, view))
    return aligned_views


def _cut_view(
    hand_view: _HandView, box: AnnotationBox, type_record: dict[str, Any], settings: CapCuttingSettings
) -> PendingCutout:
    capture, hand_number, view = hand_view
    rgba, corner = crop_cap_image(view, box, settings)
    geometry = {
        "arm": view.held.arm,
        "T_cam_hand": np.linalg.inv(view.T_hand_cam).tolist(),
        "box": box.bounds.tolist(),
        "top": view.nominal_top_height,
        "tube": view.held.model_dump(include={"cap_diameter", "length", "diameter", "clear"}) | type_record,
    }
    return PendingCutout(capture, f"{capture.stem}_{hand_number}", rgba, np.add(view.corner, corner).tolist(), geometry)
