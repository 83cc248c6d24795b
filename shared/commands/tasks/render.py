"""`inhand render`."""

from typing import override

from ...datasets.preview import PREVIEW_FILE
from ...recipes.rendering import Rendering
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.stage_cache import Result


class RenderTask(CommandTask):
    rendering: Rendering

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = self.rendering.render_dataset(workspace.directory)
        return summarize_stage("render", stage, preview=str(stage.path / PREVIEW_FILE))
