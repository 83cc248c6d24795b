"""Traces the inputs of synthesis back to the images that they came from."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..cutouts.record import (
    CANDIDATES_DIRECTORY,
    REJECTED_DIRECTORY,
    REVIEW_DIRECTORY,
    Cutout,
    get_photo_file_name,
    read_cutout,
    read_cutouts,
    read_rejected_photos,
)
from ..cutouts.review import CutoutReview
from ..datasets.provenance import identify_files, identify_photo_copy
from ..errors import InputError
from ..imaging.image_io import find_images

MAX_DEPTH = 3  # a background is CUTOUTS/_backgrounds/CLASS/NAME


def trace_cutouts(cutouts_directory: Path) -> set[str]:
    """Return the identifiers of the source images of all cut-outs that are not rejected.

    These cover the extracted backgrounds and distractors, which are only pasted together with their photo's cut-outs.
    """
    review = CutoutReview(cutouts_directory)
    cutouts = read_cutouts(cutouts_directory)[0]
    cutouts += [cutout for cutout in read_rejected_photos(cutouts_directory) if review.get_decision(cutout).mask]
    return _trace_sources(cutout for cutout in cutouts if not review.get_decision(cutout).rejected)


def trace_image_directories(*directories: Path | None) -> set[str]:
    """Return the identifiers of the images in `backgrounds=` or `distractors=`, and of those they were cut from."""
    paths = [
        path
        for directory in filter(None, directories)
        for path in find_images(directory)
        if {CANDIDATES_DIRECTORY, REJECTED_DIRECTORY, REVIEW_DIRECTORY}.isdisjoint(
            path.relative_to(directory).parts[:1]
        )
    ]
    cutouts = []
    for path in paths:
        with suppress(InputError):  # the JSON file beside a user's image may be another tool's
            cutouts.append(read_cutout(path, path.parent.name))
    return identify_files(paths) | _trace_sources(cutouts)


def _trace_sources(cutouts: Iterable[Cutout]) -> set[str]:
    identifiers = set()
    photo_copies = set()
    source_files = set()
    for cutout in cutouts:
        candidates = (directory / get_photo_file_name(cutout.source) for directory in cutout.path.parents[:MAX_DEPTH])
        if photo_copy := next((path for path in candidates if path.is_file()), None):
            photo_copies.add(photo_copy)
        if cutout.origin:
            identifiers.add(cutout.origin)
        elif not photo_copy and Path(cutout.source).is_absolute():
            source_files.add(Path(cutout.source))  # marker frames and saved scans record only their path
    return identifiers | set(map(identify_photo_copy, photo_copies)) | identify_files(source_files)
