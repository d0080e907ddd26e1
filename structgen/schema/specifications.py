"""Where `referencing` finds subschemas, ids and anchors in each draft."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import referencing.jsonschema as drafts
from referencing import Resource, Specification

from structgen.schema.drafts import Draft


def specification(draft: Draft) -> Specification[Any]:
    return _SPECIFICATIONS[draft]


def _subschemas_of_any_draft(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict):
        parts = [*drafts.DRAFT202012.subresources_of(schema), schema.get("additionalItems")]
        parts += schema["items"] if isinstance(schema.get("items"), list | tuple) else ()
        parts += schema.get("dependencies", {}).values()
        yield from (part for part in parts if isinstance(part, dict))


def _enter_in_any_draft(segments: Any, resolver: Any, subresource: Resource[Any]) -> Any:
    if not isinstance(subresource.contents, dict):
        return resolver
    entered = drafts.DRAFT202012.maybe_in_subresource(segments, resolver, subresource)
    return drafts.DRAFT7.maybe_in_subresource(segments, resolver, subresource) if entered is resolver else entered


_ANY_DRAFT: Specification[Any] = Specification(  # type: ignore[call-arg]
    name="any draft",
    id_of=drafts.DRAFT202012.id_of,
    subresources_of=_subschemas_of_any_draft,
    anchors_in=lambda specification, schema: drafts.DRAFT202012.anchors_in(schema),
    maybe_in_subresource=_enter_in_any_draft,
)
_SPECIFICATIONS = {
    Draft.DRAFT_4: drafts.DRAFT4,
    Draft.DRAFT_6: drafts.DRAFT6,
    Draft.DRAFT_7: drafts.DRAFT7,
    Draft.DRAFT_2019: drafts.DRAFT201909,
    Draft.DRAFT_2020: drafts.DRAFT202012,
    Draft.UNDECLARED: _ANY_DRAFT,
}
