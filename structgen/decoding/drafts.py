"""Guesses how an output goes on, so that one call to the context can give the logits of several steps.

A guess never picks a token. The sampler does that from the model's logits, as ever, and if it picks what was guessed,
the logits that follow are already there. So the output's distribution cannot change.
"""

from __future__ import annotations

import bisect
from collections import Counter, OrderedDict
from collections.abc import Iterator
from typing import TypeAlias

from structgen.decoding.costs import Costs
from structgen.masks import Matcher, Tokenizer

# The grounds for a guess, such as ("copy", 3) for a match of three tokens. Each has its own record of success.
Kind: TypeAlias = tuple[object, ...]

_LONGEST_MATCH = 6
_MOST_GUESSES = 8
_HABIT_TOKENS = 3
_MOST_HABITS = 4096
_HABIT_MEMORY = 32
_FADING = 0.98


class Drafts:
    """What one model's outputs have taught about guessing them. Only the engine's thread uses it.

    Every sampled token scores the guesses at it, whether they were tried or not, so learning wastes no call.
    """

    def __init__(self, tokenizer: Tokenizer, costs: Costs) -> None:
        self.tokenizer = tokenizer
        self.costs = costs
        self._records: dict[Kind, tuple[float, float]] = {}
        self._habits: OrderedDict[tuple[int, ...], Counter[int]] = OrderedDict()

    def chance(self, kind: Kind) -> float:
        right, made = self._records.get(kind, (0, 0))
        return (right + 0.5) / (made + 2)

    def score(self, kind: Kind, is_right: bool) -> None:
        right, made = self._records.get(kind, (0, 0))
        self._records[kind] = right * _FADING + is_right, made * _FADING + 1

    def habit(self, before: tuple[int, ...]) -> tuple[int, Kind] | None:
        """What the model has mostly chosen after these tokens, such as `null` after a certain key."""
        if not (counts := self._habits.get(before)):
            return None
        [(token, count)] = counts.most_common(1)
        return token, ("habit", int(6 * count / (counts.total() + 1)))

    def note(self, before: tuple[int, ...], token: int) -> None:
        counts = self._habits.pop(before, None) or Counter()
        if counts.total() >= _HABIT_MEMORY:
            counts = Counter({other: count // 2 for other, count in counts.items() if count > 1})
        counts[token] += 1
        self._habits[before] = counts
        if len(self._habits) > _MOST_HABITS:
            self._habits.popitem(last=False)


class Drafter:
    """Guesses for one sequence: from its own text, from the model's habits, and from the grammar's way to an end."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._tokens: list[int] = []
        self._ends = [0]
        # A copied value is cut into other tokens than its source, and may change case, so matches are found in this.
        self._text = bytearray()

    def guesses(self, tokens: list[int], matcher: Matcher) -> list[list[int]]:
        """The runs that are worth trying after `tokens`: each is one guessed token and those that it forces."""
        self._follow(tokens)
        drafts, chance, consumed = self._drafts, 1.0, 0
        runs: list[list[int]] = []
        try:
            while len(runs) < _MOST_GUESSES and (candidates := list(self._candidates(matcher))):
                token, kind = max(candidates, key=lambda candidate: drafts.chance(candidate[1]))
                if not drafts.costs.pays(chance := chance * drafts.chance(kind), 1):
                    break
                run: list[int] = []
                more = [token]
                while more:
                    for token in more:
                        matcher.consume(token)
                        consumed += 1
                    run, more = run + more, matcher.forced_tokens()
                # A constrained output that could end here most likely does, and then needs no more logits.
                if not drafts.costs.pays(chance, len(run)) or (len(run) > 1 and matcher.is_accepting()):
                    break
                runs.append(run)
                self._add(run)
        finally:
            matcher.rollback(consumed)
            self._cut(len(tokens))
        return runs

    def learn(self, tokens: list[int], matcher: Matcher, sampled: int) -> None:
        """Takes note that `sampled` follows `tokens`, which `matcher` has read."""
        self._follow(tokens)
        for token, kind in list(self._candidates(matcher)):
            self._drafts.score(kind, token == sampled)
        self._drafts.note(tuple(tokens[-_HABIT_TOKENS:]), sampled)

    def _candidates(self, matcher: Matcher) -> Iterator[tuple[int, Kind]]:
        pieces = self._drafts.tokenizer.pieces
        habit = self._drafts.habit(tuple(self._tokens[-_HABIT_TOKENS:]))
        if habit and pieces[habit[0]] and matcher.allows(habit[0]):
            yield habit
        copy, length = self._copy()
        can_copy = copy is not None and bool(pieces[copy]) and matcher.allows(copy)
        if copy is not None and can_copy:
            yield copy, ("copy", length, matcher.is_accepting(), pieces[copy][-1:].isalnum())
        for token in matcher.completion()[:1]:
            yield token, ("close", min(length, 2), can_copy, pieces[token][:1])

    def _copy(self) -> tuple[int | None, int]:
        """The token that followed the longest earlier match of the last few, and how many of them matched."""
        text, ends, after, matched = self._text, self._ends, 0, 0
        for length in range(1, min(_LONGEST_MATCH, len(self._tokens)) + 1):
            tail = text[ends[-1 - length] :]
            if (start := text.rfind(tail, 0, after or len(text) - 1)) < 0:
                break
            after, matched = start + len(tail), length
        if not matched:
            return None, 0
        index = bisect.bisect(ends, after) - 1
        if ends[index] == after:
            return self._tokens[index], matched
        tokenizer = self._drafts.tokenizer
        rest = tokenizer.encode_continuation(tokenizer.pieces[self._tokens[index]][after - ends[index] :])
        return next(iter(rest), None), matched

    def _follow(self, tokens: list[int]) -> None:
        if tokens[: len(self._tokens)] != self._tokens:
            self._cut(0)
        self._add(tokens[len(self._tokens) :])

    def _add(self, tokens: list[int]) -> None:
        pieces = self._drafts.tokenizer.pieces
        for token in tokens:
            self._text += pieces[token].lower() or b"\0"
            self._ends.append(len(self._text))
        self._tokens += tokens

    def _cut(self, length: int) -> None:
        del self._tokens[length:], self._ends[length + 1 :], self._text[self._ends[length] :]
