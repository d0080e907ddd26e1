"""The fields that constrain an output, and their way to a `Grammar`."""

from __future__ import annotations

import asyncio
import hashlib
import json
import pickle
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import Field
from starlette.concurrency import run_in_threadpool

from structgen.chat.calls import check_tools
from structgen.grammar import Grammar
from structgen.ir import Node
from structgen.schema import Schema, Unenforced
from structgen.schema.options import Whitespace
from structgen.schema.validation import SchemaValidator
from structgen.server.bodies import Body
from structgen.server.failures import Failure
from structgen.server.workers import Workers
from structgen.tools import as_tools

T = TypeVar("T")

_ANY_OBJECT = {"type": "object"}
ANY_JSON: tuple[Schema, ...] = (_ANY_OBJECT, {}, True)
_REMEMBERED = 64


@dataclass(frozen=True)
class Constraint:
    """What the request's `field` holds. A schema has no registry, so its `$ref` reaches no file and no URL."""

    field: str
    kind: Literal["schema", "regex", "gbnf"]
    source: Any

    def compile(self, whitespace: Whitespace = "flexible") -> Grammar:
        if self.kind == "schema":
            return Grammar.from_json_schema(self.source, whitespace=whitespace, strict=False)
        return Grammar.from_regex(self.source) if self.kind == "regex" else Grammar.from_gbnf(self.source)


class _NamedSchema(Body, extra="forbid"):
    """An unknown key here is likely to be a constraint in the wrong place, which must not go unnoticed."""

    name: str = "response"
    description: str | None = None
    strict: bool | None = None
    schema_: dict[str, Any] | bool | None = Field(None, alias="schema")


class ResponseFormat(_NamedSchema):
    """OpenAI's Chat Completions put the schema in `json_schema`. Its Responses and llama-server put it here."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None

    def constraint(self, field: str) -> Constraint | None:
        inner = self.json_schema.schema_ if self.json_schema else None
        schemas = [schema for schema in (inner, self.schema_) if schema is not None]
        if len(schemas) > 1 or (schemas and self.type == "text"):
            raise Failure('takes one schema, and none if its type is "text"', param=field, code="invalid_constraint")
        if not schemas and self.type == "json_schema":
            raise Failure('the type "json_schema" needs a "schema"', param=field, code="invalid_constraint")
        if self.type == "text":
            return None
        return Constraint(field, "schema", schemas[0] if schemas and schemas != [{}] else _ANY_OBJECT)


class Constrained(Body):
    response_format: ResponseFormat | None = None
    json_schema: dict[str, Any] | bool | str | None = None
    regex: str | None = None
    grammar: str | None = None

    def constraint(self) -> Constraint | None:
        match [constraint for constraint in self._constraints() if constraint]:
            case [first, second, *_]:
                message = f"cannot be used together with {first.field}. Give one constraint."
                raise Failure(message, param=second.field, code="conflicting_constraints")
            case constraints:
                return constraints[0] if constraints else None

    def _constraints(self) -> list[Constraint | None]:
        return [
            self.response_format.constraint("response_format") if self.response_format else None,
            None if self.json_schema is None else Constraint("json_schema", "schema", self.json_schema),
            None if self.regex is None else Constraint("regex", "regex", self.regex),
            # To llama-server an empty grammar is none, and its clients send one with every request.
            Constraint("grammar", "gbnf", self.grammar) if self.grammar else None,
        ]


@dataclass
class _Shared:
    task: asyncio.Task[Any]
    waiters: int = 0


class _Memo:
    """Keeps recent results. Requests for the same one share its work, which stops when the last leaves."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, _Shared] = OrderedDict()

    async def get(self, source: Any, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        key = hashlib.sha256(json.dumps(source).encode()).digest()
        shared = self._entries[key] = self._entries.get(key) or _Shared(asyncio.create_task(work()))
        self._entries.move_to_end(key)
        if len(self._entries) > _REMEMBERED:
            self._entries.popitem(last=False)
        shared.waiters += 1
        try:
            await asyncio.wait([shared.task])
            result: T = shared.task.result()
        except BaseException:
            if shared.waiters == 1:
                shared.task.cancel()
                if self._entries.get(key) is shared:
                    del self._entries[key]
            raise
        finally:
            shared.waiters -= 1
        return result


class Compiler:
    """Compiles in worker processes, and keeps the most recent grammars with all that their matchers have learnt."""

    def __init__(self, workers: Workers, whitespace: Whitespace) -> None:
        self._workers = workers
        self._whitespace = whitespace
        self._grammars = _Memo()
        self._tried_tools = _Memo()

    async def compile(self, constraint: Constraint) -> Grammar:
        async def work() -> Grammar:
            parts = await self._workers.run(_take_apart, constraint, self._whitespace, field=constraint.field)
            return await run_in_threadpool(_put_together, constraint, self._whitespace, parts)

        return await self._grammars.get([constraint.field, constraint.source], work)

    async def try_tools(self, tools: list[dict[str, Any]]) -> None:
        """The model compiles tools itself, in its own notation. This shows first that it can be done in time."""
        await self._tried_tools.get(tools, lambda: self._workers.run(_try_tools, tools, field="tools"))


def _try_tools(tools: list[dict[str, Any]]) -> None:
    check_tools(as_tools(tools))


def _take_apart(constraint: Constraint, whitespace: Whitespace) -> bytes | None:
    """A pickled `Grammar` is its source, which would be compiled again. `None` means that there is no other way."""
    grammar = constraint.compile(whitespace)
    try:
        return pickle.dumps((grammar.root, grammar.schema, grammar.unenforced))
    except RecursionError:
        return None


def _put_together(constraint: Constraint, whitespace: Whitespace, parts: bytes | None) -> Grammar:
    if parts is None:
        return constraint.compile(whitespace)
    root, schema, unenforced = pickle.loads(parts)
    return Grammar(root) if schema is None else _CompiledSchema(root, schema, unenforced)


class _CompiledSchema(Grammar):
    def __init__(self, root: Node, schema: Schema, unenforced: tuple[Unenforced, ...]) -> None:
        super().__init__(root)
        self._schema = schema
        self._unenforced = unenforced
        self._validator = SchemaValidator(schema)

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def unenforced(self) -> tuple[Unenforced, ...]:
        return self._unenforced

    def parse(self, text: str) -> Any:
        return self._validator.parse(text)
