"""Turns the model's share of the scores into the probability that a value is right, where there are no examples.

Each sort of value has a line from the log-odds of its share to the log-odds of its being right. The lines were fitted
with the default model, on 64 receipts, 14 invoices, 10 contracts, 160 intents, 40 sentences and 70 Snips queries.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from structgen.extraction.forms import Field, Label
from structgen.extraction.routes import Route, routed
from structgen.extraction.values import Leaf, RecordDraft

_LEAST = 1e-6
_LINES = {  # the slope, and the value at even odds
    "span": (0.6, -0.4),
    "parsed": (0.5, 0.35),
    "label": (0.75, -0.2),
    "item": (0.45, -0.3),
    "item of a long document": (0.9, -2.8),
    "cell": (0.65, 0.6),
    "absent": (0.55, 0.7),
    "written": (0.55, -1.2),
}


def calibrate(draft: RecordDraft, fields: Mapping[Route, Field]) -> None:
    missed: list[tuple[Route, Leaf]] = [((*keys, None), leaf) for keys, some in draft.missed.items() for leaf in some]
    for route, leaf in [*(found for keys, tree in draft.values.items() for found in routed(tree, keys)), *missed]:
        field = fields.get(route)
        for one in leaf, *leaf.others:
            # What a limit wrote stays at 0, and what could not be written otherwise at 1.
            if one.confidence > 0 and (field or one.json == "[]" or one.confidence < 1 - _LEAST):
                slope, offset = _LINES[_sort(one, route, field, draft.is_long)]
                one.confidence = min(one.most, chance(slope * log_odds(one.confidence) + offset))
        rest = sum(other.confidence for other in leaf.others)
        for other in leaf.others if rest > 1 - leaf.confidence else ():
            other.confidence *= (1 - leaf.confidence) / rest


def _sort(leaf: Leaf, route: Route, field: Field | None, is_long: bool) -> str:
    if leaf.is_absent:
        return "absent"
    if field is None:
        return "written"
    if isinstance(field.form, Label):
        return "label"
    if None in route:
        return "cell" if route[-1] is not None else "item of a long document" if is_long else "item"
    return "span" if field.is_string else "parsed"


def chance(odds: float) -> float:
    return math.exp(-np.logaddexp(0.0, -odds))


def log_odds(probability: float) -> float:
    return math.log(max(probability, _LEAST) / max(1 - probability, _LEAST))
