"""What the examples have to say about one document: what to show the model, where it should look, and what is right."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from structgen.extraction.chunks import around
from structgen.extraction.confidence import calibrate
from structgen.extraction.forms import Field, Keys
from structgen.extraction.learning.arrays import Floats
from structgen.extraction.learning.blending import Evidence, probabilities
from structgen.extraction.learning.decisions import Decision, Opinion, decisions
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.priors import AS_IT_IS
from structgen.extraction.learning.surveys import Survey, key_of
from structgen.extraction.routes import Route, fields_by_route, route_name
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, overlap

WORTH_READING = 0.04  # the ranker's probability for a value

_FAMILIAR = 0.5  # similarity
_WHOLE = 2500  # characters. A shorter text is read whole.
_AROUND = 200  # characters on either side of a value
_WORTH_LISTING = 0.4  # Below one half, since a missing item costs as much as a wrong one, and is harder to notice.
# Where the model finds nothing, a value needs this probability, and these odds from the ranker. Otherwise examples that
# all have a value would lend one to every document.
_AGAINST_ABSENCE, _LEAST_ODDS = 0.5, -2.0


class Advice:
    def __init__(
        self, survey: Survey, record: Field | None, knowledge: Knowledge, opinions: Mapping[Route, Opinion]
    ) -> None:
        self.survey, self.opinions, self._record, self._knowledge = survey, opinions, record, knowledge

    @property
    def is_familiar(self) -> bool:
        return any(near >= _FAMILIAR for _, near in self.survey.neighbours[:1])

    def stretches(self) -> list[Span]:
        """The parts of a long document around its likely values, or none if the model should read it as usual."""
        text = self.survey.text
        if not self._knowledge.can_guide or len(text) <= _WHOLE:
            return []
        likely = []
        for route, opinion in self.opinions.items():
            decision = opinion.decision((), None, ())
            shares = probabilities(decision.table, self._knowledge.alone[route_name(route)], rivals=decision.rivals)
            likely += [
                min(it) for it, share in zip(decision.places, shares, strict=True) if it and share >= WORTH_READING
            ]
        return around(text, likely or [(0, _AROUND)], _AROUND)

    def decisions(self, draft: RecordDraft) -> list[Decision]:
        calibrate(draft, fields_by_route(self._record))
        return [*decisions(draft, self._record, {} if draft.is_other_kind else self.opinions, self.survey)]

    def weigh(self, draft: RecordDraft) -> None:
        """Gives each field its likeliest value, and each value its probability."""
        lists = []
        for decision in self.decisions(draft):
            weights = self._knowledge.blends.get(blend_name(decision), AS_IT_IS)
            shares = probabilities(decision.table, weights, rivals=decision.rivals)
            if decision.leaf is None:
                lists.append((decision, shares))
            elif decision.is_ranked:
                self._choose(decision, decision.leaf, shares)
            else:
                decision.leaf.confidence = decision.leaf.confidence and min(float(shares[0]), decision.leaf.most)
        for keys, (items, missed) in _listed(lists).items():
            draft.values[keys] = _with_repeats(items, draft.values[keys]) or Leaf(
                "[]", float(np.prod([1 - leaf.confidence for leaf in missed]))
            )
            draft.missed[keys] = missed

    def _choose(self, decision: Decision, leaf: Leaf, shares: Floats) -> None:
        ranked = [
            replace(decision.values[at], confidence=float(shares[at])) for at in np.argsort(-shares, kind="stable")
        ]
        field, best = self.survey.book.fields[decision.route], ranked[0]
        is_weak = best.confidence < _AGAINST_ABSENCE or Evidence(*decision.table[shares.argmax()]).ranker < _LEAST_ODDS
        if leaf.json == "null" and field.blanks and is_weak:
            best = next((it for it in ranked if it.json == "null"), best)
        elif leaf.json != "null" and not field.may_lack:
            best = next(it for it in ranked if it.json != "null")
        leaf.json, leaf.span, leaf.confidence = best.json, best.span, best.confidence
        leaf.others = [it for it in ranked if it is not best and (field.is_nullable or it.json != "null")]


def blend_name(decision: Decision) -> str:
    """The values of a route that has a ranker are weighed otherwise where that has no say."""
    return route_name(decision.route) + "?" * (not decision.is_ranked)


def _listed(lists: list[tuple[Decision, Floats]]) -> dict[Keys, tuple[list[Leaf], list[Leaf]]]:
    """The items of each list, and the values that it leaves out. The likeliest take their words first."""
    found: dict[Keys, tuple[list[Leaf], list[Leaf]]] = {decision.keys: ([], []) for decision, _ in lists}
    taken: list[Span] = []
    every = [(share, decision, at) for decision, shares in lists for at, share in enumerate(shares.tolist())]
    for share, decision, at in sorted(every, key=lambda it: -it[0]):
        value, places = replace(decision.values[at], confidence=share), decision.places[at]
        spans = [*filter(None, [value.span]), *places] if share >= _WORTH_LISTING else []
        free = [span for span in spans if not any(overlap(span, other) for other in taken)]
        if is_kept := share >= _WORTH_LISTING and (bool(free) or not spans):
            value.span = value.span if value.span in free or not free else _alike(free, value.span)
            taken += free
        found[decision.keys][not is_kept].append(value)
    return found


def _alike(spans: list[Span], span: Span | None) -> Span:
    """The first that is as long as `span`, since the others may be spelled with other punctuation."""
    return next((it for it in spans if span and it[1] - it[0] == span[1] - span[0]), span or spans[0])


def _with_repeats(items: list[Leaf], before: Tree) -> list[Tree]:
    """In the order of the text. A number that the model listed several times is there as often."""
    kept = {key_of(item.json): item for item in items}
    said = [leaf for leaf in before if isinstance(leaf, Leaf)] if isinstance(before, list) else []
    firsts = {key_of(leaf.json): leaf for leaf in reversed(said)}
    repeats = [
        replace(leaf, confidence=kept[key].confidence)
        for leaf in said
        if (key := key_of(leaf.json)) in kept and leaf is not firsts[key] and leaf.span != kept[key].span
    ]
    return [*sorted([*items, *repeats], key=lambda leaf: leaf.span or ())]
