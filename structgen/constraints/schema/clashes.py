"""Which keywords make a schema impossible to satisfy."""

from __future__ import annotations

import time
from collections.abc import Callable

from structgen.constraints.schema.algebra import OverBudget
from structgen.constraints.schema.reading import Meaning, Override, Site
from structgen.errors import GrammarError, SchemaError

_SECONDS = 1.0
# Dropping a keyword below these can make a schema stricter, so only they themselves are dropped.
_OPAQUE = {"not", "if", "oneOf"}


def find_clash(is_empty: Callable[[Override], bool]) -> SchemaError:
    """Drop keywords for as long as the schema stays empty, in ever smaller groups. Those that remain clash."""
    deadline = time.monotonic() + _SECONDS
    sites: dict[tuple[int, str], Site] = {}

    def note(site: Site, read: Callable[[Site], Meaning]) -> Meaning:
        sites.setdefault(site.place, site)
        return read(site)

    def is_empty_without(dropped: set[tuple[int, str]]) -> bool:
        try:
            return is_empty(lambda site, read: None if site.place in dropped else read(site))
        except (GrammarError, OverBudget):
            return False

    try:
        is_empty(note)
    except (GrammarError, OverBudget):
        return SchemaError("no value satisfies this schema", "")
    opaque = tuple(f"{site.pointer}/" for site in sites.values() if site.keyword in _OPAQUE)
    suspects = [place for place, site in sites.items() if not site.pointer.startswith(opaque)]
    dropped: set[tuple[int, str]] = set()
    groups = [suspects]
    while groups and time.monotonic() < deadline:
        group = groups.pop()
        if is_empty_without(dropped.union(group)):
            dropped.update(group)
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return _blame([sites[place].pointer for place in suspects if place not in dropped] if not groups else [])


def _blame(pointers: list[str]) -> SchemaError:
    innermost = [pointer for pointer in pointers if not any(other.startswith(f"{pointer}/") for other in pointers)]
    if not innermost:
        return SchemaError("no value satisfies this schema", "")
    if len(innermost) == 1:
        return SchemaError("no value satisfies this keyword", innermost[0])
    paths = [pointer.split("/")[:-1] for pointer in innermost]
    shared = next((index for index, steps in enumerate(zip(*paths, strict=False)) if len(set(steps)) > 1), None)
    place = "/".join(min(paths, key=len)[:shared])
    return SchemaError(f"no value satisfies {', '.join(innermost[:-1])} and {innermost[-1]} together", place)
