"""`inhand synth`."""

from typing import override

from ...datasets.preview import PREVIEW_FILE
from ...recipes.pasting import Pasting
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Result


class SynthTask(CommandTask):
    cutouts: UserPath
    """A directory of CLASS/NAME.png with transparency."""
    pasting: Pasting

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = self.pasting.paste(self.cutouts, workspace.directory)
        return summarize_stage("synth", stage, preview=str(stage.path / PREVIEW_FILE))
