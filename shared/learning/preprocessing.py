"""Conversion of the images that users pass in, and the resizing and padding that training and prediction share."""

import os
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from ..imaging.image_io import GreyMapping, convert_pil_image, read_image

type ImageSource = np.ndarray | Image.Image | str | os.PathLike[str]
ChannelOrder = Literal["rgb", "bgr"]

PADDING_COLOR = (114, 114, 114)  # as in ultralytics
FLOAT_TOLERANCE = 1e-5  # rounding may leave a resized image just outside 0..1


def load_image(source: ImageSource, channel_order: ChannelOrder, grey: GreyMapping | None) -> np.ndarray:
    """Return `source` as a uint8 array, (H, W) grey or (H, W, 3) RGB. Raises `InputError` if it is not an image.

    `channel_order` applies only to an array. `grey` converts a sensor's raw counts to 8 bits.
    """
    if channel_order not in get_args(ChannelOrder):
        raise InputError(f"channel_order={channel_order!r} is unknown; use 'rgb', or 'bgr' for OpenCV's arrays")
    if isinstance(source, np.ndarray):
        return _convert_to_uint8(_select_channels(source, channel_order), grey)
    if isinstance(source, Image.Image):
        return convert_pil_image(source, None, grey)
    if isinstance(source, str | os.PathLike):
        return read_image(Path(source).expanduser(), None, grey)
    raise InputError(
        f"source has the type {type(source).__name__}, which is not an image; pass a NumPy array, a PIL image or a path"
    )


def rescale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize `image` by `scale`, with the same interpolation in training and prediction."""
    if scale == 1:
        return image
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _select_channels(array: np.ndarray, channel_order: ChannelOrder) -> np.ndarray:
    """Return a grey or RGB view of `array`, without any alpha channel."""
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise InputError(
            f"source has an array of shape {array.shape}, which is not an image; pass (H, W), or (H, W, C) with 1, 3 "
            "or 4 channels, or a batch of shape (N, H, W, C)"
        )
    if array.ndim == 2:
        return array
    if array.shape[2] == 1:
        return array[..., 0]
    return array[..., 2::-1] if channel_order == "bgr" else array[..., :3]


def _convert_to_uint8(image: np.ndarray, grey: GreyMapping | None) -> np.ndarray:
    if image.dtype == np.uint8:
        return image
    if image.dtype == np.uint16:
        return (grey or GreyMapping())(image)
    if image.dtype.kind != "f":
        raise InputError(
            f"source has an array of dtype {image.dtype}, which is not an image; convert it to uint8, to floats from "
            "0 to 1, or to uint16 for a sensor's raw counts"
        )
    if not (image.min() >= -FLOAT_TOLERANCE and image.max() <= 1 + FLOAT_TOLERANCE):  # also catches NaN
        raise InputError(
            f"source has floats from {image.min():g} to {image.max():g}, but they must lie from 0 to 1; "
            "divide 8-bit levels by 255, or convert them to uint8"
        )
    return np.rint(255 * image.astype(np.float32)).astype(np.uint8)
