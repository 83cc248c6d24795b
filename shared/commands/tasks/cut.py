"""`inhand cut`."""

from typing import override

from ...errors import InputError
from ...recipes.model_keys import DeviceKey
from ...recipes.sources.source import CutoutSource
from ...recipes.task import CommandTask, Seed
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.stage_cache import Result


class CutTask(CommandTask):
    input: CutoutSource | None = None
    device: DeviceKey = None
    seed: Seed = 0

    @property
    @override
    def is_repeatable(self) -> bool:
        return self.input is not None and self.input.is_repeatable

    @override
    def execute(self, workspace: Workspace) -> Result:
        if self.input is None:
            raise InputError("`cut` needs one of captures=, photos=, labelled=, meshes=, query=, urls=")
        return summarize_stage("cut", self.input.cut_objects(workspace.directory, device=self.device))
