"""What a typed function or a class says of itself as a tool, and how a call's arguments reach it."""

from __future__ import annotations

import functools
import inspect
import json
import re
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, NotRequired

import docstring_parser
from pydantic import Field, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict  # Pydantic refuses the standard one before Python 3.12.

from structgen.constraints.schema.python_types import PythonType
from structgen.errors import GrammarError, OptionError

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Annotations are lazy there, and the return type may name something that is imported only for type checkers.
    _signature_of = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature_of = inspect.signature


@dataclass(frozen=True)
class Signature:
    """`type` reads a call's arguments. Without `spread_over`, its value is the function's one argument."""

    name: str
    description: str
    parameters: dict[str, Any]
    type: PythonType
    spread_over: inspect.Signature | None = None

    @property
    def narrowed(self) -> dict[str, Any]:
        """`parameters` without what Pydantic would refuse."""
        return _inlined(self.type.narrowed)

    def bind(self, function: Callable[..., Any], arguments: str) -> Callable[[], Any]:
        value = self.type.parse(arguments)
        if self.spread_over is None:
            return functools.partial(function, value)
        bound = inspect.BoundArguments(self.spread_over, value)
        bound.apply_defaults()
        return functools.partial(function, *bound.args, **bound.kwargs)


def of_class(cls: type, name: str | None) -> Signature:
    name = name or re.sub(r"\W+", "_", cls.__name__).rstrip("_")  # A generic model is named `Page[int]`.
    python_type, schema = _read_type(cls, f"the class {cls.__name__}")
    if schema.get("type") != "object":
        raise OptionError(f"the class {cls.__name__} is no JSON object, as a tool's arguments must be")
    description, notes = _read_docstring(schema.pop("description", ""))
    return Signature(name, description, _annotated(schema, notes), python_type)


def of_function(function: Callable[..., Any], name: str | None) -> Signature:
    inner, fixed = function, set[str]()
    while isinstance(inner, functools.partial):
        fixed.update(inner.keywords)
        inner = inner.func
    own_name = getattr(inner, "__name__", type(inner).__name__)
    if own_name == "<lambda>" and name is None:
        raise OptionError("a lambda has no name. Pass Tool.of(..., name=...), or use a def.")
    name = name or own_name
    body = inspect.unwrap(inner)
    body = body if inspect.isroutine(body) or isinstance(body, type) else body.__call__
    signature = _open_signature(function, fixed, name)
    fields = {key: _field(parameter, body, name) for key, parameter in signature.parameters.items()}
    arguments = TypedDict("Arguments", fields)  # type: ignore[misc]  # Its keys are known only now.
    try:
        python_type, schema = _read_type(arguments, f"the tool {name}")
    except OptionError:
        for key, annotation in fields.items():  # Finds the one to blame.
            _read_type(TypedDict("Arguments", {key: annotation}), f"the parameter {key} of {name}")  # type: ignore[operator]
        raise
    is_documented = inspect.isroutine(inner) or (inner.__doc__ and body.__doc__ is None)
    description, notes = _read_docstring(inspect.getdoc(inner if is_documented else body) or "")
    return Signature(name, description, _annotated(schema, notes), python_type, signature)


def _open_signature(function: Callable[..., Any], fixed: set[str], name: str) -> inspect.Signature:
    """The parameters that a model may set. What a partial has fixed is not the model's to change."""
    try:
        signature = _signature_of(function)
    except (TypeError, ValueError, NameError) as error:
        raise OptionError(f"the signature of {name} cannot be read: {error}. Wrap it in a typed function.") from None
    kept = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.name not in fixed
        and parameter.kind is not Parameter.VAR_KEYWORD
        and not (parameter.kind is Parameter.VAR_POSITIONAL and parameter.annotation is Parameter.empty)
    ]
    if not kept and signature.parameters.keys() - fixed:
        raise OptionError(f"{name}{signature} names no parameter. If it is decorated, use functools.wraps.")
    return signature.replace(parameters=kept)


def _field(parameter: Parameter, body: Any, name: str) -> Any:
    """The annotation of a parameter as a key of a `TypedDict`."""
    place = f"the parameter {parameter.name} of {name}"
    if parameter.annotation is Parameter.empty:
        raise OptionError(f"{place} has no annotation. Give it one, or Any if all JSON will do.")
    try:
        # One at a time, since the return type may name something that is imported only for type checkers.
        holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
        annotation = typing.get_type_hints(holder, getattr(body, "__globals__", {}), include_extras=True)["it"]
    except Exception as error:
        raise OptionError(f"the annotation of {place} cannot be resolved: {error}") from error
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return NotRequired[list[annotation]]  # type: ignore[valid-type]
    if parameter.default is Parameter.empty:
        return annotation
    if isinstance(parameter.default, FieldInfo):
        return Annotated[annotation, parameter.default]
    # The default is only shown. Pydantic would copy it, and the function should get the very object.
    try:
        shown = json.loads(json.dumps(to_jsonable_python(parameter.default), allow_nan=False))
    except (ValueError, TypeError):
        return NotRequired[annotation]
    return NotRequired[Annotated[annotation, Field(json_schema_extra={"default": shown})]]


class _Untitled(GenerateJsonSchema):
    """Pydantic's titles only repeat the keys, and would cost tokens in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _read_type(annotation: Any, place: str) -> tuple[PythonType, dict[str, Any]]:
    try:
        python_type = PythonType(annotation)
    except GrammarError as error:
        reason = str(error.__cause__).partition("\n")[0].partition(". Set `arbitrary")[0]
        raise OptionError(f"{place} has no JSON Schema: {reason}") from error
    schema = _inlined(TypeAdapter(annotation).json_schema(schema_generator=_Untitled))
    for part in [schema, *schema.get("$defs", {}).values()]:
        part.pop("title", None)
    return python_type, schema


def _inlined(schema: dict[str, Any]) -> dict[str, Any]:
    """Pydantic makes a recursive type's root a reference, but templates look for `properties` at the top."""
    if "$ref" not in schema:
        return schema
    return {**schema["$defs"][schema["$ref"].rpartition("/")[2]], "$defs": schema["$defs"]}


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """What it says of the whole, and of each parameter, in Google's, NumPy's or Sphinx's style."""
    try:
        parsed = docstring_parser.parse(text)
    except (docstring_parser.ParseError, IndexError):
        return text, {}
    notes = {
        name.strip(" *\\"): " ".join(parameter.description.split())
        for parameter in parsed.params
        for name in parameter.arg_name.split(",")
        if parameter.description
    }
    description = (parsed.description or "").strip()
    if parsed.returns and parsed.returns.description:
        description += " Returns: " + " ".join(parsed.returns.description.split())
    return description.strip(), notes


def _annotated(schema: dict[str, Any], notes: dict[str, str]) -> dict[str, Any]:
    properties = {
        key: {"description": notes[key], **value} if key in notes else value
        for key, value in schema.get("properties", {}).items()
    }
    return {**schema, "properties": properties}
