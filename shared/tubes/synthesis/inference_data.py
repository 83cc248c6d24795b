"""The data that tube cut-outs pass on, through a dataset, to the trained weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...cutouts.record import Cutout
from ...datasets.inference_data import InferenceData


def build_inference_data(cutout_directory: Path, cutouts: Sequence[Cutout]) -> InferenceData:
    """Return the tube types that share a class, and the caps' appearance reference; empty if there are no tubes."""
    if not any("tube" in cutout.view for cutout in cutouts):
        return InferenceData()
    from ..cutouts.appearance.fitting import fit_reference  # defers SciPy

    reference = fit_reference(cutout_directory, cutouts)
    attachments = reference.to_attachment() if reference else {}
    return InferenceData(merge=get_type_values(cutouts, "merged_class"), attachments=attachments)


def get_type_values(cutouts: Sequence[Cutout], key: str) -> dict[str, Any]:
    """Return the value of `key` in each tube type's recorded description, by class name, where it is set."""
    values = {cutout.name: cutout.view.get("tube", {}).get(key) for cutout in cutouts}
    return {name: value for name, value in values.items() if value is not None}
