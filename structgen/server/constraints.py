"""The fields that constrain an output."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from structgen.constraints import bundled
from structgen.constraints.grammar import COMPILERS, Grammar
from structgen.constraints.schema import Schema
from structgen.constraints.schema.options import FOR_WRITING, PropertyOrder, Whitespace
from structgen.errors import OptionError
from structgen.server.bodies import Body
from structgen.server.failures import Failure

_ANY_OBJECT = {"type": "object"}
ANY_JSON: tuple[Schema, ...] = (_ANY_OBJECT, {}, True)
_SCHEMA_OPTIONS = {"whitespace", "property_order", "additional_properties", "max_digits"}
_TAG_KEYS = ("format", "structures", "triggers")


@dataclass(frozen=True)
class Constraint:
    """What the request's `field` holds. A schema has no registry, so its `$ref` reaches no file and no URL."""

    field: str
    kind: Literal["schema", "regex", "gbnf", "lark", "structural_tag"]
    source: Any
    schema_options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def has_schemas(self) -> bool:
        return self.kind in ("schema", "structural_tag")

    def with_default(self, whitespace: Whitespace) -> Constraint:
        return dataclasses.replace(self, schema_options={"whitespace": whitespace} | self.schema_options)

    def compile(self, whitespace: Whitespace) -> Grammar:
        """`whitespace` applies unless the request chose its own."""
        defaults = {**FOR_WRITING, "whitespace": whitespace, "strict": False}
        options = defaults | self.schema_options if self.has_schemas else {}
        return COMPILERS[self.kind](self.source, **options)


class _NamedSchema(Body, extra="forbid"):
    """An unknown key here is likely to be a constraint in the wrong place, which must not go unnoticed."""

    name: str = "response"
    description: str | None = None
    strict: bool | None = None
    schema_: dict[str, Any] | bool | None = Field(None, alias="schema")


class ResponseFormat(_NamedSchema):
    """OpenAI's Chat Completions put the schema in `json_schema`. Its Responses and llama-server put it here.

    As in vLLM, a structural tag is itself the response format.
    """

    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: _NamedSchema | None = None
    format: dict[str, Any] | None = None
    structures: list[Any] | None = None
    triggers: list[Any] | None = None

    def constraint(self, field: str) -> Constraint | None:
        tag = {key: value for key in _TAG_KEYS if (value := getattr(self, key)) is not None}
        if self.type == "structural_tag":
            if self.json_schema or self.schema_ is not None:
                raise Failure(
                    "a structural tag holds its schemas in its format", param=field, code="invalid_constraint"
                )
            return Constraint(field, "structural_tag", tag)
        if tag:
            raise Failure(f'only the type "structural_tag" takes "{min(tag)}"', param=field, code="invalid_constraint")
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
    """A request may give one constraint. The options of a schema also apply to a structural tag."""

    response_format: ResponseFormat | None = None
    """OpenAI's field, or vLLM's for a structural tag. Every keyword is enforced, whatever `strict` says."""
    json_schema: dict[str, Any] | bool | str | None = None
    """A JSON Schema, or its JSON text, which keeps long decimals exact."""
    regex: str | None = None
    """A pattern for the whole output."""
    grammar: str | None = None
    """GBNF. An empty string is no constraint."""
    lark: str | None = None
    """A Lark grammar."""
    structural_tag: dict[str, Any] | str | None = None
    """A structural tag, or its JSON text."""
    builtin: str | None = None
    """The name of a bundled grammar or schema."""
    whitespace: Whitespace | None = None
    """The layout of the JSON. By default it is the server's `--whitespace`."""
    property_order: PropertyOrder | None = None
    """As in `SchemaOptions`."""
    additional_properties: bool | None = None
    """As in `SchemaOptions`."""
    max_digits: int | None = Field(None, ge=0)
    """As in `SchemaOptions`, but 0 is no limit."""

    def constraint(self) -> Constraint | None:
        options = self.model_dump(include=_SCHEMA_OPTIONS, exclude_none=True)
        options |= {"max_digits": None} if self.max_digits == 0 else {}
        match [constraint for constraint in self._constraints() if constraint]:
            case [first, second, *_]:
                message = f"cannot be used together with {first.field}. Give one constraint."
                raise Failure(message, param=second.field, code="conflicting_constraints")
            case [only] if only.has_schemas:
                return dataclasses.replace(only, schema_options=options)
            case _ if options:
                raise Failure("applies only to a schema", param=min(options))
            case constraints:
                return constraints[0] if constraints else None

    def _constraints(self) -> list[Constraint | None]:
        tag = self.structural_tag
        return [
            self.response_format.constraint("response_format") if self.response_format else None,
            None if self.json_schema is None else Constraint("json_schema", "schema", self.json_schema),
            None if self.regex is None else Constraint("regex", "regex", self.regex),
            # To llama-server an empty grammar is none, and its clients send one with every request.
            Constraint("grammar", "gbnf", self.grammar) if self.grammar else None,
            None if self.lark is None else Constraint("lark", "lark", self.lark),
            None if tag is None else Constraint("structural_tag", "structural_tag", tag),
            None if self.builtin is None else _builtin(self.builtin),
        ]


def _builtin(name: str) -> Constraint:
    try:
        return Constraint("builtin", *bundled.load(name))
    except OptionError as error:
        raise Failure(str(error), param="builtin", code="invalid_constraint") from None
