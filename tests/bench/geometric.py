"""Throughput of `synth=geometric` relative to `synth=rack`, from the same cut-outs and with 30 tubes per image."""

import shutil

from inhand.shared.commands.launch import execute

from bench import Figure, time_call
from bench.synth import run_synth_command


def run_synth_in_process(*overrides):
    execute("synth", overrides)


def measure_rate(run, directory, preset, image_count):
    """Return the images per second of `run` on the cut-outs in `directory/cut`."""
    overrides = [f"cutouts={directory / 'cut'}", f"synth={preset}", f"images={image_count}", "count=[30,30]"]
    seconds, _ = time_call(lambda: run(*overrides, f"out={directory / 'out'}"))
    shutil.rmtree(directory / "out")
    return image_count / seconds


def measure(directory):
    execute("collect", ["seed=7", f"out={directory / 'captures'}"])
    execute("cut", [f"captures={directory / 'captures'}", f"out={directory / 'cut'}"])
    for interface, run, image_count in [
        ("command", run_synth_command, 400),
        ("command", run_synth_command, 4000),
        ("Python", run_synth_in_process, 1000),
    ]:
        geometric_rate = measure_rate(run, directory, "geometric", image_count)
        rack_rate = measure_rate(run, directory, "rack", image_count)
        measured = f"{geometric_rate:.0f} images/s against {rack_rate:.0f}, {geometric_rate / rack_rate:.0%}"
        yield Figure(f"{interface}, {image_count} images", measured, "≥ 50%", geometric_rate >= rack_rate / 2)
