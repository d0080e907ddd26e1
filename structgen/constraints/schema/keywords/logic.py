"""Keywords that combine schemas."""

from __future__ import annotations

from structgen.constraints.schema.branches import Conditional, Discriminated, ExactlyOne
from structgen.constraints.schema.reading import Site
from structgen.constraints.schema.terms import ANY, Conjunction, Term, Union


def all_of(site: Site) -> Term:
    return Conjunction(site.reader, tuple(site.terms()))


def any_of(site: Site) -> Term:
    return Union(site.reader, site.terms())


def one_of(site: Site) -> Term:
    return ExactlyOne(site.reader, site.terms())


def one_of_by_key(site: Site) -> Term:
    """Takes the place of `one_of` in a schema that is otherwise too large to expand."""
    return Discriminated(site.reader, site.terms(), site.reader.discriminators.setdefault(site.place, set()))


def not_(site: Site) -> Term:
    return ~site.term()


def if_(site: Site) -> Term | None:
    then, otherwise = branch(site, "then"), branch(site, "else")
    if then is ANY and otherwise is ANY:
        return None
    return Conditional(site.reader, site.term(), then, otherwise)


def branch(site: Site, keyword: str) -> Term:
    sibling = site.source.site(keyword)
    return sibling.term() if sibling else ANY
