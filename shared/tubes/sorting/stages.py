"""The stages that read racks, from stored scans or in a cell, and that sort tubes."""

from pathlib import Path

from ...cell import Calibration, Capture
from ...control.session import CellConnector, open_session
from ...cutouts.record import RejectedError
from ...errors import InputError
from ...learning.detector import Detector
from ...picking.attempt_log import AttemptLog
from ...picking.source_frames import SourceFrame, list_source_frames, make_output_stem
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import console, track_progress
from ...runtime.rng import derive_rng
from ...runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from ..capture.rack_metadata import make_rack_metadata
from ..model import RackCellModel
from ..operator import get_rack_operator
from ..pattern import RackPattern
from ..settings import TubeSettings
from ..setup import TubeSetup
from .move_planner import TubeMovePlanner
from .rack_reader import RackReader
from .rack_scanner import RackScanner
from .rack_writer import RackStateWriter
from .reference_lookup import load_references
from .sorter import TubeSorter


def read_racks(
    weights: Path,
    source: Path,
    model: RackCellModel,
    setup: TubeSetup,
    output: Destination,
    *,
    settings: TubeSettings | None = None,
    device: str | None = None,
) -> Stage:
    """Write `racks/<scan>.json`, `.csv` and `.jpg` for each scan in `source` that shows a rack.

    Other files are listed in the result as `skipped`. Raises `InputError` if no rack can be read.
    """
    settings = settings or TubeSettings()
    check_output_outside_inputs(output, {"source": source})

    def write_racks(output_directory: OutputDirectory) -> Result:
        reader = load_rack_reader(weights, model, setup, settings=settings, device=device)
        writer = RackStateWriter(output_directory, reader.rack, list(setup.objects.tubes))
        frames = list_source_frames(source, setup.sensor.grey)
        racks = {}
        skipped = []
        for frame in track_progress(frames, "read", len(frames)):
            try:
                capture, calibration = _load_calibrated_capture(frame, setup)
                rack_state = reader.read_capture(capture, calibration)
            except (RejectedError, InputError) as reason:
                skipped.append({"file": str(frame.path), "reason": str(reason)})
                continue
            stem = make_output_stem(frame.path, source)
            racks[stem] = writer.write_state(f"racks/{stem}", rack_state, capture, calibration.T_base_cam)
        if not racks:
            raise InputError(f"No rack could be read. For example, {skipped[0]['file']}: {skipped[0]['reason']}")
        return {"images": len(racks), "racks": racks, "skipped": skipped, **_report_unverified_types(reader, weights)}

    inputs = {
        "weights": compute_fingerprint(weights),
        "source": [source, compute_fingerprint(source)],
        "setup": setup.to_stage_record(),
        "directory": weights.resolve().parent,  # it may supply the appearance reference
        **settings.to_stage_inputs("reading", "verification"),
    }
    return run_stage(output, "read", inputs, write_racks)


def read_live_rack(
    weights: Path,
    connect: CellConnector,
    model: RackCellModel,
    setup: TubeSetup,
    output_directory: OutputDirectory,
    *,
    pattern: RackPattern,
    clearance: float,
    settings: TubeSettings | None = None,
    seed: int = 0,
    device: str | None = None,
) -> Result:
    """Read the rack in a cell, and write `rack.json`, `rack.csv`, `rack.jpg` and the last scan.

    The robot may push the rack, keeping `clearance` in metres. The twin's operator brings the tubes of `pattern`.
    """
    reader = load_rack_reader(weights, model, setup, settings=settings, device=device)
    writer = RackStateWriter(output_directory, reader.rack, list(setup.objects.tubes))
    with open_session(connect, model, setup, output_directory, clearance=clearance, seed=seed) as session:
        joints = session.move_home()
        scanner = RackScanner(session, reader, seed=seed)
        get_rack_operator(session.cell).bring_rack(pattern)
        rack_state = scanner.scan_and_resolve()
        session.store_capture("scan-0000", scanner.last_capture, make_rack_metadata(session, joints, "filled"))
        counts = writer.write_state("rack", rack_state, scanner.last_capture, session.cell.calibration.T_base_cam)
    csv_path = output_directory.path / "rack.csv"
    return {"holes": counts, "rack": str(csv_path), **_report_unverified_types(reader, weights)}


