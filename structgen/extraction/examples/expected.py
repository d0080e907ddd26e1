"""What a schema expects of one value, so that each label can be checked without the rest of its record."""

from __future__ import annotations

from functools import cached_property, lru_cache

from structgen.candidates import Kind
from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import NEVER, Term
from structgen.documents.records import matching
from structgen.extraction.blanks import implied_kind
from structgen.extraction.marks import read_marks
from structgen.extraction.template import BlankEmitter, template_of

_MOST_REMEMBERED = 1000  # A dictionary's keys have no end.


@lru_cache(maxsize=64)
def expected_of(grammar: Grammar) -> Expected:
    emitter = template_of(grammar, True).emitter
    return Expected(emitter, "value", [emitter.reader.root()])


class Expected:
    """The values that any of `terms` allows. Members and items are worked out on demand, since a schema may recur."""

    def __init__(self, emitter: BlankEmitter, name: str, terms: list[Term], *, is_required: bool = True) -> None:
        self._emitter, self._name = emitter, name
        shapes = [shape for term in terms for shape in emitter.meant(term)]
        self.objects = [shape for shape in shapes if isinstance(shape, ObjectShape)]
        self.arrays = [shape for shape in shapes if isinstance(shape, ArrayShape)]
        self.constants = {value for shape in shapes if isinstance(shape, ConstantShape) for value in shape.values}
        self.numbers: list[NumberShape] = []
        self.strings: list[tuple[StringShape, Kind | None]] = []
        for bare, _, kind in (read_marks(shape) for shape in shapes if isinstance(shape, StringShape | NumberShape)):
            if isinstance(bare, NumberShape):
                self.numbers.append(bare)
            else:
                self.strings.append((bare, (kind if bare.values is None else None) or implied_kind(bare, name)))
        self.is_required, self.is_nullable = is_required, None in self.constants
        self.may_lack = self.is_nullable or not is_required
        self._within: dict[str | int, Expected] = {}
        self._keys: dict[str, str | None] = {}

    @cached_property
    def fields(self) -> dict[str, None]:
        """The keys that the schema lists, in its order."""
        return {key: None for shape in self.objects for key, term in shape.properties.items() if term is not NEVER}

    @cached_property
    def is_open(self) -> bool:
        """Whether the schema means keys that it does not list."""
        return any(
            any(clause.value is not NEVER for clause in shape.clauses) or not (shape.properties or shape.is_closed)
            for shape in self.objects
        )

    @cached_property
    def choices(self) -> list[str]:
        return [choice for shape, _ in self.strings for choice in shape.values or ()]

    @cached_property
    def kinds(self) -> list[Kind]:
        kinds: list[Kind] = ["number"] if self.numbers else []
        return list(dict.fromkeys(kinds + [kind for _, kind in self.strings if kind]))

    def key(self, written: str) -> str | None:
        """The key that a column's name, or a key of the user's, stands for."""
        if written in self.fields or self.is_open:
            return written
        if written in self._keys:
            return self._keys[written]
        key = found[0] if len(found := matching(written, self.fields)) == 1 else None
        if len(self._keys) < _MOST_REMEMBERED:
            self._keys[written] = key
        return key

    def member(self, key: str) -> Expected:
        if found := self._within.get(key):
            return found
        listing = [shape for shape in self.objects if key in shape.properties] or self.objects
        is_required = all(key in shape.required for shape in self.objects)
        found = Expected(self._emitter, key, [shape.value(key) for shape in listing], is_required=is_required)
        if key in self.fields or len(self._within) < _MOST_REMEMBERED:
            self._within[key] = found
        return found

    def item(self, index: int) -> Expected:
        index = min(index, max(len(shape.prefix) for shape in self.arrays))
        if index not in self._within:
            self._within[index] = Expected(self._emitter, self._name, [shape.item(index) for shape in self.arrays])
        return self._within[index]
