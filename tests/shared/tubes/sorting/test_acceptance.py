import numpy as np
import pytest
from inhand.shared.control.session import CellSession
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.learning.detector import Detection
from inhand.shared.tubes.capture.rack_metadata import make_rack_metadata
from inhand.shared.tubes.pattern import RackPattern
from inhand.shared.tubes.settings import AcceptanceSettings
from inhand.shared.tubes.sorting.acceptance import score_holes
from inhand.sim.tubes.twin import TubeTwin
from support.racks import MIN_VISIBLE_FRACTION, fill_twin_rack


def scan_filled_rack(model, setup, seed, alter_types=list):
    """Return a rack's capture, its metadata and its true detections by hole.

    `alter_types` turns the pattern's type names into those that the operator does put in.
    """
    twin = TubeTwin(setup, seed=3)
    session = CellSession(twin.cell, model, setup, None, clearance=0.012, seed=0)
    lengths = {name: tube.length_mm / 1000 for name, tube in setup.objects.tubes.items()}
    holes = model.get_rack_layout().holes[:, :2]
    pattern = RackPattern.sample_random(holes, list(lengths), np.random.default_rng(seed))
    type_names = alter_types(list(pattern.names))
    fill_twin_rack(twin, type_names)
    capture = twin.scanner.capture()
    caps = zip(np.flatnonzero(np.array(type_names, bool)), twin.scanner.compute_true_labels(), strict=True)
    detections = {
        index: Detection(cap.name, cap.box, 1) for index, cap in caps if cap.visible_fraction > MIN_VISIBLE_FRACTION
    }
    metadata = make_rack_metadata(session, twin.world.joints, "filled", pattern=pattern.names, lengths=lengths)
    return capture, metadata, detections


def find_errors(capture, metadata, detections, settings=None):
    """Return the outcome of each hole that is not `right`, and the number of unmatched detections."""
    rack = score_holes(capture, metadata, list(detections), settings=settings)
    outcomes = {index: hole["outcome"] for index, hole in enumerate(rack["holes"]) if hole["outcome"] != "right"}
    return outcomes, len(rack["strays"])


@pytest.fixture(scope="module")
def filled_rack(model, setup):
    return scan_filled_rack(model, setup, seed=0)


@pytest.mark.parametrize("seed", range(5))
def test_score_holes_accepts_true_boxes(model, setup, seed):
    capture, metadata, detections = scan_filled_rack(model, setup, seed)
    hidden_holes = [index for index, name in enumerate(metadata.pattern) if name and index not in detections]
    assert find_errors(capture, metadata, detections.values()) == (dict.fromkeys(hidden_holes, "missed"), 0)


def test_score_holes_attributes_each_detector_error_to_its_hole(filled_rack):
    capture, metadata, true_detections = filled_rack
    detections = dict(true_detections)
    missed_hole, confused_hole, *_ = (index for index, detection in detections.items() if detection.name == "white")
    del detections[missed_hole]
    detections[confused_hole] = detections[confused_hole]._replace(name="purple_ring")
    outcomes, stray_count = find_errors(capture, metadata, [*detections.values(), Detection("blue", (5, 5, 25, 25), 1)])
    assert (outcomes[missed_hole], outcomes[confused_hole], stray_count) == ("missed", "wrong type", 1)
    assert all(outcome == "missed" for index, outcome in outcomes.items() if index != confused_hole)


def test_score_holes_reports_every_tube_missed_without_detections(filled_rack):
    capture, metadata, _ = filled_rack
    filled_holes = [index for index, name in enumerate(metadata.pattern) if name]
    assert find_errors(capture, metadata, []) == (dict.fromkeys(filled_holes, "missed"), 0)


def test_score_holes_matches_only_within_max_distance(filled_rack):
    capture, metadata, detections = filled_rack
    _, stray_count = find_errors(capture, metadata, detections.values(), AcceptanceSettings(max_distance_mm=0.001))
    assert stray_count == len(detections)


def test_score_holes_marks_operators_extra_tube_as_misfilled(model, setup):
    def add_extra_tube(type_names):
        type_names[type_names.index(None)] = "white"
        return type_names

    capture, metadata, detections = scan_filled_rack(model, setup, 1, add_extra_tube)
    outcomes, _ = find_errors(capture, metadata, detections.values())
    assert outcomes[metadata.pattern.index(None)] == "misfilled"


def test_score_holes_rejects_rack_with_another_pattern(model, setup):
    capture, metadata, _ = scan_filled_rack(
        model, setup, 2, lambda type_names: list(np.random.default_rng(0).permutation(type_names))
    )
    with pytest.raises(RejectedError, match="not where the pattern has them"):
        score_holes(capture, metadata, [])


def test_hole_labels_follow_a_well_plate_seen_from_above(model):
    holes = model.get_rack_layout().holes[:, :2]
    centres = dict(zip(RackPattern(holes, []).labels, holes.tolist(), strict=True))
    assert centres["A1"] == [holes[:, 0].min(), holes[:, 1].max()]
    assert centres["E10"] == [holes[:, 0].max(), holes[:, 1].min()]
