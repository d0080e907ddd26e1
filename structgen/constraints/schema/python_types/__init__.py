"""Python types as JSON Schemas, and finished texts as their values."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from structgen.constraints.schema.python_types.faults import describe_fault
from structgen.constraints.schema.python_types.generator import NarrowingGenerator
from structgen.errors import GrammarError, OptionError

_VALUES = (str, bytes, int, float, list, tuple, set, dict)


class PythonType:
    """Anything that Pydantic's `TypeAdapter` takes, or an adapter itself.

    `schema` is Pydantic's own, to show to a model. `narrowed` is for masks, and leaves out what Pydantic's parser would
    refuse. If `depends_on_clock`, as for `PastDate`, it was narrowed to the present moment and should not be cached.
    """

    def __init__(self, annotation: Any) -> None:
        if isinstance(annotation, _VALUES):
            raise OptionError(
                f"A Python type was expected, not the {type(annotation).__name__} {reprlib.repr(annotation)}. "
                "A choice among values is a Literal[...], and a JSON Schema goes to Grammar.from_json_schema."
            )
        self.annotation = annotation
        try:
            self._adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
            self.schema: dict[str, Any] = self._adapter.json_schema()
            generator: Any = partial(NarrowingGenerator, self._adapter._config or {})
            self.narrowed: dict[str, Any] = self._adapter.json_schema(schema_generator=generator)
        except Exception as error:  # A type's own hooks run here, and may raise anything.
            reason = str(error).partition("\n\n")[0] or type(error).__name__
            raise GrammarError(f"{annotation!r} cannot be generated as JSON: {reason}") from error
        self.depends_on_clock: bool = self.narrowed.pop(NarrowingGenerator.CLOCK, False)

    def parse(self, text: str) -> Any:
        """The validated value of `text`. Raises `InvalidOutputError` if Pydantic refuses it."""
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            raise describe_fault(error, text) from error

    def faults(self, text: str) -> set[Hashable]:
        """The place and the kind of each fault in `text`."""
        try:
            self._adapter.validate_json(text)
        except ValidationError as error:
            return {(fault["loc"], fault["type"]) for fault in error.errors(include_url=False)}
        except Exception as error:  # A type's own validators run here, and may raise anything.
            return {type(error).__name__}
        return set()

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonType, (self.annotation,)
