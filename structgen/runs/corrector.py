"""Lays what the user checked over what the model found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar
from structgen.errors import InputError, InvalidOutputError, json_pointer
from structgen.extraction.boxes import boxes_of
from structgen.extraction.examples.corrections import Correction, document_key
from structgen.extraction.examples.example import Example
from structgen.extraction.examples.expected import Expected, expected_of
from structgen.extraction.examples.typed import typed_label
from structgen.extraction.examples.whole_values import parse_labels
from structgen.runs.description import schema_text
from structgen.runs.entries import Entry, short_digest
from structgen.runs.outcomes import Outcome
from structgen.runs.pointers import (
    MISSING,
    is_within,
    outermost_list,
    parent_of,
    steps_of,
    value_at,
    with_notes,
    with_value,
)
from structgen.runs.typed_values import speller_of

AS_CORRECTED = "as corrected, "
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class Corrector:
    """`grammar` is the run's, or stands in for its Python type. Then `schema` is that type's own, as JSON."""

    def __init__(self, grammar: Grammar, schema: str | None = None) -> None:
        self.grammar = grammar
        self.schema_digest = short_digest(schema or schema_text(grammar.schema))
        self._speller = speller_of(grammar)
        self._stands_in = schema not in (None, schema_text(grammar.schema))

    def is_due(self, entry: Entry, latest: Mapping[str, Correction]) -> bool:
        """An entry whose document has no line in the corrections stays as it is, even if that file was deleted."""
        correction = latest.get(document_key(entry.record.text)) if latest else None
        return correction is not None and correction.digest != entry.correction

    def is_whole(self, correction: Correction | None) -> bool:
        return correction is not None and correction.is_whole and correction.schema == self.schema_digest

    def entry(self, entry: Entry, latest: Mapping[str, Correction]) -> Entry:
        if not self.is_due(entry, latest):
            return entry
        correction, found = latest[document_key(entry.record.text)], entry.uncorrected or entry.outcome
        if not correction:
            return replace(entry, outcome=found, correction="", uncorrected=None)
        outcome = self.outcome(found, correction)
        if document := entry.document:
            boxes = boxes_of(outcome.spans, document)
        else:
            known = {found.spans.get(pointer): boxes for pointer, boxes in found.boxes.items()}
            boxes = {pointer: known[span] for pointer, span in outcome.spans.items() if span in known}
        outcome = replace(outcome, boxes=boxes, alternatives={})
        return replace(entry, outcome=outcome, correction=correction.digest, uncorrected=found)

    def outcome(self, found: Outcome, correction: Correction) -> Outcome:
        """Without boxes. A value that breaks the schema or a validator is kept, and gets an error."""
        places = self.places(found, correction)
        if not places and found.json is None:
            return found
        kept, value, shown = exact_json.loads(correction.json), _written(found), exact_json.loads(found.json or "null")
        spans, confidences, alternatives = found.spans, found.confidences, found.alternatives
        for place in places:
            value = with_value(value, place, value_at(kept, place))
            if not place or isinstance(value_at(shown, parent_of(place)), dict):
                shown = with_value(shown, place, value_at(kept, place))
            spans = with_notes(spans, place, correction.spans)
            confidences = with_notes(confidences, place, correction.confidences)
            alternatives = with_notes(alternatives, place, correction.alternatives)
        written, error = exact_json.dumps(value), None if self.is_whole(correction) else found.error
        json = exact_json.dumps(_with_decimals(shown, expected_of(self.grammar)) if self._stands_in else shown)
        try:
            parsed = parse_labels(self.grammar, written)
            json = self._speller.json(parsed, written) if self._speller else json
        except InvalidOutputError as fault:
            # A type's schema can be stricter than the type, as about a time without an offset.
            if found.json is None or str(fault) != str(self.fault(found.written or found.json)):
                error = f"{AS_CORRECTED}{fault}"
        return Outcome(json, spans, confidences, error, {}, None if json == written else written, alternatives)

    def places(self, found: Outcome, correction: Correction) -> list[str]:
        """The pointers at which `correction` replaces what was found. A list that was touched is replaced whole."""
        kept, value = exact_json.loads(correction.json), _written(found)
        places: dict[str, None] = {}
        for pointer in (*correction.checked, *correction.shaped):
            place = outermost_list(kept, pointer)
            is_only_added = place in correction.shaped and isinstance(value_at(kept, place), dict)
            if is_only_added and isinstance(value_at(value, place), dict):
                continue
            while place and not isinstance(value_at(value, parent_of(place)), dict):
                place = parent_of(place)
            places[place] = None
        outer = [it for it in places if not any(it != other and is_within(it, other) for other in places)]
        if correction.schema == self.schema_digest:
            return outer
        return [place for place in outer if self._fits(value, place, value_at(kept, place))]

    def fitted(self, example: Example, correction: Correction) -> Example | None:
        """The example that `correction` makes, less the labels that were for another schema."""
        if correction.schema == self.schema_digest:
            return example
        places = self.places(Outcome(correction.json), correction)
        checked, shaped = (
            tuple(pointer for pointer in pointers if any(is_within(pointer, place) for place in places))
            for pointers in (correction.checked, correction.shaped)
        )
        return replace(example, json=replace(correction, checked=checked, shaped=shaped).labels) if checked else None

    def fault(self, json: str) -> InvalidOutputError | None:
        try:
            parse_labels(self.grammar, json)
        except InvalidOutputError as error:
            return error
        return None

    def _fits(self, value: Any, place: str, new: Any) -> bool:
        """Whether a value that was checked under another schema has a place in this one."""
        expected = expected_of(self.grammar)
        for step in steps_of(place):
            if not (step in expected.fields or expected.is_open):
                return False
            expected = expected.member(step)
        if new is MISSING or new is None:
            return expected.is_nullable if new is None else not expected.is_required
        fault = self.fault(exact_json.dumps(with_value(value, place, new)))
        if fault and is_within(json_pointer(fault.path), place):
            return False
        try:  # Another value's fault may hide this one's.
            return fault is None or bool(typed_label(self.grammar, place, exact_json.as_text(new)))
        except InputError:
            return False


def _with_decimals(value: Any, expected: Expected) -> Any:
    """A type reads a `Decimal` from a string, and its rows have it as a number."""
    match value:
        case dict() if expected.objects:
            return {key: _with_decimals(item, expected.member(key)) for key, item in value.items()}
        case list() if expected.arrays:
            return [_with_decimals(item, expected.item(index)) for index, item in enumerate(value)]
        case str() if any(kind == "number" for _, kind in expected.strings) and _DECIMAL.fullmatch(value):
            return exact_json.Number(value)
    return value


def _written(outcome: Outcome) -> Any:
    return exact_json.loads(outcome.written or outcome.json or "null")
