"""What each of the user's actions makes of a record."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from structgen._internal import exact_json
from structgen.errors import InputError, json_pointer
from structgen.extraction.examples.corrections import Correction
from structgen.extraction.examples.equality import canonical
from structgen.extraction.examples.expected import expected_of
from structgen.extraction.examples.typed import typed_label
from structgen.extraction.result import Alternative
from structgen.extraction.values import Span
from structgen.review.form import FormRow, blank, in_order, rows_of
from structgen.review.spans import span_of_value, span_of_words
from structgen.runs.corrector import Corrector
from structgen.runs.pointers import MISSING, is_within, parent_of, value_at, with_notes, with_value

T = TypeVar("T")


@dataclass(frozen=True)
class Edit:
    """`text` is what was typed, or the JSON of the candidate that was picked. `span` is what was selected.

    On a list, `pick`, `select` and `type` add an item. `remove` takes an item out, and makes anything else absent.
    """

    action: Literal["accept", "accept_record", "pick", "select", "type", "add", "remove"]
    pointer: str = ""
    text: str = ""
    span: Span | None = None


class Editor:
    """Changes one `record` of the document with this `text`. An edit that does not fit raises `InputError`."""

    def __init__(self, record: Correction, text: str, corrector: Corrector, locale: str | None) -> None:
        self._record, self._text, self._corrector, self._locale = record, text, corrector, locale
        self._value = exact_json.loads(record.json)

    def edited(self, edit: Edit) -> Correction:
        rows = self._rows()
        if edit.action == "accept_record":
            self._accept(rows)
            pointer = rows[0].pointer
        elif row := next((row for row in rows if row.pointer == edit.pointer), None):
            pointer = self._change(row, edit, rows)
        else:
            raise InputError(f"The record has no value at {edit.pointer!r}.")
        checked = set(self._record.checked)
        is_whole = all(row.unit in checked for row in self._rows() if row.unit is not None)
        return replace(self._record, json=exact_json.dumps(self._value), pointer=pointer, is_whole=is_whole)

    def _rows(self) -> list[FormRow]:
        return rows_of(self._value, expected_of(self._corrector.grammar))

    def _change(self, row: FormRow, edit: Edit, rows: list[FormRow]) -> str:
        """Gives the pointer of what it changed."""
        if edit.action == "accept":
            self._accept(other for other in rows if is_within(other.pointer, row.pointer))
            return row.pointer
        pointer = row.pointer
        if edit.action == "add":
            pointer = self._add_blank(row)
        elif edit.action == "remove" and row.is_in_list:
            self._remove_item(pointer)
            pointer = parent_of(pointer)
        elif edit.action == "remove":
            self._set(row, None, None)
        elif row.kind in ("list", "table"):
            pointer = self._add_item(row, *self._given(row, edit, f"{pointer}/-"))
        else:
            self._set(row, *self._given(row, edit, pointer))
        self._validate(pointer, is_deep=edit.action not in ("add", "remove") and row.kind != "table")
        return pointer

    def _validate(self, pointer: str, *, is_deep: bool) -> None:
        """A fault elsewhere is let stand, since mending lines that must add up to a total takes several edits."""
        if not (fault := self._corrector.fault(exact_json.dumps(self._value))):
            return
        place = json_pointer(fault.path)
        is_of_list = place == parent_of(pointer) and isinstance(value_at(self._value, place), list)
        is_own = is_within(place, pointer) if is_deep else place == pointer and not self._is_object(pointer)
        if (is_own or is_of_list) and str(fault) != str(self._corrector.fault(self._record.json)):
            raise InputError(f"{fault.reason.rstrip('.')}.")

    def _is_object(self, pointer: str) -> bool:
        return isinstance(value_at(self._value, pointer), dict)

    def _given(self, row: FormRow, edit: Edit, pointer: str) -> tuple[Any, Span | None]:
        candidates = row.candidates(self._record)
        if edit.action == "pick":
            if not (picked := next((it for it in candidates if it.json == edit.text), None)):
                raise InputError("That is no longer among the candidates.")
            return exact_json.loads(picked.json), picked.span
        typed, span = edit.text, None
        if edit.action == "select":
            if not (span := edit.span) or not 0 <= span[0] < span[1] <= len(self._text):
                raise InputError("Select some words of the document.")
            words = self._text[slice(*span)]
            span = span[1] - len(words.lstrip()), span[0] + len(words.rstrip())
            if not (typed := " ".join(words.split())):
                raise InputError("Select some words of the document.")
        elif not typed.strip() and not row.is_in_list and row.kind == "value":
            return None, None
        json = typed_label(self._corrector.grammar, pointer, typed, text=self._text, locale=self._locale)
        value, before = exact_json.loads(json), self._record.spans.get(row.pointer)
        known = [*candidates, *([] if row.is_absent else [Alternative(exact_json.dumps(row.value), 0, before)])]
        same = (it.span for it in known if it.span and canonical(exact_json.loads(it.json)) == canonical(value))
        is_label = isinstance(value, bool) or (row.expected.choices and edit.action == "type")
        kinds = (row.expected.item(0) if row.kind == "list" else row.expected).kinds
        if span or is_label:
            return value, span or next(same, None)
        return value, span_of_words(typed, self._text, before) or next(same, None) or span_of_value(
            value, kinds, self._text, before, self._locale
        )

    def _accept(self, rows: Iterable[FormRow]) -> None:
        for row in rows:
            if row.value is MISSING and not row.expected.may_lack:
                raise InputError(f"{row.name} needs a value.")
            if row.unit is not None:
                self._check(row.unit)

    def _check(self, pointer: str) -> None:
        record, value = self._record, value_at(self._value, pointer)
        leaves = () if value is MISSING else exact_json.leaves_of(value, ())
        sure = {pointer + json_pointer(path): 1.0 for path, _ in leaves}
        checked = (*(it for it in record.checked if not is_within(it, pointer)), pointer)
        self._record = replace(record, checked=checked, confidences=with_notes(record.confidences, pointer, sure))

    def _set(self, row: FormRow, value: Any, span: Span | None) -> None:
        """The value that it replaces becomes a candidate."""
        if value is None and not row.expected.is_nullable:
            if row.is_in_list or (row.expected.is_required and not row.expected.arrays):
                raise InputError(f"The schema does not let {row.name} be absent.")
            value = [] if row.expected.is_required else MISSING
        record, pointer = self._record, row.pointer
        others = record.alternatives.get(pointer, [])
        if row.kind in ("value", "item") and row.value is not MISSING and row.unit not in record.checked:
            found = Alternative(exact_json.dumps(row.value), row.confidence(record) or 0, record.spans.get(pointer))
            others = [found, *others]
        self._place(pointer, value, span)
        self._record = replace(self._record, alternatives=self._record.alternatives | {pointer: others})
        self._check(parent_of(pointer) if row.kind == "item" else pointer)

    def _place(self, pointer: str, value: Any, span: Span | None) -> None:
        """Puts `value` in the place of whatever is at `pointer`, and of all that was noted on that."""
        self._move(lambda other: None if is_within(other, pointer) else other)
        self._value = in_order(with_value(self._value, pointer, value), expected_of(self._corrector.grammar))
        if isinstance(value, dict | list):
            leaves = ((pointer + json_pointer(path), leaf) for path, leaf in exact_json.leaves_of(value, ()))
            spans = {place: span_of_words(exact_json.as_text(leaf), self._text, span) for place, leaf in leaves}
        else:
            spans = {pointer: None if value is None or value is MISSING else span}
        self._record = replace(self._record, spans=self._record.spans | {key: it for key, it in spans.items() if it})

    def _add_item(self, row: FormRow, item: Any, span: Span | None) -> str:
        """It goes where the text has it."""
        items, starts = [] if row.is_absent else row.value, dict[int, int]()
        for pointer, (start, _) in self._record.spans.items():
            if pointer.startswith(row.pointer + "/"):
                index = int(pointer[len(row.pointer) + 1 :].partition("/")[0])
                starts[index] = min(start, starts.get(index, start))
        index = min((index for index, start in starts.items() if span and start > span[0]), default=len(items))
        self._shift(row.pointer, index, 1)
        self._value = with_value(self._value, row.pointer, [*items[:index], None, *items[index:]])
        self._place(pointer := f"{row.pointer}/{index}", item, span)
        if row.kind == "list":
            self._check(row.pointer)
        else:
            self._shape(row.pointer)
            given = (other for other in self._rows() if is_within(other.pointer, pointer) and not other.is_absent)
            self._accept(given)
        return pointer

    def _add_blank(self, row: FormRow) -> str:
        if row.kind == "table":
            return self._add_item(row, blank(row.expected.item(0)), None)
        if row.kind != "object" or not row.is_absent:
            raise InputError(f"Nothing can be added to {row.name} without a value.")
        self._place(row.pointer, blank(row.expected), None)
        self._shape(row.pointer)
        return row.pointer

    def _remove_item(self, pointer: str) -> None:
        outer, _, index = pointer.rpartition("/")
        is_object = self._is_object(pointer) and any(it.kind == "table" for it in self._rows() if it.pointer == outer)
        self._place(pointer, MISSING, None)
        self._shift(outer, int(index), -1)
        if is_object and value_at(self._value, outer):
            self._shape(outer)
        else:
            self._check(outer)

    def _shape(self, pointer: str) -> None:
        """It is no longer empty, so it has no confidence of its own, and its values are checked one by one."""
        record = self._record
        self._record = replace(
            record,
            checked=tuple(it for it in record.checked if it != pointer),
            shaped=tuple(dict.fromkeys([*record.shaped, pointer])),
            confidences={key: it for key, it in record.confidences.items() if key != pointer},
        )

    def _shift(self, outer: str, first: int, step: int) -> None:
        """Renumbers the items of a list from `first` on."""

        def shifted(pointer: str) -> str:
            if not pointer.startswith(outer + "/"):
                return pointer
            index, slash, rest = pointer[len(outer) + 1 :].partition("/")
            return f"{outer}/{int(index) + step * (int(index) >= first)}{slash}{rest}"

        self._move(shifted)

    def _move(self, moved: Callable[[str], str | None]) -> None:
        """Gives each note another pointer, or drops it."""

        def notes(old: Mapping[str, T]) -> dict[str, T]:
            return {new: note for pointer, note in old.items() if (new := moved(pointer)) is not None}

        record = self._record
        self._record = replace(
            record,
            checked=tuple(notes(dict.fromkeys(record.checked))),
            shaped=tuple(notes(dict.fromkeys(record.shaped))),
            spans=notes(record.spans),
            confidences=notes(record.confidences),
            alternatives=notes(record.alternatives),
        )
