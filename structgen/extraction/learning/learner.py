"""Learns from the examples. Whatever is fitted to an example's outcome sees it as a new document would be seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Protocol

import numpy as np

from structgen._internal import exact_json
from structgen.extraction.examples.equality import text_key
from structgen.extraction.forms import Field, Grounded, Items, Label
from structgen.extraction.learning.advice import AS_IT_IS, WORTH_READING, Advice, blend_name
from structgen.extraction.learning.blending import Evidence, Trial, fitted, probabilities
from structgen.extraction.learning.cases import Case, Casebook
from structgen.extraction.learning.decisions import Opinion, Ranker
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.marking import trial_of, wanted_keys
from structgen.extraction.learning.rankers import LabelRanker, ValueRanker
from structgen.extraction.routes import Route, route_name
from structgen.extraction.values import RecordDraft

FEWEST_READ = 5  # Fewer examples say nothing of how often the model is right.

_MOST_STUDIED = 600
_MOST_CHARACTERS = 2_500_000
_MOST_VOTERS = 3000
_FOLDS = 5
_BUDGET = 24_000  # tokens that the model reads
_MOST_READ = 200
_FEWEST_GUIDES = 20
_GUIDING_RECALL = 0.75
_MOST_NOTES = 10

_ALONE = Evidence(is_value=2.0, ranker=1.0, agreement=1.0, doubt=-1.0)
_ALONE_IN_LIST = Evidence(ranker=0.9, agreement=1.0)
_WITH_MODEL = Evidence(is_value=1.0, model=0.55, is_chosen=0.3)
_WITH_MODEL_IN_LIST = Evidence(is_value=1.0, model=0.4, is_chosen=0.5)
_MATURE = 6  # With this many examples of a field, its ranker has half of its full weight.
_RANKER_SHARE = 0.8


class ExampleReader(Protocol):
    """The model, as it is asked about a document."""

    def cost(self, advice: Advice) -> int:
        """Roughly how many tokens it would read."""

    def drafts(self, advices: Sequence[Advice]) -> Iterator[RecordDraft | None]:
        """In order, with `None` for a document that fails."""


class Learner:
    """Fills in `knowledge`. The rankers study a bounded number of examples, which are picked by their digests."""

    def __init__(
        self, book: Casebook, record: Field | None, knowledge: Knowledge, notify: Callable[[str], None]
    ) -> None:
        self._book, self._record, self._knowledge, self._notify = book, record, knowledge, notify
        self._order = sorted(range(len(book.examples)), key=lambda number: text_key(book.examples[number].text))
        sizes = accumulate((len(book.examples[number].text) for number in self._order[:_MOST_STUDIED]), initial=0)
        studied = [
            number for number, size in zip(self._order[:_MOST_STUDIED], sizes, strict=False) if size < _MOST_CHARACTERS
        ]
        self._cases = {number: Case(book, book.examples[number].text, number) for number in studied}
        self._describers = {
            route: {
                number: Describer(case, route) for number, case in self._cases.items() if book.labels(number, route)
            }
            for route in book.fields
        }

    def learn(self, reader: ExampleReader | None) -> None:
        knowledge = self._knowledge
        rankers = self._rankers(set())
        knowledge.rankers = {route_name(route): ranker for route, ranker in rankers.items()}
        advices = self._held_out(rankers) if len(self._cases) > 1 else []
        alone = _grouped(self._trials_alone(advices))
        knowledge.alone = self._fitted(
            alone, {route_name(it): _ALONE_IN_LIST if _is_list(it) else _ALONE for it in rankers}
        )
        knowledge.can_guide = self._can_guide(alone)
        priors = {route_name(route): self._prior(route) for route in rankers}
        trials = _grouped(self._trials(reader, advices) if reader and len(advices) >= FEWEST_READ else ())
        knowledge.blends = self._fitted(trials, dict.fromkeys(trials, AS_IT_IS) | priors)

    def _rankers(self, left_out: set[int]) -> dict[Route, Ranker]:
        found: dict[Route, Ranker | None] = {}
        for route, field in self._book.fields.items():
            if isinstance(field.form, Label):
                voters = [it for it in self._order if it not in left_out and self._book.labels(it, route)]
                found[route] = LabelRanker.fitted(self._book, route, voters[:_MOST_VOTERS])
            else:
                describers = self._describers[route].items()
                found[route] = ValueRanker.fitted([one for number, one in describers if number not in left_out])
        return {route: ranker for route, ranker in found.items() if ranker}

    def _held_out(self, routes: Iterable[Route]) -> list[Advice]:
        """For each example, the advice of rankers that have not seen it."""
        numbers, found = [*self._cases], {}
        for fold in filter(None, (numbers[start::_FOLDS] for start in range(_FOLDS))):
            rankers = {route: ranker for route, ranker in self._rankers({*fold}).items() if route in routes}
            for number in fold:
                case = self._cases[number]
                opinions = {
                    route: Opinion(self._describers[route].get(number) or Describer(case, route), ranker)
                    for route, ranker in rankers.items()
                }
                found[number] = Advice(case, self._record, self._knowledge, opinions)
        return [found[number] for number in numbers]

    def _trials_alone(self, advices: Sequence[Advice]) -> Iterator[tuple[str, Trial | None]]:
        for advice in advices:
            for route, opinion in advice.opinions.items():
                if None not in route[:-1]:  # A row's values compete only with each other, and rows are the model's.
                    yield route_name(route), trial_of(opinion.decision((), None, ()), advice.case, {})

    def _trials(self, reader: ExampleReader, advices: Sequence[Advice]) -> Iterator[tuple[str, Trial | None]]:
        spent = accumulate(map(reader.cost, advices[:_MOST_READ]), initial=0)
        read = [advice for advice, cost in zip(advices[:_MOST_READ], spent, strict=False) if cost < _BUDGET]
        self._notify(f"the model reads {len(read):,} of the examples, to learn how far it can be trusted.")
        for advice, draft in zip(read, reader.drafts(read), strict=True):
            if draft and advice.case.number is not None:
                wanted = wanted_keys(draft, self._book.examples[advice.case.number].value)
                yield from ((blend_name(it), trial_of(it, advice.case, wanted)) for it in advice.decisions(draft))

    def _prior(self, route: Route) -> Evidence:
        """From the model's word alone towards a blend, as the field's examples grow in number."""
        count = len(self._describers[route])
        blend = _RANKER_SHARE * np.array(self._knowledge.alone[route_name(route)])
        blend += _WITH_MODEL_IN_LIST if _is_list(route) else _WITH_MODEL
        share = count / (count + _MATURE)
        return Evidence(*(share * blend + (1 - share) * np.array(AS_IT_IS._replace(agreement=4.0))).tolist())

    def _fitted(self, trials: Mapping[str, list[Trial]], priors: Mapping[str, Evidence]) -> dict[str, Evidence]:
        """First what the fields of one sort have in common, since each has few trials, and then what each adds."""
        sorts: dict[tuple[bool, bool], list[str]] = defaultdict(list)
        for name in priors:
            sorts[name.endswith("*"), name.endswith("?")].append(name)
        found = {}
        for names in sorts.values():
            mean = np.mean([priors[name] for name in names], axis=0)
            shift = fitted([it for name in names for it in trials.get(name, ())], mean.tolist(), 1.0) - mean
            found |= {name: fitted(trials.get(name, ()), (priors[name] + shift).tolist(), 2.0) for name in names}
        return found

    def _can_guide(self, trials: Mapping[str, list[Trial]]) -> bool:
        """Whether every field is a value or a list of values, whose labels its ranker mostly finds likely."""
        members = [one for _, one in self._record.members()] if self._record else []
        if not members or not all(
            isinstance((it.form.item if isinstance(it.form, Items) else it).form, Grounded) for it in members
        ):
            return False
        for route in self._book.fields:
            some, name = trials.get(route_name(route), []), route_name(route)
            shares = [probabilities(it.table, self._knowledge.alone[name], rivals=it.rivals)[it.rights] for it in some]
            labels = (self._book.labels(number, route) for number in self._describers[route])
            wanted = sum(max(len(it.values), not _is_list(route)) for it in labels if it)
            found = sum(int((it >= WORTH_READING).sum()) for it in shares)
            if len(some) < _FEWEST_GUIDES or found < _GUIDING_RECALL * wanted:
                return False
        return True

    def lacking_labels(self) -> list[str]:
        """A note on each label that its text does not hold."""
        notes, grounded = [], {route: field for route, field in self._book.fields.items() if field.blanks}
        for number, example in enumerate(self._book.examples if grounded else ()):
            case = self._cases.get(number) or Case(self._book, example.text, number)
            for route, field in grounded.items():
                labels = self._book.labels(number, route)
                lacking = [value for value in labels.values if not case.holding(field, value)] if labels else []
                notes += [
                    f"{example.place}: the text lacks {exact_json.dumps(it)[:100]}, the label of {route_name(route) or 'the value'}."
                    for it in lacking
                ]
        rest = [f"{len(notes) - _MOST_NOTES:,} more labels are not in their texts."] * (len(notes) > _MOST_NOTES)
        return notes[:_MOST_NOTES] + rest


def _is_list(route: Route) -> bool:
    return route[-1:] == (None,)


def _grouped(trials: Iterable[tuple[str, Trial | None]]) -> dict[str, list[Trial]]:
    found = defaultdict(list)
    for name, trial in trials:
        if trial:
            found[name].append(trial)
    return dict(found)
