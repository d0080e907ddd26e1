"""Strings that must be copied from a text. The schema is compiled once, with a blank for each of them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from structgen.constraints.ir import ANY_TEXT, NOTHING, Alternation, Literal, Members, Node, Rule, Sequence
from structgen.constraints.ir.analysis import productive
from structgen.constraints.ir.nodes import children
from structgen.constraints.ir.rewrite import rewrite
from structgen.constraints.schema.algebra import Shapes
from structgen.constraints.schema.compiler import compile_documents
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.emit.punctuation import CONSTANTS
from structgen.constraints.schema.emit.strings import emit_string
from structgen.constraints.schema.keywords import VOCABULARIES
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader, Site, Subschema, restrict
from structgen.constraints.schema.scopes import Documents, escape
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, Language, ObjectShape, StringShape
from structgen.constraints.schema.terms import ANY, Term

KEYWORD = "x-verbatim"

# Both hold every string. They ride on a shape through `$ref`, `allOf` and the rest, until the emitter reads them.
_COPIED, _FREE = Language(ANY_TEXT, lambda: ANY_TEXT), Language(ANY_TEXT, lambda: ANY_TEXT)


class Verbatim:
    """With `Annotated[str, Verbatim]`, `Model.extract` copies the field from its text. It marks lists too.

    >>> from typing import Annotated
    >>> Name = Annotated[str, Verbatim]
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {**handler(core), KEYWORD: True}


@dataclass(frozen=True, eq=False)
class Blank:
    """A string that is to be copied. `shape` holds its other constraints."""

    shape: StringShape

    def among(self, texts: Node) -> Node:
        """The JSON strings that fit here and hold one of `texts`, as `json.dumps` escapes them."""
        return emit_string(self.shape, "span", texts)


@dataclass(frozen=True, eq=False)
class VerbatimField:
    """A member of the outermost object that is one copied string, or nothing. Any of `blanks` may hold it."""

    key: str
    blanks: tuple[Blank, ...]
    is_nullable: bool
    is_required: bool

    @property
    def may_lack(self) -> bool:
        return self.is_nullable or not self.is_required


class Template:
    """A schema's grammar, with a blank for each marked string and, if `everywhere`, for each plain one.

    If `is_flat`, the value is an object that has `fields` and nothing else.
    """

    def __init__(self, documents: Documents, settings: SchemaSettings, everywhere: bool) -> None:
        vocabularies = {version: {**keywords, KEYWORD: _Mark} for version, keywords in VOCABULARIES.items()}
        emitting = partial(_BlankEmitter, everywhere=everywhere)
        root, _, emitter, _ = compile_documents(documents, settings, vocabularies, emitting)
        assert isinstance(emitter, _BlankEmitter)
        for source in list(emitter.reader.sources.values()):
            if KEYWORD in source.schema:
                _check_mark(Site(source, KEYWORD, source.schema[KEYWORD]))
        self._root, self._blanks = root, emitter.blanks
        self.blanks = list(self._blanks.values())
        self._members = members = _outermost_members(self._root)
        found = [self._field(members, index) for index in range(len(members.members))] if members else []
        self.fields = {field: index for index, field in enumerate(found) if field}
        self.is_flat = members is not None and members.extra is NOTHING and bool(found) and all(found)

    def fill(self, strings: Mapping[Blank, Node], known: Mapping[VerbatimField, str | None] | None = None) -> Node:
        """The grammar with `strings` in its blanks. A `known` field has just that JSON text, or is left out."""
        root = self._settled(known) if known else self._root
        nodes = {placeholder: strings[blank] for placeholder, blank in self._blanks.items()}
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

    def _field(self, members: Members, index: int) -> VerbatimField | None:
        if (member := _member(members.members[index])) is None:
            return None
        options = _options(member[1])
        blanks = tuple(self._blanks[option] for option in options if option in self._blanks)
        is_nullable = CONSTANTS[None] in options
        if not blanks or len(blanks) + is_nullable < len(options):
            return None
        return VerbatimField(member[0], blanks, is_nullable, index in members.required)

    def _settled(self, known: Mapping[VerbatimField, str | None]) -> Node:
        assert self._members
        members, required = list(self._members.members), set(self._members.required)
        for field, text in known.items():
            index = self.fields[field]
            members[index] = NOTHING if text is None else Sequence((*children(members[index])[:2], Literal(text)))
            required |= set() if text is None else {index}
        inside = replace(self._members, members=tuple(members), required=frozenset(required))
        return Sequence((Literal("{"), inside, Literal("}")))


