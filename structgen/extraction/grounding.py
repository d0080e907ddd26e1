"""Holds a record to its passage after it was written, for a backend on which no mask of ours could.

The grammar that the masks would have come from is the judge. The record is read into it a value at a time, and a value
that it refuses is spelled as the passage has it, or else dropped.
"""

from __future__ import annotations

import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Context, Decimal
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from structgen.constraints.grammar import Grammar
from structgen.errors import TokenError
from structgen.extraction.blanks import numerals
from structgen.extraction.outline import Notes
from structgen.extraction.passage import Passage
from structgen.extraction.values import Leaf, Tree, dumps, leaves
from structgen.extraction.words import units
from structgen.masks import Matcher, Vocabulary

_FLOAT = Context(prec=15)
_WORDS_TO_A_SLIP = 5
_NEAR = 0.8
# These make another thing of the word that they touch, as in -5, <5, A+ and C#.
_SIGNS_BEFORE, _SIGNS_AFTER = "-\u2212<>≤≥", "-+\u2212#"
_MOMENTS: dict[type, str] = {datetime: r"\d{4}-\d\d-\d\d[Tt ]", time: r"\d\d:\d\d", timedelta: r"-?P"}
_ACCENT = re.compile("[\u0300-\u036f]")


class Fitted(NamedTuple):
    """`unfounded` are the leaves of `tree` that the passage lacks, and that the schema does not let go."""

    tree: Tree
    after: Matcher
    unfounded: tuple[Leaf, ...] = ()


