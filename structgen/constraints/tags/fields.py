"""The values of a structural tag, each with its place, so that a fault can say where it is."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from structgen._internal.arguments import shown
from structgen.constraints.schema.emit.strings import is_writable
from structgen.constraints.schema.scopes import escape
from structgen.errors import GrammarError, LimitError, Place, SchemaError, reframed

_LARGEST = 2**31 - 1


@dataclass(frozen=True, slots=True)
class TagField:
    """`value` is `None` for a key that is absent, and such a field is false. Clients send `null` to mean the same."""

    value: Any
    pointer: str

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> TagField:
        return TagField(self._mapping().get(key), f"{self.pointer}/{escape(key)}")

    def error(self, reason: str) -> SchemaError:
        return SchemaError(reason, self.pointer)

    def too_large(self, reason: str) -> LimitError:
        return LimitError("at ", Place(self.pointer), f": {reason}")

    def must_be(self, kind: str) -> SchemaError:
        return self.error(f"this must be {kind}, " + (f"not {shown(self.value)}" if self else "but is missing"))

    def only(self, what: str, keys: Collection[str]) -> None:
        """Refuses any other key, since it may be a constraint that would go unnoticed."""
        for key in self._mapping():
            if key not in keys:
                raise self[key].error(f"{what} has no such key.{_choices(key, keys)}")

    def text(self, *, may_be_empty: bool = True) -> str:
        if not isinstance(self.value, str) or not (self.value or may_be_empty):
            raise self.must_be("a string" if may_be_empty else "a string that is not empty")
        if not is_writable(self.value):
            raise self.error("this holds a lone surrogate, which no output can")
        return self.value

    def choice(self, what: str, choices: Collection[str]) -> str:
        if (name := self.text()) not in choices:
            raise self.error(f"{shown(name)} is no {what}.{_choices(name, choices)}")
        return name

    def flag(self, default: bool = False) -> bool:
        if self and not isinstance(self.value, bool):
            raise self.must_be("true or false")
        return bool(self.value) if self else default

    def count(self, least: int = 0) -> int:
        if type(self.value) is not int or not least <= self.value <= _LARGEST:
            raise self.must_be(f"an integer from {least:,} to {_LARGEST:,}")
        return self.value

    def token(self) -> int | str:
        if not isinstance(self.value, int | str):
            raise self.must_be("a token's id or its spelling")
        return self.text(may_be_empty=False) if isinstance(self.value, str) else self.count()

    def items(self, *, may_be_empty: bool = False) -> list[TagField]:
        if not self and may_be_empty:
            return []
        if not isinstance(self.value, list | tuple) or not (self.value or may_be_empty):
            raise self.must_be("a list" if may_be_empty else "a list that is not empty")
        return [TagField(item, f"{self.pointer}/{index}") for index, item in enumerate(self.value)]

    @contextmanager
    def as_source(self) -> Iterator[None]:
        """While this string is compiled. A fault's line and column then come with the string that they refer to."""
        try:
            yield
        except GrammarError as error:
            reframed(error, "in ", Place(self.pointer), ", ").place = self.pointer
            raise

    def _mapping(self) -> Mapping[str, Any]:
        if not isinstance(self.value, Mapping):
            raise self.must_be("an object")
        return self.value


def _choices(given: object, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(str(given)[:100], choices, 1)
    return f" Did you mean {close[0]}?" if close else f" The choices are {', '.join(choices)}."
