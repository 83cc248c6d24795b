"""Reading and encoding images. In memory they are 8-bit sRGB arrays: grey (H, W), RGB (H, W, 3) or RGBA (H, W, 4)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps
from pillow_heif import HeifImageFile

from ..errors import InputError
from ..parallel import map_in_threads, share_between_threads
from ..runtime.filesystem import list_visible_files
from ..runtime.settings import Positive, Settings
from .colour_profiles import convert_to_srgb

IMAGE_FILE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif", ".avif", ".jfif"}
JPEG_QUALITY = 95
MAX_PIXELS = 250_000_000  # phones reach 200 million, which Pillow's default limit rejects as a decompression bomb
SENSOR_BIT_DEPTHS = (8, 10, 12, 14)
MAX_NORMALIZED_VALUE = 16  # a floating-point image with a lower peak has white near 1, and holds no sensor counts
GREY_SAMPLE_SIZE = 50
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
# The operation that makes an image upright, by Exif orientation.
EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
ImageMode = Literal["L", "RGB", "RGBA"]


class GreyMapping(Settings):
    """The conversion of a sensor's raw counts to 8 bits. Cutting, training and prediction all use the same one."""

    white: Positive = 65535
    """The raw count that becomes 255. Higher counts are clipped."""
    gamma: Positive = 1.0
    """The fraction of `white` is raised to the power 1/gamma, so a value above 1 brightens the shadows."""

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Convert the counts `raw` to a `uint8` array of the same shape."""
        if raw.dtype.kind == "u" and raw.dtype.itemsize <= 2:
            return _build_lookup_table(self.white, self.gamma).take(raw)
        return _map_counts(raw, self.white, self.gamma)


@cache
def _build_lookup_table(white: float, gamma: float) -> np.ndarray:
    return _map_counts(np.arange(2**16), white, gamma)


def _map_counts(counts: np.ndarray, white: float, gamma: float) -> np.ndarray:
    return np.rint(255 * np.clip(counts / white, 0, 1) ** (1 / gamma)).astype(np.uint8)


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Yield the image file `path` as an undecoded Pillow image.

    Raises `InputError` if it has over `MAX_PIXELS` pixels, or if opening it or decoding it in the block fails.
    """
    try:
        with allow_large_images(), _open_with_pillow(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS // 10**6} million pixels")
            yield image
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error})") from None


@share_between_threads
@contextmanager
def allow_large_images() -> Iterator[None]:
    """Raise Pillow's process-wide size limit to `MAX_PIXELS` for this block. Pillow has no limit per call."""
    original_limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = original_limit and max(original_limit, MAX_PIXELS)
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = original_limit


def _open_with_pillow(path: Path) -> Image.Image:
    """Like `Image.open`, and reads HEIF too, without registering a plugin for the whole process."""
    with path.open("rb", buffering=0) as file:
        header = file.read(12)
    if header[4:8] == b"ftyp" and header[8:] in HEIF_BRANDS:
        with suppress(SyntaxError):  # AVIF shares the brands mif1 and msf1
            return HeifImageFile(path)
    return Image.open(path)


def read_image(
    path: Path, mode: ImageMode | None = "RGB", grey: GreyMapping | None = None, *, min_side_px: int | None = None
) -> np.ndarray:
    """Read the image at `path`, upright and in 8-bit sRGB. If `mode` is None, it is grey or RGB as stored.

    `grey` converts a single channel of more than 8 bits. With `min_side_px`, a JPEG or HEIC may be decoded at a reduced
    size with no side below that, which is much faster. Raises `InputError` if the file cannot be decoded.
    """
    with open_image(path) as image:
        if min_side_px:
            image.draft(None, (min_side_px, min_side_px))
        is_16_bit_colour = _is_16_bit_colour(image)
        ImageOps.exif_transpose(image, in_place=True)
        if is_16_bit_colour:
            image = _expand_sensor_range(image, path)
        return np.array(_convert_to_mode(image, mode, grey))


def convert_pil_image(
    image: Image.Image, mode: ImageMode | None = "RGB", grey: GreyMapping | None = None
) -> np.ndarray:
    """Convert a Pillow `image` to an upright 8-bit sRGB array, as `read_image` does a file. `image` is not modified."""
    image.load()  # applies a TIFF's orientation, and removes the tag
    transpose = EXIF_TRANSPOSES.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    converted = _convert_to_mode(image, mode, grey)
    return np.array(converted if transpose is None else converted.transpose(transpose))


def _convert_to_mode(image: Image.Image, mode: ImageMode | None, grey: GreyMapping | None) -> Image.Image:
    if _is_high_depth_grey(image):
        image = Image.fromarray(_map_to_8_bits(_read_counts(image), grey))
    image = convert_to_srgb(image)
    mode = mode or ("L" if image.mode in ("L", "LA") else "RGB")
    return image if image.mode == mode else image.convert(mode)


def _is_high_depth_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _read_counts(image: Image.Image) -> np.ndarray:
    counts = np.asarray(image)
    return np.nan_to_num(counts, posinf=0, neginf=0) if image.mode == "F" else counts


