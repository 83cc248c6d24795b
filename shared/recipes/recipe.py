"""The base class of the recipes of `inhand run`."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..learning.backend import WEIGHTS_FILENAME
from ..learning.evaluate import PREDICTIONS_FILENAME, TRUTH_FILENAME
from ..reports.failures import copy_worst_images
from ..reports.report import write_report
from ..runtime.filesystem import SUMMARY_FILE, OutputDirectory
from ..runtime.replacement import commit_pending, get_final_path, get_pending_directory
from ..runtime.stage_cache import Result, Stage
from .task import CommandTask, ExperimentChoice
from .training import Training
from .workspace import Workspace

_SCORE_KEYS = (
    *("map50", "map50_95", "mask_map50", "mask_map50_95", "iou", "darkened"),
    *("unlearned_classes", "matched_classes", "max_detections"),
)


@dataclass(frozen=True)
class RecipeOutput:
    """What a recipe made.

    `stages` has `train`, usually `score`, and `score KIND` for further scores on scenes of that kind. `training_sets`
    names the stages that are training data, and `scored_on` describes the test images.
    """

    stages: dict[str, Stage]
    training_sets: list[str]
    scored_on: str
    summary_fields: Result = field(default_factory=dict)
    report_sections: dict[str, Any] = field(default_factory=dict)


class Recipe(CommandTask):
    """Makes training images, trains and scores. A subclass adds its keys as fields, and implements `run_stages`."""

    writes_summary = True
    published_files: ClassVar[dict[str, str]] = {
        WEIGHTS_FILENAME: "train",
        TRUTH_FILENAME: "score",
        PREDICTIONS_FILENAME: "score",
    }
    """The files that are copied into the run's directory, each with the name of its stage."""

    recipe: Any = None
    """The pipeline. `photos=`, `meshes=`, `frames=`, `scene=bin` and their like select theirs."""
    experiment: ExperimentChoice = None
    scene: Any = None
    """What the cell works on: racks of tubes, or a bin of parts under a UR10e and a colour camera."""
    training: Training

    @property
    def is_repeatable(self) -> bool:
        return True

    @abstractmethod
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        """Check the inputs, call `reserve_outputs`, and run every stage into `workspace.cache`."""

    def reserve_outputs(self, workspace: Workspace) -> None:
        """Mark the directory as a run's. Raises `InputError` if a user's file has the name of an output."""
        OutputDirectory(workspace.directory).reserve_files([*self.published_files, "report.html", SUMMARY_FILE])

    def execute(self, workspace: Workspace) -> Result:
        """Run the stages. The weights, scores, report and summary then replace any earlier ones together."""
        output = self.run_stages(workspace)
        pending = OutputDirectory(get_pending_directory(workspace.directory, "run"))
        pending.delete_all_files()
        for file_name, stage_name in self.published_files.items():
            if stage_name in output.stages:
                pending.write_file(file_name, (output.stages[stage_name].path / file_name).read_bytes())
        summary = _summarize_run(output, workspace)
        report = write_report(pending, output.stages, output.training_sets, summary, output.report_sections)
        summary["report"] = str(get_final_path(report))
        pending.write_json(SUMMARY_FILE, summary)
        commit_pending(pending.path, workspace.directory)
        if "score" in output.stages:
            copy_worst_images(workspace.directory)
        return summary


def _summarize_run(output: RecipeOutput, workspace: Workspace) -> Result:
    stages = output.stages
    scores = _get_scores(stages["score"]) if "score" in stages else {}
    scores_by_kind = {
        name.removeprefix("score "): _get_scores(stage) for name, stage in stages.items() if name.startswith("score ")
    }
    if scores_by_kind:
        scores["rendered"] = scores_by_kind
    unique_skipped = {
        (entry["file"], entry.get("arm"), entry["reason"]): entry
        for stage in stages.values()
        for entry in stage.result.get("skipped", [])
    }
    return {
        **output.summary_fields,
        "images": sum(stages[name].result["images"] for name in output.training_sets),
        "skipped": list(unique_skipped.values()),
        **workspace.summarize_stages(stages),
        **scores,
        "scored_on": output.scored_on,
        "weights": str(workspace.directory / WEIGHTS_FILENAME),
    }


def _get_scores(score_stage: Stage) -> Result:
    """The figures of a score that a run's summary repeats."""
    scores = {key: score_stage.result[key] for key in _SCORE_KEYS if key in score_stage.result}
    if ap50 := {name: entry["ap50"] for name, entry in score_stage.result["classes"].items() if "ap50" in entry}:
        scores["ap50"] = ap50
    return scores
