"""Tuning of the C memory allocator while a command runs."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from ..parallel import share_between_threads

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4
RETAINED_BYTES = 2**30
DEFAULT_MMAP_MAX = 65_536
MAX_DYNAMIC_MMAP_THRESHOLD = 32 * 2**20


@share_between_threads
@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """Make glibc reuse large freed blocks, since faulting their pages in again costs a fifth of a CPU training step.

    glibc's thresholds cannot be read. On exit they get the values that its own dynamic adjustment gives them once a
    large array has been freed. Nothing is changed on other platforms, or if the environment tunes the allocator.
    """
    is_tuned = any(name.startswith(("MALLOC_M", "MALLOC_T", "GLIBC_TUNABLES")) for name in os.environ)
    if is_tuned or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, RETAINED_BYTES)
    libc.mallopt(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        libc.mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX)
        libc.mallopt(M_MMAP_THRESHOLD, MAX_DYNAMIC_MMAP_THRESHOLD)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * MAX_DYNAMIC_MMAP_THRESHOLD)
        libc.malloc_trim(0)
