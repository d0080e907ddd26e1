"""Checks on what a caller passes. Each returns the value, or raises an `OptionError` that names the argument."""

from __future__ import annotations

import math
import os
import reprlib
import sys
from enum import StrEnum
from numbers import Integral, Real
from typing import TypeVar

from structgen.errors import Option, OptionError

T = TypeVar("T")
Member = TypeVar("Member", bound=StrEnum)
Number = TypeVar("Number", int, float)


def check_number(
    name: str, value: object, kind: type[Number], least: float, most: float = math.inf, *, of: str | None = None
) -> Number:
    """A finite number of that kind, from `least` to `most`. NumPy's numbers count, and booleans do not.

    If `name` describes a part of an argument, `of` names that argument.
    """
    if isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        if least <= number <= min(most, sys.float_info.max):
            return kind(number)
    bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    noun = "an integer" if kind is int else "a finite number"
    raise OptionError(_named(name), f" must be {noun} {bounds}, not {shown(value)}", option=of)


def check_type(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise OptionError(_named(name), f" must be of type {kind.__name__}, not {shown(value)}")
    return value


def check_choice(name: str, value: object, kind: type[Member]) -> Member | None:
    """The member of that name, or `None` for `None`."""
    if value is not None and value not in list(kind):
        raise OptionError(_named(name), f" must be one of {', '.join(kind)}, not {shown(value)}")
    return None if value is None else kind(str(value))


def check_path(name: str, value: object) -> str:
    """A string or a path object that the system could take as a file's name."""
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str):
        raise OptionError(_named(name), f" must be a string or a path, not {shown(value)}")
    try:
        if b"\0" not in os.fsencode(path):
            return path
    except UnicodeEncodeError:
        pass
    raise OptionError(_named(name), f" holds a character that no file's name can: {path!a}")


def shown(value: object) -> str:
    """A value as an error quotes it: short, however large it is."""
    try:
        return _brief.repr(value)
    except ValueError:  # Python refuses to spell an integer of thousands of digits.
        return "so large a number"


def _named(name: str) -> Option | str:
    """Some checks are of a part of an argument, which they describe in words."""
    return Option(name) if name.isidentifier() else name


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
