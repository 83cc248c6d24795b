"""`meshes=`: cut-outs rendered from CAD models."""

from typing import override

from ...runtime.stage_cache import Destination, Stage
from ..rendering import Rendering
from .source import CutoutSource


class _CutoutRendering(Rendering):
    shorthands = ("render.meshes", "render.unit")


class MeshSource(CutoutSource):
    rendering: _CutoutRendering

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return self.rendering.render_cutouts(output)
