"""`inhand export`."""

from typing import override

from ...learning.export import ONNX_FILENAME, export_model
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Result


class ExportTask(CommandTask):
    weights: UserPath
    """A trained model, as a .pt file."""

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = export_model(self.weights, workspace.directory)
        return summarize_stage("export", stage, weights=str(stage.path / ONNX_FILENAME))
