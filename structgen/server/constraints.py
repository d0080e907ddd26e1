"""The fields that constrain an output, and their way to a `Grammar`."""

from __future__ import annotations

import hashlib
import json
import pickle
from collections import OrderedDict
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


class _NamedSchema(Body):
    schema_: dict[str, Any] | bool | None = Field(None, alias="schema")


class ResponseFormat(_NamedSchema):
    """OpenAI's Chat Completions put the schema in `json_schema`. Its Responses and llama-server put it here."""

    type: Literal["text", "json_object", "json_schema"]
    name: str = "response"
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


class Compiler:
    """Compiles in worker processes, and keeps the most recent grammars with all that their matchers have learnt."""

    def __init__(self, workers: Workers, whitespace: Whitespace) -> None:
        self._workers = workers
        self._whitespace = whitespace
        self._grammars: OrderedDict[bytes, Grammar] = OrderedDict()
        self._tried_tools: OrderedDict[bytes, None] = OrderedDict()

    async def compile(self, constraint: Constraint) -> Grammar:
        key = _digest([constraint.kind, constraint.source])
        if (grammar := self._grammars.get(key)) is None:
            # A model that is denied its newline after "{" spoils the first key, unless the schema spells that out.
            whitespace = "flexible" if constraint.source in ANY_JSON else self._whitespace
            parts = await self._workers.run(_take_apart, constraint, whitespace, field=constraint.field)
            grammar = await run_in_threadpool(_put_together, constraint, whitespace, parts)
        return _remember(self._grammars, key, grammar)

    async def try_tools(self, tools: list[dict[str, Any]]) -> None:
        """The model compiles tools itself, in its own notation. This shows first that it can be done in time."""
        if (key := _digest(tools)) not in self._tried_tools:
            await self._workers.run(_try_tools, tools, field="tools")
        _remember(self._tried_tools, key, None)


def _digest(source: Any) -> bytes:
    return hashlib.sha256(json.dumps(source).encode()).digest()


def _remember(recent: OrderedDict[bytes, T], key: bytes, value: T) -> T:
    """Of two requests that compiled the same thing at once, both get the first one's."""
    value = recent.setdefault(key, value)
    recent.move_to_end(key)
    if len(recent) > _REMEMBERED:
        recent.popitem(last=False)
    return value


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
