"""A record as the page is told of it."""

from __future__ import annotations

from typing import Any

from structgen._internal import exact_json
from structgen.extraction.examples.corrections import Correction
from structgen.extraction.examples.expected import Expected
from structgen.review.form import FormRow, rows_of
from structgen.runs.entries import short_digest
from structgen.runs.pointers import MISSING, is_within, outermost_list, value_at

_MOST_CANDIDATES = 9  # One for each digit.
_MOST_CHOICES = 1000


def stamp_of(value: Any, pointer: str) -> str:
    """Stands for what the user saw. An edit that bears another stamp was made on a page that is out of date."""
    seen = value_at(value, outermost_list(value, pointer))
    return "" if seen is MISSING else short_digest(exact_json.dumps(seen))


def shown_rows(record: Correction, expected: Expected) -> list[dict[str, Any]]:
    value, checked = exact_json.loads(record.json), set(record.checked)
    rows = rows_of(value, expected)
    unchecked = {row.unit for row in rows if row.unit is not None and row.unit not in checked}
    stamps = {it: stamp_of(value, it) for it in {outermost_list(value, row.pointer) for row in rows}}

    def shown(row: FormRow) -> dict[str, Any]:
        is_heading = row.unit is None
        offered = row.expected.item(0) if row.kind == "list" else row.expected
        return {
            "pointer": row.pointer,
            "name": row.name,
            "depth": row.depth,
            "kind": row.kind,
            "value": _spelled(row.value),
            "count": len(row.value) if isinstance(row.value, list) else 0,
            "isInList": row.is_in_list,
            "isUnit": not is_heading and row.kind != "item",
            "isNeeded": row.value is MISSING and not row.expected.may_lack,
            "isChecked": not any(is_within(it, row.pointer) for it in unchecked) if is_heading else row.unit in checked,
            "confidence": row.confidence(record),
            "span": record.spans.get(row.pointer),
            "stamp": stamps[outermost_list(value, row.pointer)],
            "choices": offered.choices[:_MOST_CHOICES],
            "candidates": [
                {
                    "json": it.json,
                    "value": _spelled(exact_json.loads(it.json)),
                    "confidence": it.confidence,
                    "span": it.span,
                }
                for it in row.candidates(record)[:_MOST_CANDIDATES]
            ],
        }

    return list(map(shown, rows))


def _spelled(value: Any) -> str | None:
    if value is MISSING or value is None or value == []:
        return None
    if isinstance(value, dict):
        return " · ".join(filter(None, map(_spelled, value.values()))) or "{}"
    return exact_json.as_text(value)
