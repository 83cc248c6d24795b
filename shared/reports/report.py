"""Writes a run's `report.html`, a self-contained page that loads no other file."""

from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from ..datasets.preview import assign_class_styles, make_sample_thumbnails
from ..html.images import EmbeddedImage, embed_image
from ..html.templates import render_page
from ..imaging.image_io import read_image_size
from ..learning.detector import DEFAULT_MIN_SCORE
from ..runtime.filesystem import OutputDirectory
from ..runtime.sampling import sample_evenly
from ..runtime.stage_cache import Result, Stage
from .acceptance import build_rack_sections
from .failures import (
    DetectionFailure,
    ImageEvaluation,
    make_evaluation_overlays,
    make_failure_overlay,
    rank_images_by_failures,
    read_test_image,
)

DATASET_TITLES = {
    "synth": "Pasted",
    "random": "Pasted on backgrounds only",
    "observed": "In-hand captures",
    "rendered": "Rendered by the twin, with ground-truth labels",
    "render": "Rendered from meshes",
    "marker": "Labelled by the invisible marker",
}
SAMPLES_PER_DATASET = 4
WORST_IMAGE_COUNT = 3
MAX_FAILURE_THUMBNAILS = 24
TEST_IMAGE_PX = 1100
FAILURE_THUMBNAIL_PX = 160


def write_report(
    output_directory: OutputDirectory,
    stages: dict[str, Stage],
    dataset_stage_names: list[str],
    summary: Result,
    sections: dict[str, Any],
) -> Path:
    """Write the report from the outputs of `stages`, and return its path.

    `dataset_stage_names` are the stages that hold training data. `sections` are the recipe's own template variables:
    those from `build_collection_sections`, a contact `sheet`, or the `acceptance_path` of an acceptance test.
    """
    class_names = {name: list(stages[name].result["labels"]) for name in dataset_stage_names}
    scored_classes = stages["score"].result["classes"] if "score" in stages else []
    styles = assign_class_styles([*chain(*class_names.values()), *scored_classes])
    variables = dict(sections)
    if "score" in stages:
        variables |= _build_detection_sections(rank_images_by_failures(stages["score"].path), styles)
    if acceptance_path := sections.get("acceptance_path"):
        variables["filled_racks"] = build_rack_sections(acceptance_path, styles)
    datasets = [
        (
            DATASET_TITLES.get(name, name),
            stages[name].result,
            make_sample_thumbnails(stages[name].path, class_names[name], styles, SAMPLES_PER_DATASET),
        )
        for name in dataset_stage_names
    ]
    page = render_page("report.html.j2", summary=summary, stages=stages, styles=styles, datasets=datasets, **variables)
    return output_directory.write_file("report.html", page)


def _build_detection_sections(ranked: list[ImageEvaluation], styles: dict[str, str]) -> dict[str, Any]:
    """`ranked` has the image with the most failures first."""
    failures = [(evaluation.path, failure) for evaluation in ranked for failure in evaluation.failures]
    worst_images = [_embed_test_image(worst, styles, "Among the worst") for worst in ranked[:WORST_IMAGE_COUNT]]
    median = ranked[len(ranked) // 2]
    return {
        "min_score": DEFAULT_MIN_SCORE,
        "true_positive_count": sum(len(evaluation.true_positives) for evaluation in ranked),
        "failure_counts": Counter(failure.kind for _, failure in failures),
        "typical_image": _embed_test_image(median, styles, "A typical image, uncropped", crop=False),
        "extreme_images": [*worst_images, _embed_test_image(ranked[-1], styles, "The best")],
        "failure_images": [
            _embed_failure(path, failure) for path, failure in sample_evenly(failures, MAX_FAILURE_THUMBNAILS)
        ],
    }


def _embed_test_image(
    evaluation: ImageEvaluation, styles: dict[str, str], title: str, *, crop: bool = True
) -> EmbeddedImage:
    overlays = make_evaluation_overlays(evaluation, styles, read_image_size(evaluation.path))
    return embed_image(
        read_test_image(evaluation.path),
        overlays,
        f"{title}; failures: {len(evaluation.failures)}",
        crop_to=[overlay.box for overlay in overlays] if crop else [],
        max_side=TEST_IMAGE_PX,
    )


def _embed_failure(image_path: Path, failure: DetectionFailure) -> EmbeddedImage:
    return embed_image(
        read_test_image(image_path),
        [make_failure_overlay(failure)],
        failure.caption,
        crop_to=[failure.box],
        max_side=FAILURE_THUMBNAIL_PX,
    )
