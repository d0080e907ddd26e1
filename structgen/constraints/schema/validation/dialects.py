"""One jsonschema validator class for each draft, and one for schemas that name none."""

from __future__ import annotations

from decimal import Decimal
from typing import Any
from urllib.parse import urldefrag, urljoin

import jsonschema
from jsonschema.protocols import Validator
from referencing import Registry

from structgen.constraints.schema.specifications import SPECIFICATIONS
from structgen.constraints.schema.validation import keywords
from structgen.constraints.schema.versions import Version, version_of

# Stands for the address of a schema that has none.
_NOWHERE = "urn:structgen:schema"


def build_validator(schema: Any, registry: Registry[Any] | None, base_uri: str) -> Validator:
    version = version_of(schema)
    resource = SPECIFICATIONS[version].create_resource(schema)
    home = urldefrag(urljoin(base_uri, resource.id() or "")).url or _NOWHERE
    # Without a registry of ours, jsonschema would fetch unknown references from the network.
    known = Registry() if registry is None else registry
    known = known.with_resources([(base_uri or home, resource), (home, resource)])
    validator: Validator = _DIALECTS[version]({"$ref": home}, registry=known)
    return validator


def _evolve(self: Any, **changes: Any) -> Any:
    """jsonschema's own method goes back to its stock classes at any `$schema`, as when `$ref` leads to the root."""
    changes = {"schema": self.schema, "registry": self._registry, "_resolver": self._resolver, **changes}
    return _DIALECTS[version_of(changes["schema"], self.VERSION)](**changes)


def _is_integer(checker: Any, instance: Any) -> bool:
    return type(instance) is int or (isinstance(instance, Decimal) and instance == instance.to_integral_value())


def _dialect(version: Version, stock: Any) -> Any:
    ours = {name: keyword for name, keyword in keywords.REPLACED.items() if name in stock.VALIDATORS}
    ours |= keywords.UNDECLARED if version is Version.UNDECLARED else {}
    # A schema written in Python may hold tuples, and jsonschema asks the same checker about those.
    types = stock.TYPE_CHECKER.redefine("array", lambda _, value: isinstance(value, list | tuple))
    # In draft 4, 1.0 is not an integer.
    types = types if version is Version.DRAFT_4 else types.redefine("integer", _is_integer)
    dialect = jsonschema.validators.extend(stock, ours, type_checker=types)  # type: ignore[no-untyped-call]
    dialect.VERSION, dialect.evolve = version, _evolve
    return dialect


_STOCK = {
    Version.DRAFT_4: jsonschema.Draft4Validator,
    Version.DRAFT_6: jsonschema.Draft6Validator,
    Version.DRAFT_7: jsonschema.Draft7Validator,
    Version.DRAFT_2019: jsonschema.Draft201909Validator,
    Version.DRAFT_2020: jsonschema.Draft202012Validator,
    Version.UNDECLARED: jsonschema.Draft202012Validator,
}
_DIALECTS = {version: _dialect(version, stock) for version, stock in _STOCK.items()}
