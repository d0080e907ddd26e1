"""What the ranker knows of a value: the words around it, its place, its look, and what the nearest examples had."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from math import sqrt

import numpy as np

from structgen.extraction.examples.equality import canonical
from structgen.extraction.learning.surveys import Contender, Survey
from structgen.extraction.learning.wording import Run, Wording, magnitude
from structgen.extraction.questions import addresses
from structgen.extraction.questions.amounts import number_cues
from structgen.extraction.questions.cues import naming
from structgen.extraction.questions.names import glossary_of
from structgen.extraction.routes import Route
from structgen.extraction.values import Span
from structgen.retrieval.arrays import Ids, ids_of

_MOST_RUNS = 6
_NEAR_WORDS = 6
_LONGEST_LINE = 16  # words. A longer one is prose, where the lines above and below say nothing.
_ASKED = 3  # neighbours
_NEARLY = 0.7  # the share of their letters' triples that two spellings of one value have in common


class Describer:
    """Describes the values of one field in one document."""

    def __init__(self, survey: Survey, route: Route) -> None:
        self.survey, self.route, self.field = survey, route, survey.corpus.fields[route]
        self._known: dict[Contender, tuple[Ids, Ids]] = {}

    def features(self, value: Contender, *, with_memory: bool = True) -> Ids:
        if value not in self._known:
            own, remembered = ({*names} for names in (self._own(value), self._remembered(value)))
            self._known[value] = np.sort(ids_of(own)), np.sort(ids_of(remembered))
        return np.concatenate(self._known[value][: 1 + with_memory])

    def agreement(self, key: str) -> float:
        """From 0 to 1: how near the nearest example is that has this value. Sentences are seldom very alike."""
        return next(
            (sqrt(near) for number, near in self._neighbours if key in self.survey.corpus.keys(number, self.route)), 0.0
        )

    def doubt(self, values: list[Contender]) -> float:
        """The similarity of the nearest example, if its text or this one differs a little from its label."""
        if not self.field.is_string or not self._neighbours:
            return 0.0
        number, near = self._neighbours[0]
        found, wanted = {value.key for value in values}, self.survey.corpus.keys(number, self.route)
        return near * any(is_nearly(key, other) for key in wanted - found for other in found)

    @cached_property
    def recalled(self) -> list[Contender]:
        """The nearest examples' values that this text holds too."""
        labels = (self.survey.corpus.labels(number, self.route) for number, _ in self._neighbours)
        values = {canonical(value): value for some in labels if some for value in some.values}
        return [found for value in values.values() if (found := self.survey.holding(self.field, value))]

    def _own(self, value: Contender) -> Iterator[str]:
        wording, runs = self.survey.wording, sorted(value.runs)
        for run in runs if len(runs) <= _MOST_RUNS else [*runs[: _MOST_RUNS - 2], *runs[-2:]]:
            yield from _around(wording, run)
            yield f"named {naming(self.field, wording.passage.before(wording.span(run)[0])):.1f}"
        yield f"times {magnitude(len(runs))}"
        yield f"first in line {magnitude(wording.line_of(runs[0][0]))}"
        yield f"first at {magnitude(runs[0][0] // 16)}"
        yield f"first in tenth {10 * runs[0][0] // len(wording)}"
        yield f"last in tenth {10 * runs[-1][0] // len(wording)}"
        yield f"first after {_lead(wording, runs[0])}"
        yield from self._parsed(value) if value.key in self.survey.parsed(self.field) else self._spelled(value)

    def _parsed(self, value: Contender) -> Iterator[str]:
        wording, (first, end) = self.survey.wording, value.runs[0]
        yield f"shape {''.join(wording.shapes[first:end])}"
        yield f"weight {value.weight:.1f}"
        yield f"place {magnitude(self._places[min(value.runs)])}"
        if value.key in self._sizes:
            yield f"size {magnitude(self._sizes[value.key])}"
            yield f"is zero {value.key == '#0'}"
            yield from (f"sum {self._sums.get(wording.span(run), 0):.0f}" for run in value.runs)
        elif "date" in self.field.kinds:  # Which of the year, the month and the day its first number is.
            parts = [part.lstrip("0")[-2:] for part in value.json.strip('"').split("-")]
            yield f"begins with {[part == wording.units[first].lstrip('0')[:2].strip('./') for part in parts]}"

    def _spelled(self, value: Contender) -> Iterator[str]:
        wording, (first, end) = self.survey.wording, value.runs[0]
        words, shapes, text = wording.words[first:end], wording.shapes[first:end], wording.text((first, end))
        named = [word for word in words if word[0].isalnum()] or words
        lines = wording.line_of(end - 1) - wording.line_of(first)
        yield from (f"begins {named[0]}", f"ends {named[-1]}", f"begins {shapes[0]}", f"ends {shapes[-1]}")
        yield from (f"words {magnitude(len(named))}", f"lines {lines}", f"shapes {sorted({it[:2] for it in shapes})}")
        yield from (f"holds {word}" for word in words)
        yield from (f"goes on after {word}" for word in words[:-1])
        yield f"is closed {text.count('(') == text.count(')')}"
        glossary = glossary_of(wording.passage.document)
        yield f"is a name {glossary.is_name(text)} {glossary.is_term(text)}"
        start, stop = wording.span((first, end))
        for (low, high), tail in self._blocks:
            if start < tail and low < stop:
                yield f"in an address {np.sign(start - low)} {np.sign(stop - high)} {np.sign(stop - tail)}"

    def _remembered(self, value: Contender) -> Iterator[str]:
        survey, corpus = self.survey, self.survey.corpus
        if uses := survey.uses(self.route, value.key):
            yield from ("is known", f"is known {magnitude(uses)}")
        if any(other != self.route and survey.uses(other, value.key) for other in corpus.fields):
            yield "is known elsewhere"
        leads = {_lead(survey.wording, run) for run in value.runs[:_MOST_RUNS]}
        for rank, (number, near) in enumerate(self._neighbours[:_ASKED]):
            keys, levels = corpus.keys(number, self.route), [(rank > 0, level) for level in range(int(5 * near) + 1)]
            if value.key in keys:
                yield from (f"agrees {level}" for level in levels)
            elif self.field.is_string and any(is_nearly(value.key, key) for key in keys):
                yield f"nearly agrees {[key in self._held for key in keys][:1]}"
            elif keys & self._held:
                yield from (f"disagrees {level}" for level in levels)
            if not rank and leads & self._nearest_leads:
                yield from (f"stands alike {level}" for level in levels)

    @cached_property
    def _neighbours(self) -> list[tuple[int, float]]:
        return [
            (number, near) for number, near in self.survey.neighbours if self.survey.corpus.labels(number, self.route)
        ]

    @cached_property
    def _held(self) -> set[str]:
        return {value.key for value in self.recalled}

    @cached_property
    def _nearest_leads(self) -> set[str]:
        """The words before the nearest example's values."""
        number, _ = self._neighbours[0]
        other, labels = self.survey.corpus.example(number), self.survey.corpus.labels(number, self.route)
        held = [other.holding(self.field, value) for value in labels.values] if labels else []
        return {_lead(other.wording, run) for value in held if value for run in value.runs[:_MOST_RUNS]} - {""}

    @cached_property
    def _places(self) -> dict[Run, int]:
        firsts = sorted({min(value.runs) for value in self.survey.parsed(self.field).values()})
        return {run: place for place, run in enumerate(firsts)}

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """For each number, how many amounts with cents are larger."""
        numbers = {key: it.json.strip('"') for key, it in self.survey.parsed(self.field).items() if key.startswith("#")}
        amounts = np.sort([float(Decimal(text)) for text in numbers.values() if "." in text])
        return {key: int((amounts > float(Decimal(text))).sum()) for key, text in numbers.items()}

    @cached_property
    def _sums(self) -> dict[Span, float]:
        return number_cues(self.survey.wording.passage, self.field)

    @cached_property
    def _blocks(self) -> list[addresses.Block]:
        return addresses.blocks(self.survey.wording.passage) if addresses.is_address(self.field) else []


