"""`labelled=`: objects that a dataset marks."""

from typing import override

from ...cutouts.photos.settings import PhotoSettings
from ...cutouts.sources.labelled import cut_labelled_images, select_source_split
from ...datasets.provenance import identify_files
from ...datasets.reader import read_dataset
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Stage
from .source import CutoutSource, SourceContents


class LabelledSource(CutoutSource):
    labelled: UserPath
    """Labelled images to cut from, by their masks or boxes."""
    cut: PhotoSettings = PhotoSettings()
    """How objects are cut out."""

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return cut_labelled_images(self.labelled, output, self.cut.replace(device=device or self.cut.device))

    @override
    def inspect_contents(self) -> SourceContents:
        dataset = read_dataset(self.labelled)
        image_ids = identify_files(image.path for image in dataset.splits[select_source_split(dataset)])
        return SourceContents(dataset.names, {f"labelled={self.labelled}": image_ids})
