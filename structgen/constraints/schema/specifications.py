"""Where `referencing` finds subschemas, ids and anchors in each draft."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import referencing.jsonschema as versions
from referencing import Resource, Specification

from structgen.constraints.schema.versions import Version


def _subschemas_of_any_version(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict):
        parts = [*versions.DRAFT202012.subresources_of(schema), schema.get("additionalItems")]
        parts += schema["items"] if isinstance(schema.get("items"), list | tuple) else ()
        parts += schema.get("dependencies", {}).values()
        yield from (part for part in parts if isinstance(part, dict))


def _enter_in_any_version(segments: Any, resolver: Any, subresource: Resource[Any]) -> Any:
    if not isinstance(subresource.contents, dict):
        return resolver
    entered = versions.DRAFT202012.maybe_in_subresource(segments, resolver, subresource)
    return versions.DRAFT7.maybe_in_subresource(segments, resolver, subresource) if entered is resolver else entered


_ANY_VERSION: Specification[Any] = Specification(  # type: ignore[call-arg]
    name="any draft",
    id_of=versions.DRAFT202012.id_of,
    subresources_of=_subschemas_of_any_version,
    anchors_in=lambda specification, schema: versions.DRAFT202012.anchors_in(schema),
    maybe_in_subresource=_enter_in_any_version,
)
SPECIFICATIONS: dict[Version, Specification[Any]] = {
    Version.DRAFT_4: versions.DRAFT4,
    Version.DRAFT_6: versions.DRAFT6,
    Version.DRAFT_7: versions.DRAFT7,
    Version.DRAFT_2019: versions.DRAFT201909,
    Version.DRAFT_2020: versions.DRAFT202012,
    Version.UNDECLARED: _ANY_VERSION,
}