def _outermost_members(root: Node) -> Members | None:
    """The members of the one object that `root` is, unless their number is bounded."""
    match root:
        case Rule(_, Sequence((Literal("{"), Members(least=0, most=None) as members, _))):
            return members
    return None


def _member(node: Node) -> tuple[str, Node] | None:
    match node:
        case Sequence((Literal(key), Literal(": "), value)):
            return json.loads(key), value
    return None


def _options(node: Node) -> list[Node]:
    """The alternatives of a value. An object or an array is a rule with a sequence inside, so this never cycles."""
    if isinstance(node, Rule | Alternation):
        return [option for child in children(node) for option in _options(child)]
    return [node]


def _needs(node: Node) -> list[tuple[Node, str]]:
    """The parts that can leave `node` without a match, each with the step that it adds to a JSON Pointer."""
    if member := _member(node):
        return [(member[1], f"/{escape(member[0])}")]
    if isinstance(node, Members):
        needed = [node.members[index] for index in sorted(node.required)] + [*node.members] * bool(node.least)
        return [(part, "") for part in needed] + [(node.extra, "/0")] * bool(node.least)
    return [(child, "") for child in children(node)]


class _Mark(Term):
    """The keyword. It lets every value through, and marks a string, or those in an array at any depth."""

    __slots__ = ("_language",)

    def __init__(self, site: Site) -> None:
        super().__init__(site.reader)
        self._language = _COPIED if site.flag() else _FREE

    def expand(self) -> Shapes:
        strings = tuple(restrict(ANY.shapes, StringShape(languages=(self._language,))))
        return tuple(restrict(strings, ArrayShape(rest=self)))

    def negate(self) -> Term:
        return ~ANY


class _BlankEmitter(Emitter):
    def __init__(self, reader: SchemaReader, settings: SchemaSettings, everywhere: bool) -> None:
        super().__init__(reader, settings)
        self.blanks: dict[Node, Blank] = {}
        self._placeholders: dict[tuple[object, ...], Node] = {}
        self._everywhere = everywhere

    def value(self, term: Term, name: str) -> Node:
        # Whoever lists `properties` and leaves out `type` means an object, though any other value would be valid.
        if isinstance(term, Subschema) and "properties" in term.keywords and "type" not in term.keywords:
            objects = [shape for shape in term.shapes if isinstance(shape, ObjectShape)]
            if len(objects) == 1:
                return self.shape(objects[0], name)
        return super().value(term, name)

    def shape(self, shape: Any, name: str) -> Node:
        if not isinstance(shape, StringShape):
            return super().shape(shape, name)
        bare = shape._replace(languages=tuple(one for one in shape.languages if one not in (_COPIED, _FREE)))
        if not self._is_copied(shape):
            return super().shape(bare, name)
        # Strings with the same constraints share a blank, so that each text is searched once for them all.
        if (key := bare._replace(site=None)) not in self._placeholders:
            self._placeholders[key] = placeholder = Literal('""')
            self.blanks[placeholder] = Blank(bare)
        return self._placeholders[key]

    def _is_copied(self, shape: StringShape) -> bool:
        is_plain = not any(one is _FREE or one.is_format for one in shape.languages)
        return shape.values is None and (_COPIED in shape.languages or (self._everywhere and is_plain))


def _check_mark(site: Site) -> None:
    """Refuses a mark that would have no effect where its author meant it to."""
    shapes = site.source.peek()
    if KEYWORD not in site.source.keywords:
        raise site.error("this draft ignores keywords beside $ref. Put the $ref in an allOf")
    is_object = {type(shape) for shape in shapes} - {ConstantShape} == {ObjectShape}
    if not _holds_strings(shapes) if site.flag() else is_object:
        raise site.error("only a string that is no enum, or a list of them, can be marked")


def _holds_strings(shapes: Shapes, depth: int = 8) -> bool:
    arrays = [shape for shape in shapes if depth and isinstance(shape, ArrayShape)]
    return any(isinstance(shape, StringShape) and shape.values is None for shape in shapes) or any(
        _holds_strings(item.peek(), depth - 1) for array in arrays for item in (*array.prefix, array.rest)
    )
