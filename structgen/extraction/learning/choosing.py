"""From the probability of each possible value to a field's value, or to the items of lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from structgen.extraction.forms import Field, Items, Keys
from structgen.extraction.learning.blending import Evidence
from structgen.extraction.learning.decisions import Decision
from structgen.extraction.learning.surveys import key_of
from structgen.extraction.places import is_free
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree
from structgen.retrieval.arrays import Floats

_WORTH_LISTING = 1 / 3  # Below one half, since a missing item costs as much as a wrong one, and is harder to notice.
_WORTH_SHARING = 0.7  # An item this likely may have the words of another list's.
# Where the model finds nothing, a value needs this probability, and these odds from the ranker. Otherwise examples that
# all have a value would lend one to every document.
_AGAINST_ABSENCE, _LEAST_ODDS = 0.5, -2.0


def choose_value(decision: Decision, leaf: Leaf, shares: Floats) -> None:
    """Makes `leaf` the likeliest value."""
    order, field = np.argsort(-shares, kind="stable"), decision.field
    ranked = [replace(decision.values[at][0], confidence=float(shares[at])) for at in order]
    if field is None:
        leaf.confidence = leaf.confidence and min(ranked[0].confidence, leaf.most)
        return
    best = ranked[0]
    is_weak = best.confidence < _AGAINST_ABSENCE or Evidence(*decision.table[order[0]]).ranker < _LEAST_ODDS
    if leaf.json == "null" and field.blanks and is_weak:
        best = next((it for it in ranked if it.json == "null"), best)
    elif leaf.json != "null" and not field.may_lack:
        best = next(it for it in ranked if it.json != "null")
    leaf.json, leaf.span, leaf.confidence, leaf.most = best.json, best.span, best.confidence, best.most
    leaf.others = [it for it in ranked if it is not best and (field.is_nullable or it.json != "null")]


def choose_items(lists: Sequence[tuple[Decision, Floats]], draft: RecordDraft, fields: Mapping[Keys, Field]) -> None:
    """The likeliest items of all the lists take their words first."""
    fillings = []
    for decision, shares in lists:
        keys = tuple(step for step in decision.route if step is not None)
        fillings.append((_Filling(keys, fields[keys], draft.values[keys]), decision, shares.tolist()))
    every = [
        (share, it, places) for it, one, shares in fillings for share, places in zip(shares, one.values, strict=True)
    ]
    for share, filling, places in sorted(every, key=lambda entry: -entry[0]):
        others = [span for other, _, _ in fillings if other is not filling for span in other.spans]
        filling.offer([replace(leaf, confidence=share) for leaf in places], others if share < _WORTH_SHARING else [])
    for filling, _, _ in fillings:
        draft.values[filling.keys], draft.missed[filling.keys] = filling.tree(), filling.missed


class _Filling:
    """One list. It has a value as often as the model listed it, and as many items as the schema and the model ask."""

    def __init__(self, keys: Keys, field: Field, before: Tree) -> None:
        assert isinstance(field.form, Items)
        self.keys, self._item = keys, field.form.item
        said = [leaf for leaf in before if isinstance(leaf, Leaf)] if isinstance(before, list) else []
        self._said = Counter(key_of(leaf.json, self._item) for leaf in said)
        self._said_at, self._least = {leaf.span for leaf in said}, min(field.form.least, len(said))
        self._items: list[Leaf] = []
        self._covered: list[Span] = []
        self.missed: list[Leaf] = []

    @property
    def spans(self) -> list[Span]:
        return [leaf.span for leaf in self._items if leaf.span]

    def offer(self, places: list[Leaf], taken: list[Span]) -> None:
        """A name covers all its places, so that no part of it is listed from one of those."""
        if places[0].confidence >= _WORTH_LISTING or len(self._items) < self._least:
            free = [leaf for leaf in places if not leaf.span or is_free(leaf.span, [*self._covered, *taken])]
            if free:
                repeats = [leaf for leaf in free[1:] if leaf.span in self._said_at]
                self._items += [free[0], *repeats][: max(1, self._said[key_of(free[0].json, self._item)])]
                self._covered += [leaf.span for leaf in free if leaf.span]
                return
        self.missed.append(places[0])

    def tree(self) -> Tree:
        items: list[Tree] = [*sorted(self._items, key=lambda leaf: leaf.span or ())]
        return items or Leaf("[]", float(np.prod([1 - leaf.confidence for leaf in self.missed])))
