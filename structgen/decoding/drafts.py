"""Guesses how an output goes on, so that one call to the context can give the logits of several steps.

A guess never picks a token. The sampler does that from the model's logits, as ever, and if it picks what was guessed,
the logits that follow are already there. So the output's distribution cannot change.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable

from structgen.decoding.chances import Chances, Clue
from structgen.decoding.copying import Text, kind_of
from structgen.decoding.costs import Costs
from structgen.decoding.job import Guess
from structgen.masks import Matcher, Tokenizer

_MOST_GUESSES = 8
_HABIT_LENGTHS = (1, 4)
_MOST_HABITS = 8192
_HABIT_MEMORY = 32


class Drafts:
    """What one model's outputs have taught about guessing them. Only the engine's thread uses it.

    Every sampled token scores the guesses at it, whether they were tried or not, so learning wastes no call.
    """

    def __init__(self, tokenizer: Tokenizer, costs: Costs) -> None:
        self.tokenizer = tokenizer
        self.costs = costs
        self.chances = Chances()
        self._habits: OrderedDict[tuple[int, ...], Counter[int]] = OrderedDict()

    def habit(self, before: tuple[int, ...]) -> tuple[int, int] | None:
        """What the model has mostly chosen after these tokens, such as `null` after a key, and how surely, up to 5."""
        if not (counts := self._habits.get(before)):
            return None
        [(token, count)] = counts.most_common(1)
        return token, int(6 * count / (counts.total() + 1))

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
        self._text = Text(drafts.tokenizer)
        self._prompt_length = 0

    def guesses(self, tokens: list[int], matcher: Matcher, few: Callable[[], list[int] | None]) -> list[Guess]:
        """Those that are worth trying after `tokens`. `few` gives the candidates wherever `matcher` stands."""
        self._follow(tokens)
        drafts, chance, consumed = self._drafts, 1.0, 0
        guesses: list[Guess] = []
        try:
            while len(guesses) < _MOST_GUESSES and (chances := drafts.chances.of(self._clues(matcher))):
                token = max(chances, key=chances.__getitem__)
                if not drafts.costs.pays(chance := chance * chances[token], 1):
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
                guesses.append(Guess(run, few()))
                self._text.add(run)
        finally:
            matcher.rollback(consumed)
            self._text.cut(len(tokens))
        return guesses

    def learn(self, tokens: list[int], matcher: Matcher, sampled: int) -> None:
        """Takes note that `sampled` follows `tokens`, which `matcher` has read."""
        self._follow(tokens)
        self._drafts.chances.learn(self._clues(matcher), sampled)
        for length in _HABIT_LENGTHS:
            self._drafts.note(tuple(tokens[-length:]), sampled)

    def _follow(self, tokens: list[int]) -> None:
        self._text.follow(tokens)
        self._prompt_length = min(self._prompt_length or len(tokens), len(tokens))

    def _clues(self, matcher: Matcher) -> dict[int, list[Clue]]:
        """The allowed tokens that there is a reason to expect."""
        text, pieces = self._text, self._drafts.tokenizer.pieces
        clues: defaultdict[int, list[Clue]] = defaultdict(list)
        last, is_free = kind_of(pieces[text.tokens[-1]]), matcher.is_accepting()
        for length in _HABIT_LENGTHS:
            if habit := self._drafts.habit(tuple(text.tokens[-length:])):
                clues[habit[0]] += [("habit", length, habit[1], is_free), ("habit", length, last)]
        against: list[Clue] = []
        for source, start, end in ("prompt", 0, self._prompt_length), ("output", self._prompt_length, len(text.tokens)):
            if (copy := text.copy(start, end)) and pieces[copy.token] and matcher.allows(copy.token):
                clues[copy.token] += [(source, copy.length, is_free), (source, copy.kind), (source, last, copy.kind)]
                against.append(("close", source, copy.kind))
            else:
                against.append(("close", source, None))
        for token in matcher.completion()[:1]:
            clues[token] += [("close", pieces[token][:1]), ("close", pieces[token][:1], last), *against]
        return {token: own for token, own in clues.items() if pieces[token] and matcher.allows(token)}
