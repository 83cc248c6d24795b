"""Cutting objects out of photos, labelled images, scans, meshes and web images."""

from ..cutouts.photos.settings import PhotoSettings
from ..cutouts.settings import ScanCutSettings
from ..cutouts.web.settings import WebSettings
from ..errors import InputError
from ..runtime.units import LengthUnit
from ..synthesis.render_settings import RenderSettings
from .invocation import flatten_settings, invoke_command
from .results import CutoutResult, PathLike


def cut_photos(
    photos: PathLike, *, output_directory: PathLike, settings: PhotoSettings | None = None, device: str | None = None
) -> CutoutResult:
    """Cut the one part out of each photo in `photos/CLASS/`, as `inhand cut photos=` does."""
    values = {"photos": photos, "device": device}
    return invoke_command("cut", CutoutResult, output_directory, flatten_settings("cut", settings), values)


def cut_labelled_images(
    dataset: PathLike, *, output_directory: PathLike, settings: PhotoSettings | None = None, device: str | None = None
) -> CutoutResult:
    """Cut out the objects that `dataset` marks by masks or boxes, as `inhand cut labelled=` does."""
    values = {"labelled": dataset, "device": device}
    return invoke_command("cut", CutoutResult, output_directory, flatten_settings("cut", settings), values)


def cut_captures(
    captures: PathLike, *, output_directory: PathLike, settings: ScanCutSettings | None = None
) -> CutoutResult:
    """Cut objects out of a collection, a run or saved scans through their depth, as `inhand cut captures=` does."""
    values = {"captures": captures}
    return invoke_command("cut", CutoutResult, output_directory, flatten_settings("cut", settings), values)


def cut_meshes(
    meshes: PathLike,
    *,
    output_directory: PathLike,
    unit: LengthUnit | None = None,
    settings: RenderSettings | None = None,
    seed: int = 0,
) -> CutoutResult:
    """Render cut-outs of `meshes`, as `inhand cut meshes=` does. `unit` is that of files that state none."""
    values = {"meshes": meshes, "unit": unit, "seed": seed}
    return invoke_command("cut", CutoutResult, output_directory, flatten_settings("render", settings), values)


def cut_web_images(
    *,
    output_directory: PathLike,
    query: str | None = None,
    urls: PathLike | None = None,
    settings: WebSettings | None = None,
    device: str | None = None,
) -> CutoutResult:
    """Download and cut out the results of a `query`, or the images that the text file `urls` lists."""
    if query is None and urls is None:
        raise InputError("cut_web_images needs one of query, urls")
    values = {"query": query, "urls": urls, "device": device}
    return invoke_command("cut", CutoutResult, output_directory, flatten_settings("web", settings), values)
