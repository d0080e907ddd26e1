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
from structgen.extraction.learning.cases import Case, Contender, key_of
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.rankers import LabelRanker, ValueRanker
from structgen.extraction.routes import Route, routed
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, leaves, overlap

Ranker = ValueRanker | LabelRanker

_UNPROPOSED = -5.0  # the model's log-odds for a value that it gave up on
_UNRANKED = -8.0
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
        one, wording = self.describer, self.describer.case.wording
        is_label = isinstance(one.field.form, Label)
        found = {it.json if is_label else it.key: it for it in self.contenders}
        values: dict[str, Leaf] = {}
        for proposed in said:
            name = proposed.json if is_label else key_of(proposed.json)
            if name not in found and proposed.span and not is_label:
                run = wording.run(
                    (wording.passage.position(proposed.span[0]), wording.passage.position(proposed.span[1]))
                )
                found[name] = one.case.spanning(one.field, run) or Contender(name, proposed.json, (run,))
            # An example settles the punctuation at a value's ends.
            if not (
                name in found
                and name not in values
                and found[name].runs
                and one.field.is_string
                and one.agreement(name)
            ):
                values.setdefault(name, replace(proposed, others=[]))
        places = {name: [wording.passage.unfold(wording.span(run)) for run in it.runs] for name, it in found.items()}
        for name, value in found.items():
            near = [span for span in places[name] if within is None or overlap(span, within)]
            if near or is_label:
                values.setdefault(name, Leaf(value.json, 0.0, near[0] if near else None))
        if one.route[-1:] != (None,) and (one.field.is_nullable or (None not in one.route and not is_label)):
            values.setdefault("null" if is_label else key_of("null"), Leaf("null", 0.0))
        ranked = [name for name in values if name in found]
        odds = dict(zip(ranked, self.ranker.odds(one, [found[name] for name in ranked]).tolist(), strict=True))
        doubt = 0.0 if is_label else one.doubt([found[name] for name in ranked])
        rows = [
            Evidence(
                is_value=value.json != "null" or is_label,
                is_absent=value.json == "null" and not is_label,
                ranker=np.clip(odds.get(name, 0.0 if value.json == "null" else _UNRANKED), -_MOST_ODDS, _MOST_ODDS),
                agreement=one.agreement(key_of(value.json)),
                doubt=doubt,
            )
            for name, value in values.items()
        ]
        table = np.array(rows, float).reshape(-1, len(Evidence._fields))
        return Decision(keys, one.route, leaf, [*values.values()], [places.get(it, []) for it in values], table, True)


def decisions(
    draft: RecordDraft, record: Field | None, opinions: Mapping[Route, Opinion], case: Case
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
            within = _lines_of(part, case.text) if is_list else None
            for route, leaf in routed(part, keys if part is tree else (*keys, None)):
                opinion = opinions.get(route)
                # In a row, an example's vote for a label would be about the whole text.
                if opinion and not (None in route and isinstance(opinion.ranker, LabelRanker)):
                    said = [leaf, *leaf.others]
                    yield _with_model(opinion.decision(keys, leaf, said, within), said, [leaf], taken)
                else:
                    row = Evidence(is_value=not leaf.is_absent, is_absent=leaf.is_absent, model=log_odds(leaf.confidence))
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
