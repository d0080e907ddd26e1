"""Shapes, spelled as JSON text, with one rule for each object and array. All narrowing of the language happens here."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any

from structgen.constraints.ir import Alternation, Node, Rule, Sequence, alternation, sequence
from structgen.constraints.schema.algebra import WHOLE, Shapes
from structgen.constraints.schema.emit import distinct, strings
from structgen.constraints.schema.emit.arrays import emit_array
from structgen.constraints.schema.emit.numbers import emit_number
from structgen.constraints.schema.emit.objects import emit_object, intended
from structgen.constraints.schema.emit.punctuation import CONSTANTS, STYLES
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import ANY, Term

_BOOLEAN = Rule("boolean", Alternation((CONSTANTS[True], CONSTANTS[False])))


class Emitter:
    """Branches that turn out to be empty are left in. The kernel and the GBNF writer both drop those.

    A subclass spells the same values in a notation other than JSON's, as some formats of tool calls need.
    """

    def __init__(self, reader: SchemaReader, settings: SchemaSettings, *, follows_values: bool = True) -> None:
        self.reader = reader
        self.settings = settings
        self.marks = STYLES[settings.whitespace]
        # By the identity of a shape, or of a tuple of them, which the entry keeps alive.
        self.nodes: dict[int, tuple[Any, Node]] = dict(_free_values(settings)) if type(self) is Emitter else {}
        # The kernel can follow values only in plain JSON, and only if no part of the text can be read in another way.
        self.follows_values = follows_values and type(self) is Emitter
        self.is_narrowed = False  # Whether valid values are left out that no option speaks of.
        self._running_out: set[Rule] = set()
        self._nodes_by_term: dict[Term, Node] = {}
        self._nodes_by_member: dict[tuple[str, Term], Node] = {}
        self._unfinished: list[tuple[Rule, ArrayShape | ObjectShape]] = []

    def document(self, term: Term) -> Node:
        root = self.value(term, "root")
        self.finish()
        return sequence((self.marks.margin, root, self.marks.margin))

    def finish(self) -> None:
        # Filling rules in later, instead of by recursion, closes cycles and copes with any depth.
        markings = {}
        while self._unfinished:
            rule, shape = self._unfinished.pop()
            if isinstance(shape, ArrayShape):
                rule.body, marking = emit_array(shape, rule.name, self)
            else:
                rule.body, marking = emit_object(shape, rule.name, self)
                if shape.witnesses and distinct.may_run_out(shape):
                    self._running_out.add(rule)
            if marking:
                markings[rule] = marking
        distinct.settle(markings, self._running_out)

    def value(self, term: Term, name: str) -> Node:
        if term in self._nodes_by_term:
            return self._nodes_by_term[term]
        shapes = term.shapes
        if len(shapes) == 1:
            node = self.shape(shapes[0], name)
        elif known := self.nodes.get(id(shapes)):
            node = known[1]
        else:
            kept = strings.undisputed(term)
            self.is_narrowed |= len(kept) < len(shapes)
            self.nodes[id(shapes)] = shapes, (node := self._union(kept, name))
        self._nodes_by_term[term] = node
        return node

    def shape(self, shape: Any, name: str) -> Node:
        if (known := self.nodes.get(id(shape))) is None:
            known = self.nodes[id(shape)] = shape, self._emit(shape, name)
        return known[1]

    def member(self, key: str | StringShape, value: Term, name: str) -> Node:
        """One key, or any of a set of them, with its value."""
        if not isinstance(key, str):
            return sequence((self.string(key, f"{name}-key"), self.marks.colon, self.value(value, f"{name}-value")))
        known, pair = self._nodes_by_member, (key, value)
        if (node := known.get(pair)) is None:
            node = known[pair] = Sequence((self.literal(key), self.marks.colon, self.value(value, name)))
        return node

    def string(self, shape: StringShape, name: str) -> Node:
        return strings.emit_string(shape, name)

    def literal(self, text: str) -> Node:
        return strings.literal(text)

    def _union(self, shapes: Shapes, name: str) -> Node:
        if shapes is ANY.shapes:
            return Rule("value", alternation([self.shape(shape, "value") for shape in shapes]))
        if not self.settings.additional_properties:
            shapes = intended(shapes)
        return alternation([self.shape(shape, name) for shape in shapes])

    def _emit(self, shape: Any, name: str) -> Node:
        kind = type(shape)
        if kind is StringShape:
            return self.string(shape, name)
        if kind is NumberShape:
            return emit_number(shape, self.settings.max_digits, name, self.settings.takes_point_zero)
        if kind is ConstantShape:
            return _constants(shape.values)
        if kind is ObjectShape and shape.listings:
            name = shape.listings[0].source.name
        elif shape is WHOLE[kind]:
            name = "object" if kind is ObjectShape else "array"
        rule = Rule(name)
        self._unfinished.append((rule, shape))
        return rule


@cache
def _constants(values: frozenset[bool | None]) -> Node:
    if values >= {True, False}:
        return alternation((_BOOLEAN, CONSTANTS[None])) if None in values else _BOOLEAN
    return alternation(node for value, node in CONSTANTS.items() if value in values)


class _FirstEmitter(Emitter):
    """Starts with no nodes, as any subclass does."""


@lru_cache(maxsize=32)
def _free_values(settings: SchemaSettings) -> dict[int, tuple[Any, Node]]:
    """The nodes of any JSON value, which most schemas need. They hold a cycle, so copies would be slow to free."""
    emitter = _FirstEmitter(SchemaReader(Documents(True), {}, settings.strict, None), settings)
    emitter.document(ANY)
    return emitter.nodes
