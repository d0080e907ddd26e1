"""Scores a field's possible values without the model: by their features, or for labels by the examples' votes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np

from structgen.extraction.examples.equality import canonical
from structgen.extraction.forms import Label
from structgen.extraction.learning.edges import Edges
from structgen.extraction.learning.features import Describer, is_nearly, nearness
from structgen.extraction.learning.linear import Linear
from structgen.extraction.learning.surveys import Contender, Corpus, key_of
from structgen.extraction.routes import Route
from structgen.retrieval.arrays import Floats, Ids, Stored

_FREEDOM = 2.0
_STARTS = 8
_WORDS_A_START = 150  # A longer text gets more starts.
_MOST_STARTS = 60
_MOST_PARSED = 400
_RIDGE = 0.15
_VOTE_ODDS = 10.0


@dataclass(frozen=True)
class ValueRanker:
    """For a grounded field. It has `edges` if that takes strings, of which an example had up to `most`."""

    linear: Linear
    edges: Edges | None
    most: int

    @classmethod
    def fitted(cls, examples: Sequence[Describer]) -> ValueRanker | None:
        held = [(one, *_held_labels(one)) for one in examples]
        most = max((len(values) for _, values, _ in held), default=0)
        # A text that lacks one of its labels would teach that the label's near miss is no place for one.
        texts = [(one.survey.wording, [it.runs for it in values]) for one, values, lacking in held if not lacking]
        edges = Edges.fitted(texts) if most and None in examples[0].field.kinds else None
        rows: list[Ids] = []
        rights: list[bool] = []
        for one, values, lacking in held:
            found = {it.key: it for it in [*values, *_contenders(one, edges, most)]}
            wanted = {it.key for it in values} | _nearest_misses(lacking, [*found])
            for value in _telling(one, [*found.values()], values):
                # A second row, without what the neighbours say, teaches it to manage on a new layout.
                rows += [one.features(value), one.features(value, with_memory=False)]
                rights += [value.key in wanted] * 2
        linear = Linear.fitted(rows, rights, _FREEDOM)
        return cls(linear, edges, most) if linear else None

    def contenders(self, one: Describer) -> list[Contender]:
        return _contenders(one, self.edges, self.most)

    def odds(self, one: Describer, values: Sequence[Contender]) -> Floats:
        return np.array([self.linear.odds(one.features(value)) for value in values])


@dataclass(frozen=True)
class LabelRanker:
    """For a judgement. Each of the `voters` adds its row of `votes` to the labels, the more the nearer it is.

    The rows come from kernel ridge regression, so that many like examples count for little more than one.
    """

    voters: Stored
    votes: Stored

    @classmethod
    def fitted(cls, corpus: Corpus, route: Route, numbers: Sequence[int]) -> LabelRanker | None:
        from sklearn.kernel_ridge import KernelRidge

        if not numbers:
            return None
        keys = [value.key for value in _labels(corpus, route)]
        chosen = [corpus.keys(number, route) or {key_of("null")} for number in numbers]
        table = np.array([[key in some for key in keys] for some in chosen], np.float32)
        model = KernelRidge(alpha=_RIDGE, kernel="precomputed").fit(corpus.index.among(numbers, numbers), table)
        return cls(np.array(numbers), model.dual_coef_.astype(np.float32))

    def contenders(self, one: Describer) -> list[Contender]:
        return _labels(one.survey.corpus, one.route)

    def odds(self, one: Describer, values: Sequence[Contender]) -> Floats:
        totals = np.einsum("v,vl->l", one.survey.similarities[self.voters], self.votes)  # on this thread alone
        by_key = dict(zip((value.key for value in self.contenders(one)), totals.tolist(), strict=True))
        return np.array([_VOTE_ODDS * (by_key[value.key] - 0.5) for value in values])


Ranker: TypeAlias = ValueRanker | LabelRanker


def _labels(corpus: Corpus, route: Route) -> list[Contender]:
    field = corpus.fields[route]
    assert isinstance(field.form, Label)
    texts = [*(text for text, _ in field.form.options), *["null"] * (field.may_lack and None not in route)]
    return [Contender(key_of(text, field), text, ()) for text in texts]


def _contenders(one: Describer, edges: Edges | None, most: int) -> list[Contender]:
    survey, wording = one.survey, one.survey.wording
    found = {value.key: value for value in [*islice(survey.parsed(one.field).values(), _MOST_PARSED), *one.recalled]}
    count = min(_STARTS + most + len(wording) // _WORDS_A_START, _MOST_STARTS)
    for run in edges.runs(wording, count) if edges else ():
        if canonical(wording.text(run)) not in found and (value := survey.spanning(one.field, run)):
            found[value.key] = value
    return [*found.values()]


def _held_labels(one: Describer) -> tuple[list[Contender], list[str]]:
    """An example's labels that its text holds, and the keys of those that it lacks."""
    assert one.survey.number is not None
    labels = one.survey.corpus.labels(one.survey.number, one.route)
    found = [(canonical(it), one.survey.holding(one.field, it)) for it in labels.values] if labels else []
    return [value for _, value in found if value], [key for key, value in found if not value]


def _nearest_misses(lacking: list[str], keys: list[str]) -> set[str]:
    """Where a label was mended by hand, the words that it was mended from are the best that can be found."""
    near = ((label, [key for key in keys if is_nearly(key, label)]) for label in lacking)
    return {max(some, key=lambda key: nearness(key, label)) for label, some in near if some}


def _telling(one: Describer, values: list[Contender], labels: list[Contender]) -> list[Contender]:
    """If only some rows of a table are labelled, only what stands in those rows is known to be wrong."""
    assert one.survey.number is not None
    if (labelled := one.survey.corpus.labels(one.survey.number, one.route)) and labelled.is_whole:
        return values
    line_of = one.survey.wording.line_of
    lines = {line_of(first) for label in labels for first, _ in label.runs}
    return [it for it in values if it in labels or all(line_of(first) in lines for first, _ in it.runs)]
