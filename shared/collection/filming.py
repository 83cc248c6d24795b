"""The `film` stage: pairs of frames under regular and UV light, taken in a booth."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from ..cell import Booth
from ..errors import InputError
from ..imaging.image_io import encode_jpeg
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import report_progress
from ..runtime.stage_cache import Destination, Result, Stage, run_stage
from .settings import FilmSettings

JPEG_QUALITY = 98


def film_uv_pairs(
    connect: Callable[[], AbstractContextManager[Booth]], output: Destination, settings: FilmSettings, devices: Any
) -> Stage:
    """Write `take-N/N-NNNN_rgb.jpg` and `_uv.jpg` for each pair that is not stored yet.

    `devices` identifies the booth in the stage record. Raises `InputError` if the sensor's frames are grey.
    """

    def build(directory: OutputDirectory) -> Result:
        missing_stems = [
            _list_missing_stems(directory.path, index + 1, settings.pairs) for index in range(settings.takes)
        ]
        total = settings.takes * settings.pairs
        with connect() as booth, report_progress("film", total, total - sum(map(len, missing_stems))) as advance:
            for take_index, stems in enumerate(missing_stems):
                if not stems:
                    continue
                booth.begin_take(take_index)
                try:
                    for stem in stems:
                        _film_pair(booth, directory, stem, is_dark=settings.dark)
                        advance(1)
                finally:
                    booth.lights.switch(regular=True, uv=False)
        return {"pairs": total}

    return run_stage(output, "film", {"settings": settings, "cell": devices}, build)


def _list_missing_stems(directory: Path, take_number: int, pair_count: int) -> list[str]:
    """List the relative paths, without suffix, of a take's missing pairs.

    A resumed take gets its own subdirectory, since its frames are not continuous with those before the interruption.
    """
    stored_count = sum(1 for _ in directory.glob(f"take-*/{take_number}-*_uv.jpg"))
    subdirectory = f"take-{take_number}-from-{stored_count}" if stored_count else f"take-{take_number}"
    return [f"{subdirectory}/{take_number}-{index:04d}" for index in range(stored_count, pair_count)]


def _film_pair(booth: Booth, directory: OutputDirectory, stem: str, *, is_dark: bool) -> None:
    # Both frames are taken before either is encoded, so that the scene moves as little as possible between them.
    regular_image = _capture_rgb(booth, regular=True, uv=False)
    uv_image = _capture_rgb(booth, regular=not is_dark, uv=True)
    directory.write_file(f"{stem}_rgb.jpg", encode_jpeg(regular_image, JPEG_QUALITY))
    directory.write_file(f"{stem}_uv.jpg", encode_jpeg(uv_image, JPEG_QUALITY))


def _capture_rgb(booth: Booth, *, regular: bool, uv: bool) -> np.ndarray:
    booth.lights.switch(regular=regular, uv=uv)
    image = booth.sensor.capture().to_image()
    if image.ndim < 3:
        raise InputError("The paint is detected by its colour, and this sensor's frames are grey; use sensor=realsense")
    return image
