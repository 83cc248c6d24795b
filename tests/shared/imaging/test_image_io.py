"""Reading images in the formats, orientations and bit depths that cameras and phones write."""

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from inhand.shared.errors import InputError
from inhand.shared.imaging.image_io import convert_pil_image, find_images, fit_grey_mapping, read_image, read_image_size
from PIL import ExifTags, Image

pillow_heif.register_heif_opener()  # to write the HEIC files

UPRIGHT = np.zeros((64, 96, 3), np.uint8)
UPRIGHT[:32, :48] = 220, 40, 40
UPRIGHT[32:, :48] = 40, 200, 60
UPRIGHT[:32, 48:] = 50, 60, 210
# The stored pixels of the upright image for each orientation tag, from the Exif standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


def is_upright(path):
    return read_image_size(path) == (96, 64) and np.abs(read_image(path).astype(int) - UPRIGHT).mean() < 6


@pytest.mark.parametrize("suffix", ["JPG", "heic", "webp", "png", "tif", "avif"])
@pytest.mark.parametrize("tag", STORED)
def test_read_image_applies_orientation_once(tmp_path, tag, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    Image.fromarray(STORED[tag]).save(tmp_path / f"a.{suffix}", exif=exif.tobytes(), quality=95)
    assert is_upright(*find_images(tmp_path))


@pytest.mark.parametrize("suffix", ["jpg", "heic", "png", "tif"])
@pytest.mark.parametrize("tag", STORED)
def test_convert_pil_image_matches_read_image(tmp_path, tag, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    Image.fromarray(STORED[tag]).save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())
    with Image.open(path) as image:
        assert np.array_equal(convert_pil_image(image), read_image(path))


def test_convert_pil_image_does_not_modify_its_argument():
    image = Image.fromarray(STORED[6])
    image.getexif()[ExifTags.Base.Orientation] = 6
    assert np.array_equal(convert_pil_image(image), UPRIGHT)
    assert np.array_equal(image, STORED[6])
    assert image.getexif()[ExifTags.Base.Orientation] == 6


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png"), ("RGBA", "png"), ("YCbCr", "tif"), ("LAB", "tif")],
)
def test_read_image_converts_other_modes_to_rgb(tmp_path, mode, suffix):
    Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE).save(path := tmp_path / f"a.{suffix}")
    assert is_upright(path)


def test_12_bit_grey_in_16_bit_file_spans_8_bits(tmp_path):
    Image.fromarray(np.array([[0, 2048, 4095]], np.uint16)).save(path := tmp_path / "a.png")
    assert read_image(path, "L", fit_grey_mapping([path])).tolist() == [[0, 128, 255]]


@pytest.mark.parametrize("mode", ["1", "L", "LA"])
def test_grey_modes_are_read_as_one_channel(tmp_path, mode):
    Image.fromarray(np.array([[0, 255]], np.uint8)).convert(mode).save(path := tmp_path / "a.png")
    assert read_image(path, None).tolist() == [[0, 255]]


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_transparent_colour_key_becomes_alpha(tmp_path, mode):
    image = Image.fromarray(np.array([[0, 200]], np.uint8)).convert(mode)
    image.save(path := tmp_path / "a.png", transparency=image.getpixel((0, 0)))
    assert read_image(path, "RGBA").tolist() == [[[0, 0, 0, 0], [200, 200, 200, 255]]]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (">u2", [0, 2048, 4095]),
        ("<i2", [-5, 2048, 4095]),
        ("<i4", [-5, 2**19, 2**20 - 1]),
        ("<f4", [np.nan, 0.502, 1.0]),
        ("<f4", [-1.0, 128.0, 255.0]),
        ("<f4", [0.0, 2048.0, 4095.0]),
    ],
)
def test_high_depth_grey_spans_8_bits(tmp_path, dtype, values):
    tifffile.imwrite(path := tmp_path / "a.tif", np.array([values], dtype), byteorder=dtype[0])
    assert read_image(path, None, fit_grey_mapping([path])).tolist() == [[0, 128, 255]]


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_16_bit_colour_spans_8_bits(tmp_path, suffix, bit_depth):
    counts = np.rint(UPRIGHT / 255 * (2**bit_depth - 1)).astype(np.uint16)
    cv2.imwrite(path := tmp_path / f"a.{suffix}", counts[..., ::-1])
    assert np.abs(read_image(path).astype(int) - UPRIGHT).max() <= 1


@pytest.mark.parametrize("tag", STORED)
def test_orientation_is_applied_to_12_bit_colour(tmp_path, tag):
    tifffile.imwrite(path := tmp_path / "a.tif", STORED[tag].astype(np.uint16) * 16, extratags=[(274, "H", 1, tag)])
    assert is_upright(path)


def test_find_images_ignores_macos_metadata(tmp_path):
    for name in ("a.jpg", "._a.jpg", ".DS_Store", "__MACOSX/a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "a.jpg"]


@pytest.mark.filterwarnings("error")
def test_image_over_pillow_limit_is_read_without_changing_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    Image.fromarray(UPRIGHT).save(path := tmp_path / "a.png")
    assert is_upright(path)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side_px", [16_000, 23_000], ids=["our-limit", "pillow-limit"])
def test_image_over_max_pixels_is_refused_from_its_header(tmp_path, side_px):
    (path := tmp_path / "a.pgm").write_text(f"P5 {side_px} {side_px} 255 ")
    with pytest.raises(InputError, match=r"million pixels|exceeds limit"):
        read_image(path)
