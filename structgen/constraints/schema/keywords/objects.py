"""Keywords for objects."""

from __future__ import annotations

from typing import Any

from structgen.constraints.schema.algebra import restrict
from structgen.constraints.schema.branches import Dependency
from structgen.constraints.schema.keywords.strings import read_pattern
from structgen.constraints.schema.literals import are_strings
from structgen.constraints.schema.reading import Site
from structgen.constraints.schema.shapes import Clause, Language, ObjectShape
from structgen.constraints.schema.terms import ANY, NEVER, Conjunction, Shaped, Term


def properties(site: Site) -> ObjectShape:
    return ObjectShape(site.named_terms(), listings=(site,))


def required(site: Site) -> ObjectShape:
    return _having(site.value, site)


def pattern_properties(site: Site) -> ObjectShape:
    pairs = zip(patterns(site), site.named_terms().values(), strict=True)
    return ObjectShape(clauses=tuple(Clause(term, site, language) for language, term in pairs))


def additional_properties(site: Site) -> ObjectShape:
    unless = patterns(site.source.site("patternProperties"))
    listing = site.source.site("properties")
    named = dict.fromkeys(listing.mapping() if listing else (), ANY)
    return ObjectShape(named, clauses=(Clause(site.term(), site, unless=unless),))


def property_names(site: Site) -> ObjectShape:
    return ObjectShape(clauses=(Clause(NEVER, site, names=~site.term()),))


def min_properties(site: Site) -> ObjectShape:
    return ObjectShape(least=site.count(), site=site)


def max_properties(site: Site) -> ObjectShape:
    return ObjectShape(most=site.count(), site=site)


def dependencies(site: Site) -> Term:
    """`dependentRequired` and `dependentSchemas` are its two halves."""
    rules = []
    for key, consequence in consequences(site).items():
        absent = where(ObjectShape({key: NEVER}), site)
        rules.append(Dependency(site.reader, key, absent, present(key, site), consequence))
    return Conjunction(site.reader, tuple(rules))


def consequences(site: Site) -> dict[str, Term]:
    found = {}
    for key, value in site.mapping().items():
        is_array = isinstance(value, list | tuple)
        lists_keys = site.keyword == "dependentRequired" or (site.keyword == "dependencies" and is_array)
        found[key] = where(_having(value, site), site) if lists_keys else site.subschema(value, key)
    return found


def patterns(site: Site | None) -> tuple[Language, ...]:
    return tuple(read_pattern(text, site) for text in site.mapping()) if site else ()


def present(key: str, site: Site) -> Term:
    return Shaped(site.reader, (_having([key], site),))


def where(condition: Any, site: Site) -> Term:
    """The values of `condition`'s type that meet it, and all values of other types."""
    return Shaped(site.reader, restrict(ANY.shapes, condition))


def _having(keys: Any, site: Site) -> ObjectShape:
    if not isinstance(keys, (list, tuple)) or not are_strings(keys):
        raise site.error(f"{site.keyword} must list its keys in an array of strings")
    return ObjectShape(dict.fromkeys(keys, ANY), frozenset(keys))
