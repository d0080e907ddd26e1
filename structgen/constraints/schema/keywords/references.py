"""Keywords that refer to another schema."""

from __future__ import annotations

from urllib.parse import unquote

from structgen.constraints.schema.literals import describe
from structgen.constraints.schema.reading import Site
from structgen.constraints.schema.scopes import Target, Unresolvable
from structgen.constraints.schema.terms import Term


def ref(site: Site) -> Term:
    source = site.source
    known, key = source.reader.targets, (site.text(), source.scope, source.dynamic)
    if (term := known.get(key)) is None:
        term = known[key] = _term(_resolve(site), site)
    return term


def dynamic_ref(site: Site) -> Term:
    """`$recursiveRef` is the same, with one nameless anchor."""
    target = _resolve(site)
    anchor = site.text().partition("#")[2]
    if target.scope.dynamic_anchors.get(anchor) is target.schema:
        for scope in (site.reader.documents.root, *site.source.dynamic):
            if anchor in scope.dynamic_anchors:
                return _term(Target(scope.dynamic_anchors[anchor], scope), site)
    return _term(target, site)


def _resolve(site: Site) -> Target:
    try:
        return site.source.scope.resolve(site.text())
    except Unresolvable as error:
        raise site.error(f"cannot resolve {site.value!r}: {error}") from None


def _term(target: Target, site: Site) -> Term:
    if not isinstance(target.schema, (dict, bool)):
        raise site.error(f"{site.value!r} leads to {describe(target.schema)}, which is no schema")
    name = unquote(site.value.rpartition("/")[2]).strip("#") or "root"
    return site.reader.term(target.schema, target.scope, site.source.dynamic, name)
