from __future__ import annotations

import asyncio
import dataclasses
import datetime
import enum
import functools
import inspect
import json
import socket
import typing
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

from structgen import Grammar, Tool
from structgen.errors import InvalidOutputError, OptionError
from structgen.tools import as_tools, masked_parameters

if typing.TYPE_CHECKING:
    from decimal import Decimal


class Unit(enum.StrEnum):
    CELSIUS = "C"
    KELVIN = "K"


class Place(BaseModel):
    """Looks a place up.

    Attributes:
        title: What it is called.
    """

    title: str
    inside: Place | None = None


def weather(city: str, days: int = 1) -> Decimal:
    """Gives the forecast."""
    return city, days


DOCSTRINGS = {
    "google": "Gives the forecast.\n\nArgs:\n    city: A city's\n        name.\n    days (int): How far ahead.\n\n"
    "Returns:\n    Text.",
    "numpy": "Gives the forecast.\n\nParameters\n----------\ncity : str\n    A city's name.\ndays : int, optional\n"
    "    How far ahead.\n\nReturns\n-------\nstr\n    Text.\n",
    "sphinx": "Gives the forecast.\n\n:param city: A city's name.\n:param int days: How far ahead.\n:returns: Text.",
}


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_a_function_and_its_docstring_become_a_definition(style):
    def forecast(city: str, days: int = 1): ...

    forecast.__doc__ = DOCSTRINGS[style]
    assert Tool.of(forecast).definition == {
        "type": "function",
        "function": {
            "name": "forecast",
            "description": "Gives the forecast. Returns: Text.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "A city's name."},
                    "days": {"type": "integer", "default": 1, "description": "How far ahead."},
                },
                "required": ["city"],
            },
        },
    }


def test_arguments_arrive_as_their_annotated_types():
    def plan(day: datetime.date, unit: Unit, place: Place, pair: tuple[int, float]):
        return day, unit, place, pair

    arguments = {"day": "2024-02-29", "unit": "K", "place": {"title": "Oslo"}, "pair": [1, 2]}
    day, unit, place, pair = Tool.of(plan).bind(arguments)()
    assert (day, place, pair) == (datetime.date(2024, 2, 29), Place(title="Oslo"), (1, 2.0))
    assert unit is Unit.KELVIN


class Station:
    """Gives the forecast."""

    def __call__(self, city: str, days: int = 1):
        return city, days

    def method(self, city: str, days: int = 1):
        """Gives the forecast."""
        return city, days

    @classmethod
    def of_class(cls, city: str, days: int = 1):
        """Gives the forecast."""
        return city, days


def with_key(connection: socket.socket, key: Decimal, city: str, days: int = 1):
    """Gives the forecast."""
    return city, days


def with_rest(city: str, /, *args, days: int = 1, **kwargs):
    """Gives the forecast."""
    return city, days


async def awaited(city: str, days: int = 1):
    """Gives the forecast."""
    return city, days


@functools.wraps(weather)
def decorated(*args, **kwargs):
    return weather(*args, **kwargs)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (weather, "weather"),
        (awaited, "awaited"),
        (decorated, "weather"),
        (functools.cache(weather), "weather"),
        (Station(), "Station"),
        (Station().method, "method"),
        (Station.of_class, "of_class"),
        (functools.partial(with_key, None, key="secret"), "with_key"),
        (functools.partial(Station()), "Station"),
        (with_rest, "with_rest"),
    ],
)
def test_every_kind_of_callable_is_read_alike(source, name):
    tool = Tool.of(source)
    assert (tool.name, tool.description) == (name, "Gives the forecast.")
    assert tool.parameters == Tool.of(weather).parameters
    value = tool.bind({"city": "Oslo"})()
    assert (asyncio.run(value) if inspect.iscoroutine(value) else value) == ("Oslo", 1)


def test_a_call_cannot_change_what_a_partial_fixed():
    assert Tool.of(functools.partial(weather, days=3)).bind({"city": "Oslo", "days": 9})() == ("Oslo", 3)


def test_positional_parameters_keep_their_places():
    def total(first: int = 1, second: int = 2, /, *more: int):
        return first, second, more

    assert Tool.of(total).bind({"second": 5, "more": [6, 7]})() == (1, 5, (6, 7))
    assert Tool.of(total).bind({})() == (1, 2, ())


def test_defaults_are_the_functions_own_objects():
    unset, seen = object(), []

    def note(text: str = unset, log: list[str] = seen, limit: float = float("inf")):
        return text, log

    tool = Tool.of(note)
    text, log = tool.bind({})()
    assert text is unset
    assert log is seen
    json.dumps(tool.parameters, allow_nan=False)


