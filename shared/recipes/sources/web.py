"""`query=` and `urls=`: images on the web."""

from pathlib import Path
from typing import override

from ...cutouts.photos.settings import PhotoSettings
from ...cutouts.sources.web import cut_web_images
from ...cutouts.web.settings import WebSettings
from ...errors import InputError
from ...runtime.settings import UserPath
from ...runtime.stage_cache import Destination, Stage
from .source import CutoutSource


class _WebSource(CutoutSource):
    web: WebSettings = WebSettings()
    """How web images are found and selected."""
    cut: PhotoSettings = PhotoSettings()
    """How objects are cut out."""

    @override
    def check_unattended(self) -> None:
        if self.web.select == "hand":
            raise InputError("For web.select=hand, run `inhand cut` first, and then give its directory as cutouts=")

    def _cut_web_images(self, query_or_list: str | Path, output: Destination, device: str | None) -> Stage:
        return cut_web_images(query_or_list, output, self.web, self.cut.replace(device=device or self.cut.device))


class WebSearchSource(_WebSource):
    query: str
    """Text to search the web for."""

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return self._cut_web_images(self.query, output, device)


class UrlListSource(_WebSource):
    urls: UserPath
    """A text file with the URL of one image on each line."""

    @override
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        return self._cut_web_images(self.urls, output, device)
