"""`Tool`: something that a model may call, made from a function, a class or an OpenAI definition."""

from __future__ import annotations

import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from structgen._internal.arguments import shown
from structgen._internal.exact_json import is_deeper
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import Option, OptionError
from structgen.tools import signatures

ToolSource: TypeAlias = "Tool | Callable[..., Any] | Mapping[str, Any]"

# Formats splice the name between their own markers, unquoted.
_NAME = re.compile(r"[\w.:/-]{1,128}")
_DEEPEST = 300  # Levels of JSON. Templates and listings recurse through them.


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run the tool `name`. `arguments` is the parsed JSON object, and its result quotes `id`.

    `confidence` runs from 0 to 1, and is not calibrated. It is the chance that any call is wanted, times that of the
    least likely token in the name and the values, so free text lowers it. A made-up value cuts it to a tenth. It is
    `None` for a raw prompt, a remote model, and a call that is resumed from a transcript.

    >>> call = ToolCall("call_1", "get_weather", {"city": "Oslo"})
    """

    id: str
    name: str
    arguments: dict[str, Any]
    confidence: float | None = field(default=None, repr=False, compare=False, kw_only=True)


@dataclass(frozen=True)
class Tool:
    """Something that a model may call. Most are made by `Tool.of`, or by passing its source as a tool.

    The model sees `name`, `description`, and `parameters`, which is the JSON Schema of a call's arguments. Only an
    `Agent` and `bind` need `function`, which takes the arguments as keywords.

    >>> tool = Tool("get_weather", "Get the forecast.", {"properties": {"city": {"type": "string"}}})
    """

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    function: Callable[..., Any] | None = field(default=None, repr=False)
    _signature: signatures.Signature | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise OptionError(
                f"{shown(self.name)} cannot be a tool's name, which has 1 to 128 letters, digits and any of _ - . : /"
            )
        if not isinstance(self.description, str):
            raise OptionError(
                f"the description of the tool {self.name} must be a string, not {shown(self.description)}"
            )
        if self.function is not None and not callable(self.function):
            raise OptionError(f"the function of the tool {self.name} must be callable, not {shown(self.function)}")
        if not isinstance(self.parameters, Mapping) or self.parameters.get("type", "object") != "object":
            raise OptionError(f'the parameters of the tool {self.name} must be a JSON Schema of the type "object"')
        try:
            parameters = {**self.parameters, "type": "object"}
            text = json.dumps([self.description, parameters], ensure_ascii=False).encode()
            object.__setattr__(self, "parameters", json.loads(text)[1])  # The caller may go on to change their dict.
        except (TypeError, ValueError, RecursionError) as error:
            raise OptionError(f"the tool {self.name} cannot be written as JSON: {error}") from None
        if is_deeper(self.parameters, _DEEPEST):
            raise OptionError(f"the parameters of the tool {self.name} are over {_DEEPEST} levels of JSON deep")

    @staticmethod
    def of(
        source: ToolSource,
        *,
        name: str | None = None,
        description: str | None = None,
        function: Callable[..., Any] | None = None,
    ) -> Tool:
        """A tool from a typed function, a class such as a Pydantic model, or a definition of either OpenAI API.

        A function may be async, a method or a `partial`, whose fixed arguments the model neither sees nor sets. Its
        docstring may describe the parameters in Google's, NumPy's or Sphinx's style.

        `name`, `description` and `function` replace what `source` says. A class's `function` takes an instance, and a
        definition's takes the arguments as keywords.

        >>> def double(number: int) -> int: return 2 * number
        >>> Tool.of(double, description="Double a number.").name
        'double'
        """
        if isinstance(source, Tool):
            tool = source
        elif isinstance(source, Mapping):
            tool = _from_definition(source, name)
        elif isinstance(source, type):
            tool = _from_signature(signatures.of_class(source, name), None)
        elif callable(source):
            tool = _from_signature(signatures.of_function(source, name), source)
        else:
            raise OptionError(
                f"a tool is a typed function, a Pydantic model or an OpenAI definition, not {type(source).__name__}"
                + (". Pass the items of its tools()." if hasattr(source, "tools") else "")
            )
        given: dict[str, Any] = {"name": name, "description": description, "function": function}
        changes = {key: value for key, value in given.items() if value is not None}
        return replace(tool, **changes) if changes else tool

    @property
    def definition(self) -> dict[str, Any]:
        """The tool as it stands in the `tools` of OpenAI's Chat Completions."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    def bind(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        """`function`, ready to call with a `ToolCall`'s `arguments`, which are validated and given its own types.

        Raises `InvalidOutputError` if validation refuses them.

        >>> Tool("double", function=lambda number: 2 * number).bind({"number": 21})()
        42
        """
        if self.function is None:
            raise OptionError(f"the tool {self.name} has no function to run. Pass Tool.of(..., function=...).")
        try:
            text = json.dumps({**arguments})
        except (TypeError, ValueError, RecursionError):
            raise OptionError(f"arguments must be a dict of JSON data, not {shown(arguments)}") from None
        if self._signature is None:
            return functools.partial(self.function, **SchemaValidator(self.parameters).parse(text))
        return self._signature.bind(self.function, text)


def masked_parameters(tool: Tool) -> dict[str, Any]:
    """The schema for masks. If the tool came from Python's types, it leaves out what Pydantic would refuse."""
    return tool.parameters if tool._signature is None else tool._signature.narrowed


def as_tools(sources: Iterable[ToolSource]) -> tuple[Tool, ...]:
    """Each source as a `Tool`. No two may share a name."""
    if not isinstance(sources, Iterable) or isinstance(sources, str | bytes | Mapping):
        raise OptionError(Option("tools"), f" must be a list, not {type(sources).__name__}")
    tools = []
    for index, source in enumerate(sources):
        try:
            tools.append(Tool.of(source))
        except OptionError as error:
            raise OptionError(Option("tools"), f"[{index}]: {error}") from error.__cause__
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            raise OptionError(f"{count} tools are named {name}. Give each a name of its own.", option="tools")
    return tuple(tools)


def _from_definition(definition: Mapping[str, Any], name: str | None) -> Tool:
    if (kind := definition.get("type", "function")) != "function":
        raise OptionError(f'a tool\'s definition must have the type "function", not {shown(kind)}')
    fields = definition.get("function", definition)
    if not isinstance(fields, Mapping) or "name" not in fields:
        raise OptionError('a tool\'s definition needs a name, as in {"type": "function", "function": {"name": ...}}')
    for key in fields.keys() & {"input_schema", "inputSchema", "properties"}:
        raise OptionError(f'the tool {fields["name"]} has the key "{key}". Put its schema under "parameters".')
    given = {key: fields[key] for key in ("description", "parameters") if fields.get(key) not in (None, {})}
    return Tool(name or fields["name"], **given)


def _from_signature(signature: signatures.Signature, function: Callable[..., Any] | None) -> Tool:
    return Tool(signature.name, signature.description, signature.parameters, function, _signature=signature)
