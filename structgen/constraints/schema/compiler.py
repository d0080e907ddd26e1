"""From a schema to a grammar, within a budget."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from structgen._internal.collector import without_collections
from structgen.constraints.ir import Node
from structgen.constraints.kernel import Program
from structgen.constraints.schema.algebra import MOST_SHAPES, MOST_STEPS, OverBudget
from structgen.constraints.schema.clashes import find_clash
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.keywords import VOCABULARIES, logic
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import (
    WAY_OUT,
    Meaning,
    Override,
    SchemaReader,
    Site,
    Unenforced,
    Vocabularies,
)
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.terms import Term
from structgen.errors import LimitError, UnenforceableError

_TOO_DEEP = "The schema nests or chains too deeply without going into an object or an array."
_TOO_LARGE = f"expanding this takes over {MOST_STEPS:,} steps or {MOST_SHAPES:,} alternatives"

_MOST_CULPRITS = 6
# The keywords that multiply shapes or states, in the groups in which they are given up.
_FALLBACKS = (
    frozenset({"oneOf", "not", "if", "contains", "unevaluatedProperties", "unevaluatedItems"})
    | {"dependencies", "dependentRequired", "dependentSchemas"},
    frozenset({"allOf", "anyOf", "pattern", "patternProperties", "additionalProperties", "propertyNames"}),
    frozenset({"$ref", "minLength", "minItems", "minProperties"}),
)


class Kept(NamedTuple):
    """What a grammar keeps of its compilation."""

    root: Node | None
    program: Program
    unenforced: tuple[Unenforced, ...]
    is_narrowed: bool


class Compiled(NamedTuple):
    root: Node
    program: Program
    emitter: Emitter
    is_empty: bool


def compile_schema(documents: Documents, settings: SchemaSettings) -> Kept:
    """For a caller with no further use for the terms or the `documents`. Both are freed before the collector runs."""

    readers: list[SchemaReader] = []

    def emitting(reader: SchemaReader, settings: SchemaSettings) -> Emitter:
        readers.append(reader)
        return Emitter(reader, settings)

    def work() -> Kept:
        try:
            root, program, emitter, _ = compile_documents(documents, settings, emitting=emitting)
            unenforced = tuple(emitter.reader.unenforced.values())
            return Kept(None if settings.is_for_reading else root, program, unenforced, emitter.is_narrowed)
        finally:
            while readers:
                readers.pop().release()
            documents.release()

    return without_collections(work)


def compile_documents(
    documents: Documents,
    settings: SchemaSettings,
    vocabularies: Vocabularies = VOCABULARIES,
    emitting: Callable[[SchemaReader, SchemaSettings], Emitter] = Emitter,
) -> Compiled:
    def attempt(override: Override | None) -> Compiled:
        reader = SchemaReader(documents, vocabularies, settings.strict, override)
        emitter = emitting(reader, settings)
        try:
            root = emitter.document(reader.root())
        except RecursionError:
            raise LimitError(_TOO_DEEP) from None
        program = Program(root)
        return Compiled(root, program, emitter, not program.names_tokens and program.is_empty)

    compiled = _within_budget(attempt, settings.strict)
    if compiled.is_empty:
        raise find_clash(lambda override: attempt(override).is_empty)
    return compiled


def _within_budget(attempt: Callable[[Override | None], Compiled], strict: bool) -> Compiled:
    """Leave each keyword that breaks the budget to validation. If there are many, leave all that are like them."""
    culprits: set[tuple[int, str]] = set()
    fallbacks = list(_FALLBACKS)
    keywords = frozenset[str]()
    while True:
        try:
            return attempt(_leaving_out(culprits, keywords) if culprits or keywords else None)
        except OverBudget as error:
            if not (culprits or keywords) and (compiled := _with_discriminators(attempt, error.culprit)):
                return compiled
            if strict:
                pointer = error.culprit.pointer if error.culprit else ""
                raise UnenforceableError(f"{_TOO_LARGE}.", pointer, *WAY_OUT) from None
            if error.culprit and error.culprit.place not in culprits and len(culprits) < _MOST_CULPRITS:
                culprits.add(error.culprit.place)
                continue
            if not fallbacks:
                raise LimitError(f"The schema is too large: {_TOO_LARGE}.") from None
        except LimitError as error:
            if strict or not fallbacks:
                raise LimitError(str(error), *(WAY_OUT if strict else ())) from None
        keywords |= fallbacks.pop(0)


def _with_discriminators(attempt: Callable[[Override | None], Compiled], culprit: Site | None) -> Compiled | None:
    """Make each branch of a `oneOf` hold the key that tells it from the others: of the culprit, or else of them all."""
    tests: list[Callable[[Site], bool]] = []
    if culprit and culprit.keyword == "oneOf":
        tests.append(lambda site: site.place == culprit.place)
    others = (source for source in culprit.reader.sources.values() if "oneOf" in source.schema) if culprit else ()
    if not culprit or any((id(source.schema), "oneOf") != culprit.place for source in others):
        tests.append(lambda site: site.keyword == "oneOf")
    for test in tests:
        with suppress(OverBudget, LimitError):
            # The schema may well have values only without those keys.
            if not (compiled := attempt(_discriminating(test))).is_empty:
                compiled.emitter.is_narrowed = True
                return compiled
    return None


def _discriminating(test: Callable[[Site], bool]) -> Override:
    return lambda site, read: logic.one_of_by_key(site) if test(site) else read(site)


def _leaving_out(places: set[tuple[int, str]], keywords: frozenset[str]) -> Override:
    def override(site: Site, read: Callable[[Site], Meaning]) -> Meaning:
        if site.place not in places and site.keyword not in keywords:
            return read(site)
        unknown: Term = site.give_up("the schema is too large to expand with this keyword")
        return logic.any_of(site) & unknown if site.keyword == "oneOf" and "anyOf" not in keywords else unknown

    return override
