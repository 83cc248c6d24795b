"""The bin recipe: the photos recipe, tuned for picking."""

from dataclasses import replace
from typing import override

from ...errors import InputError
from ...runtime.targets import bind_target
from ..photos import PhotosRecipe
from ..recipe import RecipeOutput
from ..sources.photos import PhotoSource
from ..workcell import Workcell
from ..workspace import Workspace


class BinRecipe(PhotosRecipe):
    """Without a source, it photographs the twin's parts and is scored on the twin's bins."""

    workcell: Workcell
    cut: dict[str, object] = {}
    """How objects are cut out."""

    @override
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        if self.input or self.cutouts:
            return super().run_stages(workspace)
        workcell = self.workcell
        training = self.training
        if not workcell.scene.photos or workcell.cell.live:
            raise InputError("recipe=bin needs photos= of your parts, or scene=bin in the twin")
        photos = bind_target(workcell.scene.photos)(workspace.cache, workcell.setup, workcell.seed)
        render_bins = bind_target(workcell.scene.scenes)
        test = training.test or render_bins(workspace.cache, workcell.setup, training.test_frames, workcell.seed).path
        backgrounds = self.pasting.synth.backgrounds or photos.path / photos.result["backgrounds"]
        recipe = self.replace(
            input=PhotoSource.from_config({"photos": photos.path / photos.result["photos"], "cut": self.cut}),
            pasting=self.pasting.replace(synth=self.pasting.synth.replace(backgrounds=backgrounds)),
            training=training.replace(test=test),
        )
        output = recipe.run_stages(workspace)
        if training.test:
            return output
        return replace(output, scored_on=f"{training.test_frames} bins rendered by the twin, not real images")
