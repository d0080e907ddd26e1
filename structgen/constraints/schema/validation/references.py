"""`$ref`, which checks each value against each target only once.

jsonschema tries every branch of a union to the end. Where several branches refer back to the union, as in a tree of
expressions, each level of the value would multiply the work.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

from jsonschema import ValidationError

from structgen.constraints.schema.scopes import Documents

# Enough to tell which branch of a union came closest.
_MOST_ERRORS = 32


@dataclass(slots=True)
class _Memory:
    verdicts: dict[Hashable, list[ValidationError]] = field(default_factory=dict)
    # For each resource's URI, the names of its dynamic anchors. `$recursiveAnchor` has the empty name.
    anchors: dict[str, set[str]] = field(default_factory=dict)

    def scope_of(self, resolver: Any) -> Hashable:
        """What a dynamic reference can tell of the resources entered so far. Their whole path would seldom repeat."""
        entered = list(resolver.dynamic_scope())
        inner_first = [uri for uri, _ in entered]
        if len(entered) <= 1:
            return tuple(inner_first)
        for uri, registry in entered:
            if uri not in self.anchors:
                resource = registry.get(uri) or registry.crawl().get(uri)
                self.anchors[uri] = set(Documents(resource.contents).root.dynamic_anchors if resource else ())
        outermost = {name: uri for uri in inner_first for name in self.anchors[uri] if name}
        recursive = list(takewhile(lambda uri: "" in self.anchors[uri], inner_first))
        return frozenset(outermost.items()), *recursive[-1:]


_MEMORY: ContextVar[_Memory] = ContextVar("memory")


@contextmanager
def remembering() -> Iterator[None]:
    """The span of one validation. Verdicts are kept by the identity of a value, so they must not outlive it."""
    token = _MEMORY.set(_Memory())
    try:
        yield
    finally:
        _MEMORY.reset(token)


def ref(validator: Any, reference: str, instance: Any, schema: dict[str, Any]) -> Iterator[ValidationError]:
    target, memory = validator._resolver.lookup(reference), _MEMORY.get()
    key = id(target.contents), id(instance), validator.VERSION, memory.scope_of(target.resolver)
    if key not in memory.verdicts:
        errors = validator.descend(instance, target.contents, resolver=target.resolver)
        memory.verdicts[key] = list(islice(errors, _MOST_ERRORS))
    # jsonschema adds to an error's path on the way out, so each caller gets copies.
    for error in memory.verdicts[key]:
        yield ValidationError(
            error.message,
            validator=error.validator,
            path=error.relative_path,
            schema_path=error.relative_schema_path,
            context=error.context or (),
        )
