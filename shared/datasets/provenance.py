"""Content identifiers of the images that a model was trained on, directly or through cut-outs and backgrounds."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..imaging.image_io import encode_jpeg, fit_grey_mapping, read_image
from ..parallel import map_in_threads
from ..runtime.filesystem import OutputDirectory, check_format_version, read_json
from ..runtime.stage_cache import compute_digest, compute_fingerprint
from .records import LabelledImage

FORMAT_VERSION = 1
PROVENANCE_FILE = "provenance.json"
PIXELS_PREFIX = "pixels:"


def identify_files(paths: Iterable[Path]) -> set[str]:
    """Return identifiers that match copies of these files. A broken symlink has none."""
    return {str(compute_fingerprint(path)) for path in paths if path.is_file()}


def identify_photo_copy(path: Path) -> str:
    """Return an identifier that matches any file with the pixels of the photo that `cut` re-encoded to `path`."""
    return _identify_jpeg(path.read_bytes())


def write_provenance(output_directory: OutputDirectory, identifiers: Iterable[str]) -> None:
    """Record the source images of the dataset in `output_directory`."""
    record = {"format": FORMAT_VERSION, "sources": sorted(identifiers)}
    output_directory.write_json(PROVENANCE_FILE, record, indent=None)


def trace_training_images(images: Sequence[LabelledImage]) -> set[str]:
    """Return the identifiers of `images`, and of the source images from which inhand synthesized any of them."""
    identifiers = identify_files(image.path for image in images)
    # A synthesized image is DATASET/images/SPLIT/NAME.
    for path in {image.path.parent.parent.parent / PROVENANCE_FILE for image in images}:
        if path.is_file() and isinstance(record := read_json(path), dict) and {"format", "sources"} == record.keys():
            check_format_version(record, FORMAT_VERSION, path)
            identifiers.update(record["sources"])
    return identifiers


def find_leaked_images(images: Sequence[LabelledImage], identifiers: Iterable[str]) -> list[LabelledImage]:
    """Return those of `images` that one of the training `identifiers` matches."""
    training_identifiers = set(identifiers)
    if not training_identifiers:
        return []
    compare_pixels = any(identifier.startswith(PIXELS_PREFIX) for identifier in training_identifiers)

    def is_leaked(image: LabelledImage) -> bool:
        fingerprint = compute_fingerprint(image.path)
        # The `origin` of a cut-out from a labelled image is a digest of the fingerprint and the box.
        if not training_identifiers.isdisjoint(
            [fingerprint, *(compute_digest([fingerprint, label.box]) for label in image.labels)]
        ):
            return True
        return compare_pixels and _identify_pixels(image.path) in training_identifiers

    return [image for image, leaked in zip(images, map_in_threads(is_leaked, images), strict=True) if leaked]


def _identify_pixels(path: Path) -> str | None:
    with suppress(InputError):  # scoring skips and reports a damaged image
        return _identify_jpeg(encode_jpeg(read_image(path, "RGB", fit_grey_mapping([path]))))


def _identify_jpeg(data: bytes) -> str:
    return PIXELS_PREFIX + hashlib.blake2b(data, digest_size=6).hexdigest()
