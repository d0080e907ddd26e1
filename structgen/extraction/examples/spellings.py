"""One string, number or boolean as a person typed it, in the spelling that its schema asks for."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from structgen._internal.exact_json import Number
from structgen.candidates import Finder, Kind, Reading
from structgen.candidates.reading import Parsed
from structgen.constraints.ir import NOTHING
from structgen.constraints.schema.shapes import NumberShape, StringShape
from structgen.constraints.schema.shapes.numbers import decimal, exact
from structgen.documents.records import listing
from structgen.extraction.blanks import Blank
from structgen.extraction.examples.equality import letters
from structgen.extraction.examples.expected import Expected

ABSENT = {"null", "n/a", "none", "-", "–", "—"}
_TRUTH_WORDS = {
    True: "true yes y t 1 x ✓ ✔ ja wahr oui vrai sí si sì sim verdadero vero",
    False: "false no n f 0 nein falsch non faux não nee falso",
}
_TRUTH = {word: truth for truth, words in _TRUTH_WORDS.items() for word in words.split()}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
# Most amounts have one of these forms, which leave no doubt. The parsers would take a hundred times as long.
_AMOUNT = re.compile(
    r"(?P<before>[^\d\s.,(-]{1,4} ?)?"
    r"(?P<whole>-?(?:[0-9]{1,30}|[1-9][0-9]{0,2}(?:(?P<group>[.,])[0-9]{3})(?:(?P=group)[0-9]{3})*(?=[.,])))"
    r"(?:(?!(?P=group))[.,](?P<part>[0-9]{1,2}))?(?P<after> ?[^\d\s.,)-]{1,4})?"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d/-])(\d\d?) ?[-–/] ?(\d\d?) ?[-–/] ?\d")
_LAST_MARK = re.compile(r"\d([.,])(\d+)\D*$")
_SERIAL_DAY = re.compile(r"[2-7][0-9]{4}(?:\.[0-9]+)?")  # Excel's count of days, for the years 1954 to 2119.
_FIRST_SERIAL_DAY = datetime(1899, 12, 30)
_AROUND_A_NUMBER = regex.compile(r"[\s\p{Sc}+]*\0[\s\p{Sc}]*(?:(?<=\s)\p{L}{2,12}\.?)?")
_LONGEST_PARSED = 2000
_NAMES: dict[Kind, str] = {
    "date": "a date",
    "time": "a time",
    "datetime": "a date with a time",
    "duration": "a duration",
    "currency": "a currency",
    "email": "an email address",
    "url": "a URL",
    "phone": "a phone number",
    "number": "a number",
}


class UnfitError(Exception):
    """A label that its schema does not allow. The message is the reason."""


class Spelled(NamedTuple):
    """A value of JSON data. `convention` is the decimal mark, or the order of day and month, that it was read by."""

    value: Any
    convention: str | None = None


@dataclass(frozen=True, eq=False)
class Doubt:
    """A label with several readings. `by_locale` is the locale's, and `usual` is safe if nothing else tells."""

    typed: str
    kind: Kind
    options: dict[Parsed, Spelled]
    by_locale: Spelled | None
    usual: Spelled | None

    @property
    def is_plain_number(self) -> bool:
        return bool(_JSON_NUMBER.fullmatch(self.typed))


