"""Strings as JSON text.

A free string may use any of JSON's escapes. Anywhere else a character has one spelling, that of
`json.dumps(..., ensure_ascii=False)`. Spelling is then one-to-one, so it commutes with intersection and difference,
and no escape can disguise one key as another.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from json.encoder import encode_basestring

from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, ranges, repeat, walk
from structgen.constraints.ir.lengths import with_length
from structgen.constraints.ir.nodes import children
from structgen.constraints.ir.rewrite import with_children
from structgen.constraints.schema.algebra import Shapes
from structgen.constraints.schema.shapes import StringShape
from structgen.constraints.schema.terms import Term, only_negates

_SURROGATE = re.compile("[\ud800-\udfff]")
_QUOTE = ir.Literal('"')
_ESCAPED = ranges.normalise([(0, 0x1F), *ranges.of('"\\')])
_RAW = ranges.complement(_ESCAPED)


def _any_spelling() -> Node:
    def one_of(characters: str) -> Node:
        return ir.Chars(ranges.of(characters + characters.upper()))

    digit, d = ir.Rule("hex", one_of("0123456789abcdef")), one_of("d")
    single = ir.Alternation((ir.Sequence((one_of("0123456789abcef"), digit)), ir.Sequence((d, one_of("01234567")))))
    # A surrogate alone is legal JSON that nothing can encode, so they come only in pairs.
    pair = ir.Sequence((d, one_of("89ab"), digit, digit, ir.Literal("\\u"), d, one_of("cdef")))
    unicode = ir.Sequence((ir.Literal("u"), ir.Alternation((single, pair)), digit, digit))
    letter = ir.Chars(ranges.of('"\\/bfnrt'))
    escape = ir.Rule("escape", ir.Sequence((ir.Literal("\\"), ir.Alternation((letter, unicode)))))
    return ir.Rule("char", ir.Alternation((ir.Chars(_RAW), escape)))


@lru_cache(maxsize=1024)
def _spell_chars(node: ir.Chars) -> Node:
    chars = node.ranges
    if not (escaped := ranges.intersect(chars, _ESCAPED)):
        return node
    endings: dict[str, str] = {}
    for low, high in escaped:
        for code in range(low, high + 1):
            spelling = encode_basestring(chr(code))[1:-1]
            endings[spelling[:-1]] = endings.get(spelling[:-1], "") + spelling[-1]
    options: list[Node] = [ir.Chars(raw)] if (raw := ranges.intersect(chars, _RAW)) else []
    return alternation(
        options + [ir.Sequence((ir.Literal(start), ir.Chars(ranges.of(last)))) for start, last in endings.items()]
    )


_FREE_CHAR = _any_spelling()
_CHAR = ir.Rule("plain-char", _spell_chars(ir.ANY_CHAR))
CONTENT = ir.Repeat(_CHAR)
STRING = ir.Rule("string", ir.Sequence((_QUOTE, ir.Repeat(_FREE_CHAR), _QUOTE)))


@lru_cache(maxsize=1024)
def _spell(language: Node) -> Node:
    spelled: dict[Node, Node] = {ir.ANY_CHAR: _CHAR, ir.ANY_TEXT: CONTENT}
    for node in walk(language):
        if node in spelled:
            continue
        if isinstance(node, ir.Literal):
            spelling = encode_basestring(node.text)[1:-1]
            spelled[node] = node if spelling == node.text else ir.Literal(spelling)
        elif isinstance(node, ir.Chars):
            spelled[node] = _spell_chars(node)
        else:
            parts = list(map(spelled.__getitem__, before := children(node)))
            spelled[node] = node if tuple(parts) == before else with_children(node, parts)
    return spelled[language]


def literal(text: str) -> Node:
    return ir.Literal(encode_basestring(text))


def is_writable(text: str) -> bool:
    """JSON can name a lone surrogate, which no output can hold."""
    return text.isascii() or not _SURROGATE.search(text)


def unwritable(texts: Collection[str]) -> Collection[str]:
    return () if "".join(texts).isascii() else {text for text in texts if not is_writable(text)}


def _writable(texts: Collection[str]) -> Iterable[str]:
    return texts if "".join(texts).isascii() else filter(is_writable, texts)


def members(shape: StringShape) -> list[str]:
    """The strings of a shape that has few."""
    values = _writable(shape.values or ())
    if not (shape.languages or shape.forbidden):
        return list(values)
    # Each of them has passed the format's own check already.
    return list(filter(_without_disputes(shape).surely_holds, values))


def undisputed(term: Term) -> Shapes:
    """A value that is there only to fail another schema does so by its type, if it can, not by a disputed format."""
    shapes = term.shapes
    if not only_negates(term) or all(isinstance(shape, StringShape) for shape in shapes):
        return shapes
    return tuple(shape for shape in shapes if not (isinstance(shape, StringShape) and _is_disputed(shape)))


def _is_disputed(shape: StringShape) -> bool:
    return any(language.is_disputed for language in shape.forbidden)


def _without_disputes(shape: StringShape) -> StringShape:
    if shape.site is None or not _is_disputed(shape):
        return shape
    agreed = tuple(language for language in shape.forbidden if not language.is_disputed)
    shape.site.give_up("validators disagree on what fails this format, so masks cannot enforce its negation")
    return shape._replace(forbidden=agreed)


def emit_string(shape: StringShape, name: str, among: Node | None = None) -> Node:
    """`among`, which is spelled already, narrows what stands between the quotes, unless the shape has few values."""
    if shape.values is not None:
        options = [literal(text) for text in members(shape)]
        return ir.Rule(name, ir.Alternation(tuple(options))) if len(options) > 1 else alternation(options)
    if not (shape.languages or shape.forbidden or shape.excluded or among):
        if not shape.least and shape.most is None:
            return STRING
        return ir.Rule(name, ir.Sequence((_QUOTE, repeat(_FREE_CHAR, shape.least, shape.most), _QUOTE)))
    body = _language(shape, _spell, among)
    if shape.excluded:
        body = _without(body, [ir.Literal(encode_basestring(text)[1:-1]) for text in _writable(sorted(shape.excluded))])
    return ir.NOTHING if body is ir.NOTHING else ir.Rule(name, ir.Sequence((_QUOTE, body, _QUOTE)))


def emit_text(shape: StringShape) -> Node:
    """The strings as they are, without quotes or escapes."""
    if shape.values is not None:
        return alternation(map(ir.Literal, members(shape)))
    return _without(_language(shape, lambda node: node), list(map(ir.Literal, _writable(sorted(shape.excluded)))))


def _without(body: Node, unwanted: list[Node]) -> Node:
    if not unwanted:
        return body
    if isinstance(body, ir.Difference) and isinstance(body.drop, ir.Alternation):
        return _without(body.keep, [*body.drop.options, *unwanted])
    return ir.Difference(body, ir.Alternation(tuple(unwanted)))


def _language(shape: StringShape, spell: Callable[[Node], Node], among: Node | None = None) -> Node:
    """The texts of a shape, with those that it excludes one by one."""
    is_bounded = bool(shape.least) or shape.most is not None
    if not (is_bounded or shape.languages or shape.forbidden or among):
        return spell(ir.ANY_TEXT)
    shape = _without_disputes(shape)
    languages = [language.narrow for language in shape.languages]
    # Counts within the pattern cost the kernel and the export far less than an intersection does.
    if is_bounded and len(languages) == 1 and (fitted := with_length(languages[0], shape.least, shape.most)):
        languages, is_bounded = [fitted], False
    wanted = [*map(spell, languages), *([among] if among else [])]
    if is_bounded or not wanted:
        wanted.append(repeat(spell(ir.ANY_CHAR), shape.least, shape.most))
    body = ir.Intersection(tuple(wanted)) if len(wanted) > 1 else wanted[0]
    return _without(body, [spell(language.wide) for language in shape.forbidden])
