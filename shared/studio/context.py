"""The state that the studio's tabs share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..cutouts.record import Cutout, read_cutouts, read_rejected_photos
from ..cutouts.review import CutoutReview
from ..datasets.preview import assign_class_styles
from ..synthesis.settings import SynthSettings
from .run_directory import RunDirectory
from .viser_adapter import Viewer

# Nested changes to the `synth` settings, such as {"augment": {"chance": 0.2}}.
SynthChanges = dict[str, Any]


@dataclass(frozen=True)
class StudioServices:
    """What the studio needs from the command line, which it does not import."""

    preset_names: list[str]
    """The presets of `synth`."""
    load_preset: Callable[[str], SynthSettings]
    build_rerun_command: Callable[[SynthChanges], list[str]]
    """Returns the arguments of a process that reruns the recorded command."""
    device: str | None = None
    """Where SAM and the detector run."""


@dataclass(frozen=True)
class StudioContext:
    """One snapshot of the run, which is replaced after a rerun."""

    run: RunDirectory
    viewer: Viewer
    services: StudioServices
    start_rerun: Callable[[SynthChanges], None]

    @cached_property
    def review(self) -> CutoutReview:
        """The user's decisions. The run must have cut-outs."""
        assert self.run.cutout_directory
        return CutoutReview(self.run.cutout_directory)

    @cached_property
    def cutouts(self) -> list[Cutout]:
        """The objects that `cut` kept, without the user's decisions."""
        self.viewer.show_notice("Reading the cut-outs…")
        return read_cutouts(self.review.root)[0]

    @cached_property
    def rejected_photos(self) -> list[Cutout]:
        """The photos that `cut` rejected."""
        return read_rejected_photos(self.review.root)

    def get_class_styles(self, class_names: Sequence[str]) -> dict[str, str]:
        """Return CSS classes for the run's classes and `class_names`. A class has the same colour in every tab."""
        return assign_class_styles([*self.run.class_names, *class_names])
