"""Parallel maps over threads or processes, and the number of cores that they use.

Threads suit compiled kernels and codecs, which release the GIL. Processes suit everything else.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from threading import Lock

from joblib import Parallel, cpu_count, delayed

type ContextFactory = Callable[[], AbstractContextManager[None]]

QUEUED_ITEMS_PER_THREAD = 2

_count_available_cores = cache(cpu_count)  # respects a container's CPU quota
_core_limit: ContextVar[int | None] = ContextVar("core_limit", default=None)


def get_core_count() -> int:
    """Return the count set by the enclosing `using_cores` block, or else the number of available cores."""
    return _core_limit.get() or _count_available_cores()


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Make stages called in this block use `count` cores, or all if it is None. Results do not depend on `count`."""
    token = _core_limit.set(count)
    try:
        yield
    finally:
        _core_limit.reset(token)


def share_between_threads(create_context: ContextFactory) -> ContextFactory:
    """Decorate a context manager that overrides process-wide state, so that threads can overlap in it.

    The first thread to enter applies the override, and the last to exit undoes it. Without this reference count, a
    thread could save another thread's override and later restore it as the original value.
    """
    lock = Lock()
    stack = ExitStack()
    user_count = 0

    @contextmanager
    @wraps(create_context)
    def enter_shared_context() -> Iterator[None]:
        nonlocal user_count
        with lock:
            if user_count == 0:
                stack.enter_context(create_context())
            user_count += 1
        try:
            yield
        finally:
            with lock:
                user_count -= 1
                if user_count == 0:
                    stack.close()

    return enter_shared_context


@share_between_threads
@contextmanager
def using_one_opencv_thread() -> Iterator[None]:
    """Limit OpenCV to one thread, which is faster for small images while another library's threads use every core."""
    import cv2

    previous_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(previous_count)


def map_in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Yield `function(item)` for each of `items`, in order, computed on one thread per core.

    Only a few items are queued ahead of the consumer, so memory is bounded and Ctrl-C takes effect promptly.
    """
    thread_count = get_core_count()
    with ThreadPoolExecutor(thread_count) as pool:
        futures: deque[Future[B]] = deque()
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > QUEUED_ITEMS_PER_THREAD * thread_count:
                yield futures.popleft().result()
        for future in futures:
            yield future.result()


def map_in_processes[A, B](function: Callable[[A], B], items: Sequence[A], workers: int) -> Iterator[B]:
    """Yield `function(item)` for each of `items`, in order of completion, computed in up to `workers` processes.

    With one worker or one item, `function` runs in the calling process.
    """
    import cv2

    pool = Parallel(
        n_jobs=max(min(workers, len(items)), 1),
        backend="loky",  # needs no `__main__` file, and overrides a host program's `joblib.parallel_config`
        return_as="generator_unordered",
        # Each worker has one core, so OpenCV's own threads would only compete with the other workers.
        initializer=cv2.setNumThreads,
        initargs=(1,),
    )
    return pool(map(delayed(function), items))  # type: ignore


def run_in_slices(kernel: Callable[[slice], object], length: int, slice_length: int) -> None:
    """Call `kernel` on consecutive slices that cover `range(length)`, on threads if there are several slices."""
    slices = [slice(start, min(start + slice_length, length)) for start in range(0, length, slice_length)]
    map_slices = map_in_threads if min(len(slices), get_core_count()) > 1 else map
    deque(map_slices(kernel, slices), maxlen=0)
