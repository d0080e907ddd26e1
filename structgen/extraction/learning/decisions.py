"""Each choice that a record involves, with the values that the model and the ranker put forward for it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structgen.extraction.confidence import log_odds
from structgen.extraction.forms import Field, Items, Keys, Label
from structgen.extraction.learning.blending import Evidence
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.rankers import Ranker
from structgen.extraction.learning.surveys import Contender, key_of
from structgen.extraction.routes import Route, route_name, routed
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, leaves, overlap
from structgen.retrieval.arrays import Floats

_UNPROPOSED = -4.5  # the model's log-odds for a value that it gave up on
_MOST_ODDS = 12.0


@dataclass
class Decision:
    """Each of the possible `values` has a leaf for every place that holds it, and a row of `Evidence` in `table`.

    It settles the `leaf` of a draft, or without one the items of a list. There is no `field` unless a ranker had a say.
    """

    route: Route
    field: Field | None
    leaf: Leaf | None
    values: list[list[Leaf]]
    table: Floats

    @property
    def rivals(self) -> bool:
        return self.route[-1:] != (None,) or self.leaf is not None

    @property
    def name(self) -> str:
        """That of its blend."""
        return route_name(self.route) if self.field else f"unranked {route_name(self.route)}"


class RankedField:
    """What one field's ranker makes of one document."""

    def __init__(self, describer: Describer, ranker: Ranker) -> None:
        self._describer, self._ranker, self.field = describer, ranker, describer.field

    def decision(self, leaf: Leaf | None = None, said: Sequence[Leaf] = (), within: Span | None = None) -> Decision:
        """Among the values that the model `said`, and the ranker's `within` a stretch. The model's scores are 0."""
        one, is_list = self._describer, self._describer.route[-1:] == (None,)
        found = self._placed(said, within)
        odds = np.clip(self._ranker.odds(one, [*found]), -_MOST_ODDS, _MOST_ODDS)
        best = 0.0 if is_list else np.logaddexp.reduce(odds, initial=-_MOST_ODDS)
        common = Evidence(is_value=1.0, best=best, doubt=one.doubt([*found]))
        rows = [
            common._replace(ranker=own, agreement=one.agreement(it.key)) for it, own in zip(found, odds, strict=True)
        ]
        values = [*found.values()]
        if self.field.blanks and not is_list and (self.field.is_nullable or None not in one.route):
            values.append([Leaf("null", 0.0)])
            rows.append(Evidence(is_absent=1.0))
        return Decision(one.route, self.field, leaf, values, np.array(rows, float).reshape(-1, len(Evidence._fields)))

    def _placed(self, said: Sequence[Leaf], within: Span | None) -> dict[Contender, list[Leaf]]:
        """The model's own place for a value comes first, unless an example has settled the punctuation at its ends."""
        if isinstance(self.field.form, Label):
            return {it: [Leaf(it.json, 0.0)] for it in self._contenders}
        found = {it.key: (it, self._leaves(it, within)) for it in self._contenders}
        for leaf in reversed(said):
            if leaf.span:
                key, own = key_of(leaf.json), replace(leaf, others=[])
                value, places = found.get(key) or (
                    value := self._contender(leaf, leaf.span),
                    self._leaves(value, within),
                )
                same = [it for it in places if it.span and overlap(it.span, leaf.span)]
                first = same[0] if same and self.field.is_string and self._describer.agreement(key) else own
                found[key] = value, [first, *(it for it in places if it not in same)]
        return {value: places for value, places in found.values() if places}

    def _contender(self, leaf: Leaf, span: Span) -> Contender:
        survey = self._describer.survey
        run = survey.wording.run((survey.wording.passage.position(span[0]), survey.wording.passage.position(span[1])))
        return survey.spanning(self.field, run) or Contender(key_of(leaf.json), leaf.json, (run,))

    def _leaves(self, value: Contender, within: Span | None) -> list[Leaf]:
        """A string is spelled as each place has it."""
        survey, found = self._describer.survey, []
        is_parsed = value.key in survey.parsed(self.field)
        for run in value.runs:
            span = survey.wording.passage.unfold(survey.wording.span(run))
            if within is None or (within[0] <= span[0] and span[1] <= within[1]):
                text = value.json if is_parsed else json.dumps(survey.wording.text(run), ensure_ascii=False)
                found.append(Leaf(text, 0.0, span, most=value.weight))
        return found

    @cached_property
    def _contenders(self) -> list[Contender]:
        return self._ranker.contenders(self._describer)


