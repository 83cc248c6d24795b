"""`inhand detect`."""

from collections.abc import Mapping
from typing import Any, override

from ...errors import InputError
from ...learning.detect import detect_files
from ...recipes.model_keys import DeviceKey, MinScore, RefineModel, Weights
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace, summarize_stage
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Result
from ...runtime.targets import Target


class DetectTask(CommandTask):
    writes_in_place = True

    weights: Weights
    source: UserPath
    """An image or a capture, or a directory of them or of saved scans."""
    min_score: MinScore = 0.25
    refine: RefineModel = None
    rack: bool = False
    """Read the rack in each scan, hole by hole. `objects=` and `cell=` imply it."""
    device: DeviceKey = None

    @classmethod
    @override
    def select_target(cls, config: Mapping[str, Any], explicit_values: Mapping[str, Any]) -> Target:
        """With a rack or a cell, the scene's own task does the work."""
        if "source" not in explicit_values and "cell" not in explicit_values:
            raise InputError("`detect` needs one of source=, cell=")
        is_rack_implied = "objects" in explicit_values or "cell" in explicit_values
        if str(explicit_values.get("rack", is_rack_implied)).lower() in ("false", "0", "no"):
            return config["command"]
        if "detect" not in config["scene"]:
            raise InputError("Reading a rack needs scene=tubes; for detections alone, give only source=")
        return config["scene"]["detect"]

    @override
    def execute(self, workspace: Workspace) -> Result:
        stage = detect_files(
            self.weights,
            self.source,
            workspace.directory,
            min_score=self.min_score,
            device=self.device,
            refine=self.refine,
        )
        return summarize_stage("detect", stage)
