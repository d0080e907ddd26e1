"""A field's place in a schema, by which its values in different records are found and compared."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from structgen.errors import json_pointer
from structgen.extraction.forms import Field, Grounded, Items, Label
from structgen.extraction.values import Leaf, Tree

Route: TypeAlias = tuple[str | None, ...]  # keys, with `None` for any item of a list


class Labelled(NamedTuple):
    """A field's values in one example, without nulls. Unless it `is_whole`, some items of a list have no label."""

    values: list[Any]
    is_whole: bool = True


def route_name(route: Route) -> str:
    return json_pointer(["*" if step is None else step for step in route])


def fields_by_route(record: Field | None, above: Route = ()) -> dict[Route, Field]:
    """Every grounded value and label within `record`, those in lists too."""
    found: dict[Route, Field] = {}
    for keys, one in record.members() if record else ():
        if isinstance(one.form, Items):
            found |= fields_by_route(one.form.item, (*above, *keys, None))
        elif isinstance(one.form, Grounded | Label):
            found[(*above, *keys)] = one
    return found


def routed(tree: Tree, route: Route) -> Iterator[tuple[Route, Leaf]]:
    if isinstance(tree, Leaf):
        yield route, tree
    else:
        for key, child in tree.items() if isinstance(tree, dict) else ((None, item) for item in tree):
            yield from routed(child, (*route, key))


def labels_at(value: Any, route: Route) -> Labelled | None:
    """`None` if the example's `value` says nothing of this field."""
    if value is None or not route:
        return Labelled([] if value is None else [value])
    if route[0] is not None:
        return labels_at(value[route[0]], route[1:]) if isinstance(value, dict) and route[0] in value else None
    parts = [labels_at(item, route[1:]) for item in value] if isinstance(value, list) else [None]
    known = [part for part in parts if part]
    if parts and not known:
        return None
    return Labelled([it for part in known for it in part.values], all(part and part.is_whole for part in parts))
