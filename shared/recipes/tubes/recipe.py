"""The tubes recipe: plan, collect, cut, paste, train and score."""

import shutil
from contextlib import suppress
from typing import override

from ...cutouts.review import get_review_directory
from ...errors import InputError
from ...learning.backend import WEIGHTS_FILENAME
from ...reports.collection import build_collection_sections
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Stage, StageCache
from ...tubes.capture.reuse import find_reusable_captures
from ...tubes.cutouts.from_captures import BackgroundCutter, apply_reviewed_boxes, cut_captures
from ...tubes.objects import Labware
from ...tubes.settings import CutSettings, TubeSettings
from ...tubes.sorting.acceptance import HOLES_FILE, run_acceptance_test
from ..recipe import Recipe, RecipeOutput
from ..training import Training
from ..workspace import Workspace
from .collection import TubeCollection
from .keys import TubeThresholds
from .object_source import resolve_replayed_objects
from .replay import load_recorded_stages
from .training_sets import TubeTrainingSets, render_racks
from .workcell import TubeWorkcell

EXTEND_EPOCH_FRACTION = 0.5  # only the new type is still to be learned


class TubesRecipe(Recipe):
    """The method of the in-hand paper."""

    title = "Cutting captures"
    published_files = Recipe.published_files | {HOLES_FILE: "acceptance"}

    collection: TubeCollection
    captures: UserPath | None = None
    """An earlier run, what `collect` wrote, or saved scans: depth images, PLY or PCD."""
    cut: CutSettings = CutSettings()
    """How objects are cut out."""
    tubes: TubeThresholds = TubeSettings()
    training_sets: TubeTrainingSets

    @override
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        cache = workspace.cache
        recorded = self._load_recorded_stages(workspace)
        collection, objects = self._resolve_objects(recorded, workspace)
        workcell = collection.workcell
        if recorded:
            class_names = recorded["collect"].result["classes"]
            rack_count = recorded["collect"].result["racks"]
        else:
            workcell.check_ready(workspace.directory)
            class_names = list(objects.tubes)
            rack_count = collection.collect.racks
        training = self._configure_training(objects)
        pasted_sets = self.training_sets.plan_pasted_sets(objects, class_names)

        # A mistake that a late stage would find costs no robot time if it is found here.
        self.training_sets.check_feasible(pasted_sets, class_names, rack_count, workcell.cell.scenes is not None)
        self.cut.check_class_names(class_names)
        if workcell.cell.devices and (earlier_captures := collection.find_earlier_captures(workspace.directory)):
            find_reusable_captures(earlier_captures, workcell.tube_setup, workcell.device_identity)
        training.check_test_classes(class_names)
        training.check_inputs(pasted_sets.values())
        model = workcell.build_model()
        self.reserve_outputs(workspace)
        self._inherit_review(cache)

        stages = {}
        if self.training_sets.needs_captures:
            cutter = BackgroundCutter(apply_reviewed_boxes(self.cut, cache, class_names), tube_settings=self.tubes)
            stages |= recorded or collection.run_stages(model, workspace, cache, cutter)
            stages["cut"] = cut_captures(
                stages["collect"].path, cache, self.cut, tube_settings=self.tubes, background_cutter=cutter
            )
        training_sets = self.training_sets.run_stages(pasted_sets, stages, workcell, cache)
        stages |= training_sets
        stages["train"] = training.train(training_sets.values(), cache)
        scored_on = self._add_score_stages(stages, workcell, cache)

        fields = {
            key: value
            for name in ("collect", "acceptance")
            if name in stages
            for key, value in stages[name].result.items()
        }
        sections = build_collection_sections(model, workcell.tube_setup, stages) if "collect" in stages else {}
        if "acceptance" in stages:
            sections["acceptance_path"] = stages["acceptance"].path / HOLES_FILE
        return RecipeOutput(stages, list(training_sets), scored_on, fields, sections)

    def _load_recorded_stages(self, workspace: Workspace) -> dict[str, Stage]:
        """The stages that replace the cell: those of `captures`, or of the run that is rerun."""
        if not self.captures:
            return workspace.load_kept_stages("plan", "collect", "filled")
        stages = load_recorded_stages(self.captures)
        if self.collection.workcell.cell.devices or self.collection.extend:
            raise InputError("captures= replaces a cell's devices; use cell=replay, and no extend=")
        return stages

    def _resolve_objects(self, recorded: dict[str, Stage], workspace: Workspace) -> tuple[TubeCollection, Labware]:
        """The collection and the tube types, which come from the captures unless the user chose others."""
        collection = self.collection
        needs_max_covered = self.training_sets.needs_max_covered
        if self.captures:
            return collection, resolve_replayed_objects(
                collection.workcell.tube_setup.objects,
                recorded["collect"].path,
                is_chosen=collection.has_chosen_objects,
                needs_max_covered=needs_max_covered,
            )
        if collection.extend:
            directory = recorded["collect"].path if recorded else collection.find_earlier_captures(workspace.directory)
            collection = collection.with_recorded_objects(directory, needs_max_covered=needs_max_covered)
        return collection, collection.workcell.tube_setup.objects

    def _configure_training(self, objects: Labware) -> Training:
        """Merge the types that share a cap, and start from the weights of an extended run."""
        model = self.training.model
        # Every type is listed, so that these objects override those that the cut-outs record.
        merge = {name: objects.shared_cap_classes.get(name, name) for name in objects.tubes}
        model = model.replace(merge=merge | model.merge)
        if self.collection.extend and (weights := self.collection.extend / WEIGHTS_FILENAME).is_file():
            model = model.replace(source=str(weights))
            if "epochs" not in model.model_fields_set:
                model = model.replace(epochs=round(EXTEND_EPOCH_FRACTION * model.epochs))
        return self.training.replace(model=model)

    def _inherit_review(self, cache: StageCache) -> None:
        """An extended run passes on its captures, and with them the decisions that were made about them."""
        if self.collection.extend and (earlier_review := get_review_directory(self.collection.extend)).is_dir():
            with suppress(FileExistsError):  # this run has its own
                shutil.copytree(earlier_review, get_review_directory(cache), symlinks=True)

    def _add_score_stages(self, stages: dict[str, Stage], workcell: TubeWorkcell, cache: StageCache) -> str:
        """Add the test scenes and the scores to `stages`, and return what the scores were measured on."""
        training = self.training
        descriptions = []
        if training.test:
            stages["score"] = training.evaluate(stages["train"], training.test, cache)
            descriptions.append(stages["score"].result["scored_on"])
        elif workcell.cell.scenes:
            stages["scenes"] = render_racks(workcell, {"test": training.test_frames}, cache)
            stages["score"] = training.evaluate(stages["train"], stages["scenes"].path, cache)
            descriptions.append(
                f"{training.test_frames} whole frames of filled racks rendered by the twin, not real images"
            )
        if "filled" in stages:
            weights = stages["train"].path / WEIGHTS_FILENAME
            stages["acceptance"] = run_acceptance_test(
                weights, stages["filled"].path, cache, settings=self.tubes, device=training.model.device
            )
            descriptions.append(stages["acceptance"].result["scored_on"])
        return ", and on ".join(descriptions) or (
            "nothing: the model was not scored on real scenes; see acceptance= and test="
        )
