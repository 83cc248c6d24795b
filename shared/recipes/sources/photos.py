"""`photos=`: one part in each photo."""

from typing import override

from ...cutouts.photos.layout import group_photos_by_class
from ...cutouts.photos.settings import PhotoSettings
from ...cutouts.sources.photos import cut_photos
from ...datasets.provenance import identify_files
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Stage
from .source import CutoutSource, SourceContents


class PhotoSource(CutoutSource):
    photos: UserPath
    """A directory of CLASS/PHOTO, with one part in each photo."""
    cut: PhotoSettings = PhotoSettings()
    """How objects are cut out."""

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return cut_photos(self.photos, output, self.cut.replace(device=device or self.cut.device))

    @override
    def inspect_contents(self) -> SourceContents:
        photos_by_class, _ = group_photos_by_class(self.photos)
        image_ids = identify_files(path for paths in photos_by_class.values() for path in paths)
        return SourceContents(list(photos_by_class), {f"photos={self.photos}": image_ids})
