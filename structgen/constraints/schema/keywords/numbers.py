"""Keywords for numbers."""

from __future__ import annotations

from structgen.constraints.schema.reading import Site
from structgen.constraints.schema.shapes.numbers import Bound, NumberShape, exact
from structgen.constraints.schema.versions import Version


def minimum(site: Site) -> NumberShape:
    return NumberShape(low=Bound.of(site.number(), site.source.schema.get("exclusiveMinimum") is True))


def maximum(site: Site) -> NumberShape:
    return NumberShape(high=Bound.of(site.number(), site.source.schema.get("exclusiveMaximum") is True))


def exclusive_minimum(site: Site) -> NumberShape | None:
    return None if _is_flag(site) else NumberShape(low=Bound.of(site.number(), True))


def exclusive_maximum(site: Site) -> NumberShape | None:
    return None if _is_flag(site) else NumberShape(high=Bound.of(site.number(), True))


def multiple_of(site: Site) -> NumberShape:
    if site.number() <= 0:
        raise site.must_be("above zero")
    return NumberShape(multiple=exact(site.value), may_be_float=True, site=site)


def _is_flag(site: Site) -> bool:
    """Draft 4 and OpenAPI 3.0 write a flag that modifies `minimum` or `maximum`."""
    return isinstance(site.value, bool) and site.source.scope.version in (Version.DRAFT_4, Version.UNDECLARED)
