from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.tubes.objects import Inlay
from inhand.shared.tubes.settings import TubeSettings
from inhand.shared.tubes.sorting import stages
from inhand.shared.tubes.sorting.rack_reader import RackReader
from inhand.shared.tubes.sorting.verification import UNVERIFIED_REASON
from inhand.sim.tubes.twin import TubeTwin
from support.racks import OracleCapDetector, fill_twin_rack, fit_preset_reference, get_true_hole_types
from support.untaught_tubes import add_tubes, change_cap

# For each untaught type: the taught type that it is detected as, the change to its cap, and the expected reason.
VARIANTS = {
    "black": ("purple", {"colour": (15, 15, 15)}, "is darker"),
    "light grey": ("purple", {"colour": (185, 185, 185)}, "is lighter"),
    "mid grey": ("white", {"colour": (150, 150, 150)}, "is darker"),
    "flat": ("purple", {"recess_diameter_mm": 0}, "another shape"),
    "ringed": ("white", {"ring": Inlay(colour=(40, 40, 40), inner_mm=10, outer_mm=13)}, "another pattern"),
}


@pytest.fixture(scope="module")
def references(cut):
    reference = fit_preset_reference(cut.path)
    return dict.fromkeys(reference.caps, reference)


@pytest.fixture(scope="module")
def read_mixed_rack(setup, model):
    """A function that reads a rack of taught and untaught tubes, and pairs each tube's true type with its hole.

    The detector takes each variant for its taught type.
    """
    variants = {name: change_cap(setup.objects.tubes[base], **changes) for name, (base, changes, _) in VARIANTS.items()}
    twin = TubeTwin(add_tubes(setup, variants), seed=8)
    all_types = [*setup.objects.tubes, *variants]
    type_names = [None if index % 2 else all_types[index // 2 % len(all_types)] for index in range(50)]
    fill_twin_rack(twin, type_names, make_transform((0.42, 0.15, 0), (0, 0, 0.5)))
    capture = twin.scanner.capture()
    detector = OracleCapDetector(twin, setup.objects, min_visible_fraction=0)
    detector.classes_by_type |= {name: base for name, (base, _, _) in VARIANTS.items()}

    def read_mixed_rack(references, *, exposure=1.0, settings=None):
        raw = np.minimum(capture.raw * exposure, capture.grey.white).astype(np.uint16)
        reader = RackReader(detector, setup, model.get_rack_layout(), references, settings=settings)
        rack_state = reader.read_capture(replace(capture, raw=raw), setup.calibration)
        true_types = get_true_hole_types(twin.world, rack_state.T_base_rack)
        return [(true_type, hole) for true_type, hole in zip(true_types, rack_state.holes, strict=True) if true_type]

    return read_mixed_rack


@pytest.mark.parametrize("exposure", [0.4, 1, 1.4])
def test_verify_caps_accepts_only_taught_caps(read_mixed_rack, references, exposure):
    holes = read_mixed_rack(references, exposure=exposure)
    accepted = [(true_type, hole.name) for true_type, hole in holes if hole.state != "unknown"]
    assert all(true_type == read_type for true_type, read_type in accepted)
    assert len(accepted) >= 11  # of 12 taught tubes, one of which is three standard deviations darker than its type


def test_verify_caps_names_the_difference(read_mixed_rack, references):
    reasons = {true_type: hole.reason for true_type, hole in read_mixed_rack(references)}
    for name, (_, _, expected_reason) in VARIANTS.items():
        assert expected_reason in reasons[name]


def test_verify_caps_applies_max_shape(read_mixed_rack, references):
    holes = read_mixed_rack(references, settings=TubeSettings(verification={"max_shape_mm": 5}))
    assert "purple" in {hole.name for true_type, hole in holes if true_type == "flat"}


def test_verify_caps_accepts_no_untaught_cap_in_saturated_scan(read_mixed_rack, references):
    holes = read_mixed_rack(references, exposure=6)
    assert {hole.state for true_type, hole in holes if true_type in VARIANTS} == {"unknown"}


def test_verify_caps_marks_tubes_without_reference(read_mixed_rack):
    assert {hole.reason for _, hole in read_mixed_rack({}) if hole.state == "tube"} == {UNVERIFIED_REASON}


def test_fit_reference_recovers_albedo_ratio(references):
    white, purple = (references[name].caps[name].template for name in ("white", "purple"))
    # Their reflectances in the twin are 0.757 and 0.218.
    assert np.median(white.albedos) / np.median(purple.albedos) == pytest.approx(0.757 / 0.218, rel=0.2)


def test_fit_reference_recovers_gloss(references):
    purple = references["purple"].caps["purple"].template
    # In the twin, its gloss is 0.3 and its reflectance 0.218.
    assert purple.gloss / np.median(purple.albedos) == pytest.approx(0.3 / 0.218, rel=0.25)


def test_sort_tubes_does_not_connect_without_reference(setup, model, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "Detector", lambda *_, **__: OracleCapDetector(None, setup.objects))
    with pytest.raises(InputError, match=r"no appearance reference for blue, .*run captures="):
        stages.sort_tubes(
            tmp_path / "w.pt", pytest.fail, model, setup, OutputDirectory(tmp_path), pattern=None, clearance=0.012
        )


def test_read_capture_does_not_report_shadowed_undetected_cap_as_empty(setup, model, references):
    twin = TubeTwin(setup, seed=8)
    type_names = ["blue" if index % 5 in (1, 3) and index // 5 % 2 else "white" for index in range(50)]
    fill_twin_rack(twin, type_names, make_transform((0.33, 0.2, 0)))
    detector = OracleCapDetector(twin, setup.objects)
    del detector.classes_by_type["blue"]
    reader = RackReader(detector, setup, model.get_rack_layout(), references)
    rack_state = reader.read_capture(twin.scanner.capture(), setup.calibration)
    assert "empty" not in {hole.state for hole in rack_state.holes}
