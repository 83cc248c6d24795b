"""Matching of a dataset's class names to a model's."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..datasets.records import Dataset
from ..errors import InputError

PLACEHOLDER_NAMES = ("", "0", "item", "object")
# A separator between digits is significant: M1-6 is not M16. So is one at either end: A- is not A.
WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_.\-\u2010-\u2015]+(?=[^\W_])|(?<=\d)[\s_.\-\u2010-\u2015]+(?=[^\W\d_])")
DIGIT_SEPARATOR = re.compile(r"(?<=\d)[\s_\-\u2010-\u2015]+(?=\d)")


def make_comparison_key(name: str) -> str:
    """Return a key that ignores case, Unicode form and word separators."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return DIGIT_SEPARATOR.sub(" ", WORD_SEPARATOR.sub("", folded))


def match_classes(dataset: Dataset, model_names: Iterable[str], path: Path) -> dict[str, str]:
    """Map each class of the dataset at `path` that the model knows to the model's spelling of it.

    A single class with a placeholder name maps to the model's first. Raises `InputError` if a match is ambiguous, or
    if no held-out object is of a class that the model knows.
    """
    model_names = list(dict.fromkeys(model_names))
    labelled_names = {label.name for image in dataset.get_evaluation_images() for label in image.labels}
    if not labelled_names:
        raise InputError(f"{path} has no labelled objects to score on")
    spellings = defaultdict(list)
    for name in model_names:
        spellings[make_comparison_key(name)].append(name)
    matches = {name: name for name in dataset.names if name in model_names}
    for name in [name for name in dataset.names if name in labelled_names and name not in matches]:
        candidates = spellings[make_comparison_key(name)]
        conflicts = [other for other, match in matches.items() if match in candidates and other in labelled_names]
        if len(candidates) > 1 or conflicts:
            raise InputError(
                f"{path} has the classes {', '.join([*conflicts, name])}, which match the model's "
                f"{' and '.join(candidates)} ambiguously; rename them to the model's exact names, or to different ones"
            )
        if candidates:
            matches[name] = candidates[0]
    # A listed class with no objects still decides whether its detections are reported.
    for name in set(dataset.names) - labelled_names - matches.keys():
        if len(candidates := spellings[make_comparison_key(name)]) == 1:
            matches[name] = candidates[0]
    if not matches and len(dataset.names) == 1 and dataset.names[0] in PLACEHOLDER_NAMES:
        return {dataset.names[0]: model_names[0]}
    if labelled_names.isdisjoint(matches):
        raise InputError(
            f"{path} has the classes {', '.join(name for name in dataset.names if name in labelled_names)}, "
            f"but the model knows {', '.join(model_names)}; rename the classes of the labels"
        )
    return matches


def match_class_names(dataset: Dataset, model_names: list[str], path: Path) -> list[str]:
    """Return the dataset's classes, spelled as in `model_names` where they match. Raises as `match_classes` does."""
    matches = match_classes(dataset, model_names, path)
    return [matches.get(name, name) for name in dataset.names]
