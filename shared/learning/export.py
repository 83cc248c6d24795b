"""The export stage: weights as ONNX, with their inference metadata."""

from pathlib import Path

from ..errors import InputError
from ..runtime.filesystem import OutputDirectory
from ..runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from .backend_registry import load_backend

ONNX_FILENAME = "weights.onnx"


def export_model(weights: Path, output: Destination) -> Stage:
    """Write `weights.onnx`, for any image whose sides are multiples of 32. `Detector` loads it like the `.pt`."""
    if weights.suffix != ".pt" or not weights.is_file():
        raise InputError(f"{weights} is not a .pt file of weights; check the path")

    def write_export(output_directory: OutputDirectory) -> Result:
        backend = load_backend(weights)
        output_directory.write_file(ONNX_FILENAME, backend.export())
        return {"classes": backend.class_names, "task": backend.task}

    return run_stage(output, "export", {"weights": compute_fingerprint(weights)}, write_export)
