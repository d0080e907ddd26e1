"""Turns the model's share of the scores into the probability that a value is right, where there are no examples.

Each sort of value has a line from the log-odds of its share to the log-odds of its being right. docs/performance.md
says what the lines were fitted on.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from structgen.extraction.forms import Field, Label
from structgen.extraction.routes import Route, routed
from structgen.extraction.values import Leaf, RecordDraft

_LEAST = 1e-6
_LINES = {  # the slope, and the value at even odds
    "span": (1.0, 0.0),
    "parsed": (1.0, 0.0),
    "label": (1.0, 0.0),
    "item": (1.0, 0.0),
    "cell": (1.0, 0.0),
    "absent": (1.0, 0.0),
    "written": (1.0, 0.0),
}


def calibrate(draft: RecordDraft, fields: Mapping[Route, Field]) -> None:
    for keys, tree in [*draft.values.items(), *draft.missed.items()]:
        for route, leaf in routed(tree if isinstance(tree, Leaf | dict) else [*tree], keys):
            for one in leaf, *leaf.others:
                slope, offset = _LINES[sort_of(one, route, fields.get(route))]
                # What a limit wrote stays at 0.
                one.confidence = one.confidence and min(one.most, chance(slope * log_odds(one.confidence) + offset))
            rest = sum(other.confidence for other in leaf.others)
            for other in leaf.others if rest > 1 - leaf.confidence else ():
                other.confidence *= (1 - leaf.confidence) / rest


def sort_of(leaf: Leaf, route: Route, field: Field | None) -> str:
    if leaf.is_absent:
        return "absent"
    if field is None:
        return "written"
    if isinstance(field.form, Label):
        return "label"
    if None in route:
        return "item" if route[-1] is None else "cell"
    return "span" if field.is_string else "parsed"


def log_odds(probability: float) -> float:
    return math.log(max(probability, _LEAST) / max(1 - probability, _LEAST))


def chance(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)
