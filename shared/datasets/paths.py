"""Finding the files that an export refers to, after it was moved, unzipped or copied between operating systems."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from .splits import parse_split

LABEL_STUDIO_PREFIX = re.compile(r"^([0-9a-f]{8}(-|__))+")  # added to the name of each uploaded file


def normalize_name(name: str) -> str:
    """Return a key that is equal for file names that differ only in case, Unicode normal form or URL encoding."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def split_reference(reference: str) -> list[str]:
    """Return the components of a POSIX path, a Windows path or a URL."""
    if query := re.search(r"\?(?:d|filepath)=([^&]+)", reference):  # Label Studio's storage URLs
        reference = unquote(query[1])
    elif "://" in reference:
        reference = reference.partition("?")[0]
    return [part for part in re.split(r"[/\\]", reference) if part not in ("", ".")]


def mirror_directory(directory: Path, old_names: Collection[str], new_names: Sequence[str]) -> list[Path]:
    """Return the parallel directories of `directory`, such as `labels/train` for `images/train`.

    Each replaces one component in `old_names` (lower case), innermost first, by one of `new_names`.
    """
    parts = directory.parts
    indices = [index for index in reversed(range(len(parts))) if parts[index].casefold() in old_names]
    return [Path(*parts[:index], name, *parts[index + 1 :]) for index in indices for name in new_names]


def group_by[T, K](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """Group `items` by `get_key(item)`, preserving their order."""
    groups = defaultdict(list)
    for item in items:
        groups[get_key(item)].append(item)
    return dict(groups)


def pair_stems(image_stems: Collection[str], label_stems: Collection[str]) -> dict[str, str]:
    """Map each image stem to its matching label stem, if any. An inexact match must be unique on both sides."""
    pairs = {stem: stem for stem in set(image_stems).intersection(label_stems)}
    for get_key in (normalize_name, lambda stem: normalize_name(LABEL_STUDIO_PREFIX.sub("", stem))):
        images = group_by(set(image_stems).difference(pairs), normalize_name)
        for key, labels in group_by(set(label_stems).difference(pairs.values()), get_key).items():
            if len(labels) == len(images.get(key, ())) == 1:
                pairs[images[key][0]] = labels[0]
    return pairs


class FileLocator:
    """Resolves paths against cached directory listings. A name may match by `normalize_name` if that is unambiguous."""

    def __init__(self) -> None:
        self._index_directory = cache(_index_directory)

    def list_names(self, directory: Path) -> list[str]:
        """Return the names of the visible entries of `directory`, or none if it does not exist."""
        return [name for names in self._index_directory(str(directory)).values() for name in names if name[0] != "."]

    def resolve_path(self, directory: Path, parts: Sequence[str]) -> Path | None:
        """Return the path `parts` below `directory`, if it exists. Symlinks are kept: labels lie beside the link."""
        path = str(directory)
        for part in parts:
            if part == "..":
                path = os.path.dirname(path)  # noqa: PTH120
                continue
            names = self._index_directory(path).get(normalize_name(part), [])
            if part not in names and len(names) != 1:
                return None
            path = os.path.join(path, part if part in names else names[0])  # noqa: PTH118
        return Path(path)

    def resolve_directory(self, directory: Path) -> Path | None:
        """Return `directory` as it is spelled on disk, if it exists."""
        resolved = directory if directory.is_dir() else self.resolve_path(Path(directory.anchor), directory.parts[1:])
        return resolved if resolved and resolved.is_dir() else None

    def locate_path(self, reference: str, directories: Sequence[Path], *, keep_split: bool = False) -> Path | None:
        """Return the longest trailing part of `reference` that exists in one of `directories`.

        With `keep_split`, `valid/images` is never shortened to `images`.
        """
        parts = split_reference(reference)
        if reference.startswith("/") and os.path.exists(reference):  # noqa: PTH110, Path.exists raises on NUL
            return Path(os.path.normpath(reference))
        for start in range(max(len(parts), 1)):
            if keep_split and start and parse_split(parts[start - 1]):
                continue
            for directory in directories:
                if path := self.resolve_path(directory, parts[start:]):
                    return path
        return None


def _index_directory(directory: str) -> dict[str, list[str]]:
    try:
        return group_by(sorted(os.listdir(directory)), normalize_name)  # noqa: PTH208
    except OSError:
        return {}
