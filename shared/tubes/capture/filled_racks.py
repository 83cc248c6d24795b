"""The `filled` stage: scans of racks that the operator fills to known patterns, for testing a detector on real data."""

from typing import Any

from ...control.session import CellConnector, open_session
from ...cutouts.record import RejectedError
from ...errors import CellError
from ...html.templates import render_page
from ...runtime.filesystem import OutputDirectory
from ...runtime.rng import derive_rng
from ...runtime.settings import MM
from ...runtime.stage_cache import Destination, Result, Stage, run_stage
from ..filled_rack_survey import survey_filled_rack
from ..model import RackCellModel
from ..operator import get_rack_operator
from ..pattern import RackPattern
from ..setup import TubeSetup
from .rack_metadata import make_rack_metadata


def scan_filled_racks(
    connect: CellConnector,
    model: RackCellModel,
    setup: TubeSetup,
    output: Destination,
    *,
    clearance: float,
    rack_count: int,
    seed: int,
    devices: Any,
) -> Stage:
    """Write `patterns.html` with `rack_count` random patterns, and store a scan of the rack filled to each.

    `clearance` is the collision margin in metres. `devices` identifies the cell in the stage record. Raises `CellError`
    if a scan does not match its pattern.
    """

    def build(directory: OutputDirectory) -> Result:
        holes = model.get_rack_layout().holes[:, :2]
        lengths = {name: tube.length_mm * MM for name, tube in setup.objects.tubes.items()}
        stems = [f"_filled-{index:04d}" for index in range(rack_count)]
        patterns = [
            RackPattern.sample_random(holes, list(lengths), derive_rng(seed, "pattern", stem)) for stem in stems
        ]
        sheet = directory.write_file("patterns.html", render_page("patterns.html.j2", patterns=patterns))
        with open_session(connect, model, setup, directory, clearance=clearance, seed=seed) as session:
            operator = get_rack_operator(session.cell)
            joints = session.move_home()
            for index in session.find_missing_indices(stems):
                operator.fill_rack(patterns[index], sheet)
                capture = session.capture_scan()
                metadata = make_rack_metadata(
                    session, joints, "filled", rack_holes=holes.tolist(), pattern=patterns[index].names, lengths=lengths
                )
                try:
                    survey_filled_rack(capture, metadata)
                except RejectedError as reason:
                    raise CellError(
                        f"Rack {index + 1} cannot be used: {reason}. Run the same command, or add acceptance=0"
                    ) from None
                session.store_capture(stems[index], capture, metadata)
            operator.clear_table()
        return {"racks": rack_count}

    inputs = {"setup": setup.to_stage_record(), "devices": devices, "racks": rack_count, "seed": seed}
    return run_stage(output, "filled", inputs, build)
