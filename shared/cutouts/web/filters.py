"""Quality filters for web images and their cut-outs. Each raises `RejectedError` with the reason."""

import cv2
import numpy as np

from ..record import RejectedError
from .settings import WebSettings

BORDER_FRACTION = 0.02  # of the width and of the height
MIN_OPAQUE_ALPHA = 0.95 * 255
CONTENT_THRESHOLD = 32  # the difference from the border's colour, in 8-bit levels
SIGNATURE_SIZE_PX = 16
DUPLICATE_THRESHOLD = 7  # the mean absolute difference of two signatures, in 8-bit levels


def check_file_size(size_bytes: int, settings: WebSettings) -> None:
    """Reject a file that is smaller than `settings.least_kb`."""
    if size_bytes < 1000 * settings.least_kb:
        raise RejectedError(f"it has {size_bytes // 1000} kB, and web.least_kb is {settings.least_kb:g}")


def check_border(image: np.ndarray, settings: WebSettings) -> None:
    """Reject an RGB `image` whose border is not uniform, since its background would be hard to remove."""
    row_count, column_count = (max(round(BORDER_FRACTION * side), 1) for side in image.shape[:2])
    is_border = np.ones(image.shape[:2], bool)
    is_border[row_count:-row_count, column_count:-column_count] = False
    variance = image[is_border].var(axis=0).mean()
    if variance >= settings.border_variance:
        raise RejectedError(
            f"its border varies by {variance:.0f}, and web.border_variance is {settings.border_variance:g}"
        )


def check_opacity(rgba: np.ndarray, settings: WebSettings) -> None:
    """Reject a cut-out with many semi-transparent pixels, which indicate a poor mask."""
    alpha = rgba[..., 3]
    fraction = float(np.mean(alpha[alpha > 0] < MIN_OPAQUE_ALPHA))
    if fraction >= settings.half_transparent:
        raise RejectedError(
            f"{fraction:.2f} of it is half transparent, and web.half_transparent is {settings.half_transparent:g}"
        )


class DuplicateFilter:
    """Detects an image that was added before, even if it was resized, recompressed or given another margin."""

    def __init__(self) -> None:
        self._signatures: list[np.ndarray] = []
        self._urls: list[str] = []

    def add_image(self, image: np.ndarray, url: str) -> None:
        """Add an RGB `image` that has a uniform border. Raises `RejectedError` if it is a duplicate."""
        signature = _compute_signature(image)
        distances = np.abs(np.reshape(self._signatures, (-1, len(signature))) - signature).mean(axis=1)
        if (distances < DUPLICATE_THRESHOLD).any():
            raise RejectedError(f"it is nearly the same as {self._urls[distances.argmin()]}")
        self._signatures.append(signature)
        self._urls.append(url)


def _compute_signature(image: np.ndarray) -> np.ndarray:
    """Return a flattened thumbnail of `image` without its margin."""
    is_content = cv2.absdiff(image, (*image[0, 0].tolist(), 0)).max(axis=2) > CONTENT_THRESHOLD  # type: ignore
    x, y, width, height = cv2.boundingRect(is_content.view(np.uint8))
    content = image[y : y + height, x : x + width] if width else image
    thumbnail = cv2.resize(content, (SIGNATURE_SIZE_PX, SIGNATURE_SIZE_PX), interpolation=cv2.INTER_AREA)
    return thumbnail.astype(np.int16).ravel()
