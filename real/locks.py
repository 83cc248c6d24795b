"""A file lock that gives one process at a time control of a robot."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ..shared.errors import CellError
from ..shared.runtime.stage_cache import compute_digest


@contextmanager
def lock_robot(address: str) -> Iterator[None]:
    """Hold the lock of the robot at `host:port`. Raises `CellError` at once if another process of this user has it."""
    host, port = address.split(":")
    with suppress(OSError):
        host = socket.gethostbyname(host)  # so that all names of one controller share a lock
    path = user_cache_path("inhand", ensure_exists=True) / f"cell-{compute_digest([host, port])}.lock"
    try:
        lock = FileLock(path).acquire(timeout=0)
    except Timeout:
        raise CellError(f"Another inhand is using the robot at {address}; wait for it, or stop it") from None
    with lock:
        yield
