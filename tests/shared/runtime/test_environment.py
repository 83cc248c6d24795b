"""Temporary environment variables."""

import os

import pytest
from inhand.shared.runtime.environment import using_environment


def test_using_environment_sets_variables_in_block():
    with using_environment({"INHAND_TEST_NEW": "1"}):
        assert os.environ["INHAND_TEST_NEW"] == "1"


def test_using_environment_restores_every_variable_after_error(monkeypatch):
    monkeypatch.setenv("INHAND_TEST_OLD", "original")
    expected = dict(os.environ)
    with pytest.raises(RuntimeError), using_environment({"INHAND_TEST_OLD": "changed", "INHAND_TEST_NEW": "1"}):
        os.environ["INHAND_TEST_SET_BY_LIBRARY"] = "1"
        raise RuntimeError
    assert os.environ == expected


def test_overlapping_blocks_restore_environment():
    expected = dict(os.environ)
    first = using_environment({"INHAND_TEST_NEW": "1"})
    second = using_environment({"INHAND_TEST_NEW": "2"})
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert os.environ == expected
