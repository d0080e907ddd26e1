"""From what a caller passes as an output to its grammar. The most recent are remembered."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from structgen.constraints.grammar import Grammar, for_writing, from_node, origin_of
from structgen.constraints.ir import ANY_TEXT
from structgen.constraints.schema.options import FOR_WRITING, SchemaOptions, check_options
from structgen.constraints.schema.origins import TypeOrigin, snapshot
from structgen.constraints.tags import is_structural_tag
from structgen.errors import OptionError

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from typing_extensions import TypeForm, TypeVar

    # Each method that takes an output has three overloads: for `Typed`, for `Form`, and for all else as `Any`.
    # A `Text` leaves T at its default. mypy infers T from `Form` only if that is in no union.
    T = TypeVar("T", default=str)
    Text: TypeAlias = re.Pattern[str] | None
    Typed: TypeAlias = type[T] | TypeAdapter[T] | Text
    Form: TypeAlias = TypeForm[T]

# Free text is a grammar too, which keeps it well-formed UTF-8 even at the token limit.
FREE_TEXT = from_node(ANY_TEXT)

_REMEMBERED = 64


def compile_output(output: object, **options: Unpack[SchemaOptions]) -> Grammar:
    """The grammar with which to write a type, a JSON Schema, a `re.Pattern` or a `Grammar`.

    It leaves to `parse` what masks cannot do. A remembered grammar keeps all that its matchers have learnt.
    """
    return for_writing(output if isinstance(output, Grammar) else _compile(output, options))


def _compile(output: object, options: SchemaOptions) -> Grammar:
    if isinstance(output, str | bytes):
        raise OptionError("A string is ambiguous as an output. Pass re.compile(...), a dict or a Grammar.")
    check_options(options)
    options = FOR_WRITING | options
    options.setdefault("strict", False)
    if is_structural_tag(output):  # As a schema, it would allow any JSON.
        raise OptionError(
            "A dict as an output is a JSON Schema. For a structural tag, use Grammar.from_structural_tag."
        )
    if isinstance(output, Mapping | bool):
        return _remembered(_from_snapshot, snapshot(output), "", **options)
    if isinstance(output, re.Pattern):
        return _remembered(Grammar.from_regex, output, "")
    try:
        hash(output)
    except TypeError:
        return Grammar.from_type(output, **options)
    # Unions and literals that differ only in order are equal, but their schemas are not.
    grammar = _remembered(Grammar.from_type, output, repr(output), **options)
    is_stale = isinstance(origin := origin_of(grammar), TypeOrigin) and origin.type.depends_on_clock
    return Grammar.from_type(output, **options) if is_stale else grammar


def _from_snapshot(schema: bytes, **options: Unpack[SchemaOptions]) -> Grammar:
    return Grammar.from_json_schema(pickle.loads(schema), **options)


@lru_cache(maxsize=_REMEMBERED)
def _remembered(build: Callable[..., Grammar], source: Any, spelling: str, **options: Any) -> Grammar:
    return build(source, **options)
