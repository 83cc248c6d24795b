"""The interface through which an application adds its knowledge of objects to synthesis.

`synthesize` takes only paths and settings, so it finds the implementation by an entry point.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ..cutouts.record import Cutout
from ..datasets.inference_data import InferenceData
from ..runtime.plugins import load_plugin
from .compositor import Canvas
from .scans import ScanBackground
from .settings import SynthSettings

ENTRY_POINT_GROUP = "inhand.synthesis"
ENTRY_POINT_NAME = "tubes"


class ScanPlacement(NamedTuple):
    """A scan to paste onto, and the scanner's virtual displacement (3,) in metres, in the base frame."""

    path: str
    scanner_offset: np.ndarray


class GeometricPlacer(Protocol):
    """Pastes the cut-outs of one split at physically plausible poses, for `synth.geometric`."""

    def sample_scan(self, rng: np.random.Generator) -> ScanPlacement:
        """Choose the scan for one image."""
        ...

    def paste_objects(
        self, canvas: Canvas, placement: ScanPlacement, settings: SynthSettings, rng: np.random.Generator
    ) -> dict[str, int]:
        """Paste objects onto `canvas`, which shows the scan. Return the `requested` and `placed` counts."""
        ...


class SynthesisExtension(Protocol):
    """Interprets the application-specific part of cut-out records, `Cutout.view`."""

    def build_inference_data(self, cutout_directory: Path, cutouts: Sequence[Cutout]) -> InferenceData:
        """Return the data that a dataset passes on to the weights; empty for cut-outs of another application."""
        ...

    def get_occlusion_limits(self, cutouts: Sequence[Cutout]) -> dict[str, float]:
        """Return the default of `synth.max_covered_by_class`."""
        ...

    def check_geometry(self, cutouts: Sequence[Cutout], scans: Sequence[Cutout], onto: str) -> None:
        """Raise `InputError` if the records lack data that `synth.geometric` needs."""
        ...

    def create_geometric_placer(
        self,
        cutout_paths: Mapping[str, Sequence[str]],
        scan_paths: Sequence[str],
        *,
        onto: str,
        load_scan: Callable[[str], ScanBackground],
    ) -> GeometricPlacer:
        """Load the cut-outs of one split, given by class name. It is called once per process and split."""
        ...


@cache
def load_extension() -> SynthesisExtension:
    """Instantiate the registered implementation."""
    return load_plugin(ENTRY_POINT_GROUP, ENTRY_POINT_NAME)()
