"""Running tasks on the user's Ray cluster. inhand starts none, since a new head would listen on every interface."""

import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ..errors import InhandError, InputError
from .environment import using_environment

CONNECT_TIMEOUT_S = 5
MAX_RETRIES = 3


@contextmanager
def connect_to_cluster(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected to the head node at `address` (`HOST:PORT`), and disconnect on exit.

    Raises `InputError` if Ray is not installed, or if the head is unreachable or refuses the connection.
    """
    if not find_spec("ray"):
        raise InputError("cluster= needs Ray; install inhand with its `ray` extra")
    _check_head_is_reachable(address)
    with using_environment({"RAY_USAGE_STATS_ENABLED": "0"}):
        import ray.exceptions

        with _preserve_sigterm_handler(), _preserve_log_level("ray"):  # `ray.init` changes both
            try:
                connection = ray.init(address, logging_level=logging.ERROR)
            except (ray.exceptions.RayError, RuntimeError, ConnectionError) as error:  # usually a token or version
                raise InputError(f"cluster={address} cannot be joined: {' '.join(str(error).split())}") from None
            with connection:
                yield ray


def map_on_cluster[A, B](address: str, function: Callable[[A], B], items: Sequence[A], **options: Any) -> Iterator[B]:
    """Yield `function(item)` for each of `items`, in order of completion, computed on the cluster at `address`.

    `function` must be idempotent, because Ray retries an item whose worker dies. `options` are passed to
    `ray.remote`, such as `num_cpus`. An `InhandError` in a worker is raised here as it is.
    """
    with connect_to_cluster(address) as ray:
        try:
            task = ray.remote(**{"max_retries": MAX_RETRIES, **options})(_call_function)
        except (ValueError, TypeError) as error:
            raise InputError(f"hydra.launcher.ray.remote: {error}") from None
        function_reference = ray.put(function)
        pending = [task.remote(function_reference, item) for item in items]
        while pending:
            completed, pending = ray.wait(pending)
            try:
                yield ray.get(completed[0])
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None)
                if isinstance(cause, InhandError):
                    raise cause from None
                raise InhandError(f"The cluster failed: {cause or error}; repeat the command to resume") from None


def _call_function[A, B](function: Callable[[A], B], item: A) -> B:
    return function(item)


def _check_head_is_reachable(address: str) -> None:
    """Fail within seconds, where `ray.init` would retry for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), CONNECT_TIMEOUT_S).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"No Ray head answers at cluster={address} ({error}); give its HOST:PORT") from None


@contextmanager
def _preserve_sigterm_handler() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        # Only the main thread can set a handler, and None stands for one that Python did not install.
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _preserve_log_level(logger_name: str) -> Iterator[None]:
    logger = logging.getLogger(logger_name)
    level = logger.level
    try:
        yield
    finally:
        logger.setLevel(level)
