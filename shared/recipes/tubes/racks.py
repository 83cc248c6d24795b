"""Reading and sorting racks: `inhand pick`, and `inhand detect` with a rack."""

from pathlib import Path
from typing import Annotated, override

from pydantic import Field

from ...learning.detector import check_weights_path
from ...planning.settings import PlanSettings
from ...runtime.filesystem import OutputDirectory
from ...runtime.settings import MM, UserPath
from ...runtime.stage_cache import Result
from ...tubes.pattern import RackPattern
from ...tubes.settings import TubeSettings
from ...tubes.sorting.stages import check_weights_for_sorting, read_live_rack, read_racks, sort_tubes
from ...tubes.sorting.target_pattern import make_spaced_pattern, read_pattern
from ..cell_calibration import ensure_calibrated
from ..model_keys import DeviceKey, Weights
from ..picking import PickTask
from ..task import CommandTask
from ..workspace import Workspace, summarize_stage
from .keys import TubeThresholds
from .workcell import TubeWorkcell

PatternFile = Annotated[
    UserPath | None,
    Field(description="A CSV file with the tube type of each hole. By default every other hole is filled."),
]


class SortTubesTask(PickTask):
    title = "With scene=tubes"

    pattern: PatternFile = None
    tubes: TubeThresholds = TubeSettings()
    workcell: TubeWorkcell  # pyright: ignore[reportIncompatibleVariableOverride]

    @override
    def execute(self, workspace: Workspace) -> Result:
        # These come first, so that a bad pattern or weights that cannot sort cost no calibration.
        pattern = _load_pattern(self.pattern, self.workcell)
        check_weights_path(self.weights)
        if self.workcell.setup.measured is None:
            model = self.workcell.build_model()
            check_weights_for_sorting(self.weights, model, self.workcell.tube_setup, device=self.device)
        workcell = ensure_calibrated(self.workcell, workspace, self.plan)
        return sort_tubes(
            self.weights,
            workcell.connect,
            workcell.build_model(),
            workcell.tube_setup,
            OutputDirectory(workspace.directory),
            pattern=pattern,
            clearance=self.plan.clearance_mm * MM,
            trials=self.trials,
            settings=self.tubes,
            seed=workcell.seed,
            device=self.device,
        )


class ReadRacksTask(CommandTask):
    """Reads the rack in each saved scan of `source`, or else the one that stands in the cell."""

    title = "Reading a rack"
    writes_in_place = True

    weights: Weights
    source: UserPath | None = None
    """An image or a capture, or a directory of them or of saved scans."""
    rack: bool = True
    """Read the rack in each scan, hole by hole. `objects=` and `cell=` imply it."""
    pattern: PatternFile = None
    tubes: TubeThresholds = TubeSettings()
    plan: PlanSettings = PlanSettings()
    """Motion planning, of which `plan.clearance_mm` applies here."""
    device: DeviceKey = None
    workcell: TubeWorkcell

    @override
    def execute(self, workspace: Workspace) -> Result:
        if self.source:
            stage = read_racks(
                self.weights,
                self.source,
                self.workcell.build_model(),
                self.workcell.tube_setup,
                workspace.directory,
                settings=self.tubes,
                device=self.device,
            )
            return summarize_stage("detect", stage)
        pattern = _load_pattern(self.pattern, self.workcell)
        check_weights_path(self.weights)
        workcell = ensure_calibrated(self.workcell, workspace, self.plan)
        return read_live_rack(
            self.weights,
            workcell.connect,
            workcell.build_model(),
            workcell.tube_setup,
            OutputDirectory(workspace.directory),
            pattern=pattern,
            clearance=self.plan.clearance_mm * MM,
            settings=self.tubes,
            seed=workcell.seed,
            device=self.device,
        )


def _load_pattern(path: Path | None, workcell: TubeWorkcell) -> RackPattern:
    type_names = list(workcell.tube_setup.objects.tubes)
    holes = workcell.build_model().get_rack_layout().holes[:, :2]
    return read_pattern(path, holes, type_names) if path else make_spaced_pattern(holes, type_names)