def _is_normalized(counts: np.ndarray) -> bool:
    return counts.dtype.kind == "f" and counts.max() < MAX_NORMALIZED_VALUE


def _fit_mapping_to_peak(peak: float) -> GreyMapping:
    """Return the mapping whose white is the maximum of the fewest bits, at least 8, that hold `peak`."""
    return GreyMapping(white=2 ** max(int(peak).bit_length(), 8) - 1)


def _map_to_8_bits(counts: np.ndarray, grey: GreyMapping | None) -> np.ndarray:
    if _is_normalized(counts):
        return _map_counts(counts, max(counts.max(), 1), 1)
    if grey is None:
        # 32-bit samples have no conventional white level.
        grey = GreyMapping() if counts.dtype.itemsize == 2 else _fit_mapping_to_peak(counts.max())
    return grey(counts)


def _is_16_bit_colour(image: Image.Image) -> bool:
    """Call this before decoding, which clears `image.tile`."""
    return image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)  # type: ignore


def _expand_sensor_range(image: Image.Image, path: Path) -> Image.Image:
    """Rescale 16-bit colour that holds a sensor's 10 to 14 bits. Pillow keeps the high byte, which is nearly black."""
    if "icc_profile" in image.info or np.asarray(image)[..., :3].max() >= 2 ** (SENSOR_BIT_DEPTHS[-1] - 8):
        return image
    counts = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if counts is None or counts.dtype != np.uint16:
        return image
    bit_depth = next((bits for bits in SENSOR_BIT_DEPTHS if counts.max() < 2**bits), 16)
    expanded = Image.fromarray(GreyMapping(white=2**bit_depth - 1)(counts))
    if image.mode == "RGBA":
        expanded.putalpha(image.getchannel("A"))
    return expanded


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the width and height of the image at `path` after its Exif orientation is applied."""
    with open_image(path) as image:
        if image.format == "TIFF":  # Pillow already reports its size upright
            return image.size
        is_transposed = image.getexif().get(ExifTags.Base.Orientation) in AXIS_SWAPPING_ORIENTATIONS
        return (image.height, image.width) if is_transposed else image.size


def convert_to_rgb(image: np.ndarray) -> np.ndarray:
    """Expand a grey image (H, W) to three channels. A colour image is returned as it is."""
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def downscale_image(image: np.ndarray, max_side_px: int) -> np.ndarray:
    """Resize `image` so that no side exceeds `max_side_px`, keeping its aspect ratio. It is never enlarged."""
    height, width = image.shape[:2]
    scale = max_side_px / max(height, width)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def fit_grey_mapping(paths: Sequence[Path]) -> GreyMapping | None:
    """Fit a mapping to the grey images of over 8 bits in a sample of `paths`, or return None if there are none.

    Without one, 10 or 12 bits stored in a 16-bit file would be nearly black.
    """
    peaks = []
    for path in paths[:: len(paths) // GREY_SAMPLE_SIZE + 1]:
        with open_image(path) as image:
            if _is_high_depth_grey(image) and not _is_normalized(counts := _read_counts(image)):
                peaks.append(counts.max())
    return _fit_mapping_to_peak(max(peaks)) if peaks else None


def check_image_decodes(path: Path) -> None:
    """Raise `InputError` if the image at `path` is truncated or damaged."""
    with open_image(path) as image:
        if image.format != "HEIF":  # its draft is an embedded thumbnail
            image.draft("L", (1, 1))  # all of a JPEG is then read, but decoded at an eighth of its size
        image.load()


def filter_valid_files(
    paths: Sequence[Path], check: Callable[[Path], None], skipped: list[dict[str, str]]
) -> list[Path]:
    """Return the `paths` for which `check` raises no `InputError`. Append the others to `skipped`, with the reason."""

    def get_error_message(path: Path) -> str | None:
        try:
            check(path)
        except InputError as error:
            return str(error)
        return None

    messages = dict(zip(paths, map_in_threads(get_error_message, paths), strict=True))
    skipped += [{"file": str(path), "reason": message} for path, message in messages.items() if message]
    return [path for path, message in messages.items() if not message]


def find_images(source: Path) -> list[Path]:
    """Return the image files below the directory `source`, or the file `source`. Raises `InputError` if none exist."""
    if source.is_file():
        return [source]
    paths = [path for path in list_visible_files(source) if path.suffix.lower() in IMAGE_FILE_SUFFIXES]
    if not paths:
        raise InputError(f"{source} holds no images ({', '.join(sorted(IMAGE_FILE_SUFFIXES))}); check the path")
    return paths


def encode_jpeg(image: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    """Encode an 8-bit grey or RGB `image` as a JPEG file."""
    if not image[0].flags.c_contiguous:  # contiguous rows suffice, so a crop needs no copy
        image = image.copy()
    if image.ndim == 2:
        return simplejpeg.encode_jpeg(np.ascontiguousarray(image)[..., None], quality, "GRAY", "Gray")
    return simplejpeg.encode_jpeg(image, quality, "RGB", "420")


def encode_png(image: np.ndarray) -> bytes:
    """Encode a grey, RGB or RGBA `image` of 8 or 16 bits as a PNG file."""
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return cv2.imencode(".png", image)[1].tobytes()
