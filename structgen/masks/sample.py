"""Random texts that a grammar matches, chosen to be easy to read. No model is needed.

A matcher walks a small vocabulary of single bytes and English words. Tokens that lead to the same mask are one *move*,
so "more of this string" is one choice beside "close it", not ninety. A move is played with its plainest token.
"""

from __future__ import annotations

import functools
import math
import random
import string
import sys
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice

from structgen._internal.arguments import check_number, check_type
from structgen.constraints.grammar import Grammar, for_writing, program_of
from structgen.errors import GrammarError, InvalidOutputError
from structgen.masks.bitmask import allowed_tokens
from structgen.masks.matcher import Matcher
from structgen.masks.vocabulary import Vocabulary

# After this many choices, or tokens, a text is closed in the shortest way.
_MAX_CHOICES = 400
_MAX_TOKENS = 4000
# How many texts in a row may fail the checks that masks cannot make.
_MAX_FAILURES = 200
# After this many tokens with the same mask, the way to an end is measured. It may be long, so that is done ever less.
_CHECKPOINTS = (3, 6, 12, 24, 48, 96, 192)
# A mask with more tokens than this is in free text.
_MANY = 60

_WORDS = """
    amber apple birch cedar cloud coral delta elm fern fox garden harbor ivy jade kite lake maple meadow moon oak
    otter pearl pine quartz river sage sky stone sun tiger valley willow
"""
_END = 256
_PIECES = [
    *(bytes([byte]) for byte in range(_END)),
    b"",
    *(spelling.encode() for word in _WORDS.split() for spelling in (word, word.title(), f" {word}")),
]


class _Kind(Enum):
    """What a token looks like, plainest first."""

    END = auto()
    WORD = auto()
    CAPITALISED = auto()
    ALPHANUMERIC = auto()
    NEXT_WORD = auto()
    PUNCTUATION = auto()
    SPACE = auto()
    TAB = auto()
    ODD = auto()


def _kind(piece: bytes) -> _Kind:
    if len(piece) > 1:
        return _Kind.NEXT_WORD if piece[:1] == b" " else _Kind.WORD if piece.islower() else _Kind.CAPITALISED
    if piece.isalnum():
        return _Kind.ALPHANUMERIC
    others = {b"": _Kind.END, b" ": _Kind.SPACE, b"\n": _Kind.SPACE, b"\t": _Kind.TAB}
    return others.get(piece, _Kind.PUNCTUATION if piece in string.punctuation.encode() else _Kind.ODD)


_KINDS = [_kind(piece) for piece in _PIECES]
_WORD_KINDS = (_Kind.WORD, _Kind.CAPITALISED, _Kind.NEXT_WORD)


def sample(grammar: Grammar, *, count: int = 5, seed: int | None = None) -> list[str]:
    """A list of `count` random texts that `grammar` allows, to see what it means without a model.

    They favour short texts and plain words, and are not a uniform draw. Each passes `grammar.parse`, and a `seed`
    always gives the same ones.

    >>> texts = sample(Grammar.from_type(list[int]), count=3, seed=0)
    """
    check_type("grammar", grammar, Grammar)
    count = check_number("count", count, int, 0, sys.maxsize)
    seed = None if seed is None else check_number("seed", seed, int, 0)
    return list(islice(samples(grammar, seed=seed), count))


def samples(grammar: Grammar, *, seed: int | None = None) -> Iterator[str]:
    """The texts of `sample`, one at a time and without end."""
    if program_of(grammar).names_tokens:
        raise GrammarError("This grammar names tokens, which mean something only in one model's vocabulary.")
    reading, grammar, rng = program_of(grammar), for_writing(grammar), random.Random(seed)
    failures = 0
    while True:
        text = _Walk(grammar, rng).text()
        try:
            grammar.parse(text)
            # Whatever writes may repeat an item of a Python set.
            if reading.has_distinct and not reading.matches(text):
                raise InvalidOutputError("an item of a set repeats", text)
        except InvalidOutputError as error:
            if (failures := failures + 1) == _MAX_FAILURES:
                raise GrammarError(f"{failures} random texts in a row failed validation. The last: {error}") from error
        else:
            failures = 0
            yield text


def _spelled(tokens: list[int]) -> bytes:
    return b"".join([_PIECES[token] for token in tokens])


@functools.cache
def _vocabulary() -> Vocabulary:
    return Vocabulary(_PIECES, [_END])


