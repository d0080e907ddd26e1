"""Finds the labels that their texts do not hold."""

from __future__ import annotations

from collections.abc import Iterator

from structgen._internal import exact_json
from structgen.extraction.examples.equality import letters
from structgen.extraction.learning.surveys import Corpus, Survey
from structgen.extraction.routes import route_name

_MOST_NOTES = 10
# After so many examples or characters, only strings are checked, and pass if their letters and digits stand anywhere.
_MOST_EXAMPLES, _MOST_CHARACTERS = 5000, 3_000_000


def lacking_labels(corpus: Corpus) -> list[str]:
    notes = [*_notes(corpus)]
    more = [f"{len(notes) - _MOST_NOTES:,} more labels are not in their texts."] * (len(notes) > _MOST_NOTES)
    return notes[:_MOST_NOTES] + more


def _notes(corpus: Corpus) -> Iterator[str]:
    grounded, size = {route: field for route, field in corpus.fields.items() if field.blanks}, 0
    for number, example in enumerate(corpus.examples if grounded else ()):
        survey, size = Survey(corpus, example.text, number), size + len(example.text)
        plain = letters(example.text) if size > _MOST_CHARACTERS or number >= _MOST_EXAMPLES else None
        for route, field in grounded.items():
            for value in labels.values if (labels := corpus.labels(number, route)) else ():
                if plain is None:
                    is_held = bool(survey.holding(field, value))
                else:
                    is_held = not field.is_string or letters(exact_json.as_text(value)) in plain
                if not is_held:
                    label, name = exact_json.dumps(value)[:100], route_name(route) or "the value"
                    yield f"{example.place}: the text lacks {label}, the label of {name}."
