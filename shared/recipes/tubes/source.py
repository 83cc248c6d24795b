"""`captures=` that inhand recorded, as a source of cut-outs."""

from pathlib import Path
from typing import override

from ...errors import InputError
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Stage
from ...tubes.cutouts.from_captures import cut_captures
from ...tubes.settings import CutSettings, TubeSettings
from ..recordings import find_capture_stages
from ..sources.source import CutoutSource
from .keys import TubeThresholds


class CaptureSource(CutoutSource):
    captures: UserPath
    """An earlier run, what `collect` wrote, or saved scans: depth images, PLY or PCD."""
    cut: CutSettings = CutSettings()
    """How objects are cut out."""
    tubes: TubeThresholds = TubeSettings()

    @property
    @override
    def is_repeatable(self) -> bool:
        return True

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return cut_captures(
            require_capture_stages(self.captures)["collect"], output, self.cut, tube_settings=self.tubes
        )


def require_capture_stages(path: Path) -> dict[str, Path]:
    """As `find_capture_stages`, but raises `InputError` for other tools' scans."""
    if (directories := find_capture_stages(path)) is None:
        raise InputError(f"{path} was not recorded by inhand; for other tools' scans, use recipe=photos")
    return directories
