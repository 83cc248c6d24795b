"""`inhand train`."""

from typing import override

from ...learning.backend import WEIGHTS_FILENAME
from ...learning.settings import ModelSettings
from ...learning.train import train_model
from ...recipes.model_keys import DatasetPaths
from ...recipes.task import CommandTask, Seed
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.stage_cache import Result


class TrainTask(CommandTask):
    shorthands = ("model.task", "model.epochs", "model.device")

    data: DatasetPaths
    """Labelled images: YOLO, COCO, Pascal VOC, CVAT, labelme or Label Studio. Give it once for each dataset."""
    model: ModelSettings
    """The network and its training schedule. It also takes any ultralytics .pt or layout .yaml."""
    seed: Seed = 0

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = train_model(self.data, workspace.directory, self.model, seed=self.seed)
        image_count = sum(stage.result["images"].values())
        return summarize_stage("train", stage, images=image_count, weights=str(stage.path / WEIGHTS_FILENAME))
