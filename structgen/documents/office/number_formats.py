"""Writes a number as Excel's format code shows it, since 417 may be `00417`, and 0.19 may be `19%`."""

from __future__ import annotations

import datetime
import functools
import math
import operator
import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[([<>=]+) *(-?[0-9]+(?:\.[0-9]+)?)\]")
_SIGNS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}
_MOST_DAYS = 1000  # More are a date, with its time.
_DIGITS = ("0", "#", "?")
_WIDE_ENOUGH = Context(prec=1000, rounding=ROUND_HALF_UP)


def plain_number(value: float) -> str:
    """With the 15 digits that a spreadsheet keeps, so that 0.1 + 0.2 is `0.3`."""
    if abs(value) < 2**53 and value == int(value):
        return str(int(value))
    digits = f"{value:.15g}"
    return f"{Decimal(digits):f}" if 1e-15 < abs(value) < 1e21 else digits


def formatted(value: float, code: str) -> str:
    """A negative number may come without a sign, if its format marks it by colour alone."""
    sections = _sections(code)
    section = next((each for each in sections if each.takes(value)), sections[0])
    text = " ".join(filter(None, section.show(abs(value)).split(" ")))
    if not text:  # A format may hide a number, but it is still the cell's value.
        return plain_number(value)
    has_own_sign = section is not sections[0] or section.signs == "<"
    return f"-{text}" if value < 0 and not has_own_sign and re.search("[1-9]", text) else text


def undated(stored: str | float, code: str) -> float | datetime.timedelta | None:
    """The value of a number that calamine would wrongly take for a date, as for the `m` in `0.00 m²`."""
    kind = _kind(code)
    if kind == "unit":
        return float(stored)
    if kind == "clock" and abs(float(stored)) < _MOST_DAYS:
        return datetime.timedelta(math.fmod(float(stored), 1))
    return None


@functools.lru_cache(maxsize=256)
def _kind(code: str) -> str | None:
    if re.search(r"\[[hms]+\]", code.lower()):  # A duration.
        return None
    bare = "".join(token for token in _sections(code)[0].tokens if token[0] not in '"[\\_*').lower()
    bare = bare.replace("general", "0")
    if re.search("[0#?]", bare) and not re.search(r"yy|[hms0]:[hms0]|\bss?\.0", bare):
        return "unit" if re.search("[adhmsy]", bare) else None
    return "clock" if re.search("[hs]", bare) and not re.search("[dy]|mmm", bare) else None


@dataclass(frozen=True)
class _Section:
    """It is for the numbers that compare with `bound` as one of `signs` says."""

    tokens: list[str]
    signs: str
    bound: float

    def takes(self, value: float) -> bool:
        return any(_SIGNS[sign](value, self.bound) for sign in self.signs)

    def show(self, size: float) -> str:
        tokens = self.tokens
        places = [at for at, token in enumerate(tokens) if token in _DIGITS]
        if not places:
            return "".join(plain_number(size) if t.lower() in ("general", "@") else _literal(t) for t in tokens)
        # An exponent or a fraction would only lose digits.
        if re.search(r"[0#?.](?:[eE][-+]|/\?)|\?/", "".join(token[:2].strip("\\") for token in tokens)):
            return plain_number(size)
        point = next((at for at in range(max(0, places[0] - 1), len(tokens)) if tokens[at] == "."), len(tokens))
        whole, decimals = [at for at in places if at < point], [at for at in places if at > point]
        commas = [at for at, token in enumerate(tokens) if token == "," and at > places[0]]
        shift = 2 * tokens.count("%") - 3 * sum(at > places[-1] for at in commas)  # A last comma means thousands.
        number = Decimal(plain_number(size)).scaleb(shift).quantize(Decimal(f"1e-{len(decimals)}"), None, _WIDE_ENOUGH)
        left, _, right = f"{number:f}".partition(".")
        left = left.lstrip("0").zfill(len("".join(tokens[at] for at in whole).lstrip("#?")))
        right = right.rstrip("0").ljust(len("".join(tokens[at] for at in decimals).rstrip("#?")), "0")
        if any(at < places[-1] for at in commas):
            left = re.sub(r"(?<=.)(?=(?:...)+$)", ",", left)
        shown = ["" if at in places or at in commas else _literal(token) for at, token in enumerate(tokens)]
        for at in reversed(whole):
            left, shown[at] = ("", left) if at == whole[0] else (left[:-1], left[-1:])
        for at, digit in zip(decimals, right, strict=False):
            shown[at] = digit
        if point < len(tokens) and (decimals or point == whole[-1] + 1):
            shown[point] = left + "." * bool(right or not decimals)  # As in `100.-`.
        return "".join(shown)


@functools.lru_cache(maxsize=256)
def _sections(code: str) -> list[_Section]:
    """Those for positive numbers, negative ones and zero, unless they have conditions. A fourth is for text."""
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    parts = [part for part in parts[:3] if "@" not in part] or [["General"]]
    conditions = [next(filter(None, map(_CONDITION.fullmatch, part)), None) for part in parts]
    usual = [">" if len(parts) == 3 else ">=", "<" if len(parts) == 3 else "<=>", "<=>"]
    return [
        _Section(part, found[1], float(found[2])) if found else _Section(part, signs, 0)
        for part, found, signs in zip(parts, conditions, usual, strict=False)
    ]


def _literal(token: str) -> str:
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "[":  # A currency as in `[$€-407]`, or else a colour or a condition.
            return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
        case "_" | "*":  # Padding.
            return ""
    return token