def spelled(expected: Expected, typed: str, locale: str | None) -> Spelled | Doubt:
    """`typed` has no white space around it. Raises `UnfitError` if it cannot be read as a value that fits."""
    if typed in expected.choices:
        return Spelled(typed)
    if len(alike := [it for it in expected.choices if letters(it) == letters(typed) != ""]) > 1:
        alike = [it for it in alike if it.casefold() == typed.casefold()]
    # `A-` and `C#` are no ways to write `A` and `C`.
    if len(alike) == 1 and _signs(alike[0]) == _signs(typed):
        return Spelled(alike[0])
    if typed.casefold() in ABSENT and expected.may_lack:
        return Spelled(None)
    if any(kind != "number" and shape.surely_holds(typed) for shape, kind in expected.strings):
        return Spelled(typed)
    for kind in expected.kinds if len(typed) <= _LONGEST_PARSED else ():
        if found := _parsed(expected, kind, typed, locale):
            return found
    if (truth := _TRUTH.get(typed.casefold())) is not None:
        if truth in expected.constants:
            return Spelled(truth)
        if len(alike := [it for it in expected.choices if it.lower() == ("yes" if truth else "no")]) == 1:
            return Spelled(alike[0])
    if holds_string(expected, joined := " ".join(typed.split())):
        return Spelled(joined)
    raise unfit(expected, repr(typed[:60] + "…" * (len(typed) > 60)))


def holds_string(expected: Expected, text: str) -> bool:
    return any(shape.surely_holds(text) for shape, _ in expected.strings)


def as_number(expected: Expected, value: Decimal, spelling: str) -> Number | None:
    """The number, if it fits. It keeps its `spelling` unless it must be whole."""
    if not expected.numbers or abs(value.adjusted()) > 300:
        return None
    for shape in expected.numbers:
        if shape == NumberShape():
            return Number(spelling)
        if shape.holds(size := exact(value)):
            return Number(str(size) if isinstance(shape.multiple, int) else spelling)
    return None


def unfit(expected: Expected, shown: str) -> UnfitError:
    wanted = [f"one of {listing(expected.choices)}"] if expected.choices else []
    wanted += map(_describe_number, expected.numbers)
    wanted += [
        _describe_string(shape, kind)
        for shape, kind in expected.strings
        if shape.values is None and not (kind == "number" and expected.numbers)
    ]
    wanted += [str(truth).lower() for truth in (True, False) if truth in expected.constants]
    wanted += ["a list"] * bool(expected.arrays) + ["an object"] * bool(expected.objects)
    return UnfitError(f"{shown} is not {' or '.join(dict.fromkeys(wanted)) or 'allowed here'}")


def _signs(label: str) -> str:
    return "".join(re.findall(r"[+#<>]|^-|-$|(?<=\d)[-.,](?=\d)", label))


def _parsed(expected: Expected, kind: Kind, typed: str, locale: str | None) -> Spelled | Doubt | None:
    values = _plain_values(kind, typed)
    local = [] if values or not locale else _values(kind, typed, locale)
    values = values or _values(kind, typed, None)
    # The locale's language, or its year that comes first, may give a reading that no other does.
    values = local if set(local) - set(values) else values
    options = {
        value: Spelled(written, _convention(typed, value))
        for value in values
        for written in list(_written(expected, kind, value))[:1]
    }
    if len(options) < 2:
        return next(iter(options.values()), None)
    first = next(iter(options.values()))
    # No price has three decimals, and nobody writes a count of one as `1,000`.
    is_usual = kind == "currency" or (
        kind == "number"
        and (
            first.value in (typed, Number(typed))
            or bool(regex.search(r"\p{Sc}", typed))
            or ("," in typed and all(isinstance(shape.multiple, int) for shape in expected.numbers or [NumberShape()]))
        )
    )
    return Doubt(typed, kind, options, options.get(local[0]) if len(local) == 1 else None, first if is_usual else None)


def _plain_values(kind: Kind, typed: str) -> list[Parsed]:
    amount = _AMOUNT.fullmatch(typed) if kind == "number" else None
    if amount and _are_neutral(amount["before"] or "", amount["after"] or ""):
        return [Decimal(re.sub("[.,]", "", amount["whole"]) + (f".{amount['part']}" if amount["part"] else ""))]
    if kind == "number" and _JSON_NUMBER.fullmatch(typed) and not re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", typed):
        return [Decimal(typed)]
    if kind in ("date", "datetime") and _SERIAL_DAY.fullmatch(typed):
        moment = _FIRST_SERIAL_DAY + timedelta(seconds=round(float(typed) * 86_400))
        return [moment.date() if kind == "date" else moment]
    if kind == "datetime" and re.fullmatch(r"\d{4}-\d\d-\d\d", typed):  # A spreadsheet's midnight.
        return [datetime.combine(day, time()) for day in _values("date", typed, None) if isinstance(day, date)]
    return []


