import threading
from functools import partial

import pytest
from inhand.shared.control.writer import BackgroundWriter


def test_writer_runs_tasks_in_order():
    written = []
    writer = BackgroundWriter()
    for index in range(20):
        writer.submit(partial(written.append, index))
    writer.close()
    assert written == list(range(20))


def test_writer_skips_tasks_after_a_failure():
    written = []
    all_submitted = threading.Event()

    def fail():
        all_submitted.wait()
        raise OSError("disk full")

    writer = BackgroundWriter()
    writer.submit(fail)
    writer.submit(partial(written.append, 0))
    all_submitted.set()
    with pytest.raises(OSError, match="disk full"):
        writer.close()
    assert not written
