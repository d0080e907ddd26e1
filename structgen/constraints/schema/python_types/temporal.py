"""Dates, times and durations within their bounds, which Pydantic's own schema leaves out."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator
from typing import Any

from pydantic_core import SchemaValidator

from structgen.constraints.schema.formats import DATE, MINUTE
from structgen.constraints.schema.python_types.constraints import Core
from structgen.constraints.schema.python_types.patterns import Schema, any_of, between, either, join, magnitudes, string

# Times are counted in microseconds.
_TICK = dt.timedelta(microseconds=1)
_SECOND = 10**6
_MINUTE = 60 * _SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_END_OF_TIME = (dt.datetime.max - dt.datetime.min) // _TICK

_CLOCK = rf"{MINUTE}:[0-5][0-9](?:\.[0-9]{{1,6}})?"
_ANY_OFFSET = f"(?:Z|[+-]{MINUTE})"


def date(core: Core) -> Schema:
    days = {name: day.toordinal() for name, day in _limits(core, dt.date.today(), dt.date.today()).items()}
    if not days:
        return {"type": "string", "format": "date"}
    low, high = _inclusive(days, 1, dt.date.max.toordinal())
    if low > high:
        return string(None)
    return string(DATE, between(dt.date.fromordinal(low).isoformat(), dt.date.fromordinal(high).isoformat()))


def time(core: Core) -> Schema:
    limits = {name: dt.datetime.combine(dt.date.min, limit) for name, limit in _limits(core).items()}
    return _moments(core, limits, _CLOCK, _DAY - 1)


def datetime(core: Core) -> Schema:
    now = dt.datetime.now().astimezone()
    # What is in the future now must still be so when the output is validated.
    return _moments(core, _limits(core, now, now + dt.timedelta(minutes=1)), f"{DATE}T{_CLOCK}", _END_OF_TIME)


def _limits(core: Core, past: Any = None, future: Any = None) -> dict[str, Any]:
    """The bounds by name, each as the type that it bounds."""
    read = SchemaValidator({"type": core["type"]}).validate_python
    limits = {name: read(core[name]) for name in ("ge", "gt", "le", "lt") if core.get(name) is not None}
    if core.get("now_op"):
        limits |= {"lt now": past} if core["now_op"] == "past" else {"gt now": future}
    return limits


def _inclusive(limits: dict[str, int], low: int, high: int) -> tuple[int, int]:
    for name, limit in limits.items():
        if name[0] == "g":
            low = max(low, limit + (name[1] == "t"))
        else:
            high = min(high, limit - (name[1] == "t"))
    return low, high


def _moments(core: Core, limits: dict[str, dt.datetime], shape: str, last: int) -> Schema:
    """Pydantic compares instants if a value and its bound both have an offset, and wall clocks otherwise."""
    offsets = {name: shift // _TICK for name, limit in limits.items() if (shift := limit.utcoffset()) is not None}
    options = []
    for zone, least, most in _zones(core.get("tz_constraint"), set(offsets.values())):
        walls = {name: (limit.replace(tzinfo=None) - dt.datetime.min) // _TICK for name, limit in limits.items()}
        for name, offset in offsets.items() if zone else ():
            walls[name] += (most if name[0] == "g" else least) - offset
        low, high = _inclusive(walls, 0, last)
        if not limits:
            options.append(string(shape + zone))
        elif low <= high:
            options.append(string(shape + zone, between(_spell(low, last), _spell(high, last)) + zone))
    return any_of(options)


def _zones(constraint: Any, offsets: set[int]) -> Iterator[tuple[str, int, int]]:
    """Regexes for the end of a value, each with the least and greatest offset that it can spell."""
    if isinstance(constraint, int):
        yield _spell_offset(constraint * _SECOND), constraint * _SECOND, constraint * _SECOND
    elif constraint == "naive":
        yield "", 0, 0
    elif not offsets:
        yield _ANY_OFFSET + "?" * (constraint is None), 0, 0
    else:
        # Within a day of a bound, only UTC and the bounds' own offsets are told apart.
        yield _ANY_OFFSET, -_DAY, _DAY
        yield from ((_spell_offset(offset), offset, offset) for offset in {0, *offsets} if not offset % _MINUTE)
        if constraint is None:
            yield "", 0, 0


def _spell(wall: int, last: int) -> str:
    moment = dt.datetime.min + wall * _TICK
    return (moment.time() if last < _DAY else moment).isoformat(timespec="microseconds")


def _spell_offset(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // _MINUTE, 60)
    return f"[{'-' if offset < 0 else '+'}]{hours:02}:{minutes:02}" if offset else r"(?:Z|\+00:00)"


# Six digits of each unit stay within what Pydantic's parser can add up.
_MOST_OF_A_UNIT = 999_999
_LONGEST = dt.timedelta.max // _TICK
_UNITS = {
    "{}Y": 365 * _DAY,
    "{}M": 30 * _DAY,
    "{}W": 7 * _DAY,
    "{}D": _DAY,
    "T{}H": _HOUR,
    "T{}M": _MINUTE,
    "T{}S": _SECOND,
}
# The units in which Pydantic writes a duration. Seconds are counted in ticks, for their fractions.
_CARRIED = (("Y", 365 * _DAY), ("D", _DAY), ("H", _HOUR), ("M", _MINUTE), ("S", 1))


def _duration_shape(dates: str) -> str:
    count = "(?:0|[1-9][0-9]{0,5})"
    seconds = rf"{count}(?:\.[0-9]{{1,6}})?S"
    clock = f"T(?:{count}H(?:{count}M)?(?:{seconds})?|{count}M(?:{seconds})?|{seconds})"
    starts = (
        count + unit + "".join(f"(?:{count}{later})?" for later in dates[at + 1 :]) for at, unit in enumerate(dates)
    )
    return f"P(?:{either(starts)}(?:{clock})?|{clock})"


def timedelta(core: Core) -> Schema:
    limits = {name: limit // _TICK for name, limit in _limits(core).items()}
    if not limits:
        return string("-?" + _duration_shape("YMWD"))
    low, high = _inclusive(limits, -_LONGEST, _LONGEST)
    return any_of([*_durations("", max(low, 0), high), *_durations("-", max(-high, 1), -low)])


def _durations(sign: str, low: int, high: int) -> Iterator[Schema]:
    """A single unit, as in PT90M, or several in the manner of PT1H30M."""
    if low > high:
        return
    singles = []
    for spelling, size in _UNITS.items():
        before, after = spelling.split("{}")
        singles.append(join(before, magnitudes(-(-low // size), min(high // size, _MOST_OF_A_UNIT)), after))
    yield string(join(sign, "P", either(singles)))
    limits = [_past(low, upwards=True), *([_past(high, upwards=False)] if high < _LONGEST else [])]
    yield string(sign + _duration_shape("YD"), *(join(sign, "P", limit) for limit in limits))


def _past(limit: int, *, upwards: bool, at: int = 0) -> str | None:
    """The units from `at` on that add up to `limit` or more, or to `limit` or less. The `T` is left to the shape."""
    letter, size = _CARRIED[at]
    count, rest = divmod(limit, size)
    most = _MOST_OF_A_UNIT * (_SECOND if letter == "S" else 1)
    if letter == "S":
        return _unit(letter, count, most) if upwards else _unit(letter, 0, count)
    if upwards:
        beyond = join(_unit(letter, count + 1, most), "[0-9.TDHMS]*")
    else:
        pairs = zip(_CARRIED[at:], _CARRIED[at + 1 :], strict=False)
        uncarried = (_unit(later, 0, larger // smaller - 1) for (_, larger), (later, smaller) in pairs)
        beyond = join(_unit(letter, 0, count - 1), *uncarried)
    return either([beyond, join(_unit(letter, count, count), _past(rest, upwards=upwards, at=at + 1))])


def _unit(letter: str, low: int, high: int) -> str | None:
    """So many of a unit. None of it may be left out."""
    spelled = join(magnitudes(low, high, 6 if letter == "S" else 0), letter)
    return join("T?" * (letter == "H"), f"(?:{spelled})?" if spelled and low == 0 else spelled)
