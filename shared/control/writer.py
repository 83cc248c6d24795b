"""A background thread that runs writes in order, so that the robot does not wait for the disk."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

MAX_PENDING_WRITES = 4


class BackgroundWriter:
    """Runs tasks one at a time, in order. Once a task has failed, no later task runs."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._pending = deque[Future[None]]()

    def submit(self, task: Callable[[], None]) -> None:
        """Queue `task`. Blocks while over `MAX_PENDING_WRITES` are pending, and raises an earlier task's error."""
        previous = self._pending[-1] if self._pending else None

        def run_unless_previous_failed() -> None:
            if previous:
                previous.result()
            task()

        self._pending.append(self._thread.submit(run_unless_previous_failed))
        while self._pending and (self._pending[0].done() or len(self._pending) > MAX_PENDING_WRITES):
            self._pending.popleft().result()

    def close(self) -> None:
        """Wait for all tasks, and raise the first error."""
        self._thread.shutdown()
        for future in self._pending:
            future.result()
