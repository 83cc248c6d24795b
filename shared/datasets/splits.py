"""Parsing split names from file and directory names. Only a whole name counts: `test_tubes` is not the test split."""

import re
from collections.abc import Collection
from pathlib import Path

SPLITS = ("train", "val", "test")
SPLIT_ALIASES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# What exporters put around a subset's name, as in `instances_train2017` and `obj_Validation_data`.
AFFIXES = frozenset(
    "annotation annotations coco data dataset images instances keypoints labels obj person set split".split()  # noqa: SIM905
)


def tokenize_name(name: str) -> set[str]:
    """Return the lower-case words of `name`, without digits and punctuation."""
    return set(re.findall(r"[^\W\d_]+", name.casefold()))


def parse_split(name: str, ignored_words: Collection[str] = ()) -> str | None:
    """Return `train`, `val` or `test` if `name` has no other word, apart from `AFFIXES` and `ignored_words`."""
    words = (tokenize_name(name) - AFFIXES).difference(ignored_words)
    return SPLIT_ALIASES.get(words.pop()) if len(words) == 1 else None


def parse_subset(name: str) -> str:
    """Return the split that `name` denotes, or else `name`. CVAT's `default`, for an unassigned task, is train."""
    return parse_split(name) or ("train" if tokenize_name(name) - AFFIXES == {"default"} else name)


def find_directory_split(directory: Path, root: Path) -> str | None:
    """Return the split that the outermost directory from `root` down to `directory` is named after, if any."""
    parts = directory.parts[len(root.parts) :] if directory.parts[: len(root.parts)] == root.parts else ()
    return next(filter(None, map(parse_split, parts)), None)
