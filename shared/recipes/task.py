"""The base classes of commands and recipes. Their fields are the keys that users type."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self, TypeGuard, get_args

from pydantic import Field

from ..errors import InputError
from ..runtime.settings import Settings, parse_settings
from ..runtime.stage_cache import Result
from ..runtime.targets import Target, import_target, is_target
from .workspace import Workspace

INTERNAL = "internal"
"""Marks a field that presets or the launcher set. Users cannot type it, and the help omits it."""

Seed = Annotated[int, Field(ge=0, description="Seeds everything that is random.")]
ClusterAddress = Annotated[
    str | None, Field(description="HOST:PORT of a Ray cluster, for a sweep's jobs or for pasting.")
]
ExperimentChoice = Annotated[Any, Field(description="Settings of several groups at once, or a sweep.")]
ExplicitKeys = Annotated[list[str], INTERNAL]
"""The top-level keys that the user gave."""


class Component(Settings):
    """Top-level keys that belong together, and the operations on them.

    A field that is itself a `Component` reads the same top-level keys, so nesting does not lengthen a key. If the
    configuration has a `_target_` under that field's name, it selects the subclass.
    """

    title: ClassVar[str] = "Keys"
    """The heading of its keys in the help."""
    shorthands: ClassVar[tuple[str, ...]] = ()
    """Dotted keys that may be typed by their last part: `images` for `synth.images`."""

    @classmethod
    def find_component_types(cls, config: Mapping[str, Any]) -> dict[str, type[Component]]:
        """The class of each field that is a component under `config`, by field name."""
        component_types = {}
        for name, field in cls.model_fields.items():
            base = next(filter(_is_component_type, (field.annotation, *get_args(field.annotation))), None)
            if base and is_target(config.get(name)):
                component_types[name] = import_component_type(config[name], base)
            elif base:
                component_types[name] = base
        return component_types

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Validate this component's keys of a composed `config`. Raises `InputError` for the first invalid one."""
        values = {name: config[name] for name in cls.model_fields if name in config}
        for name, component_type in cls.find_component_types(config).items():
            if component_type.__abstractmethods__:  # no preset selected an implementation
                values.pop(name, None)
            else:
                values[name] = component_type.from_config(config)
        return parse_settings(cls, values)


class CommandTask(Component):
    """The work of one command, or of one recipe of `run`."""

    writes_summary: ClassVar[bool] = False
    """Whether `execute` writes `summary.json` itself. Otherwise the launcher does."""
    writes_in_place: ClassVar[bool] = False
    """Whether it overwrites its earlier result as it goes, so that the launcher must archive that first."""
    is_server: ClassVar[bool] = False
    """Whether it serves until Ctrl-C. Several may run at once, so the launcher takes no lock."""
    has_output: ClassVar[bool] = True

    @classmethod
    def select_target(cls, config: Mapping[str, Any], explicit_values: Mapping[str, Any]) -> Target:
        """The task to run, for a command whose task depends on `explicit_values`: the user's unparsed overrides."""
        return config["command"]

    @property
    def is_repeatable(self) -> bool:
        """Whether the studio may rerun it, for which its configuration is recorded."""
        return False

    @abstractmethod
    def execute(self, workspace: Workspace) -> Result:
        """Do the work, and return its summary."""


def import_component_type[C: Component](target: Target, base: type[C]) -> type[C]:
    """The class that `target` names. Raises `InputError` unless it is a subclass of `base`."""
    component_type = import_target(target)
    if not (isinstance(component_type, type) and issubclass(component_type, base)):
        raise InputError(f"_target_: {target['_target_']} must be a subclass of {base.__name__}")
    return component_type


def _is_component_type(annotation: Any) -> TypeGuard[type[Component]]:
    return isinstance(annotation, type) and issubclass(annotation, Component)
