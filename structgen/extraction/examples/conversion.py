"""The labels of one document as JSON data that fits the schema. A label that does not fit is dropped, with a fault."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from structgen._internal import exact_json
from structgen._internal.exact_json import Number
from structgen.candidates import Finder
from structgen.errors import Option
from structgen.extraction.examples.expected import Expected
from structgen.extraction.examples.spellings import (
    ABSENT,
    Doubt,
    Spelled,
    UnfitError,
    as_number,
    holds_string,
    spelled,
    unfit,
)

Steps: TypeAlias = tuple[str | int, ...]

_ERROR_VALUE = re.compile(r"#N/A|#(?:DIV/0|NULL|NUM|REF|VALUE|SPILL)!|#NAME\?")
_DEEPEST = 100
_DEEPEST_COLUMN = 3
_MOST_VALUES = 1_000_000  # In one record. Ten lines of YAML's aliases can stand for a billion.


class Unfilled(Enum):
    """What stands where there is no value."""

    unlabelled = "nobody has said what the value is"
    empty = "structgen wrote an empty cell"


class Typed(NamedTuple):
    """The text of a cell, which may stand for a value of any type. `place` is its row, if that is not its record's."""

    text: str
    place: str = ""


class LabelFault(NamedTuple):
    steps: Steps
    reason: str
    place: str = ""


@dataclass
class Draft:
    """A record's labels, among which may be `Doubt`s until they are settled."""

    value: Any = Unfilled.unlabelled
    faults: list[LabelFault] = field(default_factory=list)
    has_doubts: bool = False
    is_valid: bool = False
    size: int = 0


