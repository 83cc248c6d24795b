"""`inhand grasp`."""

from typing import override

from ...errors import InputError
from ...picking.grasp_stage import find_grasps_with_labels, find_grasps_with_model
from ...picking.grasps import GraspSettings
from ...recipes.model_keys import DeviceKey, MinScore, RefineModel
from ...recipes.task import CommandTask
from ...recipes.workcell import Workcell
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Result


class GraspTask(CommandTask):
    weights: UserPath | None = None
    """A model that segments, for `source=`."""
    source: UserPath | None = None
    """An image or a capture, or a directory of them or of saved scans."""
    data: UserPath | None = None
    """Labelled images with masks, from any model or tool, in place of `weights=` and `source=`."""
    grasp: GraspSettings = GraspSettings()
    """How grasps are found in masks."""
    min_score: MinScore = 0.25
    refine: RefineModel = None
    device: DeviceKey = None
    workcell: Workcell

    @override
    def execute(self, workspace: Workspace) -> Result:
        setup = self.workcell.setup
        if self.data and not self.source:
            return summarize_stage("grasp", find_grasps_with_labels(self.data, workspace.directory, self.grasp, setup))
        if self.data or not self.source:
            raise InputError("`grasp` needs one of source=, data=")
        if self.weights is None:
            raise InputError("`grasp` needs weights=, a model that segments, for source=")
        stage = find_grasps_with_model(
            self.weights,
            self.source,
            workspace.directory,
            self.grasp,
            setup,
            min_score=self.min_score,
            device=self.device,
            refine=self.refine,
        )
        return summarize_stage("grasp", stage)
