"""The sequences of another program's loop, each known only by its tokens.

Such a loop reorders beams, takes back drafts and starts new requests, and signals none of it.
"""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen._internal.arguments import check_number
from structgen.constraints.grammar import Grammar
from structgen.errors import BudgetError
from structgen.masks import Matcher, Vocabulary


class Row:
    """One output, which begins at position `start` of its sequence. It is to be closed within `budget` tokens.

    `tokens` holds the output so far, with any end tokens. If the sequence has left the grammar, `earlier` is the row
    that it followed until then.
    """

    __slots__ = ("_closed_at", "_closings", "budget", "earlier", "matcher", "start", "tokens")

    def __init__(self, matcher: Matcher, budget: float = math.inf, start: int = 0, earlier: Row | None = None) -> None:
        self.matcher, self.budget, self.start, self.earlier = matcher, budget, start, earlier
        self.tokens: list[int] = []
        # A way to a valid end from each position. One that is found afresh may be longer than the rest of the last.
        self._closings = [matcher.completion()] if budget < math.inf else []
        self._closed_at: float = math.inf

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
        self.tokens.append(token)
        if self._closings:
            rest = self.closing[1:] if self.closing[:1] == [token] else None
            found = self.matcher.completion() if rest is None or not self.is_closing else rest
            self._closings.append(found if rest is None else min(rest, found, key=len))

    def cut(self, count: int) -> Row:
        """A copy with only the first `count` tokens."""
        twin = copy.copy(self)
        twin.matcher, twin.tokens, twin._closings = (
            self.matcher.fork(),
            self.tokens[:count],
            self._closings[: count + 1],
        )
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
        needed = 1 + len(self.matcher.completion())
        self.matcher.rollback(1)
        return len(self.tokens) + needed <= self.budget


class Rows:
    """Follows a batch from call to call. A batch goes on with the last if each sequence adds one token to a start of
    one of the last call's, at or after the end of its prompt. Any other batch holds new prompts.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, budget: float = math.inf) -> None:
        self._blank = Row(Matcher(grammar, vocabulary), budget)
        self._ends = vocabulary.end_tokens
        self._last: list[tuple[bytes, Row]] = []

    def follow(self, sequences: NDArray[Any]) -> list[Row]:
        """The row of each of `sequences`, which are of one length and include their prompts."""
        # Bytes are faster than NumPy here, whose code the model has pushed out of the CPU's caches since the last call.
        data, size, length = sequences.tobytes(), sequences.itemsize, sequences.shape[1]
        last, self._last = self._last, []  # After a fault or Ctrl-C, the rows are not to be trusted.
        keys = [data[index * length * size : (index + 1) * length * size] for index in range(len(sequences))]
        starts = [key[:-size] for key in keys]
        is_in_place = starts == [key for key, _ in last]
        parents = [row for _, row in last] if is_in_place else _parents(starts, length - 1, last)
        if parents is None or not length:
            rows = [self._new(length) for _ in keys]
        else:
            rows = [
                self._after(row, int.from_bytes(key[-size:], sys.byteorder))
                for row, key in zip(parents, keys, strict=True)
            ]
        self._last = list(zip(keys, rows, strict=True))
        return rows

    def _after(self, row: Row, token: int) -> Row:
        if row.matcher.allows(token):
            row.consume(token)
        elif row.tokens and row.tokens[-1] in self._ends:
            row.consume(row.tokens[-1])  # Padding.
        else:
            # This ends a longer prompt, or else it is a lost beam or a bad draft, and then no mask matters.
            return self._new(row.start + len(row.tokens) + 1, row)
        return row

    def _new(self, start: int, earlier: Row | None = None) -> Row:
        row = self._blank.cut(0)
        row.start, row.earlier = start, earlier
        return row


def _parents(starts: list[bytes], length: int, last: list[tuple[bytes, Row]]) -> list[Row] | None:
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
    if max_tokens is None:
        return math.inf
    budget = check_number("max_tokens", max_tokens, int, 1)
    if (needed := len(Matcher(grammar, vocabulary).completion()) + reserved) > budget:
        raise BudgetError(f"max_tokens is {budget}, but the shortest valid output takes {needed}")
    return budget - reserved


def allow_only(bitmask_row: NDArray[np.int32], tokens: Iterable[int]) -> None:
    words = bitmask_row.view(np.uint32)
    words[:] = 0
    for token in tokens:
        words[token // 32] |= 1 << token % 32
