"""The keys of a task and their types, read from its settings classes."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAliasType, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..recipes.task import INTERNAL, Component
from ..runtime.settings import NAME_OR_PATH


class ValueKind(Enum):
    """How the text of a value is read."""

    PATH = auto()
    PATH_LIST = auto()
    """The key may be repeated."""
    NAME_OR_PATH = auto()
    TEXT = auto()
    OTHER = auto()
    """In Hydra's grammar."""


class KeySchema:
    """The top-level keys that `component_types` and their nested components read under `config`.

    `external_types` has the import path of the type of each dotted key that only a twin, a driver or an application
    validates, and that is therefore untyped in its settings class.
    """

    def __init__(
        self, component_types: Sequence[type[Component]], config: Mapping[str, Any], external_types: Mapping[str, str]
    ) -> None:
        self.components = [nested for root in component_types for nested in _iterate_components(root, config)]
        self.fields: dict[str, FieldInfo] = {}
        self.shorthands: dict[str, str] = {}
        self._external_types = external_types
        for component in self.components:
            self.fields |= list_user_fields(component, config)
            self.shorthands |= {key.rpartition(".")[2]: key for key in component.shorthands}

    @property
    def keys(self) -> list[str]:
        return [*self.fields, *self.shorthands]

    def find_annotation(self, key_path: Sequence[str]) -> Any:
        """The type of a key, or `Any` if it is unknown."""
        annotation = self.fields[key_path[0]].rebuild_annotation() if key_path[0] in self.fields else Any
        for depth, key in enumerate(key_path[1:], start=1):
            annotation = _get_child_annotation(self.find_external_type(key_path[:depth]) or annotation, key)
        return annotation

    def find_external_type(self, key_path: Sequence[str]) -> Any:
        import_path = self._external_types.get(".".join(key_path))
        return import_path and resolve_name(import_path)

    def classify_key(self, key_path: Sequence[str]) -> ValueKind:
        value_type, metadata = unwrap_annotation(self.find_annotation(key_path))
        if get_origin(value_type) is list and unwrap_annotation(get_args(value_type)[0])[0] is Path:
            return ValueKind.PATH_LIST
        if value_type is Path:
            return ValueKind.PATH
        if value_type is str:
            return ValueKind.NAME_OR_PATH if NAME_OR_PATH in metadata else ValueKind.TEXT
        return ValueKind.OTHER


def list_user_fields(settings_type: type[BaseModel], config: Mapping[str, Any]) -> dict[str, FieldInfo]:
    """The fields that users can set: all but the internal ones and the nested components."""
    nested = settings_type.find_component_types(config) if issubclass(settings_type, Component) else {}
    return {
        name: field
        for name, field in settings_type.model_fields.items()
        if name not in nested and INTERNAL not in field.metadata
    }


def unwrap_annotation(annotation: Any) -> tuple[Any, list[Any]]:
    """The type inside any `Annotated`, `| None` and alias, and the metadata of each `Annotated`."""
    metadata = []
    while True:
        alternatives = [argument for argument in get_args(annotation) if argument is not NoneType]
        if isinstance(annotation, TypeAliasType):
            annotation = annotation.__value__
        elif get_origin(annotation) is Annotated:
            annotation, *extras = get_args(annotation)
            metadata += extras
        elif isinstance(annotation, UnionType) and len(alternatives) == 1:
            annotation = alternatives[0]
        else:
            return annotation, metadata


def is_settings_type(value_type: Any) -> bool:
    return isinstance(value_type, type) and issubclass(value_type, BaseModel)


def _get_child_annotation(annotation: Any, key: str) -> Any:
    value_type, _ = unwrap_annotation(annotation)
    if get_origin(value_type) is dict:
        return get_args(value_type)[1]
    if is_settings_type(value_type) and key in value_type.model_fields:
        return value_type.model_fields[key].rebuild_annotation()
    return Any


def _iterate_components(component: type[Component], config: Mapping[str, Any]) -> Iterator[type[Component]]:
    yield component
    for nested in component.find_component_types(config).values():
        yield from _iterate_components(nested, config)