class _Walk:
    def __init__(self, grammar: Grammar, rng: random.Random) -> None:
        self.matcher = Matcher(grammar, _vocabulary())
        self.row = _vocabulary().new_bitmask()
        self.rng = rng
        self.is_json = grammar.schema is not None
        self.tokens: list[int] = []
        self.choices = 0
        self.last_allowed: list[int] = []
        self.repeats = 0
        self.distance = math.inf

    def text(self) -> str:
        while self.choices < _MAX_CHOICES and len(self.tokens) < _MAX_TOKENS:
            allowed = self._allowed()
            if self._is_stalled(allowed):
                self._head_for_the_end(allowed)
                if self.matcher.is_accepting():
                    break
                continue
            moves = self._moves(allowed)
            self.choices += len(moves) > 1
            [move] = self.rng.choices(moves, [self._weight(move, allowed) for move in moves])
            # A word is not used again while others are left, which helps `uniqueItems` over free strings to hold.
            fresh = [token for token in move if token < _END or token not in self.tokens]
            if (token := self.rng.choice(fresh or move)) == _END:
                break
            self._consume(token)
        return _spelled([*self.tokens, *self.matcher.completion()]).decode()

    def _allowed(self) -> list[int]:
        self.matcher.fill_bitmask(self.row)
        allowed: list[int] = allowed_tokens(self.row).tolist()
        return allowed

    def _consume(self, token: int) -> None:
        self.matcher.consume(token)
        self.tokens.append(token)

    def _is_stalled(self, allowed: list[int]) -> bool:
        """Whether the last tokens neither changed the mask nor came nearer to an end.

        A search or a lookahead waits for a character that leaves the mask as it is, so no move would ever play it.
        """
        if allowed != self.last_allowed:
            self.last_allowed, self.repeats, self.distance = allowed, 0, math.inf
            return False
        self.repeats += 1
        if self.repeats not in _CHECKPOINTS:
            return False
        before, self.distance = self.distance, len(_spelled(self.matcher.completion()))
        return self.distance >= before

    def _head_for_the_end(self, allowed: list[int]) -> None:
        for token in self.matcher.completion()[:_MAX_TOKENS]:
            self._consume(token)
            if self._allowed() != allowed:
                break

    @property
    def _after_word(self) -> bool:
        return bool(self.tokens) and _KINDS[self.tokens[-1]] in _WORD_KINDS

    def _moves(self, allowed: list[int]) -> list[list[int]]:
        """For each different thing that can happen next, the plainest tokens that make it happen."""
        groups: dict[object, list[int]] = defaultdict(list)
        for token in allowed:
            kind = _KINDS[token]
            groups[kind if kind in (_Kind.END, _Kind.ODD) else self._outcome(token)].append(token)

        def rank(token: int) -> int:
            return 0 if self._after_word and _KINDS[token] is _Kind.NEXT_WORD else _KINDS[token].value

        plainest = [(group, min(map(rank, group))) for group in groups.values()]
        return [[token for token in group if rank(token) == best] for group, best in plainest]

    def _outcome(self, token: int) -> bytes:
        """Which bytes may follow `token`, and whether the text may end there."""
        self.matcher.consume(token)
        self.matcher.fill_bitmask(self.row)
        outcome = self.row[: _END // 32].tobytes() + bytes([self.matcher.is_accepting()])
        self.matcher.rollback(1)
        return outcome

    def _weight(self, move: list[int], allowed: list[int]) -> float:
        piece = _PIECES[move[0]]
        last = _PIECES[self.tokens[-1]][-1:] if self.tokens else b""
        # Closing grows likelier as the text grows, so that recursion dies out before the limit cuts it off.
        urgency = 0.6 + (self.choices / 40) ** 2
        match _KINDS[move[0]]:
            case _Kind.END:
                return urgency if last else 0.02
            case _Kind.NEXT_WORD:
                return 0.8 if self._after_word else 0.001
            case _Kind.WORD | _Kind.CAPITALISED | _Kind.ALPHANUMERIC if self._after_word:
                return 0.01
            case _Kind.WORD | _Kind.CAPITALISED:
                return 6
            case _Kind.ALPHANUMERIC if last.isdigit():
                return 0.02 if {_PIECES[token] for token in move} <= {b"e", b"E"} else 0.7
            case _Kind.ALPHANUMERIC:
                return float(len(move) ** 0.5)
            case _Kind.PUNCTUATION if piece in b")]}":
                return urgency / 4 if last and last in b"([{" else urgency
            case _Kind.PUNCTUATION if piece == b"\\":
                return 0.0001 if self.is_json or len(allowed) > _MANY else 0.3
            case _Kind.PUNCTUATION if piece == last and len(allowed) > _MANY:
                return 0.1
            case _Kind.PUNCTUATION:
                return 0.4 if piece in b"-+" else 1
            case _Kind.SPACE | _Kind.TAB:
                return 0.1 if last.isspace() else 1
        # Other scripts are played where the grammar asks for them, not where it takes any letter or any digit.
        return 0.0001 if len(allowed) > _MANY or ord("0") in allowed or max(move) < 128 else 1
