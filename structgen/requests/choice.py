"""The probability of each of several fixed answers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from structgen._internal.arguments import shown
from structgen.chat.messages import checked_text
from structgen.errors import Option, OptionError
from structgen.requests.backend import Backend, settings_for, wait
from structgen.requests.request import AnyPrompt, Request, Score, ScoreRequest
from structgen.requests.result import Result
from structgen.requests.tracing import end_generation, generation_span
from structgen.sampling import samplers
from structgen.sampling.samplers import Logits


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The likeliest of some fixed answers, as `value`. Their `probabilities` keep the order given and add up to 1."""

    value: str
    probabilities: dict[str, float]

    @property
    def probability(self) -> float:
        """The probability of `value`."""
        return self.probabilities[self.value]


def choose(backend: Backend, prompt: AnyPrompt, answers: object, *, describe: bool, raw: bool) -> Choice:
    """An answer's weight is the probability of its tokens and then of the end of the turn.

    After a raw prompt no end is required, so the weight of each longer answer that starts with it is taken out instead.
    """
    texts, prefix = question(backend, prompt, answers, describe=describe, raw=raw)
    span = generation_span(backend, prefix)
    try:
        scored = wait(backend.score(ScoreRequest(prefix, texts, to_end=not prefix.settings.raw)))
        choice = _choice(texts, scored.scores, is_raw=prefix.settings.raw)
    except BaseException as error:
        span.end(error)
        raise
    end_generation(span, Result(value=choice, text=choice.value, finish_reason="stop", usage=scored.usage))
    return choice


def _choice(texts: list[str], scores: list[Score], *, is_raw: bool) -> Choice:
    weights = samplers.softmax(np.array([sum(score.logprobs) for score in scores], dtype=float))
    if is_raw:
        weights = _without_longer(weights, [score.tokens for score in scores])
    probabilities = dict(zip(texts, (weights / weights.sum()).tolist(), strict=True))
    return Choice(value=max(probabilities, key=probabilities.__getitem__), probabilities=probabilities)


def question(backend: Backend, prompt: AnyPrompt, answers: object, **options: bool) -> tuple[list[str], Request]:
    """The checked answers, and a request whose prompt lists them if the options say so."""
    texts, settings = _checked_answers(answers), settings_for(backend, options | {"think": False})
    listed = ["Answer with exactly one of these, and nothing else:", *texts] if settings.describe else []
    return texts, Request(prompt, settings, instructions="\n".join(listed))


def _checked_answers(answers: object) -> list[str]:
    if isinstance(answers, str) or not isinstance(answers, Collection) or len(answers) == 0:
        raise OptionError(Option("answers"), f" must be a list of one or more strings, not {shown(answers)}")
    seen: dict[str, None] = {}
    for index, answer in enumerate(answers):
        if not isinstance(answer, str) or not answer:
            raise OptionError(Option("answers"), f"[{index}] must be a string that is not empty, not {shown(answer)}")
        if answer in seen:
            raise OptionError(f"the answer {shown(answer)} is given twice", option="answers")
        seen[checked_text(answer, f"answers[{index}]")] = None
    return list(seen)


def _without_longer(weights: Logits, sequences: list[tuple[int, ...]]) -> Logits:
    """Takes each weight out of that of the longest sequence which it starts with."""
    own = weights.copy()
    prefixes: list[int] = []
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        while prefixes and sequences[index][: len(sequences[prefixes[-1]])] != sequences[prefixes[-1]]:
            prefixes.pop()
        if prefixes:
            own[prefixes[-1]] -= weights[index]
        prefixes.append(index)
    return own.clip(min=0)
