"""One jsonschema validator class for each draft, and one for schemas that name none."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import urldefrag, urljoin

import jsonschema
import referencing.jsonschema as drafts
from jsonschema.protocols import Validator
from referencing import Registry, Resource, Specification

from structgen.schema.validation import keywords

# Stands for the address of a schema that has none.
_NOWHERE = "urn:structgen:schema"


def build_validator(schema: Any, registry: Registry[Any] | None, base_uri: str) -> Validator:
    dialect = _dialect_of(schema, _UNDECLARED)
    resource = dialect.SPECIFICATION.create_resource(schema)
    home = urldefrag(urljoin(base_uri, resource.id() or "")).url or _NOWHERE
    # Without a registry of ours, jsonschema would fetch unknown references from the network.
    known = Registry() if registry is None else registry
    known = known.with_resources([(base_uri or home, resource), (home, resource)])
    validator: Validator = dialect({"$ref": home}, registry=known)
    return validator


def _dialect_of(schema: Any, default: Any) -> Any:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    return _DRAFTS.get(uri.partition("://")[2].removesuffix("#"), default) if isinstance(uri, str) else default


def _evolve(self: Any, **changes: Any) -> Any:
    """jsonschema's own method goes back to its stock classes at any `$schema`, as when `$ref` leads to the root."""
    changes = {"schema": self.schema, "registry": self._registry, "_resolver": self._resolver, **changes}
    return _dialect_of(changes["schema"], type(self))(**changes)


def _is_integer(checker: Any, instance: Any) -> bool:
    return type(instance) is int or (isinstance(instance, Decimal) and instance == instance.to_integral_value())


def _dialect(stock: Any, specification: Specification[Any], more: dict[str, keywords.Keyword] | None = None) -> Any:
    replaced = {name: keyword for name, keyword in keywords.REPLACED.items() if name in stock.VALIDATORS}
    # In draft 4, 1.0 is not an integer.
    types = None if stock is jsonschema.Draft4Validator else stock.TYPE_CHECKER.redefine("integer", _is_integer)
    dialect = jsonschema.validators.extend(stock, replaced | (more or {}), type_checker=types)  # type: ignore[no-untyped-call]
    dialect.SPECIFICATION = specification
    dialect.evolve = _evolve
    return dialect


def _subschemas_of_any_draft(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict):
        parts = [*drafts.DRAFT202012.subresources_of(schema), schema.get("additionalItems")]
        parts += schema["items"] if isinstance(schema.get("items"), list) else ()
        parts += schema.get("dependencies", {}).values()
        yield from (part for part in parts if isinstance(part, dict))


def _enter_in_any_draft(segments: Any, resolver: Any, subresource: Resource[Any]) -> Any:
    if not isinstance(subresource.contents, dict):
        return resolver
    entered = drafts.DRAFT202012.maybe_in_subresource(segments, resolver, subresource)
    return drafts.DRAFT7.maybe_in_subresource(segments, resolver, subresource) if entered is resolver else entered


_ANY_DRAFT: Specification[Any] = Specification(
    name="any draft",
    id_of=drafts.DRAFT202012.id_of,
    subresources_of=_subschemas_of_any_draft,
    anchors_in=lambda specification, schema: drafts.DRAFT202012.anchors_in(schema),
    maybe_in_subresource=_enter_in_any_draft,
)
_UNDECLARED = _dialect(jsonschema.Draft202012Validator, _ANY_DRAFT, keywords.UNDECLARED)
_DRAFTS = {
    "json-schema.org/draft-04/schema": _dialect(jsonschema.Draft4Validator, drafts.DRAFT4),
    "json-schema.org/draft-06/schema": _dialect(jsonschema.Draft6Validator, drafts.DRAFT6),
    "json-schema.org/draft-07/schema": _dialect(jsonschema.Draft7Validator, drafts.DRAFT7),
    "json-schema.org/draft/2019-09/schema": _dialect(jsonschema.Draft201909Validator, drafts.DRAFT201909),
    "json-schema.org/draft/2020-12/schema": _dialect(jsonschema.Draft202012Validator, drafts.DRAFT202012),
}
