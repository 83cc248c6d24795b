"""The outputs that all calibration methods share: the overlay image, the error check and the calibration file."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import cv2
import numpy as np

from ..cell.calibration_result import CALIBRATION_FILE_NAME, CalibrationResult
from ..errors import InputError
from ..geometry.lens import Lens
from ..geometry.transforms import transform_points
from ..imaging.axes import AXIS_POINTS, draw_axes
from ..imaging.image_io import convert_to_rgb, encode_png
from ..runtime.filesystem import OutputDirectory
from ..runtime.sampling import sample_evenly
from ..runtime.settings import MM
from ..runtime.stage_cache import Result
from .settings import CalibrateSettings

OVERLAY_FILE_NAME = "overlay.png"
MAX_TILE_COUNT = 12
TILES_PER_ROW = 4
TILE_SIDE_PX = 400
TILE_MARGIN_FACTOR = 1.3
SUBPIXEL_BITS = 4
GREEN = (0, 220, 0)
RED = (255, 0, 0)
YELLOW = (255, 220, 0)


class EvaluatedView(NamedTuple):
    """A view of the board: its detected corners, and those that a fit predicts."""

    lens: Lens
    T_cam_hand: np.ndarray
    detected_pixels: np.ndarray
    """The detected corners, (rows, columns, 2)."""
    predicted_points: np.ndarray
    """The corners as the fit predicts them in the camera frame, (rows, columns, 3)."""
    rms_error: float
    """In metres."""


def compute_rms(vectors: np.ndarray) -> float:
    """Return the root mean square of the lengths of `vectors` (..., D)."""
    return float(np.sqrt(np.square(vectors).sum(axis=-1).mean()))


def select_overlay_views(views: Sequence[EvaluatedView]) -> list[int]:
    """Return the indices of up to twelve `views`, spread evenly from the largest error to the smallest."""
    return sample_evenly(sorted(range(len(views)), key=lambda index: -views[index].rms_error), MAX_TILE_COUNT)


def draw_board_overlay(images: Sequence[np.ndarray], views: Sequence[EvaluatedView]) -> bytes:
    """Return a PNG with a tile for each view: detected corners in green, predicted ones in red, and the hand's axes."""
    tiles = [_draw_tile(image, view) for image, view in zip(images, views, strict=True)]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % TILES_PER_ROW)
    return encode_png(np.vstack([np.hstack(row) for row in batched(tiles, TILES_PER_ROW, strict=True)]))


def write_calibration(
    output_directory: OutputDirectory,
    calibration: CalibrationResult,
    settings: CalibrateSettings,
    *,
    fit_rms: float,
    overlay_png: bytes,
    advice: str,
) -> Result:
    """Write the overlay, then the calibration, and return the stage's result. `fit_rms` is in metres.

    If the held-out error exceeds `settings.max_mm`, only the overlay is written, and the `InputError` ends in `advice`.
    """
    overlay_path = output_directory.write_file(OVERLAY_FILE_NAME, overlay_png)
    if calibration.held_out_mm > settings.max_mm:
        raise InputError(
            f"The fit is poor, so no calibration was written: it is {calibration.held_out_mm:.1f} mm off on held-out "
            f"data, over calibrate.max_mm={settings.max_mm:g}. See {overlay_path}; {advice}"
        )
    calibration_path = output_directory.write_json(CALIBRATION_FILE_NAME, calibration.model_dump(), durable=True)
    return {
        "T_base_cam": np.round(calibration.T_base_cam, 6).tolist(),
        "rms_mm": round(fit_rms / MM, 3),
        "held_out_mm": calibration.held_out_mm,
        "overlay": overlay_path,
        "calibration": calibration_path,
    }


def _draw_tile(image: np.ndarray, view: EvaluatedView) -> np.ndarray:
    """Crop `image` to the board and the hand's axes, and annotate it."""
    axis_pixels = view.lens.project(transform_points(view.T_cam_hand, AXIS_POINTS))
    pixels = np.vstack([view.detected_pixels.reshape(-1, 2), axis_pixels])
    low = pixels.min(axis=0)
    high = pixels.max(axis=0)
    scale = TILE_SIDE_PX / (TILE_MARGIN_FACTOR * (high - low).max())
    offset = TILE_SIDE_PX / 2 - scale * (low + high) / 2
    affine = np.column_stack([scale * np.eye(2), offset])
    tile = convert_to_rgb(cv2.warpAffine(image, affine, (TILE_SIDE_PX, TILE_SIDE_PX)))
    predicted_pixels = view.lens.project(view.predicted_points)
    _draw_circles(tile, view.detected_pixels * scale + offset, radius_px=5, colour=GREEN, thickness=1)
    _draw_circles(tile, predicted_pixels * scale + offset, radius_px=2, colour=RED, thickness=cv2.FILLED)
    draw_axes(tile, axis_pixels * scale + offset)
    cv2.putText(tile, f"{view.rms_error / MM:.2f} mm", (8, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, YELLOW, 2)
    return tile


def _draw_circles(
    image: np.ndarray, centres: np.ndarray, *, radius_px: int, colour: tuple[int, int, int], thickness: int
) -> None:
    scale = 2**SUBPIXEL_BITS
    for centre in np.rint(scale * centres.reshape(-1, 2)).astype(int).tolist():
        cv2.circle(image, centre, scale * radius_px, colour, thickness, cv2.LINE_AA, shift=SUBPIXEL_BITS)
