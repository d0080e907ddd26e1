"""The styles in which a structural tag's schema can be spelled: JSON, and the notations of several models' calls."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from json.encoder import encode_basestring
from typing import Any

from structgen.constraints import ir
from structgen.constraints.ir import ANY_TEXT, EMPTY, NOTHING, Node, alternation, optional, ranges, repeat, sequence
from structgen.constraints.ir.binding import marker
from structgen.constraints.schema.emit import Emitter, strings
from structgen.constraints.schema.emit.objects import intended
from structgen.constraints.schema.emit.punctuation import CONSTANTS, Punctuation, spaced_by
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import Term
from structgen.constraints.tags.free_text import without
from structgen.errors import SchemaError

_LONGEST_GAP = 16
_SPACE = ir.Chars(ranges.of(" \t\n\r"))
_NEWLINE = ir.Literal("\n")
_EDGE_NEWLINE = alternation((sequence((_NEWLINE, ANY_TEXT)), sequence((ANY_TEXT, _NEWLINE))))
_FREE_KEY = ir.Repeat(ir.Chars(ranges.complement(ranges.of('<>"&\n'))), 1)
_GEMMA_QUOTE = '<|"|>'
_NOT_IN_A_GEMMA_KEY = ":,{}[]< \t\n\r"
_GEMMA_KEY = ir.Repeat(ir.Chars(ranges.complement(ranges.of(_NOT_IN_A_GEMMA_KEY))), 1)
_KINDS = {StringShape: "string", NumberShape: "number", ObjectShape: "object", ArrayShape: "array"}


@dataclass(frozen=True)
class SchemaSpelling:
    """What a `json_schema` format says beside its schema. No string or key holds any of `excludes`."""

    style: str = "json"
    most_whitespace: int | None = None
    excludes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Elements:
    """A style in which each member is `opener`, a value and `closer`, and a string has no quotes or escapes.

    In those two, `$key` stands for the key, `$kind` for the word that `kinds` gives the value's type, and `$gap` for
    white space. `item` holds the opener and the closer of an array's item. Without it, nested values are JSON.
    """

    opener: str
    closer: str
    kinds: Callable[[str], str] = str
    item: tuple[str, str] | None = None
    escapes: str = ""
    """The characters of a key that are written as XML's entities."""
    has_lines: bool = False
    """Whether a string may stand on lines of its own."""
    reserved: str = ""
    """What no string can hold, if that is not the closer."""


class _Json(Emitter):
    def __init__(self, reader: SchemaReader, settings: SchemaSettings, spelling: SchemaSpelling) -> None:
        super().__init__(reader, settings)
        self.excludes = spelling.excludes
        self._is_capped = bool(spelling.most_whitespace) and settings.whitespace in ("flexible", "any")
        self._gap = ir.Repeat(_SPACE, 0, spelling.most_whitespace)
        # White space around the value is the business of the tag.
        self.marks = (spaced_by(self._gap) if self._is_capped else self.marks)._replace(margin=EMPTY)

    def string(self, shape: StringShape, name: str) -> Node:
        if shape.values is not None:
            return alternation(map(self.literal, strings.members(shape)))
        # The format leaves a string with a pattern or a format to that alone.
        return strings.emit_string(
            shape, name, without(strings.CONTENT, self.excludes) if self.excludes and not shape.languages else None
        )

    def literal(self, text: str) -> Node:
        spelled = encode_basestring(text)[1:-1]
        return NOTHING if any(word in spelled for word in self.excludes) else strings.literal(text)

    def finish(self) -> None:
        super().finish()
        if self._is_capped:
            # The gap after an opening bracket and the one before a closing bracket would add up.
            _spell_empty(self, *(sequence((ir.Literal(a), self._gap, ir.Literal(b))) for a, b in ("{}", "[]")))


def _spell_empty(emitter: Emitter, empty_object: Node, empty_array: Node) -> None:
    """Gives each finished object and array that can be empty another spelling for that."""
    for shape, rule in emitter.nodes.values():
        if isinstance(shape, ObjectShape | ArrayShape) and isinstance(rule, ir.Rule) and rule.body is not NOTHING:
            opener, *parts, closer = ir.children(rule.body)
            if (filled := _without_empty(inside := sequence(parts))) is not inside:
                empty = empty_object if isinstance(shape, ObjectShape) else empty_array
                rule.body = alternation((empty, sequence((opener, filled, closer))))