def test_fields_give_bounds_defaults_and_descriptions():
    def page(size: Annotated[int, Field(le=50, description="Rows.")], start: int = Field(3, ge=1)):
        """Args:
        size: Overruled.
        """
        return size, start

    tool = Tool.of(page)
    assert tool.parameters["properties"]["size"] == {"type": "integer", "maximum": 50, "description": "Rows."}
    assert tool.parameters["required"] == ["size"]
    assert tool.bind({"size": 2})() == (2, 3)
    with pytest.raises(InvalidOutputError, match="/size"):
        tool.bind({"size": 51})


def test_any_name_can_be_a_parameter():
    def odd(_x: int, model_config: int, title: int, self: int, größe: Any):
        return _x + model_config + title + self + größe

    tool = Tool.of(odd)
    assert tool.bind(dict.fromkeys(tool.parameters["required"], 1))() == 5


def test_masks_leave_out_what_pydantic_would_refuse():
    def count(table: dict[int, Literal["a"]]): ...

    grammar = Grammar.from_json_schema(masked_parameters(Tool.of(count)))
    assert grammar.matches('{"table": {"1": "a"}}')
    assert not grammar.matches('{"table": {"one": "a"}}')


def test_a_model_gives_its_fields_and_its_function_an_instance():
    tool = Tool.of(Place, function=lambda place: place)
    assert (tool.name, tool.description) == ("Place", "Looks a place up.")
    assert tool.parameters["properties"]["title"] == {"type": "string", "description": "What it is called."}
    assert tool.bind({"title": "a", "inside": {"title": "b"}})().inside == Place(title="b")
    assert Grammar.from_json_schema(masked_parameters(tool)).matches('{"title": "a", "inside": {"title": "b"}}')


def test_a_dataclass_is_a_tool():
    point = dataclasses.make_dataclass("Point", [("x", int)])
    assert Tool.of(point, function=lambda it: it).bind({"x": 1})() == point(1)


FIELDS = {"name": "math.add", "description": "Adds.", "parameters": {"properties": {"a": {"type": "integer"}}}}


@pytest.mark.parametrize(
    "definition", [{"type": "function", "function": FIELDS}, {"type": "function", "strict": True, **FIELDS}, FIELDS]
)
def test_definitions_of_either_api_are_read(definition):
    tool = Tool.of(definition, function=dict)
    assert tool.definition["function"] == FIELDS | {"parameters": FIELDS["parameters"] | {"type": "object"}}
    assert tool.bind({"a": 1})() == {"a": 1}
    with pytest.raises(InvalidOutputError, match="/a"):
        tool.bind({"a": "1"})


@pytest.mark.parametrize("more", [{}, {"parameters": None, "description": None}, {"parameters": {}}])
def test_a_definition_without_parameters_takes_none(more):
    assert Tool.of({"name": "now", **more}) == Tool("now", "", {"type": "object", "properties": {}})


def test_keywords_replace_what_the_source_says():
    tool = Tool.of(weather, name="sky", description="Looks up.")
    assert (tool.name, tool.description, tool.bind({"city": "Oslo"})()) == ("sky", "Looks up.", ("Oslo", 1))


def untyped(city): ...
def unresolved(amount: Decimal): ...
def opaque(name: str, connection: socket.socket): ...
def hidden(*args, **kwargs): ...


def nested(depth):
    return functools.reduce(lambda inner, _: {"properties": {"a": inner}}, range(depth), {})


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([weather, weather], "2 tools are named weather"),
        ([weather, untyped], r"tools\[1\]: the parameter city of untyped has no annotation"),
        ([unresolved], "amount of unresolved cannot be resolved.*Decimal"),
        ([opaque], "connection of opaque has no JSON Schema.*socket"),
        ([hidden], "functools.wraps"),
        ([lambda: 1], "a lambda has no name"),
        ([max], "signature of max"),
        ([int], "no JSON object"),
        ([Station], "Station has no JSON Schema"),
        (["weather"], "not str"),
        (weather, "must be a list"),
        ({"name": "f"}, "must be a list"),
        ([{"type": "web_search"}], "web_search"),
        ([{"function": {}}], "needs a name"),
        ([{"name": 'a"b'}], "cannot be a tool's name"),
        ([{"name": "f" * 129}], "1 to 128 letters"),
        ([{"name": "f\n"}], "cannot be a tool's name"),
        ([{"name": "f", "description": 1}], "must be a string"),
        ([{"name": "f", "description": "\ud800"}], "cannot be written as JSON"),
        ([{"name": "f", "input_schema": {}}], 'under "parameters"'),
        ([{"name": "f", "parameters": {"type": "string"}}], 'of the type "object"'),
        ([{"name": "f", "parameters": nested(150)}], "over 300 levels"),
        ([{"name": "f", "parameters": nested(100_000)}], "cannot be written as JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tools_are_refused_by_name(tools, message):
    with pytest.raises(OptionError, match=message):
        as_tools(tools)
