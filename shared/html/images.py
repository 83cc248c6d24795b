"""Images as data URIs with box overlays, for self-contained HTML pages."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..imaging.image_io import downscale_image, encode_jpeg, encode_png

BoxXYXY = Sequence[float]

FAILURE_STYLE = "wrong"
_JPEG_QUALITY = 88
_CROP_MARGIN_PX = 30


@dataclass(frozen=True)
class BoxOverlay:
    """A box that the page draws over an image, in the pixels of the original image."""

    box: BoxXYXY
    style: str
    """CSS class: a class colour from `assign_class_styles`, or `FAILURE_STYLE`."""
    title: str
    """Tooltip text."""
    outline: str = ""
    """The object's mask, as the `points` attribute of an SVG polygon."""


@dataclass(frozen=True)
class EmbeddedImage:
    """The input of the `figure` macro in `parts.html.j2`."""

    uri: str
    region: tuple[int, int, int, int]
    """The (x, y, width, height) of the original image that `uri` shows."""
    overlays: Sequence[BoxOverlay] = ()
    caption: str = ""


def embed_image(
    image: np.ndarray,
    overlays: Sequence[BoxOverlay] = (),
    caption: str = "",
    *,
    crop_to: Sequence[BoxXYXY] = (),
    max_side: int = 640,
) -> EmbeddedImage:
    """Encode `image` with at most `max_side` pixels per side: as PNG if it has alpha, otherwise as JPEG.

    If `crop_to` has any boxes, only a square region that encloses them is encoded.
    """
    region = _compute_crop_region(image, crop_to)
    x, y, width, height = region
    thumbnail = downscale_image(image[y : y + height, x : x + width], max_side)
    if thumbnail.shape[2:] == (4,):
        uri = make_data_uri(encode_png(thumbnail), "image/png")
    else:
        uri = make_data_uri(encode_jpeg(thumbnail, _JPEG_QUALITY), "image/jpeg")
    return EmbeddedImage(uri, region, overlays, caption)


def make_data_uri(content: bytes, media_type: str) -> str:
    """Encode `content` as a base64 `data:` URI."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _compute_crop_region(image: np.ndarray, boxes: Sequence[BoxXYXY]) -> tuple[int, int, int, int]:
    image_height, image_width = image.shape[:2]
    if not len(boxes):
        return 0, 0, image_width, image_height
    top_left = np.min(boxes, axis=0)[:2]
    bottom_right = np.max(boxes, axis=0)[2:]
    side = int((bottom_right - top_left).max()) + 2 * _CROP_MARGIN_PX
    width = min(side, image_width)
    height = min(side, image_height)
    max_corner = image_width - width, image_height - height
    x, y = np.clip((top_left + bottom_right - side) / 2, 0, max_corner).astype(int).tolist()
    return x, y, width, height
