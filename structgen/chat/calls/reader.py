"""Reads a turn as a text and calls while it is being written, without going over the same text again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import regex

from structgen.chat.calls import markup
from structgen.chat.calls.formats import Format
from structgen.chat.calls.notations import Arguments, Piece, Pieces, TurnText


class Written:
    """A call as far as it has been written. It grows as its reader goes on.

    Its name stands at `name_start`, and its arguments at `start`. `json` is its `pieces` joined.
    """

    def __init__(self, head: regex.Match[str], unread: Pieces) -> None:
        self.name: str = head["name"]
        self.name_start, self.start = head.start("name"), head.end()
        self.pieces: list[Piece] = []
        self.json = ""
        self.is_whole = False
        self._unread: Pieces | None = unread

    def advance(self) -> None:
        """Takes in what its text has gained. Arguments that no grammar would allow may never become whole."""
        known = len(self.pieces)
        try:
            while self._unread and (piece := next(self._unread)):
                self.pieces.append(piece)
        except (StopIteration, ValueError) as end:
            self._unread, self.is_whole = None, isinstance(end, StopIteration)
        self.json += "".join(piece.json for piece in self.pieces[known:])


@dataclass(frozen=True)
class ParsedTurn:
    """What a turn says so far. More of it can only add to `text`, which stands at `start`, and to `calls`."""

    text: str
    start: int
    calls: list[Written]


class TurnReader:
    """Finds the calls of the tools in `arguments`. If `is_anchored`, the first one must open the turn."""

    def __init__(self, form: Format, arguments: Mapping[str, Arguments], is_anchored: bool) -> None:
        self._notation = form.notation
        self._arguments = arguments
        first = markup.pattern(form.opener + form.head)
        self._first = regex.compile(rf"\A[ \t\n]*{first}" if is_anchored else first)
        self._next = regex.compile(markup.pattern(form.tail + (form.separator or "") + form.head))
        lead, trail = map(markup.pattern, form.answer.split("$text"))
        self._lead = regex.compile(lead) if lead else None
        # An empty match at the end would win over a partial one before it.
        self._trail = regex.compile(rf"(?s:(?=.)){trail}\Z") if trail else None
        self._start_over()

    def _start_over(self) -> None:
        self._source = TurnText()
        self._reading = ParsedTurn("", 0, [])
        # No first call, and no trail of an answer, can begin before these places.
        self._first_from = self._trail_from = 0

    def read(self, text: str, is_final: bool = True) -> ParsedTurn:
        """The whole turn so far. Unless `text` is final, whatever may yet turn out to be markup is left out."""
        if not text.startswith(self._source.text):
            self._start_over()
        self._source.text = text
        if not self._reading.calls:
            found = self._find_first(text, is_final) if self._arguments else None
            if not found or found.partial:
                if not is_final and self._arguments:
                    text = text[: found.start() if found else None].rstrip()
                return self._answer(text, is_final)
            before = self._answer(text[: found.start()], is_final=True)
            self._reading = ParsedTurn(before.text.rstrip(), before.start, [self._call(found)])
        self._follow_calls(text)
        return self._reading

    def _find_first(self, text: str, is_final: bool) -> regex.Match[str] | None:
        found = self._first.search(text, pos=self._first_from, partial=not is_final)
        while found and not found.partial and found["name"] not in self._arguments:
            found = self._first.search(text, pos=found.start() + 1, partial=not is_final)
        if not is_final:
            self._first_from = found.start() if found else len(text)
        return found

    def _follow_calls(self, text: str) -> None:
        calls = self._reading.calls
        while True:
            calls[-1].advance()
            found = calls[-1].is_whole and self._next.match(text, calls[-1].pieces[-1].end)
            if not found or found["name"] not in self._arguments:
                return
            calls.append(self._call(found))

    def _call(self, head: regex.Match[str]) -> Written:
        return Written(head, self._notation.read(self._source, head.end(), self._arguments[head["name"]]))

    def _answer(self, text: str, is_final: bool) -> ParsedTurn:
        if not is_final and self._lead and self._lead.fullmatch(text, partial=True):
            return ParsedTurn("", 0, [])
        start = lead.end() if self._lead and (lead := self._lead.match(text)) else 0
        trail = self._trail and self._trail.search(text, pos=max(start, self._trail_from), partial=not is_final)
        end = trail.start() if trail else len(text)
        if not is_final:
            self._trail_from = end
        return ParsedTurn(text[start:end], start, [])
