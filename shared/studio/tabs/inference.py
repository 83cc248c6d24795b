"""The Inference tab: runs the trained model on an uploaded image."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...errors import InputError
from ...html.images import EmbeddedImage, embed_image
from ...imaging.image_io import IMAGE_FILE_SUFFIXES, read_image, read_image_size
from ...learning.backend import WEIGHTS_FILENAME
from ...learning.detector import DEFAULT_MIN_SCORE, Detection, Detector
from ...reports.failures import make_detection_overlays
from ..context import StudioContext
from ..run_directory import RunDirectory
from ..server import MAX_UPLOAD_MB
from .base import Tab

LOWEST_SCORE = 0.01  # the model runs once at this threshold, and the slider filters its detections
MAX_MEGAPIXELS = 50
IMAGE_MAX_SIDE_PX = 1600


class InferenceTab(Tab):
    """Shows the detections in the latest upload, above an adjustable score threshold."""

    TITLE = "Inference"

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return run.find_file(WEIGHTS_FILENAME) is not None

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self.add_help_text("Drop an image anywhere on this page to see the model's detections. It is not stored.")
        self._score_slider = self.gui.add_slider("Minimum score", LOWEST_SCORE, 1, 0.01, DEFAULT_MIN_SCORE)
        self.viewer.bind_control(self._score_slider, self.show)
        self._image: EmbeddedImage | None = None
        self._detections: Sequence[Detection] = []

    def show(self) -> None:
        if self._image is None:
            self.viewer.show_sheet("upload_sheet", max_megabytes=MAX_UPLOAD_MB, max_megapixels=MAX_MEGAPIXELS)
            return
        detections = [detection for detection in self._detections if detection.score >= self._score_slider.value]
        styles = self.context.get_class_styles(self._detector.names)
        overlays = make_detection_overlays(detections, styles, self._image.region[2:])
        self.viewer.show_sheet(
            "detections_sheet",
            image=replace(self._image, overlays=overlays),
            class_counts=Counter(detection.name for detection in detections),
            styles=styles,
        )

    def handle_upload(self, value: str, content: bytes | None, **_: Any) -> None:
        """Detect objects in the file named `value`. The page sends no `content` if the file is too large."""
        if content is None:
            raise InputError(f"{value} is over the limit of {MAX_UPLOAD_MB} MB; save a smaller copy")
        self.viewer.show_notice("Running the model…")
        image = self._decode_upload(value, content)
        self._detections = self._detector.detect(image, min_score=LOWEST_SCORE)
        self._image = embed_image(image, caption=value, max_side=IMAGE_MAX_SIDE_PX)
        self.show()

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self.context.run.require_file(WEIGHTS_FILENAME), device=self.context.services.device)

    def _decode_upload(self, file_name: str, content: bytes) -> np.ndarray:
        with TemporaryDirectory() as directory:
            path = Path(directory, "upload")
            path.write_bytes(content)
            with _translate_decode_errors(file_name):
                width, height = read_image_size(path)
            if width * height > MAX_MEGAPIXELS * 10**6:
                raise InputError(f"{file_name} is over the limit of {MAX_MEGAPIXELS} megapixels; save a smaller copy")
            grey = self._detector.metadata.grey
            with _translate_decode_errors(file_name):
                return read_image(path, None, grey)


@contextmanager
def _translate_decode_errors(file_name: str) -> Generator[None]:
    """Name the user's file in an error, instead of its temporary copy."""
    try:
        yield
    except InputError:
        suffixes = ", ".join(sorted(IMAGE_FILE_SUFFIXES))
        raise InputError(f"{file_name} is damaged, or is not an image; use one of {suffixes}") from None
