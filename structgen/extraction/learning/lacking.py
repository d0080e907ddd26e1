"""Finds the labels that their texts do not hold."""

from __future__ import annotations

from collections.abc import Iterator

from structgen._internal import exact_json
from structgen.extraction.examples.equality import letters
from structgen.extraction.learning.surveys import ExampleSet, Survey
from structgen.extraction.routes import route_name

_MOST_NOTES = 10
_CHECKED_CLOSELY = 2_000_000  # characters. After these, a label passes if its letters and digits stand anywhere.


def lacking_labels(book: ExampleSet) -> list[str]:
    notes = [*_notes(book)]
    more = [f"{len(notes) - _MOST_NOTES:,} more labels are not in their texts."] * (len(notes) > _MOST_NOTES)
    return notes[:_MOST_NOTES] + more


def _notes(book: ExampleSet) -> Iterator[str]:
    grounded, size = {route: field for route, field in book.fields.items() if field.blanks}, 0
    for number, example in enumerate(book.examples if grounded else ()):
        survey, size = Survey(book, example.text, number), size + len(example.text)
        plain = letters(example.text) if size > _CHECKED_CLOSELY else None
        for route, field in grounded.items():
            for value in labels.values if (labels := book.labels(number, route)) else ():
                is_plainly_held = plain is not None and letters(exact_json.as_text(value)) in plain
                if not is_plainly_held and not survey.holding(field, value):
                    label, name = exact_json.dumps(value)[:100], route_name(route) or "the value"
                    yield f"{example.place}: the text lacks {label}, the label of {name}."
