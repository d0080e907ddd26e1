"""The schemas of a structural tag, and the validation of what their masks leave out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation
from structgen.constraints.ir.rewrite import rewrite
from structgen.constraints.kernel import Program, _native
from structgen.constraints.schema.compiler import compile_documents
from structgen.constraints.schema.explanation import Explanation, explain
from structgen.constraints.schema.options import SchemaOptions, SchemaSettings
from structgen.constraints.schema.reading import Unenforced
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.validation import SchemaValidator
from structgen.constraints.tags.fields import TagField
from structgen.constraints.tags.styles import SchemaSpelling, emitter_for
from structgen.errors import (
    InvalidOutputError,
    LimitError,
    Place,
    SchemaError,
    UndecidedOutputError,
    UnenforceableError,
    locate,
    reframed,
)

# Validation may read a text this many times over, and this many bytes more.
MOST_READINGS, SPARE_BYTES = 20, 1_000_000

# A vocabulary of bytes is followed by a token that stands for any region, and then by one for each.
_ANY_REGION = 256
_CACHE_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class TagRegion:
    """One schema of a tag. `rule` is its grammar, and stands for nothing else."""

    rule: ir.Rule
    schema: Any
    pointer: str
    settings: SchemaSettings
    unenforced: tuple[Unenforced, ...]


def compile_region(field: TagField, spelling: SchemaSpelling, options: SchemaOptions) -> TagRegion:
    if not isinstance(field.value, Mapping | bool):
        raise field.must_be("a JSON Schema")
    settings = SchemaSettings.of(options, field.value)
    # Only JSON can be validated, so for another style an error must not advise `strict=False`.
    is_json = spelling.style == "json"
    try:
        root, _, emitter, _ = compile_documents(
            Documents(field.value, place=field.pointer),
            settings if is_json else replace(settings, strict=False),
            emitting=partial(emitter_for, spelling),
        )
    except SchemaError as error:
        if error.pointer:
            raise
        raise type(error)(error.reason, field.pointer) from None
    except LimitError as error:
        reframed(error, "at ", Place(field.pointer), ": ").place = field.pointer
        raise
    unenforced = tuple(emitter.reader.unenforced.values())
    if unenforced and not is_json:
        reason = f"{unenforced[0].reason}. Nor can validation, which reads JSON and not {spelling.style}."
        raise UnenforceableError(reason, unenforced[0].pointer)
    return TagRegion(ir.Rule("", root), field.value, field.pointer, settings, unenforced)


class Regions:
    """All schemas of the tag whose grammar is `root`."""

    def __init__(self, root: Node, regions: list[TagRegion]) -> None:
        self._root, self._regions = root, regions
        self._checked = [region for region in regions if region.unenforced]
        self.unenforced = tuple(keyword for region in regions for keyword in region.unenforced)

    def __reduce__(self) -> tuple[Any, ...]:
        return Regions, (self._root, self._regions)

    def explain(self) -> list[Explanation]:
        schemas = ((Documents(one.schema, place=one.pointer), one.settings) for one in self._regions)
        return [row for documents, settings in schemas for row in explain(documents, settings, follows_values=False)]

    def validate(self, text: str) -> None:
        """Raises `InvalidOutputError` unless `text`, which matches, can be read so that each region in it is valid.

        There may be several ways to read it. So this validates each part that could be a region, and then matches
        the text again, against a grammar whose regions take only the parts that passed.
        """
        if not self._checked:
            return
        data = text.encode()
        passed: dict[Node, set[str]] = {region.rule: set() for region in self._checked}
        faults: list[tuple[int, InvalidOutputError]] = []
        for index, start, part in self._candidates(text, data):
            try:
                self._validators[index].parse(part)
            except UndecidedOutputError:
                raise
            except InvalidOutputError as error:
                faults.append((start, error))
            else:
                passed[self._checked[index].rule].add(part)
        if not faults:
            return
        valid = {rule: alternation(map(ir.Literal, parts)) for rule, parts in passed.items()}
        scan = Program(rewrite(self._root, lambda node, _: valid.get(node, node))).scan(data)
        if scan.offset < len(data) or not scan.complete:
            start, fault = next((one for one in reversed(faults) if one[0] <= scan.offset), faults[0])
            line, column, _ = locate(text, len(data[:start].decode()))
            raise InvalidOutputError(f"in the JSON at line {line}, column {column}: {fault.reason}", text, fault.path)

    def _candidates(self, text: str, data: bytes) -> Iterator[tuple[int, int, str]]:
        """Each part that a region's masks allow where that region can begin: its index, its offset and its text."""
        pieces = [bytes([byte]) for byte in range(256)] + [b""] * (1 + len(self._checked))
        vocabulary = _native.Vocabulary(pieces, [], {}, _CACHE_BYTES)
        budget = MOST_READINGS * len(data) + SPARE_BYTES
        for index, start in self._starts(data, vocabulary):
            matcher = _native.Matcher(self._programs[index], vocabulary)
            for end in range(start, len(data)):
                if not matcher.allows(data[end]):
                    break
                matcher.consume(data[end])
                if (budget := budget - (end + 1 - start if matcher.is_accepting() else 1)) < 0:
                    raise UndecidedOutputError("its regions could begin in too many places to validate them", text)
                if matcher.is_accepting():
                    yield index, start, data[start : end + 1].decode()

    def _starts(self, data: bytes, vocabulary: _native.Vocabulary) -> Iterator[tuple[int, int]]:
        matcher = _native.Matcher(self._probe, vocabulary)
        for offset, byte in enumerate(data):
            if matcher.allows(_ANY_REGION):
                yield from ((i, offset) for i in range(len(self._checked)) if matcher.allows(_ANY_REGION + 1 + i))
            matcher.consume(byte)

    @cached_property
    def _probe(self) -> Program:
        """The grammar, in which a token can stand for a region. It is allowed just where the region can begin."""
        either: dict[Node, Node] = {
            region.rule: alternation((region.rule.body, ir.Tokens(((_ANY_REGION, _ANY_REGION), (token, token)))))
            for token, region in enumerate(self._checked, _ANY_REGION + 1)
        }
        return Program(rewrite(self._root, lambda node, _: either.get(node, node)))

    @cached_property
    def _programs(self) -> list[Program]:
        return [Program(region.rule) for region in self._checked]

    @cached_property
    def _validators(self) -> list[SchemaValidator]:
        return [SchemaValidator(region.schema) for region in self._checked]
