"""The adapter for Hydra, which composes presets. It leaves a host program's own Hydra as it was."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..errors import InputError

_HYDRA_LOCK = threading.RLock()  # its state is process-wide
_HYDRA_OWN_ENTRIES = ("hydra", "_dummy_empty_config_.yaml")


class PresetLibrary:
    """The presets in `conf`, and in any package that adds itself to Hydra's search path."""

    def __init__(self) -> None:
        self._loader = GlobalHydra.instance().config_loader()
        self._composed: dict[tuple[str, ...], dict[str, Any]] = {}
        self.groups = sorted(set(self._loader.list_groups("")) - {"hydra", "command", "__pycache__"})
        self._presets: dict[str, list[str]] = {}

    def list_presets(self, group: str) -> list[str]:
        """The names in `group`, without those of `register_preset`."""
        if group not in self._presets:
            self._presets[group] = self._loader.get_group_options(group)
        return self._presets[group]

    def register_preset(self, group: str, node: dict[str, Any], *, is_global: bool) -> str:
        """Add `node` to `group` for as long as this library is open, and return its name there."""
        self.list_presets(group)  # cached before `node` joins them
        name = f"custom_{len(ConfigStore.instance().repo.get(group, {}))}"
        with translate_hydra_errors():
            ConfigStore.instance().store(name, node, group, package="_global_" if is_global else None)
        return name

    def compose(self, choices: Mapping[str, str]) -> dict[str, Any]:
        """The configuration for `choices`, by group. Only `command` is resolved, and `presets` has every choice."""
        overrides = tuple(f"{group}={name}" for group, name in choices.items())
        if overrides not in self._composed:
            with translate_hydra_errors():
                composed = hydra.compose("config", list(overrides), return_hydra_config=True)
                config = _to_dict(composed, resolve=False)
                config["command"] = _to_dict(composed.command, resolve=True)
            all_choices = config.pop("hydra")["runtime"]["choices"]
            self._composed[overrides] = config | {"presets": {group: all_choices.get(group) for group in self.groups}}
        return deepcopy(self._composed[overrides])

    def compose_launcher(self, overrides: Sequence[str]) -> dict[str, Any]:
        """The resolved `hydra.launcher` that `overrides`, in Hydra's own grammar, select."""
        with translate_hydra_errors():
            config = hydra.compose("config", list(overrides), return_hydra_config=True)
            return _to_dict(config.hydra.launcher, resolve=True)


@contextmanager
def open_presets() -> Iterator[PresetLibrary]:
    """Initialise Hydra for `inhand.conf`. The host's instance, stored configs, job name and version are restored."""
    with _HYDRA_LOCK:
        global_hydra = GlobalHydra.instance()
        store = ConfigStore.instance()
        saved = [(singleton, dict(vars(singleton))) for singleton in (global_hydra, store, VersionBase.instance())]
        job_runtime = JobRuntime()
        saved.append((job_runtime, deepcopy(vars(job_runtime))))
        global_hydra.clear()
        store.repo = {name: entry for name, entry in store.repo.items() if name in _HYDRA_OWN_ENTRIES}
        try:
            with hydra.initialize_config_module("inhand.conf", "inhand", version_base="1.3"):
                yield PresetLibrary()
        finally:
            GlobalHydra.set_instance(global_hydra)
            for singleton, attributes in saved:
                vars(singleton).update(attributes)


def resolve_interpolations(config: dict[str, Any]) -> dict[str, Any]:
    with translate_hydra_errors():
        return _to_dict(OmegaConf.create(config), resolve=True)


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Raise Hydra's and OmegaConf's errors as an `InputError` of one line."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).splitlines()[0]) from None


def _to_dict(config: Any, *, resolve: bool) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve))
