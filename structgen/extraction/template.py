"""A schema, compiled once with a blank for each value that must come from the text."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from structgen.constraints.grammar import Grammar, origin_of
from structgen.constraints.ir import Literal, Members, Node, Rule, Sequence
from structgen.constraints.ir.analysis import productive
from structgen.constraints.ir.nodes import children
from structgen.constraints.ir.rewrite import rewrite
from structgen.constraints.schema.algebra import Shapes
from structgen.constraints.schema.compiler import compile_documents
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader, Site, Subschema
from structgen.constraints.schema.scopes import escape
from structgen.constraints.schema.shapes import NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import Term
from structgen.errors import OptionError
from structgen.extraction.blanks import Blank, implied_kind
from structgen.extraction.marks import KEYWORD, check_mark, read_marks, vocabularies

_REMEMBERED = 64


@lru_cache(maxsize=_REMEMBERED)
def template_of(grammar: Grammar, everywhere: bool) -> Template:
    return Template(grammar, everywhere)


class Template:
    """A grammar with a blank for each marked value and, if `everywhere`, for each that is not marked as free.

    It is spaced as `json.dumps`, so that more of it is forced.
    """

    def __init__(self, grammar: Grammar, everywhere: bool) -> None:
        if (origin := origin_of(grammar)) is None:
            raise OptionError("Extraction needs a type or a JSON Schema, since a regex or a grammar has no fields.")
        settings = replace(origin.settings.for_writing(), whitespace="spaced", strict=False)
        emitting = partial(BlankEmitter, everywhere=everywhere)
        self.root, _, emitter, _ = compile_documents(origin.documents(), settings, vocabularies(), emitting)
        assert isinstance(emitter, BlankEmitter)
        for source in list(emitter.reader.sources.values()):
            if KEYWORD in source.schema:
                check_mark(Site(source, KEYWORD, source.schema[KEYWORD]))
        # Blanks narrow the values, so masks cannot count on there being enough that differ.
        self.unenforced = tuple(emitter.reader.unenforced.values())
        self.emitter, self.blanks = emitter, list(emitter.blanks.values())

    def fill(self, values: Mapping[Blank, Node], part: Node | None = None) -> Node:
        """The grammar, or a `part` of it, with `values` in its blanks."""
        root, nodes = part or self.root, {place: values[blank] for place, blank in self.emitter.blanks.items()}
        return rewrite(root, lambda node, _: node, lambda node: nodes.get(node, node)) if nodes else root

    def obstacle(self, empty: set[Blank]) -> tuple[Blank, str] | None:
        """If no value can do without the `empty` blanks, one of those, with the JSON Pointer of a place it fills."""
        holes = {Rule("hole"): blank for blank in empty}
        root = self.fill({blank: Literal('""') for blank in self.blanks} | {b: hole for hole, b in holes.items()})
        alive = productive(root)
        pending: list[tuple[Node, str]] = [(root, "")]
        while pending:
            node, pointer = pending.pop()
            if node in alive:
                continue
            if node in holes:
                return holes[node], pointer
            alive.add(node)
            pending += reversed([(child, pointer + step) for child, step in _needs(node)])
        return None


def member_of(node: Node) -> tuple[str, Node] | None:
    match node:
        case Sequence((Literal(key), Literal(": "), value)):
            return json.loads(key), value
    return None


def _needs(node: Node) -> list[tuple[Node, str]]:
    """The parts that can leave `node` without a match, each with the step that it adds to a JSON Pointer."""
    if member := member_of(node):
        return [(member[1], f"/{escape(member[0])}")]
    if isinstance(node, Members):
        needed = [node.members[index] for index in sorted(node.required)] + [*node.members] * bool(node.least)
        return [(part, "") for part in needed] + [(node.extra, "/0")] * bool(node.least)
    return [(child, "") for child in children(node)]


class BlankEmitter(Emitter):
    """`blanks` has the blank that each placeholder in the grammar stands for."""

    def __init__(self, reader: SchemaReader, settings: SchemaSettings, everywhere: bool) -> None:
        super().__init__(reader, settings)
        self.blanks: dict[Node, Blank] = {}
        self._placeholders: dict[tuple[object, ...], Node] = {}
        self._names: dict[int, dict[str, None]] = {}
        self._everywhere, self._is_finished = everywhere, False

    def finish(self) -> None:
        super().finish()
        self._is_finished = True

    def meant(self, term: Term) -> Shapes:
        """Whoever lists `properties` and leaves out `type` means an object, though any other value would be valid."""
        if isinstance(term, Subschema) and "properties" in term.keywords and "type" not in term.keywords:
            objects = tuple(shape for shape in term.shapes if isinstance(shape, ObjectShape))
            if len(objects) == 1:
                return objects
        return term.shapes

    def value(self, term: Term, name: str) -> Node:
        shapes = self.meant(term)
        return self.shape(shapes[0], name) if len(shapes) == 1 else super().value(term, name)

    def string(self, shape: StringShape, name: str) -> Node:
        """A key of an object comes here with its marks still on."""
        bare = read_marks(shape).shape
        assert isinstance(bare, StringShape)
        return super().string(bare, name)

    def shape(self, shape: Any, name: str) -> Node:
        if not isinstance(shape, StringShape | NumberShape):
            return super().shape(shape, name)
        # A name can imply a kind, so whoever asks again afterwards gets what the grammar has.
        names = self._names.setdefault(id(shape), {})
        if self._is_finished and names and name not in names:
            name = next(iter(names))
        names[name] = None
        bare, is_grounded, kind = read_marks(shape)
        if isinstance(bare, StringShape):
            kind = implied_kind(bare, name) if bare.values is not None else kind or implied_kind(bare, name)
        is_label = bare.values is not None and kind != "currency"
        if is_label or not (self._everywhere if is_grounded is None else is_grounded):
            return super().shape(bare, name)
        # Values with the same constraints share a blank, so that each text is searched once for them all.
        key = (kind, *bare._replace(site=None, values=None), *(bare.values or ()))
        if key not in self._placeholders:
            self._placeholders[key] = placeholder = Literal('""')
            self.blanks[placeholder] = Blank(bare, super().shape(bare, name), kind)
        return self._placeholders[key]
