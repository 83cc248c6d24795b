"""Throughput of `inhand synth`, relative to only JPEG-encoding its images on the same cores."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from inhand.shared.imaging.image_io import JPEG_QUALITY, encode_jpeg, read_image
from inhand.shared.parallel import get_core_count
from inhand.shared.synthesis.settings import SynthSettings
from inhand.shared.synthesis.synthesize import synthesize
from PIL import Image
from support.truth import find_real_data

from bench import Figure, time_call

IMAGE_COUNT = 5000
CUTOUT_COUNT = 120
CLASS_COUNT = 4
CUTOUT_SIDE_PX = 56


def write_disc_cutouts(directory):
    """Write anti-aliased discs with smooth random textures."""
    rng = np.random.default_rng(0)
    size = CUTOUT_SIDE_PX, CUTOUT_SIDE_PX
    distances = np.hypot(*np.indices(size) - (CUTOUT_SIDE_PX - 1) / 2)
    alpha = np.clip((CUTOUT_SIDE_PX + 1) / 2 - distances, 0, 1) * 255
    for index in range(CUTOUT_COUNT):
        class_directory = directory / f"class{index % CLASS_COUNT}"
        class_directory.mkdir(parents=True, exist_ok=True)
        colour = cv2.resize(rng.uniform(0, 255, (8, 8, 3)), size)
        Image.fromarray(np.dstack([colour, alpha]).astype(np.uint8)).save(class_directory / f"{index}.png")


def measure_encoding_rate(dataset_directory):
    """Return the images per second of the faster JPEG encoder, ours or OpenCV's, on all cores."""
    images = [read_image(path) for path in sorted((dataset_directory / "images/train").iterdir())[:60]] * 10

    def encode_with_opencv(image):
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])

    def encode_images(encode):
        for _ in pool.map(encode, images):
            pass

    with ThreadPoolExecutor(get_core_count()) as pool:
        seconds = min(time_call(partial(encode_images, encode))[0] for encode in (encode_jpeg, encode_with_opencv))
    return len(images) / seconds


def run_synth_command(*overrides):
    """Run `inhand synth` in a new process."""
    subprocess.run([Path(sys.executable).with_name("inhand"), "synth", *overrides], check=True, capture_output=True)


def measure(directory):
    cutout_directory = directory / "cutouts"
    output_directory = directory / "out"
    write_disc_cutouts(cutout_directory)
    backgrounds = find_real_data("backgrounds")
    overrides = [f"cutouts={cutout_directory}", f"out={output_directory}", "size=[1376,1376]", "count=[30,30]"]
    if backgrounds:
        overrides.append(f"backgrounds={backgrounds}")

    def run_command(image_count, preset):
        run_synth_command(*overrides, f"images={image_count}", f"synth={preset}")

    def run_in_process(image_count, preset):  # `random` is the default of SynthSettings
        settings = SynthSettings(images=image_count, count=(30, 30), backgrounds=backgrounds)
        synthesize(cutout_directory, output_directory, settings)

    for interface, run, preset, image_count in [
        ("command", run_command, "random", IMAGE_COUNT),
        ("command", run_command, "plain", IMAGE_COUNT),
        ("Python", run_in_process, "random", IMAGE_COUNT),
        ("command", run_command, "random", IMAGE_COUNT // 10),
    ]:
        rate = image_count / time_call(partial(run, image_count, preset))[0]
        encoding_rate = measure_encoding_rate(output_directory)
        yield Figure(
            f"{interface}, synth={preset}, {image_count} images",
            f"{rate:.0f} images/s against {encoding_rate:.0f}, {rate / encoding_rate:.0%}",
            "≥ 50%",
            rate >= encoding_rate / 2 if image_count == IMAGE_COUNT else None,
        )
        shutil.rmtree(output_directory)
