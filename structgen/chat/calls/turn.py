"""The assistant's turn in a request with tools: its grammar, and the parser of what that grammar lets through."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

from structgen.chat.calls import markup
from structgen.chat.calls.choice import ToolChoice
from structgen.chat.calls.formats import ToolFormat
from structgen.chat.calls.notations import Arguments, Json, Notation, Piece
from structgen.errors import GrammarError, SchemaError
from structgen.grammar import Grammar
from structgen.ir import ANY_TEXT, EMPTY, NOTHING, Difference, Node, Rule, choice, optional, repeat, sequence
from structgen.schema import snapshot
from structgen.tools import Tool


@dataclass(frozen=True)
class Written:
    """A call as far as it has been written. Its name, and what else comes before its arguments, ends at `start`."""

    name: str
    start: int
    pieces: list[Piece]
    is_whole: bool

    @property
    def json(self) -> str:
        return "".join(piece.json for piece in self.pieces)


@dataclass(frozen=True)
class Reading:
    """What a turn says so far. More of it can only add to `text`, which stands at `start`, and to `calls`."""

    text: str
    start: int
    calls: list[Written]


class Parser:
    """Finds the calls of the tools in `arguments`. If `is_anchored`, the first one must open the turn."""

    def __init__(self, form: ToolFormat, arguments: Mapping[str, Arguments | None], is_anchored: bool) -> None:
        self._notation = form.notation
        self._arguments = arguments
        first = markup.pattern(form.opener + form.head)
        self._first = regex.compile(rf"\A[ \t\n]*{first}" if is_anchored else first)
        self._next = regex.compile(markup.pattern(form.tail + (form.separator or "") + form.head))
        self._lead, self._trail = map(markup.pattern, form.answer.split("$text"))

    def read(self, text: str, is_final: bool = True) -> Reading:
        """Unless `text` is final, whatever may yet turn out to be markup is left out."""
        found = self._first.search(text, partial=not is_final) if self._arguments else None
        while found and not found.partial and found["name"] not in self._arguments:
            found = self._first.search(text, pos=found.start() + 1, partial=not is_final)
        if found and not found.partial:
            before = self._answer(text[: found.start()], is_final=True)
            return Reading(before.text.rstrip(), before.start, self._calls(text, found))
        if not is_final and self._arguments:
            text = text[: found.start() if found else None].rstrip()
        return self._answer(text, is_final)

    def _calls(self, text: str, found: regex.Match[str] | None) -> list[Written]:
        calls = []
        while found:
            pieces, is_whole = self._notation.pieces(text, found.end(), self._arguments[found["name"]])
            calls.append(Written(found["name"], found.end(), pieces, is_whole))
            found = self._next.match(text, pieces[-1].end) if is_whole else None
        return calls

    def _answer(self, text: str, is_final: bool) -> Reading:
        if not is_final and self._lead and regex.fullmatch(self._lead, text, partial=True):
            return Reading("", 0, [])
        start = lead.end() if self._lead and (lead := regex.match(self._lead, text)) else 0
        # An empty match at the end would win over a partial one before it.
        trail = self._trail and regex.search(rf"(?s:(?=.)){self._trail}\Z", text, pos=start, partial=not is_final)
        return Reading(text[start : trail.start() if trail else None], start, [])


class Turn:
    """Calls, or an answer that `output` allows. Only a free answer can also come before calls."""

    def __init__(
        self,
        form: ToolFormat,
        controls: frozenset[str],
        arguments: Mapping[str, Arguments],
        allowed: ToolChoice,
        output: Grammar | None,
    ) -> None:
        self.arguments = {name: arguments[name] for name in allowed.names}
        self._form, self._controls = form, controls
        is_anchored = output is not None or not form.follows_text
        self.read = Parser(form, self.arguments, is_anchored).read
        calls = self._calls(allowed.is_single)
        text = self._free_text() if output is None else output.root
        lead, trail = map(self._node, form.answer.split("$text"))
        answer = sequence((lead, text, trail))
        if output is None and trail is not EMPTY:
            # The generic format's trail is also the start of its lead, and would end the turn before any answer.
            answer = sequence((lead, choice((text, sequence((Difference(text, repeat(markup.GAP)), trail))))))
        roots = [sequence((markup.GAP, calls))]
        if not allowed.is_required:
            roots.append(answer if is_anchored else sequence((answer, optional(calls))))
        self.grammar = Grammar(choice(roots))

    def _calls(self, is_single: bool) -> Node:
        form = self._form
        # What comes before the name is shared, so that the parser does not read it once for each tool.
        before, _, after = form.head.partition("$name")
        rest = self._node(after)
        named = choice(sequence((markup.exactly(name, ()), rest, one.root)) for name, one in self.arguments.items())
        call = Rule("call", sequence((self._node(before), named, self._node(form.tail))))
        more = EMPTY if is_single or form.separator is None else repeat(sequence((self._node(form.separator), call)))
        calls = sequence((self._node(form.opener), call, more, self._node(form.closer), markup.GAP))
        return calls if self.arguments else NOTHING

    def _free_text(self) -> Node:
        opener = markup.node(self._form.opener)
        start = ANY_TEXT if self._form.follows_text else repeat(markup.GAP)
        return Difference(ANY_TEXT, sequence((start, opener, ANY_TEXT)))

    def _node(self, text: str) -> Node:
        return markup.node(text, self._controls)


def compile_turn(
    form: ToolFormat, controls: frozenset[str], tools: Sequence[Tool], allowed: ToolChoice, output: Grammar | None
) -> Turn:
    """`controls` are the format's markers that are control tokens. Recent turns, and recent tools, are kept."""
    return _turn(form, controls, tuple((tool.name, snapshot(tool.narrowed)) for tool in tools), allowed, output)


def check_tools(tools: Sequence[Tool]) -> None:
    """Compiles the tools' schemas without a model, and raises what a request with them would."""
    for tool in tools:
        _named_arguments(tool.name, snapshot(tool.narrowed), Json(), frozenset())


@lru_cache(maxsize=16)
def _turn(
    form: ToolFormat,
    controls: frozenset[str],
    schemas: tuple[tuple[str, bytes], ...],
    allowed: ToolChoice,
    output: Grammar | None,
) -> Turn:
    arguments = {name: _named_arguments(name, schema, form.notation, controls) for name, schema in schemas}
    return Turn(form, controls, arguments, allowed, output)


def _named_arguments(name: str, schema: bytes, notation: Notation, controls: frozenset[str]) -> Arguments:
    try:
        return _arguments(schema, notation, controls)
    except GrammarError as error:
        error.args = (f"the parameters of the tool {name}{', ' if isinstance(error, SchemaError) else ': '}{error}",)
        raise


@lru_cache(maxsize=1024)
def _arguments(schema: bytes, notation: Notation, controls: frozenset[str]) -> Arguments:
    return notation.compile(pickle.loads(schema), controls)
