"""Assigns sources to train and val before pasting, so that none leaks into both."""

from collections import defaultdict
from collections.abc import Sequence

from ..cutouts.record import Cutout
from ..runtime.rng import derive_rng

SPLITS = ("train", "val")


def compute_val_count(total_count: int, val_fraction: float) -> int:
    """Return the size of val. If `total_count` is 2 or more, each split gets at least one item."""
    return min(max(round(total_count * val_fraction), 1), total_count - 1)


def select_val_sources(cutouts: Sequence[Cutout], val_fraction: float, seed: int) -> set[str]:
    """Return the `Cutout.source` values of val: `val_fraction` of each class's sources.

    A source that shows several classes is assigned once, by the first of them.
    """
    sources_by_class = defaultdict(set)
    for cutout in cutouts:
        sources_by_class[cutout.name].add(cutout.source)
    val_sources = set()
    assigned_sources = set()
    for class_name, sources in sorted(sources_by_class.items()):
        unassigned = sorted(sources - assigned_sources)
        missing_count = max(compute_val_count(len(sources), val_fraction) - len(sources & val_sources), 0)
        order = derive_rng(seed, "split", class_name).permutation(len(unassigned))
        val_sources.update(unassigned[index] for index in order[:missing_count])
        assigned_sources |= sources
    return val_sources


def split_cutouts(cutouts: Sequence[Cutout], val_fraction: float, seed: int) -> dict[str, list[Cutout]]:
    """Group cut-outs by split. A class with a single source is absent from val."""
    val_sources = select_val_sources(cutouts, val_fraction, seed)
    return {
        "train": [cutout for cutout in cutouts if cutout.source not in val_sources],
        "val": [cutout for cutout in cutouts if cutout.source in val_sources],
    }


def split_items[T](items: Sequence[T], val_fraction: float, seed: int) -> dict[str, list[T]]:
    """Shuffle and split backgrounds, scans or distractors. They have no labels, so a single item serves both splits."""
    shuffled = [items[index] for index in derive_rng(seed, "split").permutation(len(items))]
    val_count = compute_val_count(len(items), val_fraction)
    if val_count <= 0:
        return dict.fromkeys(SPLITS, shuffled)
    return {"train": shuffled[val_count:], "val": shuffled[:val_count]}
