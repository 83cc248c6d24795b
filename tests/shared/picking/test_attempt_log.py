import json

import numpy as np
import pytest
from inhand.shared.cell.interface import PickReport
from inhand.shared.picking.attempt_log import AttemptLog
from inhand.shared.runtime.filesystem import OutputDirectory

IMAGE = np.zeros((48, 64), np.uint8)
BOX = (10, 10, 20, 20)
POSITION = np.zeros(3)


class FakeObserver:
    """A `PickObserver` that gives the same report for every attempt."""

    def __init__(self, report):
        self._report = report
        self.touches = []

    def track(self, source, target):
        pass

    def get_result(self):
        return self._report

    def list_touches(self):
        return self.touches


def read_entries(directory):
    return json.loads((directory / "attempts.json").read_text())


@pytest.mark.parametrize(
    ("robot_outcome", "report", "target", "expected_outcome"),
    [
        ("picked", PickReport("missed", "usb"), None, "slipped"),
        ("no path", PickReport("missed", "usb"), None, "no path"),
        ("slipped", PickReport("arrived", "usb"), None, "picked"),
        ("picked", PickReport("arrived", "plate"), None, "picked"),
        ("picked", PickReport("arrived", "plate"), POSITION, "wrong object"),
        ("picked", PickReport("no part", None), None, "wrong object"),
    ],
)
def test_attempt_log_corrects_outcome_by_observer(tmp_path, robot_outcome, report, target, expected_outcome):
    log = AttemptLog(OutputDirectory(tmp_path), None, FakeObserver(report))
    log.begin_attempt(POSITION, target)
    log.add_attempt(robot_outcome, "usb", "carried", IMAGE, BOX)
    log.write_report(rendered=True)
    (entry,) = read_entries(tmp_path)
    assert (entry["outcome"], entry["robot_outcome"]) == (expected_outcome, robot_outcome)


def test_attempt_log_excludes_missed_part_from_robot_summary(tmp_path):
    log = AttemptLog(OutputDirectory(tmp_path), None)
    log.add_attempt("picked", "usb", "carried", IMAGE, BOX)
    log.add_missed_part("plate", IMAGE, BOX)
    summary = log.write_report(rendered=False)
    assert (summary["success_rate"], summary["robot"]["success_rate"]) == (0.5, 1)


def test_attempt_log_assigns_each_touch_to_one_attempt(tmp_path):
    observer = FakeObserver(None)
    log = AttemptLog(OutputDirectory(tmp_path), None, observer)
    for name in ("the bin", "a plate"):
        observer.touches.append(name)
        log.add_attempt("picked", "usb", "carried", IMAGE, BOX)
    log.write_report(rendered=True)
    assert [entry["touches"] for entry in read_entries(tmp_path)] == [["the bin"], ["a plate"]]


def test_attempt_log_ignores_attempts_beyond_max_attempts(tmp_path):
    log = AttemptLog(OutputDirectory(tmp_path), 2)
    for _ in range(3):
        log.add_attempt("picked", "usb", "carried", IMAGE, BOX)
    assert log.is_complete
    assert len(log) == 2
