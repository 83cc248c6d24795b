"""Finding a model's appearance reference for each tube type."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...cutouts.review import CutoutReview
from ...runtime.filesystem import SUMMARY_FILE, read_json
from ..cutouts.appearance.fitting import fit_reference
from ..cutouts.appearance.reference import AppearanceReference, parse_attachments


def load_references(weights: Path, attachments: Mapping[str, Any]) -> dict[str, AppearanceReference]:
    """Return the reference for each tube type, from the model's `attachments`. The first that has a type is used.

    If the attachments hold none, one is fitted to the cut-outs of the run whose directory contains `weights`.
    """
    references = parse_attachments(attachments, str(weights)) or _fit_run_references(weights)
    return {type_name: reference for reference in reversed(references) for type_name in reference.caps}


def _fit_run_references(weights: Path) -> list[AppearanceReference]:
    cutout_directory = _find_cutout_directory(weights.resolve().parent)
    if cutout_directory is None:
        return []
    reference = fit_reference(cutout_directory, CutoutReview(cutout_directory).read_cutouts()[0])
    return [reference] if reference else []


def _find_cutout_directory(directory: Path) -> Path | None:
    """Return the cut-outs of the run at `directory`, or above it if it is a stage, if they come from a cell."""
    run_directory = directory.parents[1] if directory.parent.name == "stages" else directory
    summary_path = run_directory / SUMMARY_FILE
    summary = read_json(summary_path) if summary_path.is_file() else {}
    stages = summary.get("stages", {}) if isinstance(summary, dict) else {}
    if "collect" not in stages or "cut" not in stages:
        return None
    cutout_directory = (run_directory / stages["cut"]).resolve()
    return cutout_directory if cutout_directory.is_dir() else None
