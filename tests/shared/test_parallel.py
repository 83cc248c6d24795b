"""Parallel maps, the core count, and overrides of process-wide state."""

import cv2
import pytest
from inhand.shared.parallel import (
    get_core_count,
    map_in_threads,
    run_in_slices,
    using_cores,
    using_one_opencv_thread,
)


@pytest.fixture
def three_opencv_threads():
    original_count = cv2.getNumThreads()
    cv2.setNumThreads(3)
    yield
    cv2.setNumThreads(original_count)


def test_using_cores_restores_core_count():
    expected = get_core_count()
    with using_cores(expected + 1):
        assert get_core_count() == expected + 1
    assert get_core_count() == expected


def test_map_in_threads_preserves_order():
    with using_cores(3):
        assert list(map_in_threads(str, range(50))) == list(map(str, range(50)))


def test_run_in_slices_covers_range_once():
    slices = []
    run_in_slices(slices.append, 10, 4)
    assert sorted(slices) == [slice(0, 4), slice(4, 8), slice(8, 10)]


@pytest.mark.usefixtures("three_opencv_threads")
def test_overlapping_overrides_end_at_last_exit():
    first = using_one_opencv_thread()
    second = using_one_opencv_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    count_during_second = cv2.getNumThreads()
    second.__exit__(None, None, None)
    assert count_during_second == 1
    assert cv2.getNumThreads() == 3
