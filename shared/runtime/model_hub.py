"""Locating pretrained models, in a local directory or on the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..parallel import share_between_threads

SAM_REPOSITORY = "facebook/sam2.1-hiera-tiny"
DINO_REPOSITORY = "facebook/dinov2-small"
# A push to a repository's main branch must not change the results of our default models.
PINNED_REVISIONS = {
    SAM_REPOSITORY: "de431c4043854a71d8101e17995dfe596bf101a5",
    DINO_REPOSITORY: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
}
WEIGHTS_FILE = "model.safetensors"
MODEL_FILES = ("config.json", WEIGHTS_FILE)
MAX_TIMEOUT_S = 86_400  # the HTTP client raises OverflowError for an HF_HUB_*_TIMEOUT above 2**31 ms


def resolve_sam_source(refine: str) -> str:
    """Return the repository or directory that the setting `refine` names. `sam` is the default SAM repository."""
    return SAM_REPOSITORY if refine == "sam" else refine


def fetch_model_directory(source: str, key: str, *, allow_download: bool = True) -> Path:
    """Return the directory `source`, or the cached snapshot of the Hugging Face repository `NAME` or `NAME@REVISION`.

    A snapshot that is not cached is downloaded if `allow_download` is set. If the model is unavailable, raises an
    `InputError` that names the setting `key`.
    """
    directory = Path(source).expanduser()
    if directory.is_dir():
        if not (directory / WEIGHTS_FILE).is_file():
            raise InputError(f"{key}={source} holds no {WEIGHTS_FILE}; name the directory that does")
        return directory
    repository, _, revision = source.partition("@")
    revision = revision or PINNED_REVISIONS.get(repository)
    remedy = f"download its {' and '.join(MODEL_FILES)} elsewhere, and name their directory as {key}="
    try:
        snapshot = _find_cached_snapshot(repository, revision)
        if snapshot is None and allow_download:
            snapshot = _download_snapshot(repository, revision)
    except Exception as error:  # an invalid name, an HTTP error and a missing network raise unrelated types
        cause = type(error).__name__
        raise InputError(f"The model {source} cannot be fetched from Hugging Face ({cause}); {remedy}") from None
    if snapshot is None:
        raise InputError(f"The model {source} is not in the Hugging Face cache, and downloads are disabled; {remedy}")
    return snapshot


def _find_cached_snapshot(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(repository, name, revision=revision) for name in MODEL_FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download_snapshot(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    with _override_hub_constants():
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(MODEL_FILES)))


@share_between_threads
@contextmanager
def _override_hub_constants() -> Iterator[None]:
    """Disable telemetry and cap the timeouts, for which `snapshot_download` has no effective parameters."""
    from huggingface_hub import constants

    overrides = {
        "HF_HUB_DISABLE_TELEMETRY": True,  # or the requests would describe this machine's software
        "HF_HUB_ETAG_TIMEOUT": min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_S),
        "HF_HUB_DOWNLOAD_TIMEOUT": min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_S),
    }
    original = {name: getattr(constants, name) for name in overrides}
    constants.__dict__.update(overrides)
    try:
        yield
    finally:
        constants.__dict__.update(original)