def decisions(
    draft: RecordDraft, record: Field | None, ranked: Mapping[Route, RankedField], text: str
) -> Iterator[Decision]:
    """`draft` has been calibrated. A value that has no ranker stays as it is, and only its confidence is decided."""
    members = dict(record.members()) if record else {}
    given = [(route, leaf) for keys, tree in draft.values.items() for route, leaf in routed(tree, keys) if leaf.span]
    for keys, tree in draft.values.items():
        if keys not in members:  # The model wrote the whole record, and its validators have passed it.
            yield from (_unranked(route, leaf) for route, leaf in routed(tree, keys))
        elif field := ranked.get((*keys, None)):
            items = [item for item in tree if isinstance(item, Leaf)] if isinstance(tree, list) else []
            said = [*items, *draft.missed.get(keys, [])]
            yield _with_model(field.decision(None, said), said, items, given)
        else:
            for route, leaf, within in _single_values(keys, members[keys], tree, text):
                # In a row, a vote for a label would be about the whole text, and the values of a list are no rivals.
                if (field := ranked.get(route)) and (within is None or (field.field.blanks and _is_cell(route))):
                    said = [leaf, *leaf.others]
                    yield _with_model(field.decision(leaf, said, within), said, [leaf], given)
                else:
                    yield _unranked(route, leaf)


def _is_cell(route: Route) -> bool:
    return route.count(None) == 1 and route[-1] is not None


def _single_values(keys: Keys, field: Field, tree: Tree, text: str) -> Iterator[tuple[Route, Leaf, Span | None]]:
    """An item's values lie on its own lines, and between its neighbours."""
    if not (isinstance(field.form, Items) and isinstance(tree, list)):
        yield from ((route, leaf, None) for route, leaf in routed(tree, keys))
        return
    spans = [[leaf.span for _, leaf in leaves(item) if leaf.span] or [(0, 0)] for item in tree]
    extents = [(min(some)[0], max(end for _, end in some)) for some in spans]
    for index, (item, (start, end)) in enumerate(zip(tree, extents, strict=True)):
        line_end = text.find("\n", end)
        low = max(text.rfind("\n", 0, start) + 1, extents[index - 1][1] if index else 0)
        high = min(
            len(text) if line_end < 0 else line_end, extents[index + 1][0] if extents[index + 1 :] else len(text)
        )
        yield from ((route, leaf, (low, high)) for route, leaf in routed(item, (*keys, None)))


def _unranked(route: Route, leaf: Leaf) -> Decision:
    row = Evidence(is_value=not leaf.is_absent, is_absent=leaf.is_absent, model=log_odds(leaf.confidence))
    return Decision(route, None, leaf, [[leaf]], np.array([row], float))


def _with_model(
    decision: Decision, said: Sequence[Leaf], chosen: Sequence[Leaf], given: Sequence[tuple[Route, Leaf]]
) -> Decision:
    """`given` has every value of the draft."""
    confidences = {key_of(leaf.json, decision.field): leaf.confidence for leaf in reversed(said)}
    chosen_keys = {key_of(leaf.json, decision.field) for leaf in chosen}
    for row, places in zip(decision.table, decision.values, strict=True):
        key, spans = key_of(places[0].json, decision.field), {it.span for it in places if it.span}
        touched = (it.confidence for it in chosen if it.span and any(overlap(it.span, span) for span in spans))
        elsewhere = (it.confidence for route, it in given if it.span in spans and route != decision.route)
        row[:] = Evidence(*row)._replace(
            model=max(_UNPROPOSED, log_odds(confidences.get(key, 0.0))),
            is_chosen=key in chosen_keys,
            overlaps_chosen=0.0 if key in chosen_keys else max(touched, default=0.0),
            elsewhere=max(elsewhere, default=0.0),
        )
    return decision
