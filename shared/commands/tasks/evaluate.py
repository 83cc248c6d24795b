"""`inhand eval`."""

from typing import override

from ...learning.evaluate import evaluate_model
from ...recipes.model_keys import DarkenFractions, DatasetPaths, DeviceKey, RefineModel, Weights
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace, summarize_stage
from ...reports.failures import copy_worst_images
from ...runtime.stage_cache import Result


class EvaluateTask(CommandTask):
    weights: Weights
    data: DatasetPaths
    """Labelled images: YOLO, COCO, Pascal VOC, CVAT, labelme or Label Studio. Give it once for each dataset."""
    darken: DarkenFractions = []
    refine: RefineModel = None
    device: DeviceKey = None

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = evaluate_model(
            self.weights, self.data, workspace.directory, device=self.device, darken=self.darken, refine=self.refine
        )
        copy_worst_images(stage.path)
        return summarize_stage("score", stage, weights=str(self.weights))
