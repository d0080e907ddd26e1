"""`unevaluatedProperties` and `unevaluatedItems`.

What counts as evaluated depends on which neighbouring subschemas a value passes. So each keyword becomes a union of
cases: the value passes these subschemas, and whatever they leave is checked. A value that passes more of them has
less left, so no case needs to say which subschemas fail.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from structgen.constraints.schema.algebra import WHOLE, Shape
from structgen.constraints.schema.keywords import logic, objects, references
from structgen.constraints.schema.reading import Site, Subschema
from structgen.constraints.schema.shapes import ArrayShape, Clause, ObjectShape
from structgen.constraints.schema.terms import ANY, NEVER, Shaped, Term, Union, is_plainly_empty
from structgen.constraints.schema.versions import Version

# For each keyword, those whose work it can see.
_EVALUATORS = {
    "unevaluatedProperties": ("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    "unevaluatedItems": ("prefixItems", "items", "additionalItems", "contains", "unevaluatedItems"),
}


class Case(NamedTuple):
    """If a value is in `condition`, then `sites` have evaluated it."""

    condition: Term
    sites: tuple[Site, ...] = ()


def unevaluated_properties(site: Site) -> Term:
    required = site.source.site("required")
    return _by_cases(site, objects.required(required) if required else WHOLE[ObjectShape], _other_properties)


def unevaluated_items(site: Site) -> Term:
    return _by_cases(site, WHOLE[ArrayShape], _other_items)


def _by_cases(site: Site, given: Shape, others: Callable[[tuple[Site, ...], Site], Term]) -> Term:
    """Each value of its type that the schema takes has the shape `given`, and to know that rules out many cases."""
    cases = _cases(site.source, site, (), Shaped(site.reader, (given,)))
    other_types = Shaped(site.reader, tuple(shape for kind, shape in WHOLE.items() if kind is not type(given)))
    return Union(site.reader, [*(case.condition & others(case.sites, site) for case in cases), other_types])


def _other_properties(sites: tuple[Site, ...], site: Site) -> Term:
    if any(other.keyword in ("additionalProperties", "unevaluatedProperties") for other in sites):
        return ANY
    named = _listed(sites)
    unless = [language for other in sites if other.keyword != "properties" for language in objects.patterns(other)]
    return objects.where(ObjectShape(named, clauses=(Clause(site.term(), site, unless=tuple(unless)),)), site)


def _other_items(sites: tuple[Site, ...], site: Site) -> Term:
    length, allowed = 0, [site.term()]
    for other in sites:
        if other.keyword == "contains":
            allowed += [other.term()] if other.source.scope.version >= Version.DRAFT_2020 else []
        elif isinstance(other.value, list | tuple):
            length = max(length, len(other.value))
        elif other.keyword != "additionalItems" or other.source.site("items"):
            return ANY
    rest = Union(site.reader, allowed) if len(allowed) > 1 else allowed[0]
    return objects.where(ArrayShape((ANY,) * length, rest, site=site), site)


def _cases(term: Term, asker: Site, path: tuple[Term, ...], given: Term = ANY) -> list[Case]:
    """The cases for a value that is known to be in `term`, and in `given`."""
    if not isinstance(term, Subschema):
        return [Case(ANY)]
    if term in path:
        raise asker.error("a schema beside this leads back to itself without going into an object or an array")
    own = [site for keyword in _EVALUATORS[asker.keyword] if (site := term.site(keyword)) and site.place != asker.place]
    cases = [Case(given, tuple(own))]
    for alternatives in _applicators(term, asker, (*path, term)):
        if _may_evaluate_more(alternatives, cases):
            asker.reader.spend(len(cases) * len(alternatives), len(cases) * len(alternatives))
            cases = _combine(cases, alternatives)
            if len(alternatives) > 1:
                cases = [case for case in cases if not is_plainly_empty(case.condition)]
    return cases


def _may_evaluate_more(alternatives: list[Case], cases: list[Case]) -> bool:
    """Branches often list only keys that their parent lists too, and then it is no matter which of them pass."""
    sites = {site for case in alternatives for site in case.sites}
    if any(site.keyword != "properties" for site in sites):
        return True
    keys = _listed(sites)
    return bool(keys) and not all(keys.keys() <= _listed(case.sites).keys() for case in cases)


def _listed(sites: Iterable[Site]) -> dict[str, Term]:
    return {key: ANY for site in sites if site.keyword == "properties" for key in site.mapping()}


def _applicators(source: Subschema, asker: Site, path: tuple[Term, ...]) -> Iterator[list[Case]]:
    """For each subschema or choice of subschemas that applies in place, the cases that it gives."""

    def given(condition: Term, term: Term) -> list[Case]:
        return _combine([Case(condition)], _cases(term, asker, path))

    for keyword in source.keywords:
        if (site := source.site(keyword)) is None:
            continue
        match keyword:
            case "$ref":
                yield given(ANY, references.ref(site))
            case "$dynamicRef" | "$recursiveRef":
                yield given(ANY, references.dynamic_ref(site))
            case "allOf":
                yield from (given(ANY, term) for term in site.terms())
            case "anyOf":
                yield from ([Case(ANY), *given(term, term)] for term in site.terms())
            case "oneOf":
                yield [case for term in site.terms() for case in given(term, term)]
            case "if":
                passed = _combine(given(site.term(), site.term()), given(ANY, logic.branch(site, "then")))
                yield passed + given(~site.term(), logic.branch(site, "else"))
            case "dependentSchemas" | "dependencies":
                for key, term in objects.consequences(site).items():
                    yield [Case(ANY), *given(objects.present(key, site), term)]


def _combine(left: list[Case], right: list[Case]) -> list[Case]:
    cases = (Case(one.condition & other.condition, one.sites + other.sites) for one in left for other in right)
    return [case for case in cases if case.condition is not NEVER]
