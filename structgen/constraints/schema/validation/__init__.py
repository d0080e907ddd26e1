"""The final check of a finished text against a JSON Schema."""

from __future__ import annotations

import json
from collections.abc import Hashable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

from structgen.constraints.schema.validation.numbers import read_number
from structgen.errors import InvalidOutputError, SchemaError, UndecidedOutputError

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator
    from referencing import Registry

_LONGEST_REASON = 300


class SchemaValidator:
    """Reads a schema as the compiler does. It reaches other documents only through `registry`."""

    def __init__(self, schema: Any, *, registry: Registry[Any] | None = None, base_uri: str = "") -> None:
        self._schema = schema
        self._registry = registry
        self._base_uri = base_uri

    def parse(self, text: str) -> Any:
        """The value of `text`, as `json.loads` gives it. Raises `InvalidOutputError` unless it is valid."""
        try:
            if not (errors := self._find_errors(_read_exactly(text), text, most=1)):
                return json.loads(text)
        except RecursionError:
            raise InvalidOutputError("the value is nested too deeply to validate", text) from None
        reason, path = _deepest(errors[0])
        raise InvalidOutputError(_shorten(reason), text, path)

    def faults(self, text: str) -> set[Hashable]:
        """The place and the keyword of each fault in `text`."""
        try:
            return {(tuple(it.path), it.validator) for it in self._find_errors(_read_exactly(text), text)}
        except (InvalidOutputError, SchemaError, RecursionError) as error:
            return {type(error).__name__}

    @cached_property
    def _validator(self) -> Validator:
        # jsonschema takes longer to import than most schemas take to compile.
        from structgen.constraints.schema.validation.dialects import build_validator

        return build_validator(self._schema, self._registry, self._base_uri)

    def _find_errors(self, value: Any, text: str, most: int | None = None) -> list[ValidationError]:
        from jsonschema.exceptions import UnknownType
        from referencing.exceptions import Unresolvable

        from structgen.constraints.schema.validation.references import remembering

        try:
            with remembering():
                return list(islice(self._validator.iter_errors(value), most))
        except Unresolvable as fault:
            raise SchemaError(f"cannot resolve the reference {fault.ref!r}", "") from None
        except TimeoutError as fault:
            raise UndecidedOutputError(str(fault), text) from None
        except (AttributeError, TypeError, ValueError, ZeroDivisionError, UnknownType) as fault:
            raise SchemaError(f"the schema is malformed: {_shorten(str(fault))}", "") from fault


def _deepest(error: ValidationError) -> tuple[str, tuple[str | int, ...]]:
    """A reason and a path. Where every branch of a union failed, those of the one that got furthest into the value."""
    path = tuple(error.relative_path)
    while error.context:
        branches: dict[str | int | None, list[ValidationError]] = {}
        for inner in error.context:
            branches.setdefault(next(iter(inner.relative_schema_path), None), []).append(inner)
        closest = max(branches.values(), key=_closeness)
        if not closest[0].relative_path:
            break
        error = closest[0]
        path += tuple(error.relative_path)
    return error.message, path


def _closeness(errors: list[ValidationError]) -> tuple[bool, int, int]:
    # A property with the wrong constant is most often the tag of another branch.
    wrong_tag = any(error.validator in ("const", "enum") and len(error.relative_path) == 1 for error in errors)
    depth = min(len(error.relative_path) for error in errors)
    return depth > 0 and not wrong_tag, depth, -len(errors)


def _read_exactly(text: str) -> Any:
    try:
        return json.loads(text, parse_float=read_number, parse_constant=_refuse_constant)
    except ValueError as error:
        raise InvalidOutputError(f"not JSON that Python can read: {_shorten(str(error))}", text) from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _shorten(reason: str) -> str:
    half = _LONGEST_REASON // 2
    return reason if len(reason) <= _LONGEST_REASON else f"{reason[:half]} ... {reason[-half:]}"