@lru_cache(maxsize=256)
def _are_neutral(before: str, after: str) -> bool:
    """Whether these leave the number between them as it is, as a currency does and `bn` does not."""
    return _values("number", f"{before}2.50{after}", None) == [Decimal("2.50")]


def _values(kind: Kind, typed: str, locale: str | None) -> list[Parsed]:
    """The readings of the one value that `typed` is. Beside it may stand a currency, a unit, a weekday or a time."""
    typed = typed.upper() if kind == "currency" and re.fullmatch("[A-Za-z]{3}", typed) else typed
    finder = Finder(typed, locale=locale)
    if whole := finder.parse(kind, (0, len(typed))):
        return [reading.value for reading in whole]
    if not (found := finder.find(kind)):
        return []
    start, end = span = max((reading.span for reading in found), key=lambda span: span[1] - span[0])
    if any(reading.span[0] < start or reading.span[1] > end for reading in found):
        return []
    beside: list[Reading] = (
        finder.find("currency" if kind == "number" else "time") if kind in ("number", "date") else []
    )
    rest = list(typed)
    for reading in beside:
        rest[slice(*reading.span)] = " " * (reading.span[1] - reading.span[0])
    rest[start:end] = "\0"
    left = "".join(rest)
    is_alone = _AROUND_A_NUMBER.fullmatch(left) if kind == "number" else not re.search(r"\d", left)
    return [reading.value for reading in found if reading.span == span and is_alone]


def _written(expected: Expected, kind: Kind, value: Parsed) -> Iterator[Any]:
    """A `Decimal` keeps all its digits only as a string, so that spelling comes first, as it does in extraction."""
    if isinstance(value, Decimal) and abs(value.adjusted()) > 300:
        return
    for shape, its_kind in expected.strings:
        if its_kind == kind:
            yield from (json.loads(spelling.json) for spelling in Blank(shape, NOTHING, kind).spell(value))
    if isinstance(value, Decimal) and (number := as_number(expected, value, f"{value:f}")):
        yield number


def _convention(typed: str, value: Parsed) -> str | None:
    if isinstance(value, date) and (both := _DAY_AND_MONTH.search(typed)) and int(both[1]) != int(both[2]):
        return "day first" if value.day == int(both[1]) else "month first"
    if isinstance(value, Decimal) and (last := _LAST_MARK.search(typed)):
        is_decimal = len(last[2]) != 3 or value.as_tuple().exponent != 0
        return last[1] if is_decimal else ".,".replace(last[1], "")
    return None


def _describe_number(shape: NumberShape) -> str:
    if shape.values is not None:
        return f"one of {', '.join(str(decimal(value)) for value in list(shape.values)[:12])}"
    limits = [
        f"{words[bound.exclusive]} {decimal(bound.value)}"
        for bound, words in ((shape.low, ("of at least", "above")), (shape.high, ("of at most", "below")))
        if bound and -(10**15) < bound.value < 10**15
    ]
    limits += [f"in steps of {decimal(shape.multiple)}"] if shape.multiple not in (None, 1) and shape.multiple else []
    return f"{'a whole number' if shape.multiple == 1 else 'a number'} {' and '.join(limits)}".strip()


def _describe_string(shape: StringShape, kind: Kind | None) -> str:
    if kind:
        return _NAMES[kind]
    limits = [f"at least {shape.least}"] * bool(shape.least) + [f"at most {shape.most}"] * (shape.most is not None)
    length = f" of {' and '.join(limits)} characters" if limits else ""
    return f"a string{length}{' that has the pattern of its field' if shape.languages else ''}"
