"""Fetching pretrained models."""

import huggingface_hub
import pytest
from huggingface_hub import constants
from inhand.shared.errors import InputError
from inhand.shared.runtime.model_hub import PINNED_REVISIONS, fetch_model_directory

UNCACHED_MODEL = "example/uncached"


@pytest.fixture
def telemetry_flags(monkeypatch, tmp_path):
    """Replace downloads by a stub, and list the value of HF_HUB_DISABLE_TELEMETRY during each."""
    flags = []

    def download_snapshot(*arguments, **options):
        flags.append(constants.HF_HUB_DISABLE_TELEMETRY)
        return tmp_path

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    return flags


@pytest.mark.parametrize("repository", PINNED_REVISIONS)
def test_default_model_has_pinned_revision(repository):
    assert fetch_model_directory(repository, "model").name == PINNED_REVISIONS[repository]


@pytest.mark.parametrize("repository", PINNED_REVISIONS)
def test_cached_model_is_found_offline(repository, monkeypatch):
    expected = fetch_model_directory(repository, "model")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch_model_directory(repository, "model") == expected


def test_telemetry_is_disabled_only_during_download(telemetry_flags):
    fetch_model_directory(UNCACHED_MODEL, "model")
    assert telemetry_flags == [True]
    assert constants.HF_HUB_DISABLE_TELEMETRY is False


def test_uncached_model_is_refused_if_downloads_are_disabled(telemetry_flags):
    with pytest.raises(InputError, match="not in the Hugging Face cache"):
        fetch_model_directory(UNCACHED_MODEL, "model", allow_download=False)
    assert telemetry_flags == []
