"""Progress on a terminal and in a log."""

import io

from inhand.shared.runtime import progress
from rich.console import Console


def test_log_line_counts_items_completed_earlier(monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(progress, "console", Console(file=log, force_terminal=False))
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", -1)
    with progress.report_progress("images", 10, completed=4) as advance:
        advance(3)
    assert log.getvalue() == "  images: 7/10\n"


def test_progress_bar_leaves_piped_stdout_alone(monkeypatch, capsys):
    terminal = io.StringIO()
    monkeypatch.setattr(progress, "console", Console(file=terminal, force_terminal=True, force_interactive=True))
    with progress.report_progress("images", 10):
        print("host output")
    assert capsys.readouterr().out == "host output\n"
    assert "host output" not in terminal.getvalue()
