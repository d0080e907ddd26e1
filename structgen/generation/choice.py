"""The probability of each of several fixed answers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from structgen.arguments import shown
from structgen.chat.messages import checked_text
from structgen.errors import OptionError
from structgen.generation.cache import shared_length
from structgen.generation.job import Job, Read, Work
from structgen.generation.prompts import AnyPrompt, extended
from structgen.generation.requests import Requests
from structgen.sampling import samplers
from structgen.sampling.samplers import Logits

# Each position's logits take up to a megabyte, so a long answer is read in parts.
_POSITIONS_PER_READ = 32


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The likeliest of some fixed answers, as `value`. Their `probabilities` keep the order given and add up to 1."""

    value: str
    probabilities: dict[str, float]

    @property
    def probability(self) -> float:
        """The probability of `value`."""
        return self.probabilities[self.value]


def choice_job(requests: Requests, prompt: AnyPrompt, answers: object, *, describe: bool, raw: bool) -> Job[Choice]:
    texts, prompter = _checked_answers(answers), requests.prompter
    settings = requests.settings({"describe": describe, "raw": raw, "think": False})
    listed = ["Answer with exactly one of these, and nothing else:", *texts] if settings.describe else []
    parts = prompter.render(prompt, settings, "\n".join(listed))
    prompter.encode(parts)  # Refuses an empty prompt, after which no first token has a probability.
    sequences = {text: prompter.encode(extended(parts, [text])) for text in texts}
    return Job(_choose(sequences, [] if settings.raw else list(requests.tokenizer.end_tokens)))


def _checked_answers(answers: object) -> list[str]:
    if isinstance(answers, str) or not isinstance(answers, Collection) or len(answers) == 0:
        raise OptionError(f"answers must be a list of one or more strings, not {shown(answers)}")
    seen: dict[str, None] = {}
    for index, answer in enumerate(answers):
        if not isinstance(answer, str) or not answer:
            raise OptionError(f"answers[{index}] must be a string that is not empty, not {shown(answer)}")
        if answer in seen:
            raise OptionError(f"the answer {shown(answer)} is given twice")
        seen[checked_text(answer, f"answers[{index}]")] = None
    return list(seen)


def _choose(texts: dict[str, list[int]], end_tokens: list[int]) -> Work[Choice]:
    """`texts` maps each answer to the tokens of the prompt and that answer.

    An answer's weight is the probability of its tokens and then of any of `end_tokens`. With no end tokens, it is the
    probability of its tokens less that of the longer answers which start with them.
    """
    sequences = list(texts.values())
    start = max(1, min(shared_length(sequences[0], tokens) for tokens in sequences))
    scores = np.zeros(len(texts))
    # In sorted order, each answer finds as much as possible of itself in the cache.
    order = sorted(range(len(texts)), key=sequences.__getitem__)
    for index in order:
        scores[index] = yield from _score(sequences[index], start, end_tokens)
    weights = samplers.softmax(scores)
    if not end_tokens:
        weights = _without_longer(weights, sequences, order)
    probabilities = dict(zip(texts, (weights / weights.sum()).tolist(), strict=True))
    return Choice(value=max(probabilities, key=probabilities.__getitem__), probabilities=probabilities)


def _score(tokens: list[int], start: int, end_tokens: list[int]) -> Work[float]:
    targets = [[token] for token in tokens[start:]] + ([end_tokens] if end_tokens else [])
    score = 0.0
    for first in range(0, len(targets), _POSITIONS_PER_READ):
        part = targets[first : first + _POSITIONS_PER_READ]
        yield [read := Read(tokens[: start + first + len(part) - 1], outputs=len(part))]
        for logits, target in zip(read.logits, part, strict=True):
            score += float(np.logaddexp.reduce(samplers.log_softmax(logits)[target]))
    return score


def _without_longer(weights: Logits, sequences: list[list[int]], order: list[int]) -> Logits:
    """Takes each weight out of that of the longest sequence which it starts with. `order` sorts the sequences."""
    own = weights.copy()
    prefixes: list[int] = []
    for index in order:
        while prefixes and sequences[index][: len(sequences[prefixes[-1]])] != sequences[prefixes[-1]]:
            prefixes.pop()
        if prefixes:
            own[prefixes[-1]] -= weights[index]
        prefixes.append(index)
    return own.clip(min=0)
