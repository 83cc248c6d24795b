"""The images that a model has seen, including those seen by the checkpoint that it was fine-tuned from."""

from ..datasets.provenance import trace_training_images
from ..datasets.records import Dataset
from .backend_registry import read_checkpoint_metadata


def trace_checkpoint(source: str | None) -> set[str]:
    """Return the `seen` identifiers of the model `source`. An architecture or a stock model has none."""
    return set(read_checkpoint_metadata(source).seen)


def trace_training(dataset: Dataset, source: str | None) -> list[str]:
    """Return the `seen` identifiers of a model that starts from `source` and is trained on `dataset`."""
    return sorted(trace_training_images(dataset.splits["train"]) | trace_checkpoint(source))
