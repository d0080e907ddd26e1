"""The figures of an evaluation as rows of text, which the terminal and the report share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal

from structgen._internal import exact_json
from structgen.evaluation.results import Acceptance, Estimate, FieldScore, Scorecard

OVERALL = "(overall)"

Rows = list[list[str]]


def field_table(card: Scorecard) -> Rows:
    rows = [["field", "labels", "precision", "recall", "F1"]]
    for name, score in _scores(card):
        rows.append([name, f"{score.labelled:,}", *map(interval, (score.precision, score.recall, score.f1))])
    return rows


def comparison_table(cards: Sequence[Scorecard]) -> Rows:
    """Each column's F1, and after all but the first its gain. A star marks a gain whose interval leaves out 0."""
    rows = [["F1"], *([name] for name, _ in _scores(cards[0]))]
    for index, card in enumerate(cards):
        rows[0] += [card.name, *["gain"] * bool(index)]
        for row, (_, score) in zip(rows[1:], _scores(card), strict=True):
            row.append(_points(score.f1.value))
            if gain := score.gain:
                row.append(interval(gain, sign="+") + " *" * (gain.low > 0 or gain.high < 0))
    return rows


def facts(card: Scorecard) -> Rows:
    rows = [
        ["Values", _advice(card.accepted_values, "values")],
        ["Records", _advice(card.accepted_records, "records")],
    ]
    if not math.isnan(card.calibration_error):
        rows.append(["Calibration", f"confidence is {_points(card.calibration_error)} points off, on average."])
    if card.failed:
        rows.append(["Failed", f"{card.failed:,} of the records, whose labels all count as missed."])
    if card.seconds_per_record is not None:
        learning = "" if card.learning_seconds is None else f", after {card.learning_seconds:,.1f} s of learning"
        rows.append(["Time", f"{card.seconds_per_record:,.2f} s a record{learning}."])
    return rows


def interval(estimate: Estimate, sign: str = "") -> str:
    if math.isnan(estimate.value):
        return "-"
    return f"{_points(estimate.value, sign)} ({_points(estimate.low, sign)} to {_points(estimate.high, sign)})"


def spelled(value: str | Decimal | bool | None) -> str:
    return "nothing" if value is None else str(value) if isinstance(value, Decimal) else exact_json.dumps(value)


def percent(share: float) -> str:
    """Rounded down, as a promise must be."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def _advice(accepted: Acceptance, noun: str) -> str:
    target, bound = f"{accepted.target * 100:g}%", percent(accepted.lower_bound)
    if accepted.threshold is not None:
        return (
            f"accept {percent(accepted.share)} unseen at {target} precision: those with a confidence of "
            f"{accepted.threshold:g} or more. At least {bound} of them are right."
        )
    if accepted.total < accepted.needed:
        reason = f"too few to prove {target} precision: it takes {accepted.needed:,} {noun}, not {accepted.total:,}."
    else:
        reason = f"no threshold is proved to give {target} precision."
    return f"{reason} These prove {bound} at most."


def _scores(card: Scorecard) -> list[tuple[str, FieldScore]]:
    return [*card.fields.items(), (OVERALL, card.overall)]


def _points(share: float, sign: str = "") -> str:
    return "-" if math.isnan(share) else f"{share * 100:{sign}.1f}"
