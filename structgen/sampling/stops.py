"""Stop strings, patterns and tokens, and the text that may be shown before one is ruled out."""

from __future__ import annotations

import codecs
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import regex

from structgen._internal.arguments import shown
from structgen.errors import GenerationError, Option, OptionError

Stop: TypeAlias = str | re.Pattern[str] | int

_FLAGS = ("ASCII", "DOTALL", "IGNORECASE", "MULTILINE", "VERBOSE")
# All running requests wait while one searches, so it has this much time in hand, and earns some back with each token.
_SEARCH_SECONDS = 1.0
_SECONDS_A_TOKEN = 0.02
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# An escape, a whole class, or the start of a negative lookahead.
_LEXEME = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?!", re.DOTALL)
_UNDECIDED_AT_THE_END = {r"\b": r"(?:\b|\Z)", r"\B": r"(?:\B|\Z)", "(?!": r"(?!(?!\Z)"}


class StopPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._whole = regex.compile(source, flags, cache_pattern=False)
        # A partial search takes an assertion that fails at the end of the text as final, though more text may meet it.
        partial = _LEXEME.sub(lambda lexeme: _UNDECIDED_AT_THE_END.get(lexeme[0], lexeme[0]), source)
        self._begun = regex.compile(partial, flags, cache_pattern=False)

    def search(self, text: str, start: int, seconds: float = _SEARCH_SECONDS) -> tuple[int, str | None]:
        """The place and text of the first match, or else the first place where more text could make one."""
        try:
            if whole := self._whole.search(text, start, timeout=seconds):
                return whole.start(), whole.group()
            begun = self._begun.search(text, start, partial=True, timeout=seconds)
        except TimeoutError:
            raise GenerationError(f"the stop pattern {self._whole.pattern!r} backtracks for too long") from None
        return begun.start() if begun else len(text), None


@dataclass(frozen=True)
class Stops:
    patterns: tuple[StopPattern, ...] = ()
    tokens: frozenset[int] = frozenset()

    @classmethod
    def of(cls, stop: Stop | Iterable[Stop] | None, n_vocab: int) -> Stops:
        """Checks and compiles a `stop` argument: any number of strings, compiled regexes and token ids."""
        if stop is None:
            return cls()
        stops = list(stop) if isinstance(stop, Iterable) and not isinstance(stop, str | bytes) else [stop]
        tokens = frozenset(int(item) for item in stops if _is_token(item))  # type: ignore[arg-type]
        if outside := [token for token in tokens if not 0 <= token < n_vocab]:
            raise OptionError(
                Option("stop"), f" names the token {shown(outside[0])}, but ids run from 0 to {n_vocab - 1}"
            )
        return cls(tuple(_pattern(item) for item in stops if not _is_token(item)), tokens)


class StopScanner:
    """Turns the bytes of tokens into text, as far as the first stop.

    The first `settled` characters of `text` are final: they are whole, and no stop can come to include them.
    A pattern fires as soon as the text so far holds a match.
    """

    def __init__(self, stops: Stops) -> None:
        self._patterns = stops.patterns
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.text = ""
        self.settled = 0
        self.match: str | None = None
        self._seconds = _SEARCH_SECONDS

    def feed(self, data: bytes) -> None:
        if self.match is not None:
            return
        self.text += self._decoder.decode(data)
        found = self._search() if self._patterns else []
        if whole := [(start, match) for start, match in found if match is not None]:
            self.settled, self.match = min(whole)
            self.text = self.text[: self.settled]
        else:
            self.settled = min((start for start, _ in found), default=len(self.text))

    def _search(self) -> list[tuple[int, str | None]]:
        seconds = min(max(self._seconds, 0) + _SECONDS_A_TOKEN, _SEARCH_SECONDS)
        began = time.thread_time()
        found = [pattern.search(self.text, self.settled, seconds) for pattern in self._patterns]
        self._seconds = seconds - (time.thread_time() - began)
        return found


def _is_token(item: object) -> bool:
    return isinstance(item, Integral) and not isinstance(item, bool)


def _pattern(stop: object) -> StopPattern:
    if isinstance(stop, str):
        source, flags = regex.escape(stop), 0
    elif isinstance(stop, re.Pattern) and isinstance(stop.pattern, str):
        source, flags = stop.pattern, sum(getattr(regex, name) for name in _FLAGS if stop.flags & getattr(re, name))
    else:
        raise OptionError(Option("stop"), f" takes strings, compiled regexes and token ids, not {shown(stop)}")
    if isinstance(stop, str) and _SURROGATE.search(stop):
        raise OptionError(
            Option("stop"), f" {stop!a} holds a lone surrogate, which no output can. Was it decoded wrongly?"
        )
    try:
        pattern = StopPattern(source, flags)
    except regex.error as error:
        raise OptionError(f"the stop pattern {source!r} cannot be used: {error}", option="stop") from None
    if pattern.search("", 0)[1] is not None:
        raise OptionError(Option("stop"), f" {stop!r} matches the empty text, so it would end every output at once")
    return pattern
