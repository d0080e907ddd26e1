"""The weights that a blend has before any example's outcome is known.

They were fitted with 1 to 150 examples, on the cases that `extraction.confidence` names, but for the invoices.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from structgen.extraction.confidence import log_odds
from structgen.extraction.forms import Field, Label
from structgen.extraction.learning.blending import Evidence
from structgen.extraction.routes import Route

Sort: TypeAlias = Literal["value", "item", "label", "unranked"]

AS_IT_IS = Evidence(model=1.0)

_ALONE: dict[Sort, Evidence] = {
    "value": Evidence(is_value=2.5, ranker=1.0, best=-0.6, agreement=1.0, doubt=-2.0),
    "item": Evidence(ranker=0.8, agreement=1.0),
    "label": Evidence(is_value=6.0, ranker=0.8, best=-0.3, agreement=1.0),
}
# With a few examples, the ranker can order the values, but the model knows better how many are right.
_FEW: dict[Sort, Evidence] = {
    "value": Evidence(is_value=3.5, ranker=0.9, best=-0.6, agreement=3.0, doubt=-2.0, model=0.7, is_chosen=0.3),
    "item": Evidence(is_value=1.5, ranker=0.55, agreement=1.5, model=0.85, is_chosen=1.3, overlaps_chosen=0.8),
    "label": Evidence(is_value=6.0, ranker=0.25, best=-0.2, agreement=0.7, model=1.2, is_chosen=-0.7),
}
# With many, these are added to most of what the ranker says alone.
_MANY: dict[Sort, Evidence] = {
    "value": Evidence(is_value=1.5, is_absent=0.5, model=0.35, is_chosen=0.4),
    "item": Evidence(is_value=1.5, model=0.6, is_chosen=1.0, overlaps_chosen=0.3),
    "label": Evidence(is_value=1.0, model=0.4),
}
_RANKER_SHARE = 0.85
_ABSENCE, _RATE_WEIGHT = -2.2, 0.7  # A value's odds from the ranker already tell much of how rare values are.
_HALFWAY = 40  # examples, between few and many


def sort_of(route: Route, field: Field) -> Sort:
    return "item" if route[-1:] == (None,) else "label" if isinstance(field.form, Label) else "value"


def prior_alone(sort: Sort, count: int, absent: int) -> Evidence:
    """For a field that `count` examples label, of which so many are `absent`."""
    return _with_absence(_ALONE[sort], count, absent)


def prior_with_model(sort: Sort, alone: Evidence, count: int, absent: int) -> Evidence:
    many, share = _RANKER_SHARE * np.array(alone) + _MANY[sort], count / (count + _HALFWAY)
    return Evidence(*(share * many + (1 - share) * np.array(_with_absence(_FEW[sort], count, absent))).tolist())


def _with_absence(weights: Evidence, count: int, absent: int) -> Evidence:
    return weights._replace(
        is_absent=weights.is_value + _ABSENCE + _RATE_WEIGHT * log_odds((absent + 0.5) / (count + 1))
    )
