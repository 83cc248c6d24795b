"""The photos recipe: cut, paste, train and score."""

from typing import override

from ..cutouts.contact_sheet import build_sheet_context
from ..errors import InputError
from ..runtime.settings import UserPath
from ..runtime.stage_cache import check_output_outside_inputs
from ..synthesis.provenance import trace_cutouts
from .pasting import SHEET_CUTOUTS_PER_CLASS, Pasting
from .recipe import Recipe, RecipeOutput
from .sources.source import CutoutSource
from .workspace import Workspace


class PhotosRecipe(Recipe):
    """Pastes the cut-outs of any source onto backgrounds."""

    title = CutoutSource.title

    input: CutoutSource | None = None
    cutouts: UserPath | None = None
    """Finished cut-outs: a directory of CLASS/NAME.png with transparency."""
    pasting: Pasting

    @override
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        training = self.training
        self._check_inputs(workspace)
        self.reserve_outputs(workspace)
        stages = workspace.load_kept_stages("cut") if self.input else {}
        if self.input and not stages:
            stages["cut"] = self.input.cut_objects(workspace.cache, device=training.model.device)
        cutout_directory = self.cutouts or stages["cut"].path
        if self.input and training.test:  # downloads and re-encoded copies are only known now
            training.check_test_not_leaked({"the cut-outs": trace_cutouts(cutout_directory)})
        stages["synth"] = self.pasting.paste(cutout_directory, workspace.cache)
        training.check_test_classes(stages["synth"].result["labels"])
        stages["train"] = training.train([stages["synth"]], workspace.cache)
        stages["score"] = training.evaluate(stages["train"], training.test or stages["synth"].path, workspace.cache)

        score = stages["score"].result
        scored_on = score["scored_on"]
        if not training.test:
            scored_on = f"{score['images']} pasted images, not real scenes, where it will score lower; see test="
        skipped = stages["cut"].result["skipped"] if self.input else []
        sheet = build_sheet_context(cutout_directory, skipped, SHEET_CUTOUTS_PER_CLASS)
        return RecipeOutput(stages, ["synth"], scored_on, report_sections={"sheet": sheet})

    def _check_inputs(self, workspace: Workspace) -> None:
        synth = self.pasting.synth
        if bool(self.input) == bool(self.cutouts):
            raise InputError("Give one of photos=, labelled=, query=, urls=, cutouts=, or saved scans as captures=")
        if synth.onto != "background":
            raise InputError(f"Photos show no {synth.onto} to paste onto; use synth=photo, industrial or parcel")
        if self.input:
            self.input.check_unattended()
        image_directories = {"backgrounds": synth.backgrounds, "distractors": synth.distractors}
        check_output_outside_inputs(workspace.cache, image_directories)
        if self.training.test and self.input:
            contents = self.input.inspect_contents()
            if contents.class_names is not None:
                self.training.check_test_classes(contents.class_names)
            self.training.check_test_not_leaked(contents.image_ids)
        if self.training.test and self.cutouts:
            self.training.check_test_not_leaked({f"cutouts={self.cutouts}": trace_cutouts(self.cutouts)})
        self.training.check_inputs([synth])
