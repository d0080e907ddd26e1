"""The sequences of another program's loop, each known only by its tokens.

Such a loop reorders beams, takes back drafts and starts new requests, and signals none of it.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen._internal.arguments import check_number
from structgen.constraints.grammar import Grammar
from structgen.constraints.kernel import _native
from structgen.errors import BudgetError
from structgen.masks import Matcher, Vocabulary

_TOKEN_BYTES = 8


class RowState:
    """One output, which begins at position `start` of its sequence. It is to be closed within `budget` tokens.

    If the sequence has left the grammar, `earlier` is the row that it followed until then.
    """

    __slots__ = ("_closed_at", "_closings", "budget", "earlier", "matcher", "start")

    def __init__(self, matcher: Matcher, budget: float) -> None:
        self.matcher, self.budget, self.start = matcher, budget, 0
        self.earlier: RowState | None = None
        # A way to a valid end from each position. One that is found afresh may be longer than the rest of the last.
        self._closings = [matcher.completion()] if budget < math.inf else []
        self._closed_at: float = math.inf

    @property
    def tokens(self) -> list[int]:
        """The output so far, with any end tokens."""
        return self.matcher._tokens()

    @property
    def is_finished(self) -> bool:
        return self.matcher._is_finished()

    @property
    def closing(self) -> list[int]:
        """The tokens of a short way to a valid end. Only a row with a budget knows them."""
        return self._closings[-1]

    @property
    def is_closing(self) -> bool:
        """Whether the budget has made this row take its `closing`."""
        return self._closed_at <= len(self.tokens)

    def consume(self, token: int) -> None:
        self.matcher.consume(token)
        if self._closings:
            rest = self.closing[1:] if self.closing[:1] == [token] else None
            found = self.matcher.completion() if rest is None or not self.is_closing else rest
            self._closings.append(found if rest is None else min(rest, found, key=len))

    def cut(self, count: int) -> RowState:
        """A copy with only the first `count` tokens."""
        twin = copy.copy(self)
        twin.matcher, twin._closings = self.matcher.fork(), self._closings[: count + 1]
        twin.matcher.rollback(len(self.tokens) - count)
        if count < self._closed_at:
            twin._closed_at = math.inf
        return twin

    def affordable(self, candidates: list[int]) -> list[int]:
        """Those of `candidates` that leave room to close. If the best, which is first, does not, the row closes."""
        if self._closed_at >= len(self.tokens):
            kept = [token for token in candidates if self._is_affordable(token)]
            self._closed_at = math.inf if kept[:1] == candidates[:1] else len(self.tokens)
            if not self.is_closing:
                return kept
        return self.closing[:1] or sorted(self.matcher.vocabulary.end_tokens)

    def _is_affordable(self, token: int) -> bool:
        if token in self.matcher.vocabulary.end_tokens or self.closing[:1] == [token]:
            return True
        self.matcher.consume(token)
        needed = len(self.tokens) + len(self.matcher.completion())
        self.matcher.rollback(1)
        return needed <= self.budget


class Rows:
    """Follows a batch from call to call. A batch goes on with the last if each sequence adds one token to a start of
    one of the last call's, at or after the end of its prompt. Any other batch holds new prompts.

    `steps` counts the calls since then, as long as the kernel alone could move every sequence on in its place.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, budget: float = math.inf) -> None:
        self._blank = RowState(Matcher(grammar, vocabulary), budget)
        self._last: bytes | None = None
        self._rows: list[RowState] = []
        self._matchers: list[Matcher] = []  # Those that the kernel may move on by itself.
        self.steps: int | None = None

    def follow(self, sequences: NDArray[Any]) -> list[RowState]:
        """The row of each of `sequences`, which are of one length and include their prompts."""
        data = sequences.astype(np.int64, copy=False).tobytes()
        last, self._last = self._last, None  # After a fault or Ctrl-C, the rows are not to be trusted.
        is_same_size = len(sequences) == len(self._matchers)
        if last is not None and is_same_size and _native.consume_each(self._matchers, data, last):
            self.steps = None if self.steps is None else self.steps + 1
        else:
            known = [] if last is None else list(zip(_split(last, len(self._rows)), self._rows, strict=True))
            starts, length = [it[:-_TOKEN_BYTES] for it in _split(data, len(sequences))], sequences.shape[1]
            if parents := _parents(starts, length - 1, known):
                self._rows = list(map(self._after, parents, sequences[:, -1].tolist()))
            else:
                self._rows = [self._new(length) for _ in starts]
            self._matchers = [row.matcher for row in self._rows if row.budget == math.inf]
            self.steps = 0 if all(row.start == length for row in self._rows) else None
        self._last = data
        return self._rows

    def _after(self, row: RowState, token: int) -> RowState:
        if row.matcher.allows(token):
            row.consume(token)
        elif row.is_finished:
            row.consume(row.tokens[-1])  # Padding.
        else:
            # This ends a longer prompt, or else it is a lost beam or a bad draft, and then no mask matters.
            return self._new(row.start + len(row.tokens) + 1, row)
        return row

    def _new(self, start: int, earlier: RowState | None = None) -> RowState:
        row = self._blank.cut(0)
        row.start, row.earlier = start, earlier
        return row


def _split(data: bytes, count: int) -> list[bytes]:
    return [data[index * len(data) // count : (index + 1) * len(data) // count] for index in range(count)]


def _parents(starts: list[bytes], length: int, last: list[tuple[bytes, RowState]]) -> list[RowState] | None:
    """For each of `starts`, of `length` tokens, a copy of the row that has read it. `None` if any lacks one."""
    known = {key[: len(start)]: row for start in starts[:1] for key, row in last}
    parents = []
    for start in starts:
        row = known.get(start)
        while row and length < row.start:
            row = row.earlier
        if row is None:
            return None
        parents.append(row.cut(length - row.start))
    return parents


def budget_of(max_tokens: object, grammar: Grammar, vocabulary: Vocabulary, reserved: int = 0) -> float:
    """How many of a processor's `max_tokens` are left for an output's text."""
    matcher = Matcher(grammar, vocabulary)  # It raises if the vocabulary cannot spell the grammar.
    if max_tokens is None:
        return math.inf
    budget = check_number("max_tokens", max_tokens, int, 1)
    if (needed := len(matcher.completion()) + reserved) > budget:
        raise BudgetError(f"max_tokens is {budget}, but the shortest valid output takes {needed}")
    return budget - reserved


def allow_only(bitmask_row: NDArray[np.int32], tokens: Iterable[int]) -> None:
    words = bitmask_row.view(np.uint32)
    words[:] = 0
    for token in tokens:
        words[token // 32] |= 1 << token % 32
