"""A document beside the examples: the values that it holds, and the examples that are most like it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from structgen._internal import exact_json
from structgen.extraction.examples.equality import canonical
from structgen.extraction.examples.example import Example
from structgen.extraction.forms import Field, Label
from structgen.extraction.learning.wording import Run, Wording
from structgen.extraction.passage import Passage
from structgen.extraction.routes import Labelled, Route, labels_at, route_name
from structgen.extraction.values import overlap
from structgen.retrieval.arrays import Floats
from structgen.retrieval.similarity import TextIndex

_NEIGHBOURS = 10
_KEPT_SURVEYS = 32


class Contender(NamedTuple):
    """A value that a document holds, with every run of words that gives it. The first is the one to point to.

    `key` is its canonical form. A `weight` below 1 says that its words can be read in other ways too.
    """

    key: str
    json: str
    runs: tuple[Run, ...]
    weight: float = 1.0


def key_of(text: str, field: Field | None = None) -> str:
    """The canonical form of a JSON text."""
    return value_key(exact_json.loads(text), field)


def value_key(value: Any, field: Field | None) -> str:
    """Two labels of an enum may differ only in case or punctuation."""
    is_label = field and isinstance(field.form, Label) and isinstance(value, str)
    return f'"{value}"' if is_label else canonical(value)


class Corpus:
    """The examples for one schema. `passage_of` reads a whole text as one passage. `count` fills in `counts`."""

    def __init__(
        self,
        examples: Sequence[Example],
        index: TextIndex,
        counts: dict[str, dict[str, int]],
        fields: Mapping[Route, Field],
        passage_of: Callable[[str], Passage],
    ) -> None:
        self.examples, self.index, self.fields, self.passage_of = examples, index, fields, passage_of
        self.example = lru_cache(maxsize=_KEPT_SURVEYS)(lambda number: Survey(self, examples[number].text, number))
        self.counts = counts
        self._values: dict[int, Any] = {}

    def labels(self, number: int, route: Route) -> Labelled | None:
        if number not in self._values:
            self._values[number] = self.examples[number].value
        return labels_at(self._values[number], route)

    def keys(self, number: int, route: Route) -> set[str]:
        found = self.labels(number, route)
        return {value_key(value, self.fields[route]) for value in found.values} if found else set()

    def count(self) -> None:
        for route in self.fields:
            keys = (key for number in range(len(self.examples)) for key in self.keys(number, route))
            self.counts[route_name(route)] = dict(Counter(keys))


class Survey:
    """If the text is an example's, `number` says which. Nothing here draws on that example's own labels."""

    def __init__(self, corpus: Corpus, text: str, number: int | None = None) -> None:
        self.corpus, self.text, self.number = corpus, text, number
        self._parsed: dict[Field, dict[str, Contender]] = {}

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.corpus.passage_of(self.text))

    @cached_property
    def similarities(self) -> Floats:
        if self.number is None:
            return self.corpus.index.similarities(self.text)
        row: Floats = self.corpus.index.among([self.number], slice(None))[0]
        row[self.number] = 0
        return row

    @cached_property
    def neighbours(self) -> list[tuple[int, float]]:
        """The nearest examples with their similarity, nearest first. Of two that are as near, the later is."""
        order = np.argsort(self.similarities, kind="stable")[::-1][: _NEIGHBOURS + 1].tolist()
        return [(number, float(self.similarities[number])) for number in order if number != self.number][:_NEIGHBOURS]

    def uses(self, route: Route, key: str) -> int:
        """How many other examples have this value there."""
        is_own = self.number is not None and key in self.corpus.keys(self.number, route)
        return self.corpus.counts[route_name(route)].get(key, 0) - is_own

    def parsed(self, field: Field) -> dict[str, Contender]:
        """The numbers, dates and so on that fit `field`, in the order of the text."""
        if field not in self._parsed:
            found = self._parsed[field] = {}
            for offer in (it for blank in field.blanks if blank.kind for it in self.wording.passage.offers(blank)):
                key, run = key_of(offer.json), self.wording.run(offer.span)
                known = found.get(key, Contender(key, offer.json, (), 0.0))
                runs = known.runs if run in known.runs else (*known.runs, run)
                found[key] = Contender(key, known.json, runs, max(known.weight, offer.weight))
        return self._parsed[field]

    def holding(self, field: Field, value: Any) -> Contender | None:
        """`value`, if the text holds it, as the text spells it."""
        if found := self.parsed(field).get(canonical(value)):
            return found
        runs = self._fitting(field, value) if isinstance(value, str) and None in field.kinds else []
        same = [run for run in runs if self.wording.text(run) == value]
        return self.spanning(field, (same or runs)[0], runs) if runs else None

    def spanning(self, field: Field, run: Run, every: Sequence[Run] = ()) -> Contender | None:
        """The string of a run, if it fits `field`."""
        if not _fits(field, words := self.wording.text(run)):
            return None
        others = [it for it in every or self._fitting(field, words) if not overlap(it, run)]
        return Contender(canonical(words), json.dumps(words, ensure_ascii=False), (run, *others))

    def _fitting(self, field: Field, words: str) -> list[Run]:
        """The runs that are equal to `words`, and fit `field` as they are spelled."""
        spelled, key = {run: self.wording.text(run) for run in self.wording.find(words)}, canonical(words)
        good = {text for text in {*spelled.values()} if canonical(text) == key and _fits(field, text)}
        return [run for run, text in spelled.items() if text in good]


def _fits(field: Field, words: str) -> bool:
    return any(blank.spell(words) for blank in field.blanks if not blank.kind)
