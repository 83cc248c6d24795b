"""Colour profiles are converted to sRGB. Expected values come from the standards' published matrices."""

import struct

import numpy as np
import pillow_heif
import pytest
from inhand.shared.imaging import colour_profiles
from inhand.shared.imaging.image_io import read_image
from PIL import ExifTags, Image, ImageCms

pillow_heif.register_heif_opener()  # to write the HEIC files

RED = (200, 30, 30)
# RED in each colour space, by the conversion matrices of CSS Color 4.
DISPLAY_P3_RED = (184, 50, 41)
ADOBE_RED = (171, 35, 35)
# The D50-adapted colorants and gamma that the vendors' profiles hold.
DISPLAY_P3 = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
ADOBE_RGB = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)]
D50 = (0.9642, 1.0, 0.8249)


def pack_fixed(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def make_gamma_curve(gamma):
    return b"para" + bytes(8) + pack_fixed(gamma)


SRGB_CURVE = b"para" + bytes(4) + b"\0\3\0\0" + pack_fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def make_profile(device_class, colour_space, connection_space, tags):
    tags = {b"wtpt": b"XYZ " + bytes(4) + pack_fixed(*D50), **tags}
    offset = 132 + 12 * len(tags)
    table = b""
    for signature, data in tags.items():
        table += signature + struct.pack(">II", offset, len(data))
        offset += len(data)
    header = struct.pack(">I4xI", offset, 0x04000000) + device_class + colour_space + connection_space
    header += bytes(12) + b"acsp" + bytes(28) + pack_fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + b"".join(tags.values())


def make_rgb_profile(colorants, curve):
    tags = {}
    for channel, colorant in zip((b"r", b"g", b"b"), colorants, strict=True):
        tags[channel + b"XYZ"] = b"XYZ " + bytes(4) + pack_fixed(*colorant)
        tags[channel + b"TRC"] = curve
    return make_profile(b"mntr", b"RGB ", b"XYZ ", tags)


def read_colour(path, mode="RGB", **options):
    return read_image(path, mode, **options)[4, 4].tolist()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
@pytest.mark.parametrize(
    ("stored", "profile"),
    [
        (DISPLAY_P3_RED, make_rgb_profile(DISPLAY_P3, SRGB_CURVE)),
        (ADOBE_RED, make_rgb_profile(ADOBE_RGB, make_gamma_curve(2.2))),
    ],
    ids=["display-p3", "adobe-rgb"],
)
def test_rgb_profile_is_converted(tmp_path, suffix, stored, profile):
    Image.new("RGB", (64, 64), stored).save(path := tmp_path / f"a.{suffix}", icc_profile=profile, quality=100)
    assert read_colour(path) == pytest.approx(RED, abs=3)


def test_profile_is_converted_in_reduced_jpeg_decoding(tmp_path):
    profile = make_rgb_profile(DISPLAY_P3, SRGB_CURVE)
    Image.new("RGB", (256, 256), DISPLAY_P3_RED).save(path := tmp_path / "a.jpg", icc_profile=profile, quality=100)
    pixels = read_image(path, min_side_px=32)
    assert pixels.shape == (32, 32, 3)
    assert pixels[4, 4].tolist() == pytest.approx(RED, abs=3)


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_conversion_preserves_alpha(tmp_path, mode):
    image = Image.new("RGBA", (8, 8), (*DISPLAY_P3_RED, 100))
    image = image.quantize() if mode == "P" else image
    image.save(path := tmp_path / "a.png", icc_profile=make_rgb_profile(DISPLAY_P3, SRGB_CURVE))
    assert read_colour(path, "RGBA") == pytest.approx((*RED, 100), abs=2)


def test_linear_grey_profile_is_converted(tmp_path):
    profile = make_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": make_gamma_curve(1.0)})
    Image.new("L", (8, 8), 55).save(path := tmp_path / "a.png", icc_profile=profile)
    assert read_colour(path, None) == pytest.approx(128, abs=1)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_profile_is_converted(tmp_path, suffix):
    # In this lookup table, only the magenta ink has an effect: it turns white into L*a*b* 50, 0, 0, or sRGB 119.
    grid = b"".join(bytes([128 if index & 4 else 255, 128, 128]) for index in range(16))
    ramp = bytes(range(256))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + pack_fixed(*np.eye(3).ravel()) + ramp * 4 + grid + ramp * 3
    profile = make_profile(b"scnr", b"CMYK", b"Lab ", {b"A2B0": table})
    Image.new("CMYK", (8, 8), (0, 255, 0, 0)).save(path := tmp_path / f"a.{suffix}", icc_profile=profile)
    assert read_colour(path) == pytest.approx((119, 119, 119), abs=4)


@pytest.mark.parametrize(
    "profile",
    [
        b"not a profile",
        make_rgb_profile(DISPLAY_P3, SRGB_CURVE)[:200],
        make_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": make_gamma_curve(1.0)}),
    ],
    ids=["garbage", "truncated", "other-colour-space"],
)
def test_unusable_profile_is_ignored(tmp_path, profile):
    Image.new("RGB", (8, 8), RED).save(path := tmp_path / "a.png", icc_profile=profile)
    assert read_colour(path) == list(RED)


def test_srgb_profile_needs_no_conversion():
    image = Image.new("RGB", (8, 8), RED)
    image.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert colour_profiles.convert_to_srgb(image) is image


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "expected"),
    [
        (1, 13, RED, RED),
        (12, 13, DISPLAY_P3_RED, RED),
        (9, 16, (148, 148, 148), (255, 255, 255)),  # BT.2408: diffuse white is 58% in PQ
        (9, 16, (97, 97, 97), (100, 100, 100)),  # and a grey card, 26 of 203 nits, is 38%
        (9, 18, (97, 97, 97), (118, 118, 118)),  # as it is in HLG, for 18% of the scene's light
    ],
)
def test_heic_nclx_is_converted(tmp_path, primaries, transfer, stored, expected):
    nclx = {"color_primaries": primaries, "transfer_characteristics": transfer}
    Image.new("RGB", (64, 64), stored).save(path := tmp_path / "a.heic", quality=100, **nclx)
    assert read_colour(path) == pytest.approx(expected, abs=3)


def test_avif_nclx_is_converted(tmp_path):
    Image.new("RGB", (64, 64), DISPLAY_P3_RED).save(path := tmp_path / "a.avif", quality=100)
    path.write_bytes(path.read_bytes().replace(b"colrnclx\0\1", b"colrnclx\0\x0c"))
    assert read_colour(path) == pytest.approx(RED, abs=3)


def test_exif_adobe_rgb_flag_is_converted(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    Image.new("RGB", (16, 16), ADOBE_RED).save(path := tmp_path / "a.jpg", exif=exif, quality=100)
    assert read_colour(path) == pytest.approx(RED, abs=3)
