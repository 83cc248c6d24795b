"""Selection of the backend for a model. ultralytics is the only model family so far."""

from pathlib import Path

from .backend import DetectorBackend
from .inference_metadata import InferenceMetadata


def load_backend(source: str | Path | None) -> DetectorBackend:
    """Load a model as `DetectorBackend.load` describes."""
    from .ultralytics_backend.adapter import UltralyticsBackend  # imports torch

    return UltralyticsBackend.load(source)


def read_checkpoint_metadata(source: str | None) -> InferenceMetadata:
    """Return the metadata of `source` if it is a `.pt` file. That of an architecture or a stock model is empty."""
    path = Path(source or "").expanduser()
    if path.suffix != ".pt" or not path.is_file():
        return InferenceMetadata()
    return load_backend(path).read_metadata()
