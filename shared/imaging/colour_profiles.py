"""Conversion of decoded images to sRGB, from an ICC profile, H.273 code points (nclx) or Exif's Adobe RGB flag."""

import io
import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

type Converter = Callable[[Image.Image], Image.Image]

AVIF_HEADER_BYTES = 65_536
PIXELS_PER_STRIP = 1_000_000
SRGB_TOLERANCE = 1  # 8-bit levels by which vendors' sRGB profiles differ from LittleCMS's
D65_XY = (0.3127, 0.3290)
BT709 = 1
ADOBE_RGB = -1  # H.273 has no code point for it
# The xy chromaticities of red, green and blue, by H.273 ColourPrimaries.
PRIMARIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
    ADOBE_RGB: ((0.640, 0.330), (0.210, 0.710), (0.150, 0.060)),
}
# By H.273 TransferCharacteristics. Viewers display the other SDR curves as sRGB.
GAMMA_22 = 4
PQ = 16
HLG = 18
GAMMAS = {GAMMA_22: 2.2, 5: 2.8, 8: 1.0}
# Diffuse white in HDR, from ITU-R BT.2408.
PQ_WHITE_NITS = 203
HLG_WHITE_LIGHT = 0.265
EXIF_UNCALIBRATED = 0xFFFF


def convert_to_srgb(image: Image.Image) -> Image.Image:
    """Convert an 8-bit `image` to sRGB, with the mode L, LA, RGB or RGBA. A damaged profile is ignored."""
    is_grey = image.mode in ("1", "L", "LA")
    base_mode = "L" if is_grey else "RGB"
    mode = f"{base_mode}A" if image.has_transparency_data else base_mode
    converter = _find_converter(image, "CMYK" if image.mode == "CMYK" else base_mode)
    if converter and image.mode == "CMYK":
        return converter(image)
    if image.mode != mode:
        image = image.convert(mode)
    if not converter:
        return image
    if mode == base_mode:
        return converter(image)
    converted = converter(image.convert(base_mode))
    converted.putalpha(image.getchannel("A"))
    return converted


def _find_converter(image: Image.Image, mode: str) -> Converter | None:
    if profile := image.info.get("icc_profile"):
        return _build_icc_converter(profile, mode)
    if mode == "RGB" and (code_points := _read_code_points(image)):
        return _build_cicp_converter(*code_points)
    return None


@lru_cache(maxsize=16)
def _build_icc_converter(profile: bytes, mode: str) -> Converter | None:
    """Return None if `profile` is equivalent to sRGB, is damaged, or describes a colour space other than `mode`."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError, TypeError:
        return None
    if mode == "CMYK":
        return transform.apply
    probe = np.array([range(256)] if mode == "L" else [list(product(range(0, 256, 15), repeat=3))], np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(probe)).convert(mode))
    if cv2.absdiff(converted, probe).max() <= SRGB_TOLERANCE:
        return None
    return (lambda image: image.point(converted[0].tolist())) if mode == "L" else transform.apply


def _read_code_points(image: Image.Image) -> tuple[int, int] | None:
    """Return the H.273 ColourPrimaries and TransferCharacteristics, if the file specifies them."""
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    if image.format == "AVIF" and (filename := getattr(image, "filename", "")):
        with Path(filename).open("rb") as file:  # Pillow does not expose the `colr` box
            box = re.search(rb"colrnclx\0(.)\0(.)", file.read(AVIF_HEADER_BYTES), re.DOTALL)
        return (ord(box[1]), ord(box[2])) if box else None
    if image.format in ("JPEG", "MPO") and "exif" in image.info:
        # A camera set to Adobe RGB embeds no profile: DCF marks the file as "uncalibrated" and "R03".
        exif = image.getexif()
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        is_uncalibrated = tags.get(ExifTags.Base.ColorSpace) == EXIF_UNCALIBRATED and ExifTags.IFD.Interop in tags
        if is_uncalibrated and exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03":
            return ADOBE_RGB, GAMMA_22
    return None


@cache
def _build_cicp_converter(primaries: int, transfer: int) -> Converter | None:
    """Return a converter from these H.273 code points, or None if they are equivalent to sRGB."""
    primaries = primaries if primaries in PRIMARIES else BT709
    if primaries == BT709 and transfer not in (*GAMMAS, PQ, HLG):
        return None
    matrix = np.linalg.solve(_compute_rgb_to_xyz(BT709), _compute_rgb_to_xyz(primaries))
    to_linear = _linearize(np.arange(256) / 255, transfer).astype(np.float32)
    linear = np.arange(65536) / 65535
    to_srgb = np.rint(255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))

    def convert_image(image: Image.Image) -> Image.Image:
        pixels = np.array(image)
        for strip in np.array_split(pixels, min(image.width * image.height // PIXELS_PER_STRIP + 1, image.height)):
            light = cv2.transform(to_linear[strip], matrix).clip(0, 1)
            strip[:] = to_srgb[np.rint(light * 65535).astype(np.uint16)]
        return Image.fromarray(pixels)

    return convert_image


def _compute_rgb_to_xyz(primaries: int) -> np.ndarray:
    *colours, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*PRIMARIES[primaries], D65_XY))
    matrix = np.column_stack(colours)
    return matrix * np.linalg.solve(matrix, white)


def _linearize(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Convert a `signal` from 0 to 1 to linear light with diffuse white at 1. The HDR curves are those of BT.2100."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        light = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        return light * 10_000 / PQ_WHITE_NITS
    if transfer == HLG:
        highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, highlights) / HLG_WHITE_LIGHT
    if transfer in GAMMAS:
        return signal ** GAMMAS[transfer]
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
