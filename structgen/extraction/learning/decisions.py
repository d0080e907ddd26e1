"""Each choice that a record involves, with the values that the model and the ranker put forward for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structgen.extraction.confidence import log_odds
from structgen.extraction.forms import Field, Items, Keys, Label
from structgen.extraction.learning.arrays import Floats
from structgen.extraction.learning.blending import Evidence
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.rankers import LabelRanker, ValueRanker
from structgen.extraction.learning.surveys import Contender, Survey, key_of
from structgen.extraction.routes import Route, routed
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, leaves, overlap

Ranker = ValueRanker | LabelRanker

_UNPROPOSED = -4.5  # the model's log-odds for a value that it gave up on
_MOST_ODDS = 12.0


@dataclass
class Decision:
    """`values` has the possible ones, and `table` a row of `Evidence` for each. `places` are all the spans of each.

    It settles the `leaf` of a draft, or without one the items of the list at `keys`.
    """

    keys: Keys
    route: Route
    leaf: Leaf | None
    values: list[Leaf]
    places: list[list[Span]]
    table: Floats
    is_ranked: bool

    @property
    def rivals(self) -> bool:
        return self.route[-1:] != (None,) or self.leaf is not None


class Opinion:
    """What one field's ranker makes of one document."""

    def __init__(self, describer: Describer, ranker: Ranker) -> None:
        self.describer, self.ranker = describer, ranker

    @cached_property
    def contenders(self) -> list[Contender]:
        return self.ranker.contenders(self.describer)

    def decision(self, keys: Keys, leaf: Leaf | None, said: Sequence[Leaf], within: Span | None = None) -> Decision:
        """Among the ranker's values `within` a stretch, and those that the model `said`. No evidence is the model's."""
        one, wording = self.describer, self.describer.survey.wording
        if isinstance(one.field.form, Label):
            found = self.contenders
            values, places = [Leaf(it.json, 0.0) for it in found], [list[Span]() for _ in found]
        else:
            every = self._with_said(said)
            spans = {it: [wording.passage.unfold(wording.span(run)) for run in it.runs] for it in every}
            near = {it: [span for span in spans[it] if within is None or overlap(span, within)] for it in every}
            found = [it for it in every if near[it] or every[it]]
            values = [replace(every[it] or Leaf(it.json, 0.0, near[it][0]), others=[]) for it in found]
            places = [spans[it] for it in found]
        odds = np.clip(self.ranker.odds(one, found), -_MOST_ODDS, _MOST_ODDS)
        is_list = one.route[-1:] == (None,)
        common = Evidence(
            1.0, best=0.0 if is_list else np.logaddexp.reduce(odds, initial=-_MOST_ODDS), doubt=one.doubt(found)
        )
        rows = [
            common._replace(ranker=own, agreement=one.agreement(it.key)) for it, own in zip(found, odds, strict=True)
        ]
        if one.field.blanks and not is_list and (one.field.is_nullable or None not in one.route):
            values, places, rows = [*values, Leaf("null", 0.0)], [*places, []], [*rows, Evidence(is_absent=1.0)]
        table = np.array(rows, float).reshape(-1, len(Evidence._fields))
        return Decision(keys, one.route, leaf, values, places, table, is_ranked=True)

    def _with_said(self, said: Sequence[Leaf]) -> dict[Contender, Leaf | None]:
        """Each value, with the model's own spelling and span of it, unless an example has settled its punctuation."""
        one, wording = self.describer, self.describer.survey.wording
        found, own = {it.key: it for it in self.contenders}, dict[str, Leaf]()
        settled = {key for key in found if one.field.is_string and one.agreement(key)}
        for leaf in said:
            if leaf.span and (key := key_of(leaf.json)) not in settled and key not in own:
                run = wording.run((wording.passage.position(leaf.span[0]), wording.passage.position(leaf.span[1])))
                known = found.get(key) or one.survey.spanning(one.field, run)
                found[key], own[key] = known or Contender(key, leaf.json, (run,)), leaf
        return {value: own.get(key) for key, value in found.items()}


def decisions(
    draft: RecordDraft, record: Field | None, opinions: Mapping[Route, Opinion], survey: Survey
) -> Iterator[Decision]:
    """`draft` has been calibrated. A value that has no ranker stays as it is, and only its confidence is decided."""
    members = dict(record.members()) if record else {}
    taken = [(route, leaf) for keys, tree in draft.values.items() for route, leaf in routed(tree, keys) if leaf.span]
    for keys, tree in draft.values.items():
        is_list = keys in members and isinstance(members[keys].form, Items)
        if is_list and (opinion := opinions.get((*keys, None))):
            items = [item for item in tree if isinstance(item, Leaf)] if isinstance(tree, list) else []
            said = [*items, *draft.missed.get(keys, [])]
            yield _with_model(opinion.decision(keys, None, said), said, items, taken)
            continue
        for part in tree if is_list and isinstance(tree, list) else [tree]:
            within = _lines_of(part, survey.text) if is_list else None
            for route, leaf in routed(part, keys if part is tree else (*keys, None)):
                opinion = opinions.get(route)
                # In a row, an example's vote for a label would be about the whole text.
                if opinion and not (None in route and isinstance(opinion.ranker, LabelRanker)):
                    said = [leaf, *leaf.others]
                    yield _with_model(opinion.decision(keys, leaf, said, within), said, [leaf], taken)
                else:
                    row = Evidence(
                        is_value=not leaf.is_absent, is_absent=leaf.is_absent, model=log_odds(leaf.confidence)
                    )
                    yield Decision(keys, route, leaf, [leaf], [[]], np.array([row], float), False)


def _with_model(
    decision: Decision, said: Sequence[Leaf], chosen: Sequence[Leaf], taken: Sequence[tuple[Route, Leaf]]
) -> Decision:
    confidences = {key_of(leaf.json): leaf.confidence for leaf in reversed(said)}
    exact, chosen_keys = {leaf.json: leaf.confidence for leaf in reversed(said)}, {key_of(it.json) for it in chosen}
    elsewhere = {key_of(leaf.json): leaf.confidence for route, leaf in taken if route != decision.route}
    for row, value, places in zip(decision.table, decision.values, decision.places, strict=True):
        key = key_of(value.json)
        touched = (it.confidence for it in chosen if it.span and any(overlap(it.span, span) for span in places))
        row[:] = Evidence(*row)._replace(
            model=max(_UNPROPOSED, log_odds(exact.get(value.json, confidences.get(key, 0.0)))),
            is_chosen=key in chosen_keys,
            overlaps_chosen=0.0 if key in chosen_keys else max(touched, default=0.0),
            elsewhere=elsewhere.get(key, 0.0),
        )
    return decision


def _lines_of(item: Tree, text: str) -> Span:
    """The whole lines that an item's values stand on."""
    spans = [leaf.span for _, leaf in leaves(item) if leaf.span] or [(0, 0)]
    end = text.find("\n", max(end for _, end in spans))
    return text.rfind("\n", 0, min(spans)[0]) + 1, len(text) if end < 0 else end
