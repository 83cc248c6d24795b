"""The Failures tab: the test images on which the model made errors, worst first."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2

from ...html.images import EmbeddedImage, embed_image
from ...learning.detector import DEFAULT_MIN_SCORE
from ...learning.evaluate import PREDICTIONS_FILENAME, TRUTH_FILENAME
from ...parallel import map_in_threads
from ...reports.failures import (
    WORST_IMAGES_DIRECTORY,
    FailureKind,
    ImageEvaluation,
    get_copy_name,
    make_evaluation_overlays,
    rank_images_by_failures,
    read_test_image,
)
from ...runtime.filesystem import read_json
from ..context import StudioContext
from ..run_directory import RunDirectory
from .base import PagedTab

IMAGE_MAX_SIDE_PX = 1000
_ANY_KIND = "any"


class FailuresTab(PagedTab):
    """Pages through the test images, optionally for one kind of failure."""

    TITLE = "Failures"
    PAGE_SIZE = 4

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return bool(run.find_file(TRUTH_FILENAME) and run.find_file(PREDICTIONS_FILENAME))

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self._evaluations = rank_images_by_failures(context.run.root)
        truth = read_json(context.run.root / TRUTH_FILENAME)
        self._image_sizes = {Path(image["file_name"]): (image["width"], image["height"]) for image in truth["images"]}
        self._styles = context.get_class_styles([category["name"] for category in truth["categories"]])
        self.add_help_text(f"Red boxes are failures at a score threshold of {DEFAULT_MIN_SCORE}. The rest are correct.")
        self._kind_dropdown = self.gui.add_dropdown("Kind", [_ANY_KIND, *map(str, FailureKind)])
        self._close_up_checkbox = self.gui.add_checkbox("Close-up", context.run.has_small_objects)
        self.viewer.bind_control(self._kind_dropdown, self.show_first_page)
        self.viewer.bind_control(self._close_up_checkbox, self.show)

    def show(self) -> None:
        pagination, evaluations = self.paginate_items(self._filter_evaluations())
        images = map_in_threads(self._embed_evaluation, evaluations)
        entries = [
            (evaluation, image, Counter(failure.description for failure in evaluation.failures))
            for evaluation, image in zip(evaluations, images, strict=True)
        ]
        self.viewer.show_sheet(
            "failures_sheet",
            entries=entries,
            pagination=pagination,
            kind_counts=Counter(failure.kind for evaluation in self._evaluations for failure in evaluation.failures),
            true_positive_count=sum(len(evaluation.true_positives) for evaluation in self._evaluations),
            summary=self.context.run.summary,
        )

    def _filter_evaluations(self) -> list[ImageEvaluation]:
        """Return the images with failures of the selected kind, with only those failures, worst first."""
        kind = self._kind_dropdown.value
        filtered = []
        for evaluation in self._evaluations:
            if failures := [failure for failure in evaluation.failures if kind in (_ANY_KIND, failure.kind)]:
                filtered.append(replace(evaluation, failures=failures))
        return sorted(filtered, key=lambda evaluation: -len(evaluation.failures))

    def _find_image_file(self, evaluation: ImageEvaluation) -> Path | None:
        run = self.context.run
        # The recorded path is absolute, so after a run is moved, only its part from `stages/` on is valid.
        relocated_path = "stages/" + evaluation.path.as_posix().rpartition("/stages/")[2]
        copy_path = f"{WORST_IMAGES_DIRECTORY}/{get_copy_name(evaluation)}"
        return run.find_file(copy_path) or run.find_file(evaluation.path) or run.find_file(relocated_path)

    def _embed_evaluation(self, evaluation: ImageEvaluation) -> EmbeddedImage | None:
        """Return None if the image is outside the run."""
        if (path := self._find_image_file(evaluation)) is None:
            return None
        size = self._image_sizes[evaluation.path]
        object_boxes = [detection.box for detection in evaluation.true_positives]
        object_boxes += [failure.box for failure in evaluation.failures if failure.kind != FailureKind.FALSE_POSITIVE]
        return embed_image(
            cv2.resize(read_test_image(path), size),  # a copy may have been downscaled
            make_evaluation_overlays(evaluation, self._styles, size),
            crop_to=object_boxes if self._close_up_checkbox.value else [],
            max_side=IMAGE_MAX_SIDE_PX,
        )
