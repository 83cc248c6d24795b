"""The meshes and pallets recipes: render, train and score."""

from typing import Annotated, Any, Self, override

from pydantic import Field, model_validator

from ..runtime.stage_cache import Stage, StageCache
from .pasting import Pasting
from .recipe import Recipe, RecipeOutput
from .rendering import Rendering
from .workspace import Workspace


class _RenderedRecipe(Recipe):
    rendering: Rendering

    def _list_scene_kinds(self) -> list[str]:
        """The arrangements that each get a test set of their own."""
        return []

    def _make_extra_sets(self, cache: StageCache, stages: dict[str, Stage]) -> dict[str, Stage]:
        """Training sets beside the rendered one. Intermediate stages are added to `stages`."""
        return {}

    @override
    def run_stages(self, workspace: Workspace) -> RecipeOutput:
        training = self.training
        cache = workspace.cache
        training.check_inputs([self.rendering.render])
        self.reserve_outputs(workspace)
        # The small sets come first, since they reveal a bad mesh or a mismatched test= before the long stages.
        stages = {"scenes": self._render_test_scenes(cache)}
        training.check_test_classes(stages["scenes"].result["labels"])
        for kind in self._list_scene_kinds():
            stages[f"scenes {kind}"] = self._render_test_scenes(cache, arrangements={kind: 1})
        training_sets = {"render": self.rendering.render_dataset(cache), **self._make_extra_sets(cache, stages)}
        stages |= training_sets
        stages["train"] = trained = training.train(training_sets.values(), cache)
        stages["score"] = training.evaluate(trained, training.test or stages["scenes"].path, cache)
        for kind in self._list_scene_kinds():
            stages[f"score {kind}"] = training.evaluate(trained, stages[f"scenes {kind}"].path, cache, is_primary=False)

        scored_on = stages["score"].result["scored_on"]
        if not training.test:
            scene_count = stages["scenes"].result["images"]
            scored_on = f"{scene_count} rendered scenes, not real images, where it will score lower; see test="
        return RecipeOutput(stages, list(training_sets), scored_on)

    def _render_test_scenes(self, cache: StageCache, **changes: Any) -> Stage:
        task = "segment" if self.training.refine else self.rendering.render.task
        image_count = max(self.training.test_frames, 2)
        return self.rendering.render_dataset(cache, is_test=True, images=image_count, task=task, **changes)


class _RenderedCutoutPasting(Pasting):
    shorthands = ()  # they are those of `render`


class MeshesRecipe(_RenderedRecipe):
    """Drops and renders the user's meshes."""

    pasting: _RenderedCutoutPasting
    random_images: Annotated[int, Field(ge=0)] = 0
    """How many images to paste on plain backgrounds as well."""

    @model_validator(mode="after")
    def _check_meshes(self) -> Self:
        if not self.rendering.render.meshes:
            raise ValueError("recipe=meshes needs meshes=, a mesh or a directory of them")
        if self.random_images and self.rendering.render.parts:
            raise ValueError("Pasted images have no labels for parts (render.parts); leave out random_images=")
        return self

    @override
    def _make_extra_sets(self, cache: StageCache, stages: dict[str, Stage]) -> dict[str, Stage]:
        if not self.random_images:
            return {}
        shared_values = self.rendering.render.model_dump(
            include={"task", "size", "count", "backgrounds", "distractors"}
        )
        settings = self.pasting.get_settings(images=self.random_images, **shared_values)
        stages["cut"] = self.rendering.render_cutouts(cache)
        return {"random": self.pasting.paste(stages["cut"].path, cache, settings)}


class PalletsRecipe(_RenderedRecipe):
    """Renders the built-in pallets, and scores each arrangement."""

    @model_validator(mode="after")
    def _check_no_meshes(self) -> Self:
        if self.rendering.render.meshes:
            raise ValueError("meshes= is for another recipe. To train on both, render it first, and add it as data=")
        return self

    @override
    def _list_scene_kinds(self) -> list[str]:
        return list(self.rendering.render.arrangements)
