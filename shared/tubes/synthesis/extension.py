"""The implementation of `synthesis.extension` for tubes, registered as an entry point."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...cutouts.record import Cutout
from ...datasets.inference_data import InferenceData
from ...runtime.byte_limited_cache import ByteLimitedCache
from ...synthesis.compositor import Canvas
from ...synthesis.extension import ScanPlacement
from ...synthesis.scans import ScanBackground
from ...synthesis.settings import SynthSettings
from ...synthesis.sprites import CACHE_BYTES
from .inference_data import build_inference_data, get_type_values
from .scene import GeometricScene
from .support import ScanSampler, SupportScan
from .validation import check_geometry
from .view_atlas import ViewAtlas

MIN_FILL_FRACTION = 0.3  # of the capacity, if `count` is unset
CLASS_MIX_CONCENTRATION = 3.0  # of the Dirichlet distribution of class frequencies; one class dominates some scenes


class TubeSynthesis:
    """A `SynthesisExtension` that reads the records which `inhand cut captures=` writes."""

    def build_inference_data(self, cutout_directory: Path, cutouts: Sequence[Cutout]) -> InferenceData:
        return build_inference_data(cutout_directory, cutouts)

    def get_occlusion_limits(self, cutouts: Sequence[Cutout]) -> dict[str, float]:
        return get_type_values(cutouts, "max_covered")

    def check_geometry(self, cutouts: Sequence[Cutout], scans: Sequence[Cutout], onto: str) -> None:
        check_geometry(cutouts, scans, onto)

    def create_geometric_placer(
        self,
        cutout_paths: Mapping[str, Sequence[str]],
        scan_paths: Sequence[str],
        *,
        onto: str,
        load_scan: Callable[[str], ScanBackground],
    ) -> TubePlacer:
        return TubePlacer(ViewAtlas.load(cutout_paths), ScanSampler(scan_paths), onto=onto, load_scan=load_scan)


class TubePlacer:
    """A `GeometricPlacer` that stands tubes in a rack's holes, or lays objects on a tray or the table."""

    def __init__(
        self, atlas: ViewAtlas, scan_sampler: ScanSampler, *, onto: str, load_scan: Callable[[str], ScanBackground]
    ) -> None:
        self._atlas = atlas
        self._scan_sampler = scan_sampler
        self._onto = onto
        self._load_scan = load_scan
        self._get_support = ByteLimitedCache(self._load_support, CACHE_BYTES)

    def sample_scan(self, rng: np.random.Generator) -> ScanPlacement:
        return self._scan_sampler.sample_placement(rng)

    def paste_objects(
        self, canvas: Canvas, placement: ScanPlacement, settings: SynthSettings, rng: np.random.Generator
    ) -> dict[str, int]:
        support = self._get_support(placement.path)
        atlas = self._atlas
        capacity = support.surface.estimate_capacity(atlas.dimensions)
        count_range = settings.count or (max(round(MIN_FILL_FRACTION * capacity), 1), capacity)
        requested_count = int(rng.integers(*count_range, endpoint=True))
        class_probabilities = rng.dirichlet(np.full(len(atlas.class_names), CLASS_MIX_CONCENTRATION))
        class_ids = rng.choice(len(atlas.class_names), requested_count, p=class_probabilities)
        arrangement = support.surface.arrange_objects(atlas.dimensions.select_rows(class_ids), rng)
        class_ids = class_ids[arrangement.placed_indices]

        scene = GeometricScene(support, atlas, class_ids, arrangement, placement.scanner_offset)
        in_view = scene.find_objects_in_view(canvas.size, max_scale=max(settings.augment.scale[1], 1))
        if not in_view.all():
            arrangement = arrangement.select_rows(in_view)
            scene = GeometricScene(support, atlas, class_ids[in_view], arrangement, placement.scanner_offset)
        if in_view.any():
            scene.draw_objects(canvas, settings.augment, rng)
        return {"requested": requested_count, "placed": int(in_view.sum())}

    def _load_support(self, path: str) -> SupportScan:
        scan = self._load_scan(path)
        dimensions = self._atlas.dimensions
        max_height = float((dimensions.length if self._onto == "rack" else dimensions.height).max())
        return SupportScan.load(
            path, crop_origin=scan.crop_origin, size=scan.size, onto=self._onto, max_object_height=max_height
        )
