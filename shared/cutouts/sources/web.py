"""The cut stage for web images of one class, from a search query or a list of URLs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from ...datasets.records import normalize_class_name
from ...errors import InputError
from ...imaging.image_io import read_image
from ...learning.detector import Detector
from ...runtime.filesystem import OutputDirectory, read_json
from ...runtime.progress import track_progress
from ...runtime.settings import read_lines
from ...runtime.stage_cache import Destination, Result, Stage, compute_digest, compute_fingerprint, run_stage
from ..photos.cutter import PhotoCutter
from ..photos.models import PhotoModels
from ..photos.settings import PhotoSettings
from ..record import RejectedError
from ..web.download import Downloader
from ..web.filters import DuplicateFilter, check_border, check_file_size, check_opacity
from ..web.search import search_image_urls
from ..web.settings import MAX_URLS, WebSettings
from ..writer import CutoutWriter

DOWNLOADS_DIRECTORY = ".downloads"  # hidden, so that its files are not read as cut-outs
URLS_FILE = f"{DOWNLOADS_DIRECTORY}/found.json"
SEARCH_FAILURES_FILE = f"{DOWNLOADS_DIRECTORY}/search_failures.json"
MAX_CONCURRENT_DOWNLOADS = 8


def cut_web_images(
    query: str | Path,
    output: Destination,
    web_settings: WebSettings | None = None,
    photo_settings: PhotoSettings | None = None,
) -> Stage:
    """Download, filter and cut images. Each cut-out's `source` is its URL.

    `query` is the text to search for if it is a `str`, and a file with one URL per line if it is a `Path`.
    Raises `InputError` if no image gives a cut-out.
    """
    web_settings = web_settings or WebSettings()
    photo_settings = photo_settings or PhotoSettings()
    urls_or_query = _read_url_list(query) if isinstance(query, Path) else query
    default_name = query.stem if isinstance(query, Path) else query.strip().replace("/", " ")
    class_name = normalize_class_name(web_settings.name or default_name)

    def write_outputs(directory: OutputDirectory) -> Result:
        writer = CutoutWriter(directory, [class_name], as_candidates=web_settings.select == "hand")
        downloader = Downloader(web_settings)
        detector = Detector(web_settings.weights, device=photo_settings.device) if web_settings.weights else None
        urls, search_failures = _resolve_urls(directory, urls_or_query, web_settings, downloader)
        writer.skipped += search_failures
        paths = _filter_downloads(writer, class_name, _download_all(directory, urls, downloader), web_settings)
        cutter = PhotoCutter(PhotoModels(photo_settings), {class_name: list(paths.values())})
        for url, path in track_progress(paths.items(), "cut", len(paths)):
            stem = path.name
            if writer.restore_outcome(class_name, stem):
                continue
            image = _read_on_white(path)
            writer.write_photo(url, image, {(class_name, stem): str(compute_fingerprint(path))})
            try:
                if detector is not None:
                    _check_single_detection(detector, image, web_settings.min_score)
                matte = cutter.cut_photo(class_name, path, image).matte
                check_opacity(matte.rgba, web_settings)
                writer.write_cutout(class_name, stem, matte, url, image.shape)
            except RejectedError as reason:
                writer.write_rejection(class_name, stem, url, str(reason), image)
        return {**writer.finalize(), "addresses": len(urls)}

    web_record = web_settings.model_dump(exclude={"weights"})
    web_record |= {"weights": compute_fingerprint(web_settings.weights), "name": class_name}
    inputs = {"query": urls_or_query, "web": web_record, "settings": photo_settings.to_stage_record()}
    return run_stage(output, "cut", inputs, write_outputs)


def _read_url_list(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(f"urls={path} is not a file; give a text file with one URL per line")
    urls = list(dict.fromkeys(line for _, line in read_lines(path) if not line.startswith("#")))
    if not 0 < len(urls) <= MAX_URLS:
        raise InputError(f"{path} lists {len(urls)} URLs; give from 1 to {MAX_URLS}")
    return urls


def _resolve_urls(
    directory: OutputDirectory, urls_or_query: list[str] | str, settings: WebSettings, downloader: Downloader
) -> tuple[list[str], list[dict[str, str]]]:
    """Return the image URLs, and a `skipped` entry for each search engine that failed.

    A search is not repeatable, so both are stored for a resumed run.
    """
    failures_path = directory.path / SEARCH_FAILURES_FILE
    if not (directory.path / URLS_FILE).exists():
        if isinstance(urls_or_query, str):
            urls, failures = search_image_urls(urls_or_query, settings, downloader)
            directory.write_json(SEARCH_FAILURES_FILE, failures)
        else:
            urls = urls_or_query
        directory.write_json(URLS_FILE, urls)
    return read_json(directory.path / URLS_FILE), read_json(failures_path) if failures_path.exists() else []


def _download_all(
    directory: OutputDirectory, urls: list[str], downloader: Downloader
) -> dict[str, Path | RejectedError]:
    """Return the downloaded file or the error for each URL. A file's name is a digest, which no server controls."""
    file_names = {url: f"{DOWNLOADS_DIRECTORY}/{compute_digest(url)}" for url in urls}

    def download_file(url: str) -> Path | RejectedError:
        path = directory.path / file_names[url]
        try:
            return path if path.exists() else directory.write_file(file_names[url], downloader.fetch_url(url))
        except RejectedError as error:
            return error

    directory.reserve_files(file_names.values())
    with ThreadPoolExecutor(MAX_CONCURRENT_DOWNLOADS) as pool:
        return dict(zip(urls, track_progress(pool.map(download_file, urls), "download", len(urls)), strict=True))


def _filter_downloads(
    writer: CutoutWriter, class_name: str, downloads: dict[str, Path | RejectedError], settings: WebSettings
) -> dict[str, Path]:
    """Return the downloads that pass the filters that need no segmentation. Of near-duplicates, the largest is kept."""
    accepted = {}
    duplicate_filter = DuplicateFilter()
    sizes = {url: download.stat().st_size if isinstance(download, Path) else 0 for url, download in downloads.items()}
    for url in sorted(downloads, key=lambda url: -sizes[url]):
        download = downloads[url]
        image = None
        try:
            if isinstance(download, RejectedError):
                raise download
            check_file_size(sizes[url], settings)
            image = _read_on_white(download)
            check_border(image, settings)
            duplicate_filter.add_image(image, url)
            accepted[url] = download
        except RejectedError as reason:
            # The suffix hides this rejection from a resumed run, whose download may succeed.
            writer.write_rejection(class_name, f"{compute_digest(url)}.early", url, str(reason), image)
    return accepted


def _read_on_white(path: Path) -> np.ndarray:
    """Read an image as RGB over white, as a web page shows it. The colour of transparent pixels is arbitrary."""
    try:
        rgba = Image.fromarray(read_image(path, "RGBA"))
    except InputError:
        raise RejectedError("it is not an image, or is damaged") from None
    return np.array(Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB"))


def _check_single_detection(detector: Detector, image: np.ndarray, min_score: float) -> None:
    detection_count = len(detector.detect(image, min_score=min_score))
    if detection_count != 1:
        raise RejectedError(f"the detector finds {detection_count} objects in it")
