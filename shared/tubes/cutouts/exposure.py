"""The relative exposure of each frame of a collection, so that lighting can be transferred between frames."""

import numpy as np

from ...cell import Capture

SAMPLES_PER_SIDE = 64
SATURATION_FRACTION = 0.98  # of full scale


class ExposureMeter:
    """Compares frames with the first. Most of each frame shows the same table, so the median ratio is the exposure."""

    def __init__(self) -> None:
        self._reference_samples: np.ndarray | None = None

    def measure_exposure(self, samples: np.ndarray) -> float:
        """Return the exposure of `samples` from `sample_exposure`, or 1 if none is comparable with the first frame."""
        if self._reference_samples is None:
            self._reference_samples = samples
        if samples.shape != self._reference_samples.shape:
            return 1.0
        ratios = samples / self._reference_samples
        ratios = ratios[np.isfinite(ratios)]
        return round(float(np.median(ratios)), 4) if ratios.size else 1.0


def sample_exposure(capture: Capture) -> np.ndarray:
    """Return raw counts on a coarse grid. They are NaN where the pixel is black, saturated or has no depth."""
    stride = max(len(capture.raw) // SAMPLES_PER_SIDE, 1)
    raw = capture.raw[::stride, ::stride]
    counts = raw if capture.grey else raw[..., 1]
    full_scale = capture.grey.white if capture.grey else 255
    has_depth = np.isfinite(capture.depth[::stride, ::stride])
    return np.where(has_depth & (counts > 0) & (counts < SATURATION_FRACTION * full_scale), counts, np.nan)