def _without_empty(inside: Node) -> Node:
    """For the forms that the inside of an array or an object takes."""
    match inside:
        case ir.Members(least=0, required=required) if not required:
            return NOTHING if inside.most == 0 else replace(inside, least=1)
        case ir.Repeat(item, 0, 1):
            return item
        case ir.Rule(_, body) if body is EMPTY or EMPTY in ir.children(body):
            return alternation(option for option in ir.children(body) if option is not EMPTY)
    return NOTHING if inside is EMPTY else inside


def _unquoted(shape: StringShape, excludes: tuple[str, ...], closer: str) -> Node:
    is_filtered = shape.values is not None or not shape.languages
    return without(strings.emit_text(shape), [closer, *(excludes if is_filtered else ())])


class _Gemma(_Json):
    """JSON with bare keys, and with strings between two markers and without escapes."""

    def member(self, key: str | StringShape, value: Term, name: str) -> Node:
        if not isinstance(key, str):
            spelled: Node = ir.Intersection((strings.emit_text(key), _GEMMA_KEY))
        elif key and set(key).isdisjoint(":,{}[]<"):
            spelled = ir.Literal(key)
        else:
            raise SchemaError(f"the style gemma cannot spell the key {key!r}", "")
        return sequence((without(spelled, self.excludes), self.marks.colon, self.value(value, name)))

    def string(self, shape: StringShape, name: str) -> Node:
        quote = marker(_GEMMA_QUOTE)
        return ir.Rule(name, sequence((quote, _unquoted(shape, self.excludes, _GEMMA_QUOTE), quote)))

    def literal(self, text: str) -> Node:
        quote = marker(_GEMMA_QUOTE)
        return sequence((quote, without(ir.Literal(text), [_GEMMA_QUOTE, *self.excludes]), quote))


