"""The allocator is tuned only inside `retain_freed_memory`."""

import platform
import subprocess
import sys

import pytest

PROGRAM = """
import numpy, psutil
from inhand.shared.runtime.allocator import retain_freed_memory

def measure_retained_mb():
    before = psutil.Process().memory_info().rss
    numpy.ones(200_000_000, numpy.uint8)
    return (psutil.Process().memory_info().rss - before) // 1_000_000

with retain_freed_memory():
    print(measure_retained_mb())
print(measure_retained_mb())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_freed_memory_is_retained_only_inside_the_block():
    inside_mb, outside_mb = map(int, subprocess.check_output([sys.executable, "-c", PROGRAM]).split())
    assert inside_mb > 150
    assert outside_mb < 50
