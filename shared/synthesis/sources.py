"""Collects the cut-outs, scans, backgrounds and distractors of each split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cutouts.record import (
    BACKGROUNDS_DIRECTORY,
    CANDIDATES_DIRECTORY,
    DISTRACTORS_DIRECTORY,
    REJECTED_DIRECTORY,
    REVIEW_DIRECTORY,
    Cutout,
    read_auxiliary_images,
)
from ..cutouts.review import CutoutReview
from ..errors import InputError
from ..imaging.image_io import check_image_decodes, filter_valid_files, find_images
from ..runtime.progress import console
from .backgrounds import GENERATED_BACKGROUND_COUNT, Background, ProceduralBackground
from .settings import SynthSettings
from .splits import SPLITS, split_cutouts, split_items
from .sprites import check_cutout

_EXCLUDED_DIRECTORIES = (BACKGROUNDS_DIRECTORY, CANDIDATES_DIRECTORY, REJECTED_DIRECTORY, REVIEW_DIRECTORY)


@dataclass(frozen=True)
class SplitSources:
    """The files of one split. Most paths are strings, which are faster to send to a worker."""

    cutouts: dict[str, list[str]]
    """Paths by class name."""
    scans: list[str]
    backgrounds: list[Background]
    distractors: list[str]


def find_valid_images(directory: Path, check: Callable[[Path], None], skipped: list[dict[str, str]]) -> list[Path]:
    """Return the images below `directory` that pass `check`, and append the others to `skipped`.

    If `cut` wrote the directory, its rejected and auxiliary images are excluded. Raises `InputError` if none remain.
    """
    excluded = {directory / name for name in _EXCLUDED_DIRECTORIES}
    candidates = (path for path in find_images(directory) if excluded.isdisjoint(path.parents))
    valid_paths = filter_valid_files(CutoutReview(directory).filter_accepted_paths(candidates), check, skipped)
    if not valid_paths:
        raise InputError(f"{directory} holds no usable image" + (f": {skipped[-1]['reason']}" if skipped else ""))
    return valid_paths


def split_sources(
    review: CutoutReview,
    cutouts: list[Cutout],
    scans: list[Cutout],
    settings: SynthSettings,
    *,
    seed: int,
    skipped: list[dict[str, str]],
) -> tuple[dict[str, SplitSources], bool]:
    """Return the sources by split, and whether val reuses the training cut-outs. Invalid files go to `skipped`."""
    backgrounds: Sequence[Background]
    if settings.backgrounds:
        backgrounds = find_valid_images(settings.backgrounds, check_image_decodes, skipped)
    else:
        backgrounds = [ProceduralBackground(seed, index) for index in range(GENERATED_BACKGROUND_COUNT)]
    distractors = find_valid_images(settings.distractors, check_cutout, skipped) if settings.distractors else []

    cutouts_by_split = split_cutouts(cutouts, settings.val_share, seed)
    val_reuses_train = not cutouts_by_split["val"]
    if val_reuses_train:
        console.print("Each class has one source, so val reuses the training cut-outs and its scores are optimistic.")
        cutouts_by_split["val"] = cutouts_by_split["train"]
    scans_by_split = split_items([str(scan.path) for scan in scans], settings.val_share, seed)
    backgrounds_by_split = split_items(backgrounds, settings.val_share, seed)
    distractors_by_split = split_items(distractors, settings.val_share, seed)

    sources = {}
    for split in SPLITS:
        split_backgrounds = backgrounds_by_split[split]
        split_distractors = distractors_by_split[split]
        if settings.staging and settings.staging.own_sources:
            extracted_backgrounds = _find_extracted_images(review, BACKGROUNDS_DIRECTORY, cutouts_by_split[split])
            extracted_distractors = _find_extracted_images(review, DISTRACTORS_DIRECTORY, cutouts_by_split[split])
            split_backgrounds = _mix_backgrounds(split_backgrounds, extracted_backgrounds)
            split_distractors = split_distractors + extracted_distractors
        sources[split] = SplitSources(
            cutouts=_group_paths_by_class(cutouts_by_split[split]),
            scans=scans_by_split[split],
            backgrounds=split_backgrounds,
            distractors=[str(path) for path in split_distractors],
        )
    return sources, val_reuses_train


def _find_extracted_images(review: CutoutReview, directory_name: str, cutouts: list[Cutout]) -> list[Path]:
    """Return the backgrounds or distractors that were extracted from the same photos as `cutouts`.

    Photos with a corrected mask are excluded: what was extracted with the wrong mask may show the object.
    """
    photo_sources = {cutout.source for cutout in cutouts if not cutout.is_corrected}
    images = review.filter_accepted(read_auxiliary_images(review.root, directory_name))
    return [image.path for image in images if image.source in photo_sources]


def _mix_backgrounds(generic: list[Background], extracted: list[Path]) -> list[Background]:
    """Repeat `extracted` to about half of the result: however few, they are the most likely in deployment."""
    repeat_count = max(round(len(generic) / max(len(extracted), 1)), 1)
    return [*generic, *extracted * repeat_count]


def _group_paths_by_class(cutouts: list[Cutout]) -> dict[str, list[str]]:
    paths_by_class: dict[str, list[str]] = {}
    for cutout in cutouts:
        paths_by_class.setdefault(cutout.name, []).append(str(cutout.path))
    return paths_by_class
