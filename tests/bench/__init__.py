"""Benchmarks: `make bench`, or `make bench ARGS="plan synth"` for some. Run them on an idle machine."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Figure(NamedTuple):
    """`met` is None for a figure with no target."""

    name: str
    measured: str
    target: str = ""
    met: bool | None = None


def time_call(function):
    """The seconds that `function()` takes, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def time_command(*arguments):
    """The seconds that `inhand` takes, and the peak resident bytes of all its processes together."""
    start = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen([Path(sys.executable).with_name("inhand"), *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak_bytes
