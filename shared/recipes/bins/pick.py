"""`inhand pick scene=bin`."""

from typing import override

from ...bins.settings import BinSettings, DeliverySettings
from ...bins.stage import clear_bins
from ...learning.detector import Detector
from ...picking.grasps import GraspSettings
from ...runtime.filesystem import OutputDirectory
from ...runtime.settings import MM
from ...runtime.stage_cache import Result
from ..cell_calibration import ensure_calibrated
from ..model_keys import MinScore
from ..picking import PickTask
from ..workspace import Workspace


class ClearBinsTask(PickTask):
    title = "With scene=bin"

    min_score: MinScore = 0.5  # a wrong pick costs more than a wrong box
    grasp: GraspSettings = GraspSettings()
    """How grasps are found in masks."""
    deliver: DeliverySettings = DeliverySettings()
    """Where parts are released."""
    bins: BinSettings = BinSettings()
    """Thresholds of bin picking."""

    @override
    def execute(self, workspace: Workspace) -> Result:
        detector = Detector(self.weights, device=self.device)  # first, so that bad weights cost no calibration
        workcell = ensure_calibrated(self.workcell, workspace, self.plan)
        return clear_bins(
            detector,
            workcell.connect,
            workcell.build_model(),
            workcell.setup,
            OutputDirectory(workspace.directory),
            clearance=self.plan.clearance_mm * MM,
            settings=self.bins,
            grasp_settings=self.grasp,
            delivery=self.deliver,
            min_score=self.min_score,
            trials=self.trials,
            seed=workcell.seed,
        )
