"""`inhand calibrate`."""

from typing import override

from ...calibration.from_images import BoardImageSettings, calibrate_images
from ...calibration.from_points import PointPairSettings, calibrate_points
from ...calibration.results import CalibrateSettings
from ...cell.board import render_board_pdf
from ...errors import InputError
from ...planning.settings import PlanSettings
from ...recipes.cell_calibration import run_calibration_stages
from ...recipes.task import CommandTask
from ...recipes.workcell import Workcell
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import console
from ...runtime.stage_cache import Result


class CalibrateTask(CommandTask):
    calibrate: CalibrateSettings = CalibrateSettings()
    """How many views to take, and the error to accept."""
    board: BoardImageSettings | None = None
    """Saved images of a chessboard, in place of the cell."""
    points: PointPairSettings | None = None
    """Pairs of points in the camera's and the robot's frame, in place of the cell."""
    plan: PlanSettings = PlanSettings()
    """Motion planning, of which `plan.clearance_mm` applies here."""
    workcell: Workcell

    @override
    def execute(self, workspace: Workspace) -> Result:
        directory = workspace.directory
        if self.points and self.board:
            raise InputError("Give the keys of points or of board, not both")
        if self.points:
            return summarize_stage("calibrate", calibrate_points(self.points, directory, self.calibrate))
        if self.board:
            return summarize_stage("calibrate", calibrate_images(self.board, directory, self.calibrate))
        workcell = self.workcell.with_calibration(None)  # it starts from the nominal cell, whatever a file names
        workcell.check_not_stale(directory)
        console.print(f"The board to print: {OutputDirectory(directory).write_file('board.pdf', render_board_pdf())}")
        stages = run_calibration_stages(workcell, workspace, directory, self.plan, self.calibrate)
        return {**stages["calibrate"].result, "seconds": workspace.summarize_stages(stages)["seconds"]}
