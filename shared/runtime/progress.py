"""Progress reports on standard error: a bar on a terminal, and a periodic line in a log or a notebook."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

type AdvanceProgress = Callable[[int], None]

LOG_INTERVAL_S = 15.0

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_active_bars: list[Progress] = []


def report_progress(title: str, total: int, completed: int = 0) -> AbstractContextManager[AdvanceProgress]:
    """Report the progress of `total` items, of which `completed` are already done.

    The context manager yields a function to call with the number of newly completed items.
    """
    report = _draw_progress_bar if console.is_terminal else _log_progress
    return report(title, total, completed)


def track_progress[T](items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Yield `items`, and report progress as they are consumed."""
    with report_progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def pause_progress() -> Iterator[None]:
    """Hide the progress bars in this block, so that they do not overwrite a prompt or the user's answer."""
    bars = list(_active_bars)
    for bar in bars:
        bar.stop()
    try:
        yield
    finally:
        for bar in bars:
            if bar in _active_bars:
                bar.start()


@contextmanager
def _draw_progress_bar(title: str, total: int, completed: int) -> Iterator[AdvanceProgress]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # rich prints redirected output above the bar, on standard error, where a pipe on standard output would miss it.
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(title, total=total, completed=completed)
        _active_bars.append(bar)
        try:
            yield lambda item_count: bar.advance(task, item_count)
        finally:
            _active_bars.remove(bar)


@contextmanager
def _log_progress(title: str, total: int, completed: int) -> Iterator[AdvanceProgress]:
    last_log_time = time.monotonic()

    def advance(item_count: int) -> None:
        nonlocal completed, last_log_time
        completed += item_count
        if time.monotonic() - last_log_time > LOG_INTERVAL_S:
            last_log_time = time.monotonic()
            console.print(f"  {title}: {completed}/{total}")

    yield advance