class Grounder:
    """`grammar` has the passage's values in its blanks, and `vocabulary` has a token for each byte."""

    def __init__(self, passage: Passage, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._passage, self._grammar, self._vocabulary = passage, grammar, vocabulary

    def fit(self, tree: Tree) -> Fitted:
        """The grammar has the keys in the schema's order, which a model need not have kept."""
        ordered = _in_order(tree, notes := Notes.of(self._grammar.schema))
        orders = [tree] if dumps(ordered) == dumps(tree) else [tree, ordered]
        fits = (self._value(it, Matcher(self._grammar, self._vocabulary), notes) for it in orders)
        return max(fits, key=lambda it: (not it.unfounded, sum(not leaf.is_absent for _, leaf in leaves(it.tree))))

    def _value(self, tree: Tree, at: Matcher, notes: Notes) -> Fitted:
        if not isinstance(tree, Leaf):
            fitted = self._object(tree, at, notes) if isinstance(tree, dict) else self._list(tree, at, notes)
        else:
            spellings = ((text, advanced(at, text)) for text in self._spellings(tree.json))
            fits = (Fitted(replace(tree, json=text), after) for text, after in spellings if after and _may_end(after))
            fitted = next(fits, None)
        if fitted:
            return fitted
        for _, leaf in leaves(tree):
            leaf.confidence, leaf.is_borrowed = 0.0, True
        return Fitted(tree, _past_any_value(at), tuple(leaf for _, leaf in leaves(tree)))

    def _object(self, members: dict[str, Tree], start: Matcher, notes: Notes) -> Fitted | None:
        if not (at := advanced(start, "{")):
            return None
        kept: dict[str, Tree] = {}
        unfounded: tuple[Leaf, ...] = ()
        keys = {key: f"{json.dumps(key, ensure_ascii=False)}: " for key in members}
        for index, (key, child) in enumerate(members.items()):
            comma = ", " * bool(kept)
            if not (before := advanced(at, comma + keys[key])):
                continue
            if (fitted := self._value(_copy(child), before, notes[key])).unfounded:
                if null := advanced(before, "null"):
                    fitted = Fitted(Leaf("null", _least(child)), null)
                elif advanced(at, "}") or any(advanced(at, comma + later) for later in [*keys.values()][index + 1 :]):
                    continue
            kept[key], at, unfounded = fitted.tree, fitted.after, unfounded + fitted.unfounded
        return Fitted(kept or Leaf("{}", _least(members)), end, unfounded) if (end := advanced(at, "}")) else None

    def _list(self, items: list[Tree], start: Matcher, notes: Notes) -> Fitted | None:
        """The items of a tuple are known by their places, so one that goes cannot let the others move up."""
        if not (at := advanced(start, "[")):
            return None
        kept: list[Tree] = []
        # Notes speak of a list and of all the lists within it.
        lists = [part for part in notes.parts if "items" in part or "prefixItems" in part]
        are_tuples = ["prefixItems" in part or isinstance(part["items"], list) for part in lists]
        for item in items:
            if not (before := advanced(at, ", " * bool(kept))):
                break
            fitted = self._value(_copy(item), before, notes)
            # An item that has lost all of its values was never in the text.
            if not fitted.unfounded and (_is_empty(item) or not _is_empty(fitted.tree)):
                kept, at = [*kept, fitted.tree], fitted.after
            elif any(are_tuples) and (null := advanced(before, "null")):
                kept, at = [*kept, Leaf("null", _least(item))], null
            elif are_tuples and all(are_tuples):
                break
        return Fitted(kept or Leaf("[]", _least(items)), end) if (end := advanced(at, "]")) else None

    def _spellings(self, text: str) -> Iterator[str]:
        """The value as it was written, then as the grammar would spell it, and then as the passage has it."""
        value = json.loads(text, parse_float=Decimal, parse_int=Decimal)
        yield json.dumps(value, ensure_ascii=False) if isinstance(value, str) else text
        with suppress(ArithmeticError):
            if isinstance(value, str | Decimal) and (number := Decimal(value)).is_finite() and _is_sane(number):
                for numeral in (*numerals(number), *numerals(_FLOAT.plus(number))):
                    yield json.dumps(numeral) if isinstance(value, str) else numeral
        if isinstance(value, str) and (words := _words(value)):
            passage = self._passage
            for place in self._places(words):
                for start, end in _with_marks(value, passage.text, *place):
                    yield json.dumps(passage.text[start:end], ensure_ascii=False)
            offers = [offer for blank in passage.template.blanks for offer in passage.offers(blank)]
            yield from (it.json for it in offers if words in (_words(it.json), _words(passage.text[slice(*it.span)])))
            if moment := _moment(value):
                yield from (it.json for it in offers if _is_same(moment, _moment(it.json.strip('"'))))

    def _places(self, words: list[str]) -> Iterator[tuple[int, int]]:
        """Where those words stand, whatever their case, accents and the marks between. A long run may have a slip.

        A number is never a slip, since another number is another thing.
        """
        (own, spans), size = self._own_words, len(words)
        runs = (at for at in range(len(own) - size + 1) if (own[at], own[at + size - 1]) == (words[0], words[-1]))
        slips = {at: [it for it in zip(own[at : at + size], words, strict=True) if it[0] != it[1]] for at in runs}
        for at in sorted(slips, key=lambda at: len(slips[at])):
            if len(slips[at]) <= size // _WORDS_TO_A_SLIP and all(_is_slip(*pair) for pair in slips[at]):
                yield spans[at][0], spans[at + size - 1][1]

    @cached_property
    def _own_words(self) -> tuple[list[str], list[tuple[int, int]]]:
        cut = units(self._passage.text)
        found = [(unit, end) for unit, end in zip(cut, accumulate(map(len, cut)), strict=True) if unit[0].isalnum()]
        return [_plain(unit) for unit, _ in found], [(end - len(unit), end) for unit, end in found]


def _with_marks(value: str, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The span of `value`'s words with the marks around them that both have, and then with only its signs."""
    words = [unit for unit in units(value) if unit[0].isalnum()]
    head, tail = value[: value.index(words[0])].lstrip(), value[value.rindex(words[-1]) + len(words[-1]) :].rstrip()
    before, after = head[len(head.rstrip(_SIGNS_BEFORE)) :], tail[: len(tail) - len(tail.lstrip(_SIGNS_AFTER))]
    if not (text.endswith(before, 0, start) and text.startswith(after, end)):
        return
    if text.endswith(head, 0, start) and text.startswith(tail, end) and (head or tail):
        yield start - len(head), end + len(tail)
    start, end = start - len(before), end + len(after)
    yield start, end + (text.count("(", start, end) > text.count(")", start, end) and text.startswith(")", end))


def _moment(text: str) -> datetime | time | timedelta | None:
    for kind, form in _MOMENTS.items():
        if re.match(form, text):
            with suppress(ValueError):
                moment: datetime | time | timedelta = _adapter(kind).validate_python(text)
                return moment
    return None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _is_same(written: datetime | time | timedelta, found: datetime | time | timedelta | None) -> bool:
    """A server that enforces RFC 3339 makes the model add a zone, though the text may have none."""
    if isinstance(written, datetime | time) and isinstance(found, datetime | time):
        return written == found or written.replace(tzinfo=None) == found.replace(tzinfo=None)
    return written == found


def _is_slip(one: str, other: str) -> bool:
    return (one + other).isalpha() and SequenceMatcher(None, one, other).ratio() >= _NEAR


def _is_sane(number: Decimal) -> bool:
    """An exponent could otherwise be spelled out as gigabytes of zeros."""
    return abs(number.adjusted()) <= sys.float_info.max_10_exp


def _words(text: str) -> list[str]:
    return [_plain(unit) for unit in units(text) if unit[0].isalnum()]


def _plain(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))


def advanced(matcher: Matcher, text: str) -> Matcher | None:
    """A copy that has read `text` a byte at a time, if it can."""
    fork = matcher.fork()
    try:
        for byte in text.encode(errors="surrogatepass"):
            fork.consume(byte)
    except TokenError:
        return None
    return fork


def _may_end(matcher: Matcher) -> bool:
    """Whether a value is whole. A number of the model's may be only the start of one in the passage."""
    return matcher.is_accepting() or any(map(matcher.allows, b",]}"))


def _past_any_value(matcher: Matcher) -> Matcher:
    rest = bytes(matcher.completion()).decode()
    with suppress(ValueError):
        return advanced(matcher, rest[: json.JSONDecoder().raw_decode(rest)[1]]) or matcher
    return matcher  # An empty list was the shortest way on, and an item that does not fit is dropped.


def _in_order(tree: Tree, notes: Notes) -> Tree:
    if isinstance(tree, dict):
        listings = (part.get("properties") for part in notes.parts)
        declared = [key for listing in listings if isinstance(listing, dict) for key in listing if key in tree]
        return {key: _in_order(tree[key], notes[key]) for key in dict.fromkeys([*declared, *tree])}
    return tree if isinstance(tree, Leaf) else [_in_order(item, notes) for item in tree]


def _copy(tree: Tree) -> Tree:
    if isinstance(tree, dict):
        return {key: _copy(child) for key, child in tree.items()}
    return replace(tree) if isinstance(tree, Leaf) else [*map(_copy, tree)]


def _is_empty(tree: Tree) -> bool:
    return all(leaf.is_absent for _, leaf in leaves(tree))


def _least(tree: Tree) -> float:
    """The model wrote a value, so that there is none is only as likely as that it was wrong."""
    return min(0.5, *(max(0.01, 1 - leaf.confidence) for _, leaf in leaves(tree)))
