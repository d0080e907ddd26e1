"""Sets of strings. They speak of decoded characters, and know nothing of JSON's escapes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from structgen.constraints.ir import ANY_TEXT, Intersection, Node
from structgen.constraints.kernel import Program
from structgen.constraints.schema.algebra import merged
from structgen.constraints.schema.formats import EXACT_FORMATS, format_language
from structgen.constraints.schema.shapes import counts
from structgen.constraints.syntax.regex import read_schema_pattern

if TYPE_CHECKING:
    from structgen.constraints.schema.reading import Site


class Language:
    """The strings that a pattern or a format accepts, on which validators may disagree.

    All of them accept what is in `narrow`, and none accepts what is outside `wide`. Many validators do not check a
    *disputed* format at all, so nothing surely fails it.
    """

    def __init__(self, narrow: Node, widen: Callable[[], Node] | None, is_format: bool = False) -> None:
        self.narrow = narrow
        self.is_format = is_format
        self._widen = widen
        self.is_disputed = widen is None

    @staticmethod
    @lru_cache(maxsize=1024)
    def of_pattern(pattern: str) -> Language:
        return Language(read_schema_pattern(pattern), lambda: read_schema_pattern(pattern, widest=True))

    @staticmethod
    @lru_cache(maxsize=256)
    def of_format(name: str) -> Language | None:
        if (node := format_language(name)) is None:
            return None
        return Language(node, (lambda: node) if name in EXACT_FORMATS else None, is_format=True)

    @cached_property
    def wide(self) -> Node:
        return self._widen() if self._widen else ANY_TEXT

    def surely_holds(self, text: str) -> bool:
        return self._narrow_program.matches(text)

    def may_hold(self, text: str) -> bool:
        return self.surely_holds(text) or (self.wide is not self.narrow and self._wide_program.matches(text))

    @cached_property
    def _narrow_program(self) -> Program:
        return Program(self.narrow)

    @cached_property
    def _wide_program(self) -> Program:
        return Program(self.wide)


class StringShape(NamedTuple):
    least: int = 0
    most: int | None = None
    languages: tuple[Language, ...] = ()
    forbidden: tuple[Language, ...] = ()
    values: dict[str, None] | None = None
    """The only members, in order, if there are few. Each may meet every other condition."""
    excluded: frozenset[str] = frozenset()
    site: Site | None = None
    """A disputed `format` behind this shape."""

    def may_hold(self, text: str) -> bool:
        return (
            self._fits(text)
            and all(language.may_hold(text) for language in self.languages)
            and not any(language.surely_holds(text) for language in self.forbidden)
        )

    def surely_holds(self, text: str) -> bool:
        return (
            self._fits(text)
            and all(language.surely_holds(text) for language in self.languages)
            and not any(language.may_hold(text) for language in self.forbidden)
        )

    def _fits(self, text: str) -> bool:
        if len(text) < self.least or counts.exceeds(len(text), self.most) or text in self.excluded:
            return False
        return self.values is None or text in self.values

    def intersect(self, other: StringShape) -> list[StringShape]:
        least, most = max(self.least, other.least), counts.lower(self.most, other.most)
        languages, forbidden = merged(self.languages, other.languages), merged(self.forbidden, other.forbidden)
        if counts.exceeds(least, most) or any(language in languages for language in forbidden):
            return []
        site = self.site if self.site and (self.forbidden or not other.site) else other.site
        if self.values is None and other.values is None:
            return [StringShape(least, most, languages, forbidden, None, self.excluded | other.excluded, site)]
        few, rest = _fewer_first(self, other)
        values = {text: None for text in few.values or () if rest.may_hold(text)}
        return [StringShape(0, None, languages, forbidden, values, site=site)] if values else []

    def complement(self) -> list[StringShape]:
        others = [StringShape(least, most) for least, most in counts.outside(self)]
        if self.values is not None and all(map(self.surely_holds, self.values)):
            return [StringShape(excluded=frozenset(self.values))]
        others += [StringShape(forbidden=(language,), site=self.site) for language in self.languages]
        others += [StringShape(languages=(language,), site=self.site) for language in self.forbidden]
        if self.values is not None:
            others.append(StringShape(excluded=frozenset(self.values)))
        if self.excluded:
            others.append(StringShape(values=dict.fromkeys(sorted(self.excluded))))
        return others

    def excludes(self, other: StringShape) -> bool:
        if self.values is not None or other.values is not None:
            few, rest = _fewer_first(self, other)
            return not any(map(rest.may_hold, few.values or ()))
        if not self.intersect(other):
            return True
        return any(_apart(ours, theirs) for ours in self.languages for theirs in other.languages)

    def covers(self, other: StringShape) -> bool:
        if other.values is not None:
            return all(map(self.surely_holds, other.values))
        return (
            self.values is None
            and counts.within(other, self)
            and all(language in other.languages for language in self.languages)
            and all(language in other.forbidden for language in self.forbidden)
            and self.excluded <= other.excluded
        )

    def tag(self, key: str | None) -> dict[str, None] | None:
        return self.values


def _fewer_first(one: StringShape, other: StringShape) -> tuple[StringShape, StringShape]:
    swap = one.values is None or (other.values is not None and len(other.values) < len(one.values))
    return (other, one) if swap else (one, other)


@lru_cache(maxsize=1024)
def _apart(one: Language, other: Language) -> bool:
    return one is not other and Program(Intersection((one.wide, other.wide))).is_empty
