"""A backend's output for one image: boxes after NMS, and low-resolution mask logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..datasets.masks import Patch


@dataclass(frozen=True)
class Predictions:
    """Coordinates are in pixels of the image that the backend was given."""

    rows: np.ndarray
    """(N, 6): x0, y0, x1, y1, score and class id. A semantic model gives none."""
    logits: Sequence[np.ndarray] | np.ndarray | None = None
    """A coarse mask for each row, if the model segments instances. An image point is at `point * gain + shift`."""
    gain: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)
    origins: Sequence[tuple[int, int]] = ()
    """If given, each of `logits` is a crop that starts at this (x, y) of the coarse grid."""
    class_probabilities: np.ndarray | None = None
    """Of a semantic model, (1 + classes, H, W), with the background first."""

    def extract_mask(self, index: int, box: np.ndarray, scale: np.ndarray) -> Patch:
        """Return the binary mask of row `index` within `box`. The arguments are those of `upsample_logits`."""
        x, y, logits = self.upsample_logits(index, box, scale)
        return Patch(x, y, logits > 0)

    def upsample_logits(self, index: int, box: np.ndarray, scale: np.ndarray) -> tuple[int, int, np.ndarray]:
        """Return the top left corner (x, y) of `box`, and the logits of row `index` at each pixel within it.

        `box` is in pixels of an original image, which was resized by `scale` (x, y) for the backend.
        """
        assert self.logits is not None
        x0, y0 = np.floor(box[:2]).astype(int).tolist()
        x1, y1 = np.ceil(box[2:]).astype(int).tolist()
        cells_per_pixel = scale * self.gain
        shift = np.subtract(self.shift, self.origins[index] if self.origins else 0)
        matrix = np.column_stack([np.diag(cells_per_pixel), np.add((x0, y0), 0.5) * cells_per_pixel + shift - 0.5])
        logits = cv2.warpAffine(
            self.logits[index],
            matrix,
            (max(x1 - x0, 1), max(y1 - y0, 1)),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return x0, y0, logits[: y1 - y0, : x1 - x0]
