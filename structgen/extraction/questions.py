"""Asks for one verbatim field as if it came first in the record, and measures how much the model meant its answer."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from structgen.constraints.grammar import from_node
from structgen.constraints.ir import Alternation, Literal, Node, sequence
from structgen.constraints.schema.verbatim import VerbatimField
from structgen.extraction.values import Leaf
from structgen.masks import Matcher, Tokenizer, allowed_tokens
from structgen.requests import Request, Result, ScoreRequest, Scores, Steps

# A small model's choice between a string and null swings with the text's length and the prompt's wording, far more than
# its choice of words does. So that token's log-probability counts only this much.
_FIRST_WEIGHT = 0.5
_UNLIKELY = 0.15  # A model that was less likely than this to begin its span has found no value.
_QUOTE = b' "'
_AFTER_VALUE = Alternation((Literal(","), Literal("}")))


def ask(
    base: Request, tokenizer: Tokenizer, field: VerbatimField, strings: Node, replies: list[Scores | Result[Any]]
) -> Steps[Leaf]:
    """The one of `strings` that the model gives for `field`, or null. `base` has the prompt and the settings.

    Only the beginning decides on null, so that a long span is no more likely to be given up than a short one. Each
    of the backend's replies is added to `replies`.
    """
    key = f"{{{json.dumps(field.key, ensure_ascii=False)}:"
    head = tokenizer.encode_continuation(key.encode())
    grammar = from_node(sequence((Literal(f"{key} "), strings, _AFTER_VALUE)))
    assert base.vocabulary
    beginnings = list(_beginnings(Matcher(grammar, base.vocabulary), head, tokenizer.encode_continuation(_QUOTE)))
    begun: Scores = yield ScoreRequest(replace(base, prefill=head), beginnings)
    replies.append(begun)
    best = max(begun.scores, key=lambda score: _probability(score.logprobs))
    if field.may_lack and (chance := _probability(best.logprobs)) < _UNLIKELY:
        return Leaf("null", 1 - chance if begun.finish_reason == "stop" else 0.0)

    # A sampler or a processor must have its say from the first token on. Otherwise that need not be read again.
    tokens, logprobs = best if base.settings.is_greedy and begun.finish_reason == "stop" else ((), [])
    most = base.settings.max_tokens
    settings = replace(base.settings, max_tokens=most and most + len(head), raw_logprobs=True)
    result: Result[str] = yield replace(base, grammar=grammar, settings=settings, prefill=[*head, *tokens])
    replies.append(result)
    entries = result.logprobs or ()
    logprobs = [*logprobs, *(entry.logprob for entry in entries)]
    if field.may_lack and entries and not tokens:
        length = 1 + sum(end <= len(_QUOTE) for end in accumulate(len(entry.piece) for entry in entries))
        if (chance := _probability(logprobs[:length])) < _UNLIKELY:
            return Leaf("null", 1 - chance)
    return Leaf(result.text[len(key) + 1 : -1], _probability(logprobs) if result.finish_reason == "stop" else 0.0)


def _beginnings(matcher: Matcher, head: list[int], quote: list[int]) -> Iterator[list[int]]:
    """Each way to write the opening `quote` after `head`, and one token of a span. A token may hold some of both."""
    pieces, row, left = matcher.vocabulary.pieces, matcher.vocabulary.new_bitmask(), len(_QUOTE)
    for token in head:
        matcher.consume(token)
    for index in range(len(quote) + 1):
        matcher.fill_bitmask(row)
        yield from ([*quote[:index], token] for token in allowed_tokens(row).tolist() if len(pieces[token]) > left)
        for token in quote[index : index + 1]:
            matcher.consume(token)
            left -= len(pieces[token])


def _probability(logprobs: list[float]) -> float:
    return math.exp(_FIRST_WEIGHT * logprobs[0] + sum(logprobs[1:]))
