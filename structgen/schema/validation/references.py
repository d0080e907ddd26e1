"""`$ref`, which checks each value against each target only once.

jsonschema tries every branch of a union to the end. Where several branches refer back to the union, as in a tree of
expressions, each level of the value would multiply the work.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any

from jsonschema import ValidationError

# Enough to tell which branch of a union came closest.
_MOST_ERRORS = 32
_VERDICTS: ContextVar[dict[Hashable, list[ValidationError]]] = ContextVar("verdicts")


@contextmanager
def remembering() -> Iterator[None]:
    """The span of one validation. Verdicts are kept by the identity of a value, so they must not outlive it."""
    token = _VERDICTS.set({})
    try:
        yield
    finally:
        _VERDICTS.reset(token)


def ref(validator: Any, reference: str, instance: Any, schema: dict[str, Any]) -> Iterator[ValidationError]:
    target, verdicts = validator._resolver.lookup(reference), _VERDICTS.get()
    key = id(target.contents), id(instance), validator.DRAFT, *(uri for uri, _ in target.resolver.dynamic_scope())
    if key not in verdicts:
        errors = validator.descend(instance, target.contents, resolver=target.resolver)
        verdicts[key] = list(islice(errors, _MOST_ERRORS))
    # jsonschema adds to an error's path on the way out, so each caller gets copies.
    for error in verdicts[key]:
        yield ValidationError(
            error.message,
            validator=error.validator,  # type: ignore[arg-type]
            path=error.relative_path,
            schema_path=error.relative_schema_path,
            context=error.context or (),
        )