class _Elements(Emitter):
    def __init__(
        self, style: Elements, reader: SchemaReader, settings: SchemaSettings, spelling: SchemaSpelling
    ) -> None:
        self._repeats_keys = "$key" in style.closer
        super().__init__(reader, replace(settings, additional_properties=False) if self._repeats_keys else settings)
        self._style, self._spelling = style, spelling
        self._json = _Json(reader, settings, spelling)
        self._marker = cache(marker)
        longest = spelling.most_whitespace or (None if settings.whitespace == "any" else _LONGEST_GAP)
        self._gap = ir.Rule("gap", repeat(_SPACE, 0, longest))
        # An element that may have a gap before it brings its own. `_spell_empty` needs an opener that is not `EMPTY`.
        no_bracket = ir.Literal("")
        before_items = no_bracket if style.item and style.item[0].startswith("$gap") else self._gap
        self.marks = Punctuation(no_bracket, self._gap, before_items, self._gap, EMPTY, EMPTY)

    def document(self, term: Term) -> Node:
        objects = [self.shape(shape, "root") for shape in intended(term.shapes) if isinstance(shape, ObjectShape)]
        if term.shapes and not objects:
            raise SchemaError(f"the style {self._spelling.style} spells an object, and this schema allows none", "")
        self.finish()
        self._json.finish()
        empty = EMPTY if self._repeats_keys else self._gap
        _spell_empty(self, empty, empty)
        return alternation(objects)

    def member(self, key: str | StringShape, value: Term, name: str) -> Node:
        style = self._style
        if isinstance(key, str):
            spelled = key.translate({ord(char): _ENTITIES[char] for char in style.escapes})
            key_end = re.split('(?<=[">])', style.opener.partition("$key")[2])[0]
            if key_end in spelled:  # It would be read back as another key.
                raise SchemaError(f"the style {self._spelling.style} cannot spell the key {key!r}", "")
            keys: Node = ir.Literal(spelled)
        elif self._repeats_keys:
            way_out = "each object must list its properties, or set additionalProperties to false"
            raise SchemaError(f"in the style {self._spelling.style}, {way_out}", "")
        else:
            keys = ir.Intersection((strings.emit_text(key), _FREE_KEY))
        keys = without(keys, self._spelling.excludes)
        return self._element(f"$gap{style.opener}", style.closer, keys, value, name)

    def value(self, term: Term, name: str) -> Node:
        """Only an array asks for a value without a key."""
        assert self._style.item
        return self._element(*self._style.item, EMPTY, term, name)

    def shape(self, shape: Any, name: str) -> Node:
        if isinstance(shape, ArrayShape) and shape.unique:
            shape.unique.give_up("masks enforce uniqueItems only in JSON")
        return super().shape(shape, name)

    def _element(self, opener: str, closer: str, key: Node, term: Term, name: str) -> Node:
        values: dict[str, list[Node]] = {}
        for shape in intended(term.shapes):
            for kind, node in self._values(shape, name):
                values.setdefault(self._style.kinds(kind) if "$kind" in opener else "", []).append(node)
        # What comes before the kind is shared, so that the parser reads it once.
        start, _, rest = opener.partition("$kind")
        options = (sequence((self._marker(word + rest), alternation(nodes))) for word, nodes in values.items())
        return sequence((self._markup(start, key), alternation(options), self._markup(closer, key)))

    def _values(self, shape: Any, name: str) -> list[tuple[str, Node]]:
        """Each kind of value that `shape` has, as it stands between an opener and a closer."""
        if isinstance(shape, StringShape):
            return [("string", self._text(shape, name))]
        if isinstance(shape, ConstantShape):
            constants = [(value, node) for value, node in CONSTANTS.items() if value in shape.values]
            return [("null" if value is None else "boolean", self._padded(node)) for value, node in constants]
        if self._style.item and not isinstance(shape, NumberShape):
            return [(_KINDS[type(shape)], self.shape(shape, name))]
        return [(_KINDS[type(shape)], self._padded(self._json.shape(shape, name)))]

    def _text(self, shape: StringShape, name: str) -> Node:
        texts = _unquoted(shape, self._spelling.excludes, self._style.reserved or self._style.closer)
        if self._style.has_lines and shape != StringShape():
            # A reader takes a newline off each end, so those are no part of the string.
            texts = sequence((optional(_NEWLINE), ir.Difference(texts, _EDGE_NEWLINE), optional(_NEWLINE)))
        return ir.Rule(name, texts)

    def _padded(self, node: Node) -> Node:
        # Where nothing says a value's type, white space would make it a string.
        return node if self._repeats_keys else sequence((self._gap, node, self._gap))

    def _markup(self, markup: str, key: Node) -> Node:
        parts = markup.replace("$key", "\0$key\0").replace("$gap", "\0$gap\0").split("\0")
        return sequence(
            key if part == "$key" else self._gap if part == "$gap" else self._marker(part) for part in parts
        )


def _deepseek(name: str) -> Elements:
    return Elements(f'<{name} name="$key" string="$kind">', f"</{name}>", lambda kind: str(kind == "string").lower())


_ENTITIES = {"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;"}
_MINIMAX = "]<]minimax[>["
_COHERE_KINDS = {"string": "raw", "object": "dict", "array": "list"}
_ELEMENTS = {
    "qwen_xml": Elements("<parameter=$key>", "</parameter>", has_lines=True),
    "minimax_xml": Elements('<parameter name="$key">', "</parameter>"),
    "minimax_m3_xml": Elements(
        f"{_MINIMAX}<$key>",
        f"{_MINIMAX}</$key>",
        item=(f"$gap{_MINIMAX}<item>", f"{_MINIMAX}</item>"),
        reserved=_MINIMAX,
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
    "glm_xml": Elements("<arg_key>$key</arg_key>$gap<arg_value>", "</arg_value>"),
    "cohere_xml": Elements(
        '<cofl:value name="$key" type="$kind">',
        "</cofl:value>",
        lambda kind: _COHERE_KINDS.get(kind, "json"),
        item=('<cofl:value type="$kind">', "</cofl:value>"),
        escapes='&"<>',
    ),
    "kimi_k3_xml": Elements(
        '<|open|>argument key="$key" type="$kind"<|sep|>', "<|close|>argument<|sep|>", escapes='&"'
    ),
}
STYLES: dict[str, Callable[[SchemaReader, SchemaSettings, SchemaSpelling], Emitter]] = {
    "json": _Json,
    "gemma": _Gemma,
    **{name: partial(_Elements, style) for name, style in _ELEMENTS.items()},
}


def emitter_for(spelling: SchemaSpelling, reader: SchemaReader, settings: SchemaSettings) -> Emitter:
    return STYLES[spelling.style](reader, settings, spelling)
