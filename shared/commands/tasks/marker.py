"""`inhand marker`."""

from typing import override

from ...errors import InputError
from ...recipes.marker_labelling import MarkerLabelling
from ...recipes.task import CommandTask, ExplicitKeys
from ...recipes.workspace import Workspace
from ...runtime.stage_cache import Result


class MarkerTask(CommandTask):
    labelling: MarkerLabelling
    explicit_keys: ExplicitKeys = []

    @override
    def execute(self, workspace: Workspace) -> Result:
        if bool(self.labelling.frames) == ("cell" in self.explicit_keys):
            raise InputError("`marker` needs one of frames=, cell=")
        stages = self.labelling.run_stages(workspace, workspace.directory)
        return {**stages["marker"].result, **workspace.summarize_stages(stages)}
