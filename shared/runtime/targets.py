"""Configuration nodes that name code by Hydra's `_target_`."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from ..errors import InputError

Target = dict[str, Any]
"""`_target_` is an import path, `id` a name for stored records, and the other keys are keyword arguments."""

DRIVER_KEYS = {"driver", "stand_in"}
"""The keys of the `robot` and `sensor` groups that hold targets."""

_METADATA_KEYS = ("_target_", "_partial_", "id")


def is_target(node: Any) -> bool:
    return isinstance(node, dict) and "_target_" in node


def import_target(target: Target) -> Any:
    """The class or function that `target` names. Raises `InputError` if there is none."""
    try:
        return resolve_name(str(target["_target_"]))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"_target_: {target['_target_']} cannot be imported ({error}); check PYTHONPATH") from error


def bind_target(target: Target) -> Callable[..., Any]:
    """The callable that `target` names, with its keyword arguments bound. Nested targets are bound, not called.

    Hydra's `instantiate` would resolve `${…}` in users' text a second time, and wrap our errors in its own.
    """
    arguments = {
        key: bind_target(value) if is_target(value) else value
        for key, value in target.items()
        if key not in _METADATA_KEYS
    }
    return partial(import_target(target), **arguments)


def describe_target(target: Target) -> dict[str, Any]:
    """`target` for a stage record: by `id`, so that moving its code invalidates no captures.

    A user's own driver is identified by its import path. `connection` and `operator` are omitted, since an address,
    a speed or a prompt does not change what is captured.
    """
    is_built_in = target["_target_"].startswith("inhand.")
    arguments = {
        key: describe_target(value) if is_target(value) else value
        for key, value in target.items()
        if key not in (*_METADATA_KEYS, "connection", "operator")
    }
    return {"id": target["id"] if is_built_in else target["_target_"], **arguments}
