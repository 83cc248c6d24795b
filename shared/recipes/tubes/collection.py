"""Planning views of tubes and capturing them: `inhand plan`, `inhand collect`, and the first stages of a run."""

from pathlib import Path
from typing import Self, override

from ...errors import InputError
from ...planning.plan import ViewPlan, plan_views
from ...planning.settings import PlanSettings
from ...runtime.filesystem import SUMMARY_FILE, read_json
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Result, Stage
from ...tubes.capture.collect import collect_captures
from ...tubes.capture.filled_racks import scan_filled_racks
from ...tubes.capture.held_tubes import make_held_tubes
from ...tubes.capture.settings import CollectSettings
from ...tubes.cutouts.from_captures import BackgroundCutter
from ...tubes.model import RackCellModel
from ..task import CommandTask, Component, ExperimentChoice, ExplicitKeys
from ..workspace import Workspace, summarize_stage
from .object_source import is_default_preset, resolve_extended_objects
from .workcell import TubeWorkcell


class ViewPlanning(Component):
    """Plans the poses in which the robot shows the tubes."""

    title = "Planning and collection"

    plan: PlanSettings = PlanSettings()
    """The observation poses, and the route through them."""
    workcell: TubeWorkcell

    def plan_views(self, model: RackCellModel, output: Destination) -> Stage:
        setup = self.workcell.tube_setup
        return plan_views(model, setup, make_held_tubes(setup), output, self.plan, seed=self.workcell.seed)


class TubeCollection(ViewPlanning):
    """Captures the tubes in the hands, and the rack."""

    shorthands = ("cell.acceptance",)

    collect: CollectSettings = CollectSettings()
    """The scans of the rack, and the detection of slipped tubes."""
    extend: UserPath | None = None
    """An earlier run or collection to add tube types to. Its captures and weights are reused."""
    explicit_keys: ExplicitKeys = []

    @property
    def has_chosen_objects(self) -> bool:
        """Whether the user asked for these objects. Otherwise a recording's own apply."""
        return "objects" in self.explicit_keys or not is_default_preset(self.workcell.tube_setup.objects)

    def find_earlier_captures(self, output_directory: Path) -> Path | None:
        """The capture directory of `extend`. Raises `InputError` if it has none, or is `output_directory` itself."""
        if self.extend is None:
            return None
        if self.extend == output_directory:
            raise InputError(f"extend={self.extend} would replace the run that it builds on; give another out=")
        if not (self.extend / SUMMARY_FILE).is_file():
            raise InputError(f"extend={self.extend} holds no finished `run` or `collect`; check the path")
        return (self.extend / read_json(self.extend / SUMMARY_FILE).get("stages", {}).get("collect", ".")).resolve()

    def with_recorded_objects(self, capture_directory: Path | None, *, needs_max_covered: bool = False) -> Self:
        """This collection with the objects of the captures that it extends, unless the user chose others."""
        if capture_directory is None or self.has_chosen_objects:
            return self
        default = self.workcell.tube_setup.objects
        recorded = resolve_extended_objects(default, capture_directory, needs_max_covered=needs_max_covered)
        return self.replace(workcell=self.workcell.replace(objects=recorded.values)) if recorded else self

    def run_stages(
        self,
        model: RackCellModel,
        workspace: Workspace,
        output: Destination,
        background_cutter: BackgroundCutter | None = None,
    ) -> dict[str, Stage]:
        """Run every stage that needs the operator. The devices are connected only if a capture is missing."""
        workcell = self.workcell
        stages = {"plan": self.plan_views(model, workspace.cache)}
        plan = ViewPlan.load(stages["plan"].path)
        stages["collect"] = collect_captures(
            workcell.connect,
            model,
            workcell.tube_setup,
            plan,
            output,
            self.collect,
            seed=workcell.seed,
            devices=workcell.device_identity,
            earlier_directory=self.find_earlier_captures(workspace.directory),
            on_class_captured=background_cutter,
        )
        if workcell.cell.acceptance:
            stages["filled"] = scan_filled_racks(
                workcell.connect,
                model,
                workcell.tube_setup,
                workspace.cache,
                clearance=plan.clearance,
                rack_count=workcell.cell.acceptance,
                seed=workcell.seed,
                devices=workcell.device_identity,
            )
        return stages


class PlanTask(CommandTask):
    experiment: ExperimentChoice = None
    planning: ViewPlanning

    @override
    def execute(self, workspace: Workspace) -> Result:
        model = self.planning.workcell.build_model()
        return summarize_stage("plan", self.planning.plan_views(model, workspace.directory))


class CollectTask(CommandTask):
    experiment: ExperimentChoice = None
    collection: TubeCollection

    @override
    def execute(self, workspace: Workspace) -> Result:
        self.collection.workcell.check_ready(workspace.directory)
        collection = self.collection.with_recorded_objects(self.collection.find_earlier_captures(workspace.directory))
        stages = collection.run_stages(collection.workcell.build_model(), workspace, workspace.directory)
        return {**stages["collect"].result, **workspace.summarize_stages(stages)}
