"""The marker recipe: film, label, paste, train and score."""

from typing import override

from ..cutouts.contact_sheet import build_sheet_context
from ..cutouts.sources.marker import CUTOUTS_DIRECTORY
from ..runtime.stage_cache import Stage, StageCache
from ..runtime.targets import Target, bind_target
from .marker_labelling import MarkerLabelling
from .pasting import IMAGE_KEYS, SHEET_CUTOUTS_PER_CLASS, OptionalPasting
from .recipe import Recipe, RecipeOutput
from .workspace import Workspace


class _MarkerPasting(OptionalPasting):
    shorthands = tuple(f"synth.{key}" for key in IMAGE_KEYS if key != "task")  # `task` is the marker's


class MarkerRecipe(Recipe):
    """Trains on the labelled frames, and on their cut-outs pasted onto other backgrounds."""

    labelling: MarkerLabelling
    pasting: _MarkerPasting

    @override
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        training = self.training
        cache = workspace.cache
        synth = self.pasting.get_settings(task=self.labelling.marker.task) if self.pasting.synth.images else None
        training.check_test_classes(self.labelling.marker.class_names)
        training.check_inputs([synth] if synth else [])
        self.reserve_outputs(workspace)
        stages = workspace.load_kept_stages("film", "marker") or self.labelling.run_stages(workspace, cache)
        labelled = stages["marker"]
        training_sets = {"marker": labelled}
        if synth:
            training_sets["synth"] = self.pasting.paste(labelled.path / CUTOUTS_DIRECTORY, cache, synth)
        stages |= training_sets
        stages["train"] = trained = training.train(training_sets.values(), cache)

        booth_scenes = self.labelling.workcell.cell.booth_scenes
        if "film" in stages and booth_scenes and not training.test:
            stages |= self._score_in_twin(booth_scenes, trained, cache)
            scored_on = f"{training.test_frames} frames on new backgrounds, rendered by the twin, not real images"
        else:
            stages["score"] = training.evaluate(trained, training.test or labelled.path, cache)
            scored_on = stages["score"].result["scored_on"]
            if not training.test:
                scored_on += ", against the marker's own masks"
        skipped = labelled.result["skipped"]
        sheet = build_sheet_context(labelled.path / CUTOUTS_DIRECTORY, skipped, SHEET_CUTOUTS_PER_CLASS)
        return RecipeOutput(stages, list(training_sets), scored_on, report_sections={"sheet": sheet})

    def _score_in_twin(self, booth_scenes: Target, trained: Stage, cache: StageCache) -> dict[str, Stage]:
        """Score on rendered scenes of the object with its paint, and without."""
        training = self.training
        render_scenes = bind_target(booth_scenes)
        class_name = self.labelling.marker.paint_classes[0]
        painted = render_scenes(cache, class_name, training.test_frames, training.seed, True)
        unpainted = render_scenes(cache, class_name, training.test_frames, training.seed, False)
        return {
            "scenes": painted,
            "scenes unpainted": unpainted,
            "score unpainted": training.evaluate(trained, unpainted.path, cache, is_primary=False),
            "score": training.evaluate(trained, painted.path, cache),
        }
