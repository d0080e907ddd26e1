"""The order in which samplers run, in any of the spellings that llama.cpp reads."""

from __future__ import annotations

import re

from structgen._internal.arguments import shown
from structgen.errors import Option, OptionError

# Each sampler's letter, in the default order.
_LETTERS = {
    "e": "penalties",
    "d": "dry",
    "k": "top_k",
    "f": "tfs_z",
    "y": "typ_p",
    "p": "top_p",
    "m": "min_p",
    "x": "xtc",
    "t": "temperature",
}
ORDER = tuple(_LETTERS.values())
# Clients list these by default. They do nothing until a setting turns them on, and there is no such setting here.
_IDLE = ("s", "a", "topnsigma", "adaptivep")
_NAMES = {name.replace("_", ""): name for name in ORDER}
_NAMES |= {"nucleus": "top_p", "temp": "temperature", "typ": "typ_p", "typicalp": "typ_p"}


def checked_order(given: object) -> tuple[str, ...]:
    """The samplers' own names, from a list of names or a string of letters."""
    if not isinstance(given, str | list | tuple):
        raise OptionError(Option("samplers"), f" must be a list of names or a string of letters, not {shown(given)}")
    known = _LETTERS if isinstance(given, str) else _NAMES
    order: list[str] = []
    for item in given:
        if (key := re.sub("[-_]", "", item.lower()) if isinstance(item, str) else "") in _IDLE:
            continue
        if key not in known:
            choices = ", ".join(_LETTERS if isinstance(given, str) else ORDER)
            raise OptionError(Option("samplers"), f" has {shown(item)}, which is not one of {choices}")
        if known[key] in order:
            raise OptionError(Option("samplers"), f" has {known[key]} twice")
        order.append(known[key])
    return tuple(order)
