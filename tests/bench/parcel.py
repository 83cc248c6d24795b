"""Throughput of `synth=parcel` with masks relative to JPEG encoding, and its scaling to ten times as many images."""

import shutil

from support.truth import find_real_data

from bench import Figure, time_command
from bench.synth import measure_encoding_rate

IMAGE_COUNTS_BY_BLEND = {"gaussian": 3000, "none": 2000, "motion": 2000, "poisson": 200}


def run_parcel_synth(output_directory, image_count, blend, *overrides):
    """Return the images per second, and the peak memory of all processes in bytes."""
    shutil.rmtree(output_directory, ignore_errors=True)
    sources = [f"{key}={find_real_data(f'parcels/{key}')}" for key in ("cutouts", "backgrounds", "distractors")]
    settings = ["synth=parcel", "task=segment", f"images={image_count}", f"synth.staging.blends=[{blend}]"]
    seconds, peak_bytes = time_command("synth", *sources, *settings, *overrides, f"out={output_directory}")
    return image_count / seconds, peak_bytes


def measure(directory):
    if not find_real_data("parcels"):
        yield Figure("parcel", "skipped, since INHAND_TEST_DATA does not name the real data")
        return
    output_directory = directory / "out"
    for blend, image_count in IMAGE_COUNTS_BY_BLEND.items():
        rate, _ = run_parcel_synth(output_directory, image_count, blend)
        encoding_rate = measure_encoding_rate(output_directory)
        yield Figure(
            f"{blend}, {image_count} images",
            f"{rate:.1f} images/s against {encoding_rate:.0f}, {rate / encoding_rate:.1%}",
            "≥ 15%",
            rate >= 0.15 * encoding_rate if blend == "gaussian" else None,
        )
    # The images are small, so that pasting does not hide the costs that grow with their number.
    small_rate, small_peak = run_parcel_synth(output_directory, 5000, "gaussian", "size=[320,240]")
    large_rate, large_peak = run_parcel_synth(output_directory, 50_000, "gaussian", "size=[320,240]")
    yield Figure(
        "50,000 against 5,000, time",
        f"{1000 / large_rate:.2f} ms against {1000 / small_rate:.2f}",
        "the same",
        large_rate > 0.95 * small_rate,
    )
    yield Figure(
        "50,000 against 5,000, memory",
        f"{large_peak / 1e6:.0f} MB against {small_peak / 1e6:.0f}",
        "within 1.5×",
        large_peak < 1.5 * small_peak,
    )
