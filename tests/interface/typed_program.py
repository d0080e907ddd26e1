"""What a type checker must see in a user's program. It is checked, not run. Each `type: ignore` must be needed."""

# pyright: standard, reportUnnecessaryTypeIgnoreComment=true

import json
import re
from concurrent.futures import Future
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, assert_type

from pydantic import BaseModel, Field, TypeAdapter

import structgen
from structgen import Agent, AgentResult, Extraction, Grammar, Model, Result, Sampling, StructgenError


class Person(BaseModel):
    name: str


@dataclass
class Point:
    x: int


class Colour(Enum):
    RED = "red"


def values(model: Model) -> None:
    assert_type(model("?", Person), Person)
    assert_type(model("?", Point), Point)
    assert_type(model("?", Colour), Colour)
    assert_type(model("?", int, max_tokens=5), int)
    assert_type(model("?", list[Person]), list[Person])
    assert_type(model("?", Person | None), Person | None)
    assert_type(model("?", Literal["yes", "no"]), Literal["yes", "no"])
    assert_type(model("?", Annotated[int, Field(ge=0)]), int)
    assert_type(model("?", TypeAdapter(Person)), Person)
    assert_type(model("?", json.loads("{}") | {}), Any)
    assert_type(model("?", dict[str, Any]()), Any)
    assert_type(model("?", None), str)
    assert_type(model("?", re.compile("a+")), str)
    assert_type(model([{"role": "user", "content": "?"}]), str)
    assert_type(model("?", {"type": "integer"}), Any)
    assert_type(model("?", Grammar.builtin("json")), Any)


async def results(model: Model) -> None:
    assert_type(model.generate("?", Person), Result[Person])
    assert_type(model.generate("?"), Result[str])
    assert_type(await model.agenerate("?", Person), Result[Person])
    assert_type(model.submit("?", Person), Future[Result[Person]])
    assert_type(model.batch(["?"], Person), list[Result[Person]])
    assert_type(model.stream("?", Person).result(), Result[Person])
    async for chunk in model.stream("?", Person):
        assert_type(chunk.result, Result[Person] | None)


def records(model: Model) -> None:
    assert_type(model.extract("?", Person, verbatim=True), Extraction[Person])
    assert_type(next(model.extract_many(["?"], Person)), Extraction[Person])
    assert_type(next(model.extract_many(["?"], Person, return_errors=True)), Extraction[Person] | StructgenError)


async def agents(model: Model) -> None:
    assert_type(Agent(model, [len], Person).run("?"), AgentResult[Person])
    assert_type(await Agent(model, [len], output=list[Person]).arun("?"), AgentResult[list[Person]])
    assert_type(Agent(model, [len]).run("?").value, str)
    assert_type(Agent(model, [len], re.compile("a")).run("?").value, str)
    assert_type(Agent(model, [len], Person | None).run("?").value, Person | None)
    assert_type(Agent(model, [len], {"type": "integer"}).run("?").value, Any)
    assert_type(structgen.LogitsProcessor(Person, object()).parse("?"), Person)
    assert_type(structgen.LogitsProcessor(re.compile("a"), object()).parse("?"), str)


def the_rest(model: Model) -> None:
    assert_type(model.path, Path)
    assert_type(structgen.pull(), Path)
    assert_type(structgen.__version__, str)
    assert_type(Grammar.from_regex("a").check("b"), structgen.Mismatch | None)
    assert_type(structgen.Matcher(Grammar.from_type(Person), model.vocabulary).completion(), list[int])
    assert_type(structgen.errors.OptionError("?").option, str | None)


def mistakes(model: Model) -> None:
    model("?", Person).age  # type: ignore  # noqa: B018
    model("?", Person, max_token=5)  # type: ignore
    model("?", Person, max_tokens="5")  # type: ignore
    model.extract("?", Person, stop="\n")  # type: ignore
    Sampling(temprature=1)  # type: ignore
    Grammar.from_type(Person, whitespace="wide")  # type: ignore
    Agent(model, [len], max_token=5)  # type: ignore
    structgen.Modle()  # type: ignore
