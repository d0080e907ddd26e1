"""A schema as the questions to ask about a text. Each value has one of five forms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from structgen.candidates import Kind
from structgen.constraints.ir import Node
from structgen.extraction.blanks import Blank
from structgen.extraction.words import name_words

Keys: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Grounded:
    """A value from the text. Any of `blanks` may hold it."""

    blanks: tuple[Blank, ...]


@dataclass(frozen=True)
class Label:
    """One of a few values. Each option is its JSON, and what the schema says that it means."""

    options: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Group:
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Items:
    """A list of from `least` to `most` items, which are grounded values, labels, or records with a grounded field."""

    item: Field
    least: int
    most: int | None
    is_unique: bool


@dataclass(frozen=True)
class Composed:
    """Anything else, which the model writes under the masks."""


Form: TypeAlias = Grounded | Label | Group | Items | Composed


@dataclass(frozen=True, eq=False)
class Field:
    """A member of an object, the item of a list, or the whole value. An item has the `key` of its list.

    `node` is its grammar, which may have blanks.
    """

    key: str
    description: str
    form: Form
    node: Node
    is_nullable: bool = False
    is_required: bool = True

    @property
    def may_lack(self) -> bool:
        return self.is_nullable or not self.is_required

    @property
    def blanks(self) -> tuple[Blank, ...]:
        return self.form.blanks if isinstance(self.form, Grounded) else ()

    @property
    def kinds(self) -> set[Kind | None]:
        """Those of its blanks, with `None` for a span."""
        return {blank.kind for blank in self.blanks}

    @property
    def is_string(self) -> bool:
        return self.kinds == {None}

    @cached_property
    def words(self) -> set[str]:
        return set(name_words(f"{self.key} {self.description}"))

    def members(self, keys: Keys = ()) -> Iterator[tuple[Keys, Field]]:
        """Each field within this one that is no record, by the keys that lead to it. It does not go into lists."""
        if isinstance(self.form, Group):
            for field in self.form.fields:
                yield from field.members((*keys, field.key))
        else:
            yield keys, self
