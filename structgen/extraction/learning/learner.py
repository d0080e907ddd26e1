"""Learns from the examples. Whatever is fitted to an example's outcome sees it as a new document would be seen."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

import numpy as np

from structgen._internal.slow_steps import SlowStep
from structgen.errors import CancelledError
from structgen.extraction.examples.equality import text_key
from structgen.extraction.forms import Field, Grounded, Items, Label
from structgen.extraction.learning.advice import WORTH_READING, Advice
from structgen.extraction.learning.blending import SENSIBLE, Evidence, Trial, fitted, probabilities
from structgen.extraction.learning.decisions import RankedField
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.marking import trial_of, wanted_values
from structgen.extraction.learning.priors import AS_IT_IS, Sort, prior_alone, prior_with_model, sort_of
from structgen.extraction.learning.rankers import LabelRanker, Ranker, ValueRanker
from structgen.extraction.learning.surveys import Corpus, Survey
from structgen.extraction.routes import Route, fields_by_route, route_name
from structgen.extraction.values import RecordDraft

T = TypeVar("T")

FEWEST_READ = 5  # Fewer examples say nothing of how often the model is right.

_MOST_STUDIED = 600
_MOST_CHARACTERS = 2_500_000
_MOST_VOTERS = 3000
_FOLDS = 5
_BUDGET = 24_000  # tokens that the model reads
_MOST_READ = 200
_FEWEST_GUIDES = 20
_GUIDING_RECALL = 0.75
_PATIENCE = 45  # seconds between notes on progress
_FIRMNESS = 1.0
_OWN_FIRMNESS = 2.0


class ExampleReader(Protocol):
    """The model, as it is asked about a document."""

    def cost(self, advice: Advice) -> int:
        """Roughly how many tokens it would read."""

    def drafts(self, advices: Sequence[Advice]) -> Iterator[RecordDraft | None]:
        """In order, with `None` for a document that fails."""


class Learner:
    """Fills in `knowledge`. The rankers study a bounded number of examples, which are picked by their digests."""

    def __init__(
        self,
        corpus: Corpus,
        record: Field | None,
        knowledge: Knowledge,
        notify: Callable[[str], None],
        cancel: threading.Event | None = None,
    ) -> None:
        self._corpus, self._record, self._knowledge, self._notify = corpus, record, knowledge, notify
        self._cancel = cancel
        self._order = sorted(range(len(corpus.examples)), key=lambda number: text_key(corpus.examples[number].text))
        studied = _within(
            self._order, lambda number: len(corpus.examples[number].text), _MOST_CHARACTERS, _MOST_STUDIED
        )
        self._surveys = {number: Survey(corpus, corpus.examples[number].text, number) for number in studied}
        self._fields = fields_by_route(record)
        self._sorts = {route_name(route): sort_of(route, field) for route, field in self._fields.items()}
        self._describers = {
            route: {
                number: Describer(survey, route)
                for number, survey in self._surveys.items()
                if corpus.labels(number, route)
            }
            for route in self._fields
        }

    def learn(self, reader: ExampleReader | None, step: SlowStep) -> None:
        knowledge = self._knowledge
        rankers = self._rankers(set())
        knowledge.rankers = {route_name(route): ranker for route, ranker in rankers.items()}
        advices = self._held_out(rankers) if len(self._surveys) > 1 else []
        alone = _grouped(self._trials_alone(advices))
        counts = {route_name(route): self._counts(route) for route in rankers}
        knowledge.alone = self._fitted(alone, {it: prior_alone(self._sorts[it], *counts[it]) for it in counts})
        knowledge.can_guide = self._can_guide(alone)
        priors = {it: prior_with_model(self._sorts[it], knowledge.alone[it], *counts[it]) for it in counts}
        knowledge.is_fitted = len(advices) >= FEWEST_READ
        trials = _grouped(self._trials(reader, advices, step) if reader and knowledge.is_fitted else ())
        knowledge.blends = self._fitted(trials, dict.fromkeys(trials, AS_IT_IS) | priors)

    def _rankers(self, left_out: set[int]) -> dict[Route, Ranker]:
        found: dict[Route, Ranker | None] = {}
        for route, field in self._fields.items():
            if self._cancel and self._cancel.is_set():
                raise CancelledError("the learning was cancelled")
            if isinstance(field.form, Label):
                voters = [it for it in self._order if it not in left_out and self._corpus.labels(it, route)]
                found[route] = LabelRanker.fitted(self._corpus, route, voters[:_MOST_VOTERS])
            else:
                describers = self._describers[route].items()
                found[route] = ValueRanker.fitted([one for number, one in describers if number not in left_out])
        return {route: ranker for route, ranker in found.items() if ranker}

    def _held_out(self, routes: Iterable[Route]) -> list[Advice]:
        """For each example, the advice of rankers that have not seen it."""
        numbers, found = [*self._surveys], {}
        for fold in filter(None, (numbers[start::_FOLDS] for start in range(_FOLDS))):
            rankers = {route: ranker for route, ranker in self._rankers({*fold}).items() if route in routes}
            for number in fold:
                survey = self._surveys[number]
                ranked = {
                    route: RankedField(self._describers[route].get(number) or Describer(survey, route), ranker)
                    for route, ranker in rankers.items()
                }
                found[number] = Advice(survey, self._record, self._knowledge, ranked)
        return [found[number] for number in numbers]

    def _trials_alone(self, advices: Sequence[Advice]) -> Iterator[tuple[str, Trial | None]]:
        for advice in advices:
            for route, field in advice.ranked.items():
                if None not in route[:-1]:  # A row's values compete only with each other, and rows are the model's.
                    yield route_name(route), trial_of(field.decision(), advice.survey, {})

    def _trials(
        self, reader: ExampleReader, advices: Sequence[Advice], step: SlowStep
    ) -> Iterator[tuple[str, Trial | None]]:
        read = _within(advices, reader.cost, _BUDGET, _MOST_READ)
        self._notify(f"the model reads {len(read):,} of the examples, to learn how far it can be trusted.")
        told = time.monotonic()
        step.title, step.total = "Learning, as the model reads examples", len(read)
        for done, (advice, draft) in enumerate(step.counting(zip(read, reader.drafts(read), strict=True)), 1):
            if time.monotonic() > told + _PATIENCE:
                told = time.monotonic()
                self._notify(f"it has read {done:,} of {len(read):,}.")
            if draft and advice.survey.number is not None:
                wanted = wanted_values(draft, self._corpus.examples[advice.survey.number].value)
                yield from ((it.name, trial_of(it, advice.survey, wanted)) for it in advice.decisions(draft))

    def _counts(self, route: Route) -> tuple[int, int]:
        """How many of the studied examples label a field, and how many of those say that it is absent."""
        labels = [self._corpus.labels(number, route) for number in self._describers[route]]
        return len(labels), sum(not it.values for it in labels if it)

    def _fitted(self, trials: Mapping[str, list[Trial]], priors: Mapping[str, Evidence]) -> dict[str, Evidence]:
        """First what the fields of one sort have in common, since each has few trials, and then what each adds."""
        sorts: dict[Sort, list[str]] = defaultdict(list)
        for name in priors:
            sorts[self._sorts.get(name, "unranked")].append(name)
        found: dict[str, Evidence] = {}
        for names in sorts.values():
            pooled = [
                it._replace(offsets=it.table @ np.array(priors[name])) for name in names for it in trials.get(name, ())
            ]
            shift = np.array(fitted(pooled, Evidence(), _FIRMNESS))
            found |= {
                it: fitted(trials.get(it, ()), (priors[it] + shift).tolist(), _OWN_FIRMNESS, SENSIBLE) for it in names
            }
        return found

    def _can_guide(self, trials: Mapping[str, list[Trial]]) -> bool:
        """Whether every field is a value or a list of values, whose labels its ranker mostly finds likely."""
        members = [one for _, one in self._record.members()] if self._record else []
        if not members or not all(
            isinstance((it.form.item if isinstance(it.form, Items) else it).form, Grounded) for it in members
        ):
            return False
        for route in self._fields:
            some, name = trials.get(route_name(route), []), route_name(route)
            shares = [probabilities(it.table, self._knowledge.alone[name], rivals=it.rivals)[it.rights] for it in some]
            labels = (self._corpus.labels(number, route) for number in self._describers[route])
            wanted = sum(max(len(it.values), self._sorts[name] != "item") for it in labels if it)
            found = sum(int((it >= WORTH_READING).sum()) for it in shares)
            if len(some) < _FEWEST_GUIDES or found < _GUIDING_RECALL * wanted:
                return False
        return True


def _within(items: Sequence[T], cost: Callable[[T], int], budget: int, most: int) -> list[T]:
    """Of the first `most` of `items`, those that the `budget` allows. One that is too costly is passed over."""
    found = []
    for item in items[:most]:
        if (own := cost(item)) <= budget:
            found.append(item)
            budget -= own
    return found


def _grouped(trials: Iterable[tuple[str, Trial | None]]) -> dict[str, list[Trial]]:
    found = defaultdict(list)
    for name, trial in trials:
        if trial:
            found[name].append(trial)
    return dict(found)
