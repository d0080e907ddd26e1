"""`Tool`: something that a model may call, made from a function, a class or an OpenAI definition."""

from __future__ import annotations

import functools
import inspect
import json
import re
import typing
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, NotRequired, TypeAlias

import docstring_parser
from pydantic import Field, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict  # Pydantic refuses the standard one before Python 3.12.

from structgen.errors import GrammarError, OptionError
from structgen.schema.python_types import PythonType
from structgen.schema.validation import SchemaValidator

ToolSource: TypeAlias = "Tool | Callable[..., Any] | Mapping[str, Any]"

# Formats splice the name between their own markers, unquoted.
_NAME = re.compile(r"[\w.:/-]{1,128}")


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run the tool `name`. `arguments` is the parsed JSON object."""

    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """`parameters` is the JSON Schema of a call's arguments. Only an `Agent` needs `function`, and runs it."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    function: Callable[..., Any] | None = None
    _typed: _Typed | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise OptionError(
                f"{self.name!r} cannot be a tool's name, which has 1 to 128 letters, digits and any of _ - . : /"
            )
        if not isinstance(self.description, str):
            raise OptionError(f"the description of the tool {self.name} must be a string, not {self.description!r}")
        if self.function is not None and not callable(self.function):
            raise OptionError(f"the function of the tool {self.name} must be callable, not {self.function!r}")
        if not isinstance(self.parameters, Mapping) or self.parameters.get("type", "object") != "object":
            raise OptionError(f'the parameters of the tool {self.name} must be a JSON Schema of the type "object"')
        try:
            parameters = {**self.parameters, "type": "object"}
            text = json.dumps([self.description, parameters], ensure_ascii=False).encode()
            object.__setattr__(self, "parameters", json.loads(text)[1])  # The caller may go on to change their dict.
        except (TypeError, ValueError, RecursionError) as error:
            raise OptionError(f"the tool {self.name} cannot be written as JSON: {error}") from None

    @staticmethod
    def of(
        source: ToolSource,
        *,
        name: str | None = None,
        description: str | None = None,
        function: Callable[..., Any] | None = None,
    ) -> Tool:
        """From a typed function, a class such as a Pydantic model, or an OpenAI definition in either API's shape.

        The keywords replace what `source` says. A class's `function` takes an instance, and a definition's takes the
        arguments as keywords.
        """
        if isinstance(source, Tool):
            tool = source
        elif isinstance(source, Mapping):
            tool = _from_definition(source, name)
        elif isinstance(source, type):
            tool = _from_class(source, name)
        elif callable(source):
            tool = _from_function(source, name)
        else:
            raise OptionError(
                f"a tool is a typed function, a Pydantic model or an OpenAI definition, not {type(source).__name__}"
            )
        given: dict[str, Any] = {"name": name, "description": description, "function": function}
        changes = {key: value for key, value in given.items() if value is not None}
        return replace(tool, **changes) if changes else tool

    @property
    def definition(self) -> dict[str, Any]:
        """As in the `tools` of OpenAI's Chat Completions."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    @property
    def narrowed(self) -> dict[str, Any]:
        """`parameters` for masks: without what Pydantic would refuse, if the tool came from Python's types."""
        return self.parameters if self._typed is None else _inlined(self._typed.type.narrowed)

    def bind(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        """`function`, given `arguments` as its own types. Raises `InvalidOutputError` if validation refuses them."""
        if self.function is None:
            raise OptionError(f"the tool {self.name} has no function to run. Pass Tool.of(..., function=...).")
        text = json.dumps(arguments)
        if self._typed is None:
            return functools.partial(self.function, **SchemaValidator(self.parameters).parse(text))
        value = self._typed.type.parse(text)
        if self._typed.signature is None:
            return functools.partial(self.function, value)
        bound = inspect.BoundArguments(self._typed.signature, value)
        bound.apply_defaults()
        return functools.partial(self.function, *bound.args, **bound.kwargs)


def as_tools(sources: Iterable[ToolSource]) -> tuple[Tool, ...]:
    """Each source as a `Tool`. No two may share a name."""
    if not isinstance(sources, Iterable) or isinstance(sources, str | bytes | Mapping):
        raise OptionError(f"tools must be a list, not {type(sources).__name__}")
    tools = []
    for index, source in enumerate(sources):
        try:
            tools.append(Tool.of(source))
        except OptionError as error:
            raise OptionError(f"tools[{index}]: {error}") from error.__cause__
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            raise OptionError(f"{count} tools are named {name}. Give each a name of its own.")
    return tuple(tools)


@dataclass(frozen=True)
class _Typed:
    """How arguments are read. Without a `signature` to spread it over, the value is the function's one argument."""

    type: PythonType
    signature: inspect.Signature | None = None


class _Untitled(GenerateJsonSchema):
    """Pydantic's titles only repeat the keys, and would cost tokens in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _from_definition(definition: Mapping[str, Any], name: str | None) -> Tool:
    if (kind := definition.get("type", "function")) != "function":
        raise OptionError(f'a tool\'s definition must have the type "function", not {kind!r}')
    fields = definition.get("function", definition)
    if not isinstance(fields, Mapping) or "name" not in fields:
        raise OptionError('a tool\'s definition needs a name, as in {"type": "function", "function": {"name": ...}}')
    for key in fields.keys() & {"input_schema", "inputSchema", "properties"}:
        raise OptionError(f'the tool {fields["name"]} has the key "{key}". Put its schema under "parameters".')
    given = {key: fields[key] for key in ("description", "parameters") if fields.get(key) not in (None, {})}
    return Tool(name or fields["name"], **given)


def _from_class(cls: type, name: str | None) -> Tool:
    name = name or re.sub(r"\W+", "_", cls.__name__).rstrip("_")  # A generic model is named `Page[int]`.
    python_type, schema = _read_type(cls, f"the class {cls.__name__}")
    if schema.get("type") != "object":
        raise OptionError(f"the class {cls.__name__} is no JSON object, as a tool's arguments must be")
    description, notes = _read_docstring(schema.pop("description", ""))
    return Tool(name, description, _annotated(schema, notes), _typed=_Typed(python_type))


def _from_function(function: Callable[..., Any], name: str | None) -> Tool:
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
    return Tool(name, description, _annotated(schema, notes), function, _typed=_Typed(python_type, signature))


def _open_signature(function: Callable[..., Any], fixed: set[str], name: str) -> inspect.Signature:
    """The parameters that a model may set. What a partial has fixed is not the model's to change."""
    try:
        signature = inspect.signature(function)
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
