"""Helpers for drivers: importing vendor libraries, translating their errors, and selecting a device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ..shared.errors import CellError, InputError

RETRY_ADVICE = "run the same command"


def import_vendor_library(module_name: str, *, extra: str, config_key: str = "sensor") -> Any:
    """Import an optional library, or raise an `InputError` that names the `config_key` and the pip `extra`."""
    try:
        return import_module(module_name)
    except ImportError as error:
        is_missing = isinstance(error, ModuleNotFoundError)
        remedy = f'pip install "inhand[{extra}]"' if is_missing else "install the system library that it names"
        raise InputError(f"This {config_key}= needs {module_name} ({error}); {remedy}") from None


@contextmanager
def translate_errors(message: str, remedy: str, *error_types: type[BaseException]) -> Iterator[None]:
    """Re-raise any of `error_types` as a `CellError` that reads "`message` (original text); `remedy`"."""
    try:
        yield
    except error_types as error:
        raise CellError(f"{message} ({str(error).strip() or type(error).__name__}); {remedy}") from None


def select_device(requested_id: str | None, available_ids: Sequence[str], device_type: str) -> str:
    """Return `requested_id`, or the only available ID if none was requested.

    Raises `CellError` if no device is available, and `InputError` if the request matches none or is ambiguous.
    """
    if not available_ids:
        raise CellError(f"No {device_type} was found; check its power and its cable")
    if requested_id in available_ids or (requested_id is None and len(available_ids) == 1):
        return requested_id or available_ids[0]
    raise InputError(f"Set cell.sensor.device to the {device_type} to use: {', '.join(available_ids)}")
