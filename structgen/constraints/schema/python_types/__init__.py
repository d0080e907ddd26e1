"""An output may be any type that Pydantic's `TypeAdapter` takes, or an adapter itself.

The model is shown Pydantic's JSON Schema. The masks come from a narrower one, because Pydantic's parser refuses much
that its schema allows. They follow the bounds, lengths, patterns and aliases of every field.

| Type | What is written |
|---|---|
| `Decimal` | a number or a string. Only a string keeps more than 15 digits |
| `float` with a `multiple_of` such as 0.01 | fractions only below 4,194,304. Use `Decimal` for money |
| `Fraction`, `complex`, `ByteSize` | `"1/3"`, `"1+2j"`, `"1.5 GiB"` |
| `bytes` | text, hex or Base64, as `val_json_bytes` says |
| `date`, `time`, `datetime`, `timedelta` | ISO 8601. Past and future count from when the grammar is built |
| URLs, DSNs, `EmailStr` | ASCII only |
| `dict[K, V]` | keys that Pydantic reads as `K` |
| a discriminated union | always its tag, even if that has a default |

Masks cannot see your own validators, callable discriminators, `Json[T]`, types that consult the system such as
`FilePath`, or those of `pydantic-extra-types`. The finished text is checked for them. Validating an `ImportString`
imports whatever the model named.

A type for which Pydantic accepts no JSON raises `GrammarError`, or in a union is skipped:

| Type | Use instead |
|---|---|
| `Literal[Colour.RED]` of a plain `Enum` | a `StrEnum` or an `IntEnum` |
| `set[Model]`, `set[list[int]]` | a list, a frozen model, a tuple |
| `dict[tuple[int, int], V]`, `dict[Literal[1, 2], V]` | keys of `str`, `int` or an `IntEnum` |
| `type[X]` | a `Literal` of names |
"""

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
