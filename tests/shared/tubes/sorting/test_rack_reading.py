import csv
import json
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from inhand.shared.cell.recording import CaptureMetadata, write_capture
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_transform, transform_points
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.runtime.rng import derive_rng
from inhand.shared.tubes.pattern import RackPattern
from inhand.shared.tubes.settings import TubeSettings
from inhand.shared.tubes.sorting import stages
from inhand.shared.tubes.sorting.rack_reader import RackReader
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack
from inhand.sim.tubes.twin import TubeTwin
from inhand.sim.tubes.twin_model import TubeTwinModel
from support.racks import (
    OracleCapDetector,
    count_hole_outcomes,
    fill_twin_rack,
    fit_preset_reference,
    get_true_hole_types,
)
from support.truth import load_setup

SEED = 21


@pytest.fixture(scope="module")
def shared_cap_setup():
    """`purple` and `purple_short` have the same cap."""
    setup = load_setup("objects=shared_cap")
    assert set(setup.objects.shared_cap_classes) == {"purple", "purple_short"}
    return setup


@pytest.fixture
def twin(shared_cap_setup):
    return TubeTwin(shared_cap_setup, seed=SEED)


@pytest.fixture(scope="module")
def reference(cut):
    return fit_preset_reference(cut.path)


@pytest.fixture(scope="module")
def make_reader(model, reference):
    def make_reader(detector, setup, settings=None):
        references = dict.fromkeys(reference.caps, reference)
        return RackReader(detector, setup, model.get_rack_layout(), references, settings=settings)

    return make_reader


@pytest.fixture
def reader(make_reader, twin, shared_cap_setup):
    return make_reader(OracleCapDetector(twin, shared_cap_setup.objects), shared_cap_setup)


def scan_random_rack(twin, rack_index):
    place_random_rack(twin.world, RackSimulation(twin.world.rack), derive_rng(SEED, "rack", rack_index))
    return twin.scanner.capture()


def compute_true_tops(world):
    tops = [
        transform_points(tube.T_holder_tube, np.array([0, 0, tube.shape.nominal.length_mm / 1000]))
        for tube in world.racked_tubes
    ]
    return transform_points(world.T_base_rack, np.array(tops))


@pytest.fixture(scope="module")
def random_racks(shared_cap_setup, setup, make_reader):
    """Six racks with their truth, as read with all types taught.

    The first three are also read with `purple_short` untaught: its cap is `undetected`, or `misdetected` as `purple`.
    """
    twin = TubeTwin(shared_cap_setup, seed=SEED)
    confused_detector = OracleCapDetector(twin, setup.objects)
    confused_detector.classes_by_type["purple_short"] = "purple"
    readers = {
        "taught": make_reader(OracleCapDetector(twin, shared_cap_setup.objects), shared_cap_setup),
        "undetected": make_reader(OracleCapDetector(twin, setup.objects), setup),
        "misdetected": make_reader(confused_detector, setup),
    }
    racks = {case: [] for case in readers}
    for rack_index in range(6):
        capture = scan_random_rack(twin, rack_index)
        for case in readers if rack_index < 3 else ["taught"]:
            state = readers[case].read_capture(capture, shared_cap_setup.calibration)
            true_types = get_true_hole_types(twin.world, state.T_base_rack)
            racks[case].append(SimpleNamespace(state=state, true_types=true_types, tops=compute_true_tops(twin.world)))
    return racks


def count_outcomes(racks):
    return sum((count_hole_outcomes(rack.state, rack.true_types) for rack in racks), Counter())


@pytest.mark.parametrize("case", ["taught", "undetected", "misdetected"])
def test_read_capture_reads_no_hole_wrong(random_racks, case):
    assert count_outcomes(random_racks[case])["wrong"] == 0


def test_read_capture_leaves_few_holes_unknown(random_racks):
    counts = count_outcomes(random_racks["taught"])
    assert 0 < counts["unknown"] < 0.1 * counts.total()


def test_read_capture_locates_cap_tops(random_racks):
    for rack in random_racks["taught"]:
        indices = [index for index, hole in enumerate(rack.state.holes) if hole.state == "tube"]
        tops = np.array([rack.state.get_top_position(index) for index in indices])
        assert np.percentile(np.linalg.norm(tops[:, None] - rack.tops, axis=2).min(axis=1), 90) < 0.003


@pytest.mark.parametrize("case", ["undetected", "misdetected"])
def test_read_capture_reports_untaught_type_as_unknown(random_racks, case):
    counts = Counter(
        hole.state
        for rack in random_racks[case]
        for hole, true_type in zip(rack.state.holes, rack.true_types, strict=True)
        if true_type == "purple_short"
    )
    assert counts["unknown"] == counts.total() > 10


def test_read_capture_rejects_empty_table(twin, reader, shared_cap_setup):
    with pytest.raises(RejectedError, match="no rack"):
        reader.read_capture(twin.scanner.capture(), shared_cap_setup.calibration)


