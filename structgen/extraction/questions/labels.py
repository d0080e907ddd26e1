"""Chooses among the labels of an enum, or between true and false, by scoring each label as a whole."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structgen.extraction.forms import Field, Items, Label
from structgen.extraction.outline import MANY_LABELS
from structgen.extraction.questions.inquiry import Inquiry, Proposal, member
from structgen.extraction.questions.lists import goes_on
from structgen.extraction.words import name_words
from structgen.requests import Probe, Steps
from structgen.requests.answers import Asker, Path
from structgen.sampling.samplers import Logits, log_softmax

_BIAS_WEIGHT = 0.5
_LIKENESS_WEIGHT = 12.0
_SCORE_WEIGHT = 0.15
_BESIDE_SCORES = 0.3
_SHORTLIST = 4
_UNLIKELY = -6.0
_LEAST_SHARE = math.log(0.1)
_LONGEST_TEXT = 1200  # characters
_SURE = 10.0  # Odds are against there being no value, and a label that may not be null always has one.


@dataclass(frozen=True)
class Scale:
    """What the model makes of a field's labels without any text. It is measured once, and serves every text.

    `bias` has each label's log-probability. If they are words, `profiles` has a row for each: how much more than
    the others it brings each of the `watched` tokens to mind. `centre` is their mean. If the label `is_topic`, it is
    all that is asked of a text, and the prompt has nothing to add to its likeness.
    """

    bias: Logits
    watched: Sequence[int] = ()
    profiles: Logits | None = None
    centre: Logits | None = None
    is_topic: bool = False


def measure_all(asker: Asker, record: Field, head: str = "") -> Steps[dict[Field, Scale]]:
    """The scale of each label within `record`. `asker` has the prompt without a text."""
    scales = {}
    for keys, field in record.members():
        if isinstance(field.form, Label):
            scales[field] = yield from _measure(asker, field, head + member(keys))
        elif isinstance(field.form, Items):
            scales |= yield from measure_all(asker, field.form.item, f"{head}{member(keys)}[")
    return scales


def _measure(asker: Asker, field: Field, head: str) -> Steps[Scale]:
    labels = _labels(field)
    is_many = len(labels) > MANY_LABELS
    bias = (
        np.zeros(len(labels))
        if is_many or len(labels) == 1
        else (yield from _whole_scores(asker, head, [text for text, _ in labels]))
    )
    if len(labels) == 1 or not any(text.startswith('"') for text, _ in labels):
        return Scale(bias)
    names = [_spoken(text) for text, _ in labels]
    meanings = [" ".join(filter(None, [name, meaning])) for name, (_, meaning) in zip(names, labels, strict=True)]
    words = {word for meaning in meanings for word in name_words(meaning)}
    watched = sorted({asker.encode(f" {word}")[0] for word in words} | set(asker.encode(" other")))
    raw = asker.raw("Text:")
    rows = yield from raw.probe([Probe(raw.encode(_keywords(meaning))) for meaning in meanings], watched)
    table = np.concatenate(rows)
    table -= table.mean(axis=1, keepdims=True)
    centre = table.mean(axis=0)
    return Scale(bias, watched, _unit(table - centre), centre)


def choose(asker: Asker, field: Field, head: str, text: str, scale: Scale) -> Steps[list[Proposal]]:
    """Every label, with the likeliest first. `head` leads up to the value."""
    labels = [text for text, _ in _labels(field)]
    if len(labels) == 1:
        return [Proposal(labels[0], _SURE)]
    if len(labels) <= MANY_LABELS:
        scores = (yield from _whole_scores(asker, head, labels)) - _BIAS_WEIGHT * scale.bias
    elif scale.is_topic and scale.profiles is not None:
        scores = np.zeros(len(labels))
    else:
        scores = yield from _best_scores(asker, head, labels)
    if scale.profiles is not None:
        likeness = yield from _by_likeness(asker, labels, text[:_LONGEST_TEXT], scale)
        scores += likeness * (_BESIDE_SCORES if scores.any() else 1)
    elif labels[:2] == ["true", "false"] and len(text) <= _LONGEST_TEXT:
        scores[:2] = (scores[:2] + (yield from _yes_or_no(asker, field, text))) / 2
    if not np.isfinite(scores).all():  # The time limit has come.
        return []
    odds = (log_softmax(scores) + _SURE).tolist()
    return sorted(map(Proposal, labels, odds), key=lambda option: -option.odds)


def choose_several(inquiry: Inquiry, field: Field, head: str, text: str, scale: Scale) -> Steps[list[Proposal]]:
    """The labels of a list, each at most once, for as long as the model would rather go on than close it."""
    asker, chosen = inquiry.asker, list[Proposal]()
    while len(chosen) < len(_labels(field)):
        before = f"{head}[{''.join(f'{option.json}, ' for option in chosen)}"
        if (go_on := (yield from goes_on(asker, head, [option.json for option in chosen]))) <= 0:
            inquiry.pass_over(field.key, [Proposal("", go_on)])
            break
        ranked = yield from choose(asker, field, before, text, scale)
        best = next((option for option in ranked if all(option.json != it.json for it in chosen)), None)
        if not best or best.odds - _SURE < _LEAST_SHARE:
            break
        chosen.append(Proposal(best.json, go_on, weight=math.exp(best.odds - _SURE)))
    return chosen


def _labels(field: Field) -> list[tuple[str, str]]:
    assert isinstance(field.form, Label)
    return [*field.form.options, *[("null", "")] * field.may_lack]


def _whole_scores(asker: Asker, head: str, labels: list[str]) -> Steps[Logits]:
    """A label that begins another, as `card` does `card_fee`, is told from it by what follows."""
    lead = head[len(head.rstrip()) :]
    return np.array(
        (
            yield from asker.likelihoods(
                head.rstrip(), [lead + it.removesuffix('"') + "," * it[-1].isdigit() for it in labels], closed=True
            )
        )
    )


def _yes_or_no(asker: Asker, field: Field, text: str) -> Steps[Logits]:
    """A small model answers a plain question better than it fills in a boolean."""
    question = field.description.rstrip(".?") or " ".join(name_words(field.key))
    head = f' "{text}"\nQuestion: {question}?\nAnswer:'
    [row] = yield from asker.raw("Text:").next_tokens([head], [" Yes", " yes", " No", " no"])
    scores: Logits = np.logaddexp(row[::2], row[1::2])
    return log_softmax(scores) if np.isfinite(scores).all() else scores


def _best_scores(asker: Asker, head: str, labels: list[str]) -> Steps[Logits]:
    """Only the likely labels are read to their ends. The others get one low score."""
    paths = [Path(str(json.loads(label)), key=index) for index, label in enumerate(labels)]
    scores = np.full(len(labels), _UNLIKELY)
    for answer in (yield from asker.answers(f'{head}"', paths, floor=_UNLIKELY)):
        scores[answer.path.key] = max(answer.logprob, _UNLIKELY)
    return scores


def _by_likeness(asker: Asker, labels: list[str], text: str, scale: Scale) -> Steps[Logits]:
    """A text is like a label if both make the model think of the same words. The best few are then scored whole."""
    assert scale.profiles is not None
    raw = asker.raw("Text:")
    head = _keywords(text)
    [rows] = yield from raw.probe([Probe(raw.encode(head))], scale.watched)
    if not np.isfinite(rows).all():
        return np.full(len(labels), -math.inf)
    scores: Logits = _LIKENESS_WEIGHT * (scale.profiles @ _unit(rows - rows.mean() - scale.centre)[0])
    best = np.argsort(-scores)[:_SHORTLIST]
    names = [f" {_spoken(labels[index])}" for index in best]
    whole = np.array((yield from raw.likelihoods(head, names)))
    whole /= np.sqrt([len(raw.encode(name)) for name in names])
    scores[best] += _SCORE_WEIGHT * (whole - whole.min())
    return scores


def _keywords(text: str) -> str:
    return f' "{text}"\nKeywords:'


def _spoken(label: str) -> str:
    value = json.loads(label)
    return "none of these" if value is None else " ".join(name_words(str(value))) or str(value)


def _unit(rows: Logits) -> Logits:
    scaled: Logits = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return scaled
