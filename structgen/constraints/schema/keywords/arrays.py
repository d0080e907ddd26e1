"""Keywords for arrays."""

from __future__ import annotations

from structgen.constraints.schema.algebra import WHOLE
from structgen.constraints.schema.reading import Meaning, Site
from structgen.constraints.schema.shapes.arrays import ArrayShape, Contains
from structgen.constraints.schema.terms import ANY, NEVER, Shaped


def prefix_items(site: Site) -> ArrayShape:
    return ArrayShape(tuple(site.terms()))


def items(site: Site) -> ArrayShape:
    if isinstance(site.value, (list, tuple)):
        return prefix_items(site)
    return _after(site.source.site("prefixItems"), site)


def additional_items(site: Site) -> ArrayShape | None:
    prefix = site.source.site("items")
    return _after(prefix, site) if prefix and isinstance(prefix.value, list | tuple) else None


def _after(prefix: Site | None, site: Site) -> ArrayShape:
    length, rest = len(prefix.terms()) if prefix else 0, site.term()
    return ArrayShape(most=length) if rest is NEVER else ArrayShape((ANY,) * length, rest, site=site)


def min_items(site: Site) -> ArrayShape:
    return ArrayShape(least=site.count())


def max_items(site: Site) -> ArrayShape:
    return ArrayShape(most=site.count())


def unique_items(site: Site) -> ArrayShape | None:
    return ArrayShape(unique=site) if site.flag() else None


def contains(site: Site) -> Meaning:
    lower, upper = site.source.site("minContains"), site.source.site("maxContains")
    least, most = lower.count() if lower else 1, upper.count() if upper else None
    if most is not None and most < least:
        return Shaped(site.reader, tuple(shape for kind, shape in WHOLE.items() if kind is not ArrayShape))
    return ArrayShape(contains=(Contains(site.term(), 0, least, most, site),)) if least or most is not None else None
