"""From the outcomes for some labelled documents to their scorecards."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from structgen._internal import exact_json
from structgen.candidates import Finder
from structgen.evaluation.confidence import Claim, acceptance, calibration
from structgen.evaluation.excerpts import excerpt, label_span
from structgen.evaluation.intervals import Floats, field_scores
from structgen.evaluation.results import FieldScore, Mistake, Scorecard
from structgen.evaluation.verdicts import Verdict, fields_in, verdicts
from structgen.extraction.examples.example import Example
from structgen.runs.outcomes import Outcome

_Judged = tuple[Example, Outcome, list[Verdict]]


@dataclass(frozen=True)
class TrialResult:
    """One column of a comparison: an outcome for each document, and the time that they took."""

    name: str
    outcomes: Sequence[Outcome]
    seconds: float | None = None
    learning_seconds: float | None = None


def labelled_fields(documents: Sequence[Example]) -> dict[str, None]:
    """Those that have a value in some document, in the order of the labels."""
    return dict.fromkeys(field for document in documents for field in fields_in(document.value))


def scorecards(
    documents: Sequence[Example], trials: Sequence[TrialResult], *, precision: float, locale: str | None = None
) -> list[Scorecard]:
    labelled = labelled_fields(documents)
    columns = [[_judged(*pair, labelled) for pair in zip(documents, it.outcomes, strict=True)] for it in trials]
    given = (one.field for column in columns for *_, found in column for one in found if one.value is not None)
    fields = list(labelled | dict.fromkeys(given))
    scores = field_scores(np.stack([_counts(column, fields) for column in columns], axis=1))
    return [
        _scorecard(trial, column, overall, dict(zip(fields, rest, strict=True)), precision, locale)
        for trial, column, (*rest, overall) in zip(trials, columns, scores, strict=True)
    ]


def _judged(document: Example, outcome: Outcome, labelled: Container[str]) -> _Judged:
    """Labels may be spelled as the model writes a value, or as a type's validators leave it."""
    texts = ["null"] if outcome.error is not None else [outcome.json or "null", *filter(None, [outcome.written])]
    readings = (verdicts(document.value, exact_json.loads(text), labelled) for text in texts)
    return document, outcome, min(readings, key=lambda found: sum(not verdict.is_right for verdict in found))


def _counts(column: Sequence[_Judged], fields: Sequence[str]) -> Floats:
    """Right, given and labelled values, by document and field. One more field at the end holds the sums."""
    counts, places = np.zeros((len(column), len(fields) + 1, 3)), {field: at for at, field in enumerate(fields)}
    for index, (*_, found) in enumerate(column):
        for verdict in found:
            if any(present := (verdict.value is not None, verdict.label is not None)):
                counts[index, places[verdict.field]] += (verdict.is_right, *present)
    counts[:, -1] = counts.sum(axis=1)
    return counts


def _scorecard(
    trial: TrialResult,
    column: Sequence[_Judged],
    overall: FieldScore,
    fields: dict[str, FieldScore],
    precision: float,
    locale: str | None,
) -> Scorecard:
    values, records, lost = [], [], 0
    for index, (_, outcome, found) in enumerate(column):
        if outcome.error is not None:
            lost += len(found)
            continue
        values += _claims(outcome, found, index)
        records.append(Claim(outcome.confidence or 0.0, all(verdict.is_right for verdict in found), index))
    mistakes = [mistake for judged in column for mistake in _mistakes(*judged, locale)]
    error, bands = calibration(values)
    return Scorecard(
        name=trial.name,
        overall=overall,
        fields=fields,
        accepted_values=acceptance(values, len(values) + lost, precision),
        accepted_records=acceptance(records, len(column), precision),
        calibration_error=error,
        bands=bands,
        failed=len(column) - len(records),
        seconds_per_record=None if trial.seconds is None else trial.seconds / len(column),
        learning_seconds=trial.learning_seconds,
        mistakes=tuple(sorted(mistakes, key=lambda it: 1 if it.confidence is None else -it.confidence)),
    )


def _claims(outcome: Outcome, found: Sequence[Verdict], document: int) -> list[Claim]:
    """A null that stands for several labels is one claim."""
    rights: dict[str, bool] = {}
    for verdict in found:
        if verdict.pointer is not None and verdict.pointer in outcome.confidences:
            rights[verdict.pointer] = rights.get(verdict.pointer, True) and verdict.is_right
    return [Claim(outcome.confidences[pointer], is_right, document) for pointer, is_right in rights.items()]


def _mistakes(document: Example, outcome: Outcome, found: Sequence[Verdict], locale: str | None) -> Iterator[Mistake]:
    if not (wrong := [verdict for verdict in found if not verdict.is_right]):
        return
    text, finder = document.text, Finder(document.text, locale=locale)
    for verdict in wrong:
        pointer = verdict.pointer if outcome.error is None else None
        yield Mistake(
            document=document.place,
            field=verdict.field,
            value=_plain(verdict.value),
            label=_plain(verdict.label),
            confidence=None if pointer is None else outcome.confidences.get(pointer),
            passage=None if pointer is None else excerpt(text, outcome.spans.get(pointer)),
            label_passage=excerpt(text, label_span(text, verdict.label, finder)),
            error=outcome.error,
        )


def _plain(value: Any) -> Any:
    return Decimal(value.spelling) if isinstance(value, exact_json.Number) else value