def test_read_capture_reads_empty_rack(twin, reader, shared_cap_setup):
    twin.world.T_base_rack = make_transform((0.4, -0.1, 0), (0, 0, 0.4))
    rack_state = reader.read_capture(twin.scanner.capture(), shared_cap_setup.calibration)
    assert {hole.state for hole in rack_state.holes} == {"empty"}
    assert np.linalg.norm(rack_state.T_base_rack[:3, 3] - (0.4, -0.1, 0)) < 0.003


def test_read_capture_applies_min_score_with_depth(twin, reader, make_reader, shared_cap_setup):
    fill_twin_rack(twin, ["white", *[None] * 49], make_transform((0.4, 0, 0)))
    capture = twin.scanner.capture()
    settings = TubeSettings(reading={"min_score_with_depth": 0.95})
    strict_reader = make_reader(OracleCapDetector(twin, shared_cap_setup.objects), shared_cap_setup, settings)
    assert any(hole.name == "white" for hole in reader.read_capture(capture, shared_cap_setup.calibration).holes)
    holes = strict_reader.read_capture(capture, shared_cap_setup.calibration).holes
    assert [hole.reason for hole in holes if hole.top is not None] == ["the detector does not know its cap"]


@pytest.fixture(scope="module")
def live_reading(shared_cap_setup, reference, make_reader, tmp_path_factory):
    """A dense rack far from the camera, as `read_live_rack` read it and as the first scan alone shows it."""
    directory = tmp_path_factory.mktemp("live")
    twin = TubeTwin(shared_cap_setup, seed=SEED)
    model = TubeTwinModel(shared_cap_setup)
    detector = OracleCapDetector(twin, shared_cap_setup.objects, reference)
    type_names = [["white", "blue", None][index % 3] for index in range(50)]
    pattern = RackPattern(model.get_rack_layout().holes[:, :2], type_names)
    T_base_rack = make_transform((0.4, -0.2, 0), (0, 0, 1.4))
    first_states = []

    def bring_rack(pattern):
        fill_twin_rack(twin, pattern.names, T_base_rack)
        reader = make_reader(detector, shared_cap_setup)
        first_states.append(reader.read_capture(twin.scanner.capture(), shared_cap_setup.calibration))

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(stages, "Detector", lambda *_, **__: detector)
        monkeypatch.setattr(twin.cell.operator, "bring_rack", bring_rack)
        result = stages.read_live_rack(
            directory,
            lambda: nullcontext(twin.cell),
            model,
            shared_cap_setup,
            OutputDirectory(directory),
            pattern=pattern,
            clearance=0.012,
        )
    return SimpleNamespace(directory=directory, twin=twin, pattern=pattern, result=result, first_state=first_states[0])


def test_read_live_rack_writes_no_hole_wrong(live_reading):
    with (live_reading.directory / "rack.csv").open(encoding="utf-8-sig") as file:
        rows = {row["hole"]: row for row in csv.DictReader(file)}
    T_base_rack = np.array(json.loads((live_reading.directory / "rack.json").read_text())["T_base_rack"])
    true_types = get_true_hole_types(live_reading.twin.world, T_base_rack)
    for label, true_type in zip(live_reading.pattern.labels, true_types, strict=True):
        assert rows[label]["state"] == "unknown" or rows[label]["type"] == (true_type or "")


def test_read_live_rack_resolves_hidden_holes(live_reading):
    first_unknown_count = sum(hole.state == "unknown" for hole in live_reading.first_state.holes)
    assert live_reading.result["holes"].get("unknown", 0) < first_unknown_count


def test_read_live_rack_pushes_towards_camera_without_touching_tubes(live_reading):
    assert live_reading.twin.world.T_base_rack[1, 3] > -0.15
    assert not live_reading.twin.robot.contacts.touched


@pytest.fixture
def detect_overrides(twin, shared_cap_setup, reference, tmp_path, monkeypatch):
    """The overrides with which `detect` reads one stored capture with an oracle."""
    monkeypatch.setattr(
        stages, "Detector", lambda *_, **__: OracleCapDetector(twin, shared_cap_setup.objects, reference)
    )
    calibration = shared_cap_setup.calibration
    metadata = CaptureMetadata(
        kind="filled",
        joints=[],
        T_base_cam=calibration.T_base_cam.tolist(),
        T_base_projector=calibration.T_base_projector.tolist(),
    )
    write_capture(OutputDirectory(tmp_path / "scans"), "rack-0000", scan_random_rack(twin, 0), metadata)
    (tmp_path / "w.pt").touch()
    return [f"weights={tmp_path / 'w.pt'}", f"source={tmp_path / 'scans/rack-0000.png'}", f"out={tmp_path / 'out'}"]


def test_detect_command_reads_stored_capture(detect_overrides, twin, tmp_path):
    (counts,) = execute("detect", [*detect_overrides, "objects=shared_cap"])["racks"].values()
    assert counts["white"] == sum(tube.shape.name == "white" for tube in twin.world.racked_tubes)
    assert {path.suffix for path in (tmp_path / "out/racks").iterdir()} == {".json", ".csv", ".jpg"}


def test_detect_command_rejects_types_that_the_model_lacks(detect_overrides):
    with pytest.raises(InputError, match="and not green"):
        execute("detect", [*detect_overrides, "objects=vials"])
