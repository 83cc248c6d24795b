"""The keys of rendering meshes."""

from typing import Annotated, Any

from ..runtime.stage_cache import Destination, Stage
from ..runtime.targets import Target, bind_target
from ..synthesis.render_settings import RenderSettings
from .task import INTERNAL, Component, Seed


class Rendering(Component):
    """Renders meshes into a dataset or into cut-outs. The twin draws them, whichever the cell is."""

    title = "Rendering"
    shorthands = tuple(
        f"render.{key}" for key in ("meshes", "unit", "images", "size", "count", "task", "backgrounds", "distractors")
    )

    render: RenderSettings = RenderSettings()
    """How meshes are arranged and rendered."""
    renderer: Annotated[dict[str, Target], INTERNAL]
    seed: Seed = 0

    def render_dataset(self, output: Destination, *, is_test: bool = False, **changes: Any) -> Stage:
        """Render labelled scenes, with `changes` to `render`. Test scenes use other random streams."""
        return bind_target(self.renderer["dataset"])(output, self.render.replace(**changes), self.seed, is_test)

    def render_cutouts(self, output: Destination) -> Stage:
        return bind_target(self.renderer["cutouts"])(output, self.render, self.seed)