def sort_tubes(
    weights: Path,
    connect: CellConnector,
    model: RackCellModel,
    setup: TubeSetup,
    output_directory: OutputDirectory,
    *,
    pattern: RackPattern,
    clearance: float,
    trials: int | None = None,
    settings: TubeSettings | None = None,
    seed: int = 0,
    device: str | None = None,
) -> Result:
    """Sort one rack into `pattern`, or as many racks as give `trials` attempts. `clearance` is the arms', in metres.

    Writes `attempts.json` and `report.html`, also after an error. Raises `InputError`, before connecting, unless
    `weights` can verify every tube type.
    """
    reader = load_rack_reader(weights, model, setup, settings=settings, device=device)
    _require_references(reader, weights)
    gripping = reader.settings.gripping
    planner = TubeMovePlanner(model, setup, clearance=clearance, rng=derive_rng(seed, "sorting"), settings=gripping)
    with open_session(connect, model, setup, output_directory, clearance=clearance, seed=seed) as session:
        attempt_log = AttemptLog(output_directory, trials, session.cell.observer)
        scanner = RackScanner(session, reader, seed=seed)
        sorter = TubeSorter(
            session, scanner, planner, pattern=pattern, attempt_log=attempt_log, max_pushes=gripping.max_pushes
        )
        try:
            sorter.sort_racks(repeat=trials is not None)
        finally:
            result = attempt_log.write_report(session.cell.rendered)
    return result


def load_rack_reader(
    weights: Path,
    model: RackCellModel,
    setup: TubeSetup,
    *,
    settings: TubeSettings | None = None,
    device: str | None = None,
) -> RackReader:
    """Load the detector and its appearance references. Raises `InputError` if it lacks a class of `setup`."""
    detector = Detector(weights, device=device, multi_label=True)
    references = load_references(weights, detector.metadata.attachments)
    return RackReader(detector, setup, model.get_rack_layout(), references, settings=settings)


def check_weights_for_sorting(
    weights: Path, model: RackCellModel, setup: TubeSetup, *, device: str | None = None
) -> None:
    """Raise the `InputError` that `sort_tubes` would if `weights` cannot detect and verify every tube type."""
    _require_references(load_rack_reader(weights, model, setup, device=device), weights)


def _load_calibrated_capture(frame: SourceFrame, setup: TubeSetup) -> tuple[Capture, Calibration]:
    capture = frame.load()
    if not isinstance(capture, Capture):
        raise RejectedError("it has no depth")
    if not frame.calibration and not setup.measured:
        raise InputError(f"{frame.path} does not say where its camera stood; give calibration=")
    return capture, frame.calibration or setup.calibration


def _require_references(reader: RackReader, weights: Path) -> None:
    """Raise `InputError` unless every tube type can be verified, since an untaught tube could otherwise be moved."""
    if reader.unverified_types:
        raise InputError(f"No tube is moved: {_describe_missing_references(reader, weights)}")


def _report_unverified_types(reader: RackReader, weights: Path) -> Result:
    """Print a warning if some types cannot be verified, and return the entries for the stage's result."""
    if not reader.unverified_types:
        return {}
    console.print(f"Caps are not verified: {_describe_missing_references(reader, weights)}")
    return {"unverified_types": reader.unverified_types}


def _describe_missing_references(reader: RackReader, weights: Path) -> str:
    return (
        f"{weights} holds no appearance reference for {', '.join(reader.unverified_types)}, so an untaught tube could "
        "be read as one. Copy the weights into the directory of the `run` that captured these tubes, or train again "
        "with `inhand run captures=`"
    )
