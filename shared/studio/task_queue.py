"""The queue through which all of the studio's work runs on one thread, so that no two changes overlap."""

import threading
from collections.abc import Callable, Hashable

StudioTask = Callable[[], object]


class TaskQueue:
    """A thread-safe FIFO queue that coalesces tasks by key, so that a dragged slider builds up no backlog."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, StudioTask] = {}
        self._condition = threading.Condition()

    def put(self, task: StudioTask, key: Hashable | None = None) -> None:
        """Append `task`, and drop any waiting task with the same `key`."""
        with self._condition:
            self._tasks.pop(key, None)
            self._tasks[object() if key is None else key] = task
            self._condition.notify()

    def get(self) -> StudioTask:
        """Remove and return the oldest task. Blocks while the queue is empty."""
        with self._condition:
            self._condition.wait_for(lambda: self._tasks)
            return self._tasks.pop(next(iter(self._tasks)))
