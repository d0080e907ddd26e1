"""The probability of each of several fixed answers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from structgen.errors import OptionError
from structgen.generation.cache import shared_length
from structgen.generation.job import Read, Work
from structgen.sampling import samplers
from structgen.sampling.samplers import Logits

# Each position's logits take up to a megabyte, so a long option is read in parts.
_POSITIONS_PER_READ = 32


@dataclass(frozen=True)
class Choice:
    """The likeliest option, and the probability of each. They keep the order given and add up to 1."""

    value: str
    probabilities: dict[str, float]

    @property
    def probability(self) -> float:
        return self.probabilities[self.value]


def checked_options(options: object) -> list[str]:
    if isinstance(options, str) or not isinstance(options, Collection) or not options:
        raise OptionError(f"choose takes a list of one or more strings, not {options!r}")
    seen: dict[str, None] = {}
    for option in options:
        if not isinstance(option, str) or not option:
            raise OptionError(f"each option must be a string that is not empty, not {option!r}")
        if option in seen:
            raise OptionError(f"the option {option!r} is given twice")
        seen[option] = None
    return list(seen)


def choose(texts: dict[str, list[int]], end_tokens: Collection[int]) -> Work[Choice]:
    """`texts` maps each option to the tokens of the prompt and that option.

    An option's weight is the probability of its tokens and then of any of `end_tokens`. With no end tokens, it is the
    probability of its tokens less that of the longer options which start with them.
    """
    sequences = list(texts.values())
    start = max(1, min(shared_length(sequences[0], tokens) for tokens in sequences))
    scores = np.zeros(len(texts))
    # In sorted order, each option finds as much as possible of itself in the cache.
    for index in sorted(range(len(texts)), key=sequences.__getitem__):
        scores[index] = yield from _score(sequences[index], start, list(end_tokens))
    weights = samplers.softmax(scores)
    if not end_tokens:
        _exclude_longer(weights, sequences)
    probabilities = dict(zip(texts, (weights / weights.sum()).tolist(), strict=True))
    return Choice(max(probabilities, key=probabilities.__getitem__), probabilities)


def _score(tokens: list[int], start: int, end_tokens: list[int]) -> Work[float]:
    targets = [[token] for token in tokens[start:]] + ([end_tokens] if end_tokens else [])
    score = 0.0
    for first in range(0, len(targets), _POSITIONS_PER_READ):
        part = targets[first : first + _POSITIONS_PER_READ]
        yield [read := Read(tokens[: start + first + len(part) - 1], outputs=len(part))]
        for logits, target in zip(read.logits, part, strict=True):
            score += float(np.logaddexp.reduce(samplers.log_softmax(logits)[target]))
    return score


def _exclude_longer(weights: Logits, sequences: list[list[int]]) -> None:
    longest_first = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    for rank, index in enumerate(longest_first):
        tokens = sequences[index]
        longer = [other for other in longest_first[:rank] if sequences[other][: len(tokens)] == tokens]
        weights[index] = max(0.0, weights[index] - weights[longer].sum())
