"""The index of an exported dataset's files, in which the format readers look up images and record what they use."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ..runtime.filesystem import JOURNAL_FILE, list_visible_files
from .annotations import Annotation
from .file_kinds import IMAGE_SUFFIXES, FileKind, identify_file
from .masks import Size
from .paths import LABEL_STUDIO_PREFIX, FileLocator, group_by, mirror_directory, normalize_name, split_reference
from .splits import SPLITS, find_directory_split, parse_split

IMAGE_DIRECTORIES = ("images", "JPEGImages", "data")


class ImageRecord(NamedTuple):
    """An image as the export lists it. `parse` reads its annotations from `label_file`, given its upright size.

    `subset` is a split or a custom name. `nominal_size` has 0 for a side that the file omits. `annotation_count` is
    given where `label_file` serves several images.
    """

    path: Path
    subset: str
    label_file: Path | None
    parse: Callable[[Size], Iterable[Annotation]]
    nominal_size: tuple[float, float] = (0, 0)
    annotation_count: int = 0


class DatasetExport:
    """An index of all files below the directory `path`, or of the single file `path`.

    A reader adds the class lists and other files that it reads to `used_files`, and its omissions to `skipped`.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.normpath(path.absolute()))
        self.root = self.path if self.path.is_dir() else self.path.parent
        self.files = list_input_files(self.root) if self.path.is_dir() else [self.path]
        self.locator = FileLocator()
        self.identify_kind = cache(identify_file)
        self.used_files: set[Path] = set()
        self.skipped: list[dict[str, str]] = []
        self.find_split = cache(lambda directory: find_directory_split(directory, self.root))
        self._list_search_directories = cache(self._build_search_directories)

    def report_skipped(self, file: Path | str, reason: str, annotation_count: int = 0) -> None:
        """Report `file`, and the `annotation_count` annotations that are lost with it."""
        suffix = f" (annotations not used: {annotation_count})" if annotation_count else ""
        self.skipped.append({"file": str(file), "reason": reason + suffix})

    def select_files(self, kind: FileKind) -> list[Path]:
        """Return the files whose content is of `kind`."""
        return [path for path in self.files if self.identify_kind(path) == kind]

    def get_depth(self, path: Path) -> int:
        """Return the number of directories between `root` and the file `path`."""
        return len(path.parts) - len(self.root.parts) - 1

    def locate_image(self, reference: str, label_file: Path, subdirectories: Sequence[str] = ()) -> Path | None:
        """Find the image that `label_file` calls `reference`. `subdirectories` are possible names of its subset."""
        directories = self._list_search_directories(label_file.parent, tuple(subdirectories))
        parts = split_reference(reference)
        if not parts:
            return None
        splits = self._list_candidate_splits(label_file, subdirectories)
        for candidate in dict.fromkeys((reference, LABEL_STUDIO_PREFIX.sub("", parts[-1]))):
            path = self.locator.locate_path(candidate, directories) or self._find_unique_image(candidate, splits)
            if path and not path.is_dir():
                return path
        return None

    def locate_paired_image(self, label_file: Path, reference: str) -> Path | None:
        """Find the image of a per-image `label_file`, by its stem or else by the `reference` that it contains.

        The stem takes precedence, because renaming the pair of files leaves `reference` outdated.
        """
        reference_suffix = Path(reference).suffix
        for directory in self._list_search_directories(label_file.parent, ()):
            for suffix in (reference_suffix, *IMAGE_SUFFIXES):
                name = label_file.stem + suffix
                if suffix.lower() in IMAGE_SUFFIXES and (path := self.locator.resolve_path(directory, [name])):
                    has_own_labels = directory != label_file.parent and (directory / label_file.name).exists()
                    return None if has_own_labels else path
        for candidate in (label_file.stem + reference_suffix, reference):
            path = self.locate_image(candidate, label_file)
            # An image that has a label file of its own name belongs to that one.
            if path and self._files_by_name.get(normalize_name(path.stem + label_file.suffix)) in (None, [label_file]):
                return path
        return None

    def _list_candidate_splits(self, label_file: Path, subdirectories: Sequence[str]) -> list[str | None]:
        """Return the splits whose directories may hold the images of `label_file`. None stands for no split."""
        if directory_split := self.find_split(label_file.parent):
            return [directory_split]
        if subset_split := next(filter(None, map(parse_split, subdirectories)), None):
            return [None, subset_split]
        return [None, *SPLITS]

    def _build_search_directories(self, label_directory: Path, subdirectories: tuple[str, ...]) -> list[Path]:
        """Return the directories that may hold the images for `label_directory`, in order of precedence."""
        mirrors = mirror_directory(label_directory, ("annotations", "labels", "segmentationobject"), IMAGE_DIRECTORIES)
        # The parent of a split's directory holds other splits' images, and that of the root other datasets'.
        is_self_contained = bool(self.find_split(label_directory)) or (label_directory == self.path and not mirrors)
        bases = [label_directory] if is_self_contained else [label_directory, label_directory.parent]
        parents = [*(base / name for base in bases for name in ("", *IMAGE_DIRECTORIES)), *mirrors]
        candidates = [
            *(parent / name for name in subdirectories for parent in parents),
            label_directory,
            *mirrors,
            *parents,
        ]
        return list(filter(None, map(self.locator.resolve_directory, dict.fromkeys(candidates))))

    def _find_unique_image(self, reference: str, splits: Sequence[str | None]) -> Path | None:
        """Return the only file of the export whose path ends in `reference`, if it is in one of `splits`."""
        parts = tuple(map(normalize_name, split_reference(reference)))
        paths = self._files_by_name.get(parts[-1], []) if parts else []
        if len(paths) != 1 or tuple(map(normalize_name, paths[0].parts[-len(parts) :])) != parts:
            return None
        return paths[0] if self.find_split(paths[0].parent) in splits else None

    @cached_property
    def _files_by_name(self) -> dict[str, list[Path]]:
        return group_by(self.files, lambda path: normalize_name(path.name))


def is_image(path: Path) -> bool:
    """Return whether `path` has the suffix of an image file."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_input_files(root: Path) -> list[Path]:
    """Return the files below `root`, without the output directories that inhand created there."""

    @cache
    def is_output(directory: Path) -> bool:
        return directory != root and ((directory / JOURNAL_FILE).exists() or is_output(directory.parent))

    return [path for path in list_visible_files(root) if not is_output(path.parent)]
