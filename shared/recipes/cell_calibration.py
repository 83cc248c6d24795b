"""Calibrating a cell from a board that its arms show."""

from ..calibration.from_cell import calibrate_cell
from ..calibration.results import CalibrateSettings
from ..collection.board import capture_board_views
from ..planning.settings import PlanSettings
from ..runtime.settings import MM
from ..runtime.stage_cache import Destination, Stage
from .workcell import Workcell
from .workspace import Workspace


def run_calibration_stages(
    workcell: Workcell, workspace: Workspace, output: Destination, plan: PlanSettings, settings: CalibrateSettings
) -> dict[str, Stage]:
    """Capture the `board` stage into the cache, and fit the `calibrate` stage into `output`."""
    model = workcell.build_model()
    board = capture_board_views(
        workcell.connect,
        model,
        workcell.setup,
        workspace.cache,
        clearance=plan.clearance_mm * MM,
        view_count=settings.views,
        seed=workcell.seed,
        devices=workcell.device_identity,
    )
    return {"board": board, "calibrate": calibrate_cell(board.path, model.chains, workcell.setup, output, settings)}


def ensure_calibrated[W: Workcell](workcell: W, workspace: Workspace, plan: PlanSettings) -> W:
    """`workcell` ready to pick. Fingers pass within 2 mm of objects, so an uncalibrated twin is calibrated first."""
    workcell.check_ready(workspace.directory)
    if workcell.setup.measured is not None:
        return workcell
    stages = run_calibration_stages(workcell, workspace, workspace.cache, plan, CalibrateSettings())
    return workcell.with_calibration(stages["calibrate"].path)
