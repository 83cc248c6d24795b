"""The type, default and help of a key, from its field and its attribute docstring."""

import ast
import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from .schema import KeySchema, is_settings_type, list_user_fields, unwrap_annotation

_TYPE_NAMES = {int: "integer", float: "number", bool: "true or false", str: "text", Path: "path"}
_BOUND_SYMBOLS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


@dataclass(frozen=True)
class KeyDescription:
    """`default` is as it would be typed, and empty if there is none."""

    type_name: str
    default: str
    text: str

    def format(self) -> str:
        return f"{self.text} Default: {self.default}." if self.default else self.text


def describe_field(settings_type: type[BaseModel], name: str) -> KeyDescription:
    """The help is the field's attribute docstring, or else the description of its annotated type."""
    field = settings_type.model_fields[name]
    docstrings = (
        _read_attribute_docstrings(base).get(name) for base in settings_type.__mro__ if is_settings_type(base)
    )
    text = next(filter(None, docstrings), field.description or "")
    return KeyDescription(_describe_type(field.rebuild_annotation()), _describe_default(field), text)


def describe_group(schema: KeySchema, group: str) -> dict[str, KeyDescription]:
    """Every dotted key under the top-level key `group`. `NAME` stands for any key of a mapping."""
    return dict(_iterate_descriptions(schema, (group,)))


def _iterate_descriptions(schema: KeySchema, key_path: tuple[str, ...]) -> Iterator[tuple[str, KeyDescription]]:
    value_type, _ = unwrap_annotation(schema.find_external_type(key_path) or schema.find_annotation(key_path))
    if get_origin(value_type) is dict:
        yield from _iterate_descriptions(schema, (*key_path, "NAME"))
    elif is_settings_type(value_type):
        for name in list_user_fields(value_type, {}):
            yield ".".join((*key_path, name)), describe_field(value_type, name)
            yield from _iterate_descriptions(schema, (*key_path, name))


@cache
def _read_attribute_docstrings(settings_type: type) -> dict[str, str]:
    """pydantic's `use_attribute_docstrings` would parse the source on every import."""
    (definition,) = ast.parse(inspect.getsource(settings_type)).body
    assert isinstance(definition, ast.ClassDef)
    docstrings = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings


def _describe_default(field: FieldInfo) -> str:
    if field.is_required() or field.validate_default or isinstance(field.default, BaseModel):
        return ""
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    if value in (None, [], {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _describe_type(annotation: Any) -> str:
    value_type, metadata = unwrap_annotation(annotation)
    origin = get_origin(value_type)
    arguments = get_args(value_type)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin is tuple and ... not in arguments:
        return f"{len(arguments)} × ({_describe_type(arguments[0])})"
    if origin in (list, tuple):
        return f"list of ({_describe_type(arguments[0])})"
    if origin is dict and arguments[1] is not Any and not is_settings_type(arguments[1]):
        return f"mapping to ({_describe_type(arguments[1])})"
    if isinstance(value_type, UnionType):
        return " or ".join(_describe_type(argument) for argument in arguments if argument is not type(None))
    constraints = [item for entry in metadata for item in getattr(entry, "metadata", [entry])]
    bounds = [
        f"{symbol} {getattr(constraint, name):.10g}"
        for name, symbol in _BOUND_SYMBOLS.items()
        for constraint in constraints
        if hasattr(constraint, name)
    ]
    return ", ".join([_TYPE_NAMES.get(value_type, "group"), *bounds])