def is_nearly(key: str, other: str) -> bool:
    """Whether two canonical strings differ as little as a misprint makes them."""
    return _NEARLY < len(key) / len(other) < 1 / _NEARLY and nearness(key, other) > _NEARLY


def nearness(key: str, other: str) -> float:
    ours, theirs = ({text[at : at + 3] for at in range(len(text) - 2)} for text in (key, other))
    return len(ours & theirs) / max(1, len(ours | theirs))


def _lead(wording: Wording, run: Run) -> str:
    """The last few words before a run on its line."""
    start = max(wording.line(wording.line_of(run[0]))[0], run[0] - _NEAR_WORDS)
    return " ".join(word for word in wording.words[start : run[0]] if word.isalpha())


def _around(wording: Wording, run: Run) -> Iterator[str]:
    (first, end), top, bottom = run, wording.line_of(run[0]), wording.line_of(run[1] - 1)
    before, after = wording.words[max(0, first - _NEAR_WORDS) : first], wording.words[end : end + _NEAR_WORDS]
    yield from (f"after {before[-count:]}" for count in (1, 2, 3))
    yield from (f"before {after[:count]}" for count in (1, 2, 3))
    gaps = wording.gap(first), wording.gap(end)
    yield from (f"from {gaps[0]}", f"to {gaps[1]}", f"between {gaps}")
    yield f"from {gaps[0]} {wording.shapes[first - 1 : first]}"
    yield f"to {gaps[1]} {wording.shapes[end : end + 1]}"
    yield f"led by {_lead(wording, run)}"
    (start, _), (_, stop) = wording.line(top), wording.line(bottom)
    if stop - start > _LONGEST_LINE * (1 + bottom - top) or len(wording.line_starts) == 2:
        near = {"some words after": before, "some words before": after}
    else:
        above, below = (wording.words[slice(*wording.line(index))] for index in (top - 1, bottom + 1))
        near = {"some words after": wording.words[start:first], "some words before": wording.words[end:stop]}
        near |= {"below": above[:_LONGEST_LINE], "above": below[:_LONGEST_LINE]}
    yield from (f"{name} {word}" for name, words in near.items() for word in words)
