"""The keys of pasting."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ..runtime.settings import parse_settings
from ..runtime.stage_cache import Destination, Stage
from ..synthesis.settings import SynthSettings
from ..synthesis.synthesize import synthesize
from .task import ClusterAddress, Component, Seed

IMAGE_KEYS = ("images", "size", "count", "task", "backgrounds", "distractors")
SHEET_CUTOUTS_PER_CLASS = 20


class OptionalSynthSettings(SynthSettings):
    """For a recipe that has other training images."""

    images: Annotated[int, Field(ge=0, le=1_000_000)] = 1000
    """How many images to paste, train and val together. 0 pastes none."""


class Pasting(Component):
    """Pastes cut-outs into a dataset."""

    title = "Training images"
    shorthands = tuple(f"synth.{key}" for key in IMAGE_KEYS)

    synth: SynthSettings
    """How cut-outs are pasted."""
    seed: Seed = 0
    cluster: ClusterAddress = None

    def get_settings(self, **changes: Any) -> SynthSettings:
        """`synth` with `changes`. Raises `InputError` if the result is invalid."""
        return parse_settings(SynthSettings, self.synth.model_dump(exclude_unset=True) | changes, "synth")

    def paste(self, cutout_directory: Path, output: Destination, settings: SynthSettings | None = None) -> Stage:
        """Run the `synth` stage with `settings`, by default those of `synth`."""
        return synthesize(cutout_directory, output, settings or self.synth, seed=self.seed, cluster=self.cluster)


class OptionalPasting(Pasting):
    """Pasting that `images=0` turns off."""

    synth: OptionalSynthSettings  # pyright: ignore[reportIncompatibleVariableOverride]
    """How cut-outs are pasted."""