class Converter:
    """Converts all the records of one source, and then settles their doubts, since a column's cells settle each other.

    `has_plain_numbers` if a program wrote `1.234`, whatever the locale. `strays` are the keys that match no field.
    """

    def __init__(self, expected: Expected, locale: str | None, *, has_plain_numbers: bool = False) -> None:
        self._expected, self._locale, self._has_plain_numbers = expected, locale, has_plain_numbers
        self._conventions: defaultdict[Steps, set[str]] = defaultdict(set)
        self._known: dict[tuple[Expected, str], Spelled | Doubt | str] = {}
        self.strays: dict[str, None] = {}

    def draft(self, labels: Any) -> Draft:
        """`labels` is JSON data, in which `Typed` cells and `Unfilled`s may stand."""
        draft = Draft()
        try:
            draft.value = self._label(self._expected, labels, (), draft)
        except OverflowError:
            return Draft(faults=[LabelFault((), "the value is too large, or nests too deeply")])
        return draft

    def settle(self, draft: Draft, text: str) -> None:
        if draft.has_doubts:
            draft.value = self._settled(draft.value, (), Finder(text, locale=self._locale), draft)

    def _label(self, expected: Expected, label: Any, steps: Steps, draft: Draft) -> Any:
        draft.size += 1
        if len(steps) > _DEEPEST or draft.size > _MOST_VALUES:
            raise OverflowError
        try:
            return self._value(expected, label, steps, draft)
        except UnfitError as error:
            draft.faults.append(LabelFault(steps, str(error), label.place if isinstance(label, Typed) else ""))
            return Unfilled.unlabelled

    def _value(self, expected: Expected, label: Any, steps: Steps, draft: Draft) -> Any:
        match label:
            case str():
                return label if holds_string(expected, label) else self._typed(expected, label.strip(), steps, draft)
            case Typed(text) if _ERROR_VALUE.fullmatch(text.strip()):
                raise UnfitError(f"the cell holds the error {text.strip()}")
            case Typed(text):
                return self._typed(expected, text.strip(), steps, draft)
            case dict() if expected.objects:
                return self._object(expected, label, steps, draft)
            case list() if expected.arrays:
                return self._list(expected, label, steps, draft)
            case dict() | list():
                raise unfit(expected, "an object" if isinstance(label, dict) else "a list")
            case None if not expected.may_lack:
                raise UnfitError("the field may not be null")
            case None | Unfilled.unlabelled:
                return label
            case Unfilled.empty if expected.arrays and not expected.is_nullable and not expected.arrays[0].least:
                return []
            case Unfilled.empty:
                return None if expected.may_lack else Unfilled.unlabelled
            case bool() if label in expected.constants:
                return label
            case bool() if expected.choices:
                return self._typed(expected, str(label).lower(), steps, draft)
            case float() if math.isnan(label):  # An empty cell of pandas.
                return Unfilled.unlabelled
            case Number(spelling):
                return self._number(expected, spelling, steps, draft)
            case int() | float() if not isinstance(label, bool) and abs(label) < 1e300:
                return self._number(expected, repr(label), steps, draft)
        raise unfit(expected, str(label).lower() if isinstance(label, bool | float) else f"this {type(label).__name__}")

    def _number(self, expected: Expected, spelling: str, steps: Steps, draft: Draft) -> Any:
        try:
            number = as_number(expected, Decimal(spelling), spelling)
        except InvalidOperation:
            number = None
        if number is None and expected.numbers:
            raise unfit(expected, spelling[:60])
        # A spreadsheet makes 417.0 of the invoice number 417.
        return number or self._typed(expected, spelling.removesuffix(".0"), steps, draft)

    def _object(self, expected: Expected, labels: dict[Any, Any], steps: Steps, draft: Draft) -> Any:
        if steps and expected.may_lack and _is_empty(labels, _DEEPEST_COLUMN):
            return None
        found = {}
        for written, label in labels.items():
            if (key := expected.key(str(written))) is None or (key != written and key in labels):
                self.strays[".".join([*(step for step in steps if isinstance(step, str)), str(written)])] = None
            elif (value := self._label(expected.member(key), label, (*steps, key), draft)) is not Unfilled.unlabelled:
                found[key] = value
        if not found and (labels or not steps) and not (steps and isinstance(steps[-1], int)):
            return Unfilled.unlabelled
        return {key: found[key] for key in expected.fields if key in found} | found

    def _list(self, expected: Expected, labels: list[Any], steps: Steps, draft: Draft) -> Any:
        """A list has all its items or is not labelled, since the rest of it would say that the text has no more."""
        count = len(labels)
        if not any(shape.least <= count and (shape.most is None or count <= shape.most) for shape in expected.arrays):
            least, most = expected.arrays[0].least, expected.arrays[0].most
            limit = f"at least {least}" if count < least else f"at most {most}"
            raise UnfitError(f"the list has {count} item{'s' * (count != 1)}, and must have {limit}")
        items = [self._label(expected.item(at), label, (*steps, at), draft) for at, label in enumerate(labels)]
        return Unfilled.unlabelled if Unfilled.unlabelled in items else items

    def _typed(self, expected: Expected, typed: str, steps: Steps, draft: Draft) -> Any:
        if not typed:
            return Unfilled.unlabelled
        if (expected.arrays or expected.objects) and (within := _within(expected, typed)) is not Unfilled.unlabelled:
            return self._value(expected, within, steps, draft)
        if (found := self._known.get((expected, typed))) is None:
            try:
                found = spelled(expected, typed, self._locale)
            except UnfitError as error:
                found = str(error)
            self._known[expected, typed] = found
        if isinstance(found, str):
            raise UnfitError(found)
        if isinstance(found, Doubt):
            draft.has_doubts = True
            return found
        if found.convention:
            self._conventions[_column(steps)].add(found.convention)
        return found.value

    def _settled(self, value: Any, steps: Steps, finder: Finder, draft: Draft) -> Any:
        if isinstance(value, dict):
            members = {key: self._settled(item, (*steps, key), finder, draft) for key, item in value.items()}
            kept = {key: item for key, item in members.items() if item is not Unfilled.unlabelled}
            return kept if kept or not value or (steps and isinstance(steps[-1], int)) else Unfilled.unlabelled
        if isinstance(value, list):
            items = [self._settled(item, (*steps, at), finder, draft) for at, item in enumerate(value)]
            return Unfilled.unlabelled if Unfilled.unlabelled in items else items
        if not isinstance(value, Doubt):
            return value
        if chosen := self._chosen(value, self._conventions[_column(steps)], finder):
            return chosen.value
        readings = " or ".join(exact_json.as_text(option.value) for option in value.options.values())
        reason = f"{value.typed!r} may be {readings}. Write it in one of those ways, or name a {Option('locale')}"
        draft.faults.append(LabelFault(steps, reason))
        return Unfilled.unlabelled

    def _chosen(self, doubt: Doubt, conventions: set[str], finder: Finder) -> Spelled | None:
        options = doubt.options
        if len(by_column := [it for it in options.values() if {it.convention} == conventions]) == 1:
            return by_column[0]
        if len(by_text := {it.value for it in finder.find(doubt.kind) if it.weight == 1} & options.keys()) == 1:
            return options[by_text.pop()]
        if self._has_plain_numbers and doubt.is_plain_number:
            return next((it for it in options.values() if it.convention == "."), None)
        return doubt.by_locale or doubt.usual


def _column(steps: Steps) -> Steps:
    return tuple(step for step in steps if isinstance(step, str))


def _is_empty(label: Any, depth: int) -> bool:
    """Whether structgen left all the columns of an object empty."""
    if isinstance(label, dict) and label and depth:
        return all(_is_empty(member, depth - 1) for member in label.values())
    return label is Unfilled.empty


def _within(expected: Expected, typed: str) -> Any:
    """The list or the object that a cell holds, if it holds one."""
    has_scalars = bool(expected.strings or expected.numbers or expected.constants - {None})
    if typed[0] in "[" * bool(expected.arrays) + "{" * bool(expected.objects):
        try:
            return exact_json.loads(typed)
        except (ValueError, RecursionError) as error:
            if not has_scalars and (typed[0] == "{" or typed[-1] == "]"):
                raise UnfitError(f"the cell is not valid JSON: {error}") from None
    if has_scalars or not expected.arrays:
        return Unfilled.unlabelled
    item = expected.item(0)
    if typed.casefold() in ABSENT and typed not in item.choices:
        return None if expected.is_nullable else []
    if item.objects and not item.strings:
        raise UnfitError("a list of objects is written as JSON, or in a sheet of its own")
    # A comma is part of many names and numbers, but of few labels.
    marks = "[;\n,]" if item.choices and not any("," in choice for choice in item.choices) else "[;\n]"
    parts = [part.strip() for part in re.split(marks, typed) if part.strip()]
    return [Typed(part) if item.kinds else part for part in parts]
