"""Walks through a passage and lists its values. Each takes its own stretch of the text, so the walk cannot loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from structgen.extraction.forms import Field
from structgen.extraction.questions.asking_back import in_prose
from structgen.extraction.questions.inquiry import Inquiry, Proposal, quoted
from structgen.extraction.questions.scalars import options
from structgen.extraction.values import Span, overlap
from structgen.extraction.words import FUNCTION_WORDS, name_words
from structgen.requests import Probe, Steps
from structgen.requests.answers import Asker, Path
from structgen.sampling.samplers import Logits, log_softmax

_NEARLY_BEST = 2.0  # Of the options this close to the best, the first in the text comes next.
_REMEMBERED = 8  # items that the model is shown before the next
_GO_ON_WEIGHT = 0.5
_MENTION_BONUS = 1.0
_PROSE_WEIGHT = 0.7
_UNSCORED = 3.5
_SURE = 2.0


def walk(
    inquiry: Inquiry,
    field: Field,
    head: str,
    stretches: list[Span],
    item: tuple[str, str] = ("", ""),
    earlier: Sequence[str] = (),
) -> Steps[list[Proposal]]:
    """The values of one list, in the order of the text. `head` leads up to it, and `item` surrounds each value.

    `earlier` has the items from other passages, as JSON.
    """
    found: list[Proposal] = []
    free = [(start, end) for start, end in stretches if start < end]
    while free:
        shown = [*earlier, *(f"{item[0]}{quoted(it.words)}{item[1]}" for it in found)][-_REMEMBERED:]
        go_on = yield from goes_on(inquiry.asker, head, shown, f'{item[0]}"')
        if go_on < -_SURE / _GO_ON_WEIGHT:
            inquiry.pass_over(field.key, [Proposal("", go_on)])
            break
        before = f"{head}[{', '.join([*shown, item[0]])}"
        ranked = yield from options(inquiry, replace(field, is_nullable=True), before, free)
        ranked = [replace(it, odds=it.odds + _GO_ON_WEIGHT * go_on + inquiry.prior) for it in ranked]
        if not (choice := _next([it for it in ranked if it.odds > 0])):
            inquiry.pass_over(field.key, ranked)
            break
        found.append(choice)
        places = inquiry.passage.places(choice.words) if field.is_string and not item[0] else ()
        free = _without(free, [inquiry.folded(choice), *places])
    return sorted(found, key=lambda option: option.span or ())


def goes_on(asker: Asker, head: str, items: Sequence[str], opener: str = '"') -> Steps[float]:
    """The log-odds that the list after `head` has more than `items`, which are JSON. An item begins with `opener`."""
    text = f"{head}[{', '.join(items)}"
    more, done = (asker.encode(text + ending) for ending in ((", ", "]}") if items else (opener, "]")))
    shared = next(index for index, pair in enumerate(zip([*more, -1], [*done, -2], strict=False)) if len({*pair}) > 1)
    if shared in (len(more), len(done)):
        return 0.0
    pieces = asker.tokenizer.pieces
    # The list may be closed by a token that goes on with a comma or a brace.
    stem = pieces[done[shared]].partition(b"]")[0] + b"]"
    closers = {done[shared], *filter(None, (asker.tokenizer.ids.get(stem + rest) for rest in (b"", b",", b"}")))}
    [[row]] = yield from asker.probe([Probe(more[:shared])], [more[shared], *closers])
    return min(float(row[0] - np.logaddexp.reduce(row[1:])), _SURE) if row[0] > -math.inf else -math.inf


def mentions(inquiry: Inquiry, fields: Sequence[Field], stretch: Span) -> Steps[list[list[Proposal]]]:
    """The strings of several lists, for each of `fields`. Each is found first, and then given to the field it fits."""
    request = replace(inquiry.asker.request, prompt=inquiry.names_prompt(inquiry.passage.source))
    names = yield from _names(replace(inquiry, asker=replace(inquiry.asker, request=request)), fields, stretch)
    fits = yield from in_prose(inquiry, [option.words for option, _ in names], [field.key for field in fields], "a")
    found: list[list[Proposal]] = [[] for _ in fields]
    for index, (option, scores) in enumerate(names):
        shares = log_softmax(scores + (0 if fits is None else _PROSE_WEIGHT * fits[index]))
        for field, share in zip(fields, shares.tolist(), strict=True):
            inquiry.pass_over(field.key, [replace(option, weight=math.exp(share))])
        if option.odds > 0:
            found[int(shares.argmax())].append(replace(option, weight=math.exp(shares.max())))
    return found


def _names(inquiry: Inquiry, fields: Sequence[Field], stretch: Span) -> Steps[list[tuple[Proposal, Logits]]]:
    """The model pairs each name with a key, in the order of the text. Each comes with the score of every key."""
    anything = replace(fields[0], key="", description="", is_nullable=True)
    keys = [Path(field.key, key=index) for index, field in enumerate(fields)]
    dull = {*FUNCTION_WORDS, *(word for field in fields for word in name_words(field.key))}
    found: dict[str, tuple[Proposal, Logits]] = {}
    shown: list[str] = []
    at = stretch[0]
    while at < stretch[1]:
        head = "{" + "".join(shown)
        ranked = yield from options(inquiry, anything, head, [(at, stretch[1])], lambda _: _MENTION_BONUS)
        telling = [it for it in ranked if any(not (word in dull or word.isdigit()) for word in name_words(it.words))]
        if not (choice := _next([it for it in telling if it.odds > -_NEARLY_BEST])):
            break
        at = inquiry.folded(choice)[1]
        if choice.words not in found:
            if not (kinds := (yield from inquiry.asker.answers(f'{head}{quoted(choice.words)}: "', keys, margin=2.0))):
                break
            scores = np.full(len(fields), kinds[0].logprob - _UNSCORED)
            scores[[kind.path.key for kind in kinds]] = [kind.logprob for kind in kinds]
            found[choice.words] = choice, scores
            shown.append(f"{quoted(choice.words)}: {quoted(kinds[0].text)}, ")
            shown = shown if len(shown) < 3 * _REMEMBERED else shown[-_REMEMBERED:]
    return list(found.values())


def _next(ranked: list[Proposal]) -> Proposal | None:
    """The best of those that overlap the first good one."""
    good = [option for option in ranked if option.span and option.odds > ranked[0].odds - _NEARLY_BEST]
    first = min((option.span for option in good if option.span), default=None)
    return next((option for option in good if first and option.span and overlap(option.span, first)), None)


def _without(stretches: list[Span], taken: Sequence[Span]) -> list[Span]:
    for low, high in taken:
        parts = (part for start, end in stretches for part in ((start, min(end, low)), (max(start, high), end)))
        stretches = [(start, end) for start, end in parts if start < end]
    return stretches
