"""Comparing a filled rack with its pattern by depth alone, so that no detector influences its own acceptance test."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..cell import Capture
from ..cell.recording import CaptureMetadata
from ..cutouts.record import RejectedError
from .rack_locator import PATTERN_HEIGHT_TOLERANCE, locate_patterned_rack

MIN_CAP_FRACTION = 0.15  # of the square of the hole pitch, which an unoccluded cap's top covers at least
MIN_MATCHING_FRACTION = 0.7  # of the holes


class FilledRackSurvey(NamedTuple):
    """The measured contents of a rack that was filled to a pattern. Lengths are in metres."""

    T_base_rack: np.ndarray
    floor_height: float
    """The height at which the tubes stand."""
    tops: np.ndarray
    """Each hole's cap top (N, 3) in the rack frame: measured, or else expected. z is NaN for an empty hole."""
    misfilled: np.ndarray
    """Whether each hole shows a cap that the pattern does not have there."""


def survey_filled_rack(capture: Capture, metadata: CaptureMetadata) -> FilledRackSurvey:
    """Locate the rack and its caps. Raises `RejectedError` if there is no rack, or if it has another pattern."""
    holes = np.array(metadata.rack_holes)
    lengths_by_type = metadata.lengths or {}
    tube_lengths = np.array([lengths_by_type.get(name or "", np.nan) for name in metadata.pattern or []])
    location = locate_patterned_rack(capture, metadata, tube_lengths)
    distances, hole_indices = map(np.asarray, KDTree(holes).query(location.cap_points[:, :2]))

    def count_points_by_hole(mask: np.ndarray) -> np.ndarray:
        return np.bincount(hole_indices[mask], minlength=len(holes))

    measured_lengths = location.cap_points[:, 2] - location.floor_height
    has_expected_length = np.abs(measured_lengths - tube_lengths[hole_indices]) < PATTERN_HEIGHT_TOLERANCE
    length_errors = np.abs(measured_lengths[:, None] - np.unique(tube_lengths))
    has_other_length = (np.nanmin(length_errors, axis=1) < PATTERN_HEIGHT_TOLERANCE) & ~has_expected_length
    min_point_count = MIN_CAP_FRACTION * (location.hole_pitch / location.pixel_size) ** 2
    is_confirmed = count_points_by_hole(has_expected_length & (distances < location.hole_pitch / 2)) > min_point_count
    # A neighbour tilts over a hole's rim, but rarely over its centre.
    other_point_counts = count_points_by_hole(has_other_length & (distances < location.hole_pitch / 3))
    misfilled = ~is_confirmed & (other_point_counts > min_point_count / 3)
    is_tallest = tube_lengths > np.nanmax(tube_lengths) - PATTERN_HEIGHT_TOLERANCE  # nothing can occlude these
    if is_confirmed[is_tallest].mean() < MIN_MATCHING_FRACTION or misfilled.mean() > 1 - MIN_MATCHING_FRACTION:
        raise RejectedError("its tubes are not where the pattern has them, or not as long as objects= says")
    tops = np.column_stack([holes, location.floor_height + tube_lengths])
    for hole_index in np.flatnonzero(is_confirmed):
        tops[hole_index] = location.cap_points[has_expected_length & (hole_indices == hole_index)].mean(axis=0)
    return FilledRackSurvey(location.T_base_rack, location.floor_height, tops, misfilled)
