"""`captures=` of scans that other tools saved."""

from typing import override

from ...cutouts.settings import ScanCutSettings
from ...cutouts.sources.scans import cut_scans
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Stage
from ..cell_settings import SensorConfig
from .source import CutoutSource


class ScanSource(CutoutSource):
    captures: UserPath
    """An earlier run, what `collect` wrote, or saved scans: depth images, PLY or PCD."""
    cut: ScanCutSettings = ScanCutSettings()
    """How objects are cut out."""
    sensor: SensorConfig
    """The scanner or depth camera."""

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return cut_scans(self.captures, output, self.cut, self.sensor.grey)
