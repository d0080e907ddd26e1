"""Sets of arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from structgen.constraints.schema.shapes import counts
from structgen.constraints.schema.terms import ANY, Term, is_plainly_empty

if TYPE_CHECKING:
    from structgen.constraints.schema.reading import Site


class Contains(NamedTuple):
    """From `least` to `most` of the items from index `start` on are in `term`."""

    term: Term
    start: int
    least: int
    most: int | None
    site: Site


class ArrayShape(NamedTuple):
    prefix: tuple[Term, ...] = ()
    rest: Term = ANY
    least: int = 0
    most: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: Site | None = None
    """The `uniqueItems` that holds, if any."""
    repeated: Site | None = None
    """The `uniqueItems` that must fail, if any."""
    site: Site | None = None
    """The keyword behind `rest`."""

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def intersect(self, other: ArrayShape) -> list[ArrayShape]:
        length = max(len(self.prefix), len(other.prefix))
        prefix = tuple(self.item(index) & other.item(index) for index in range(length))
        rest = self.rest & other.rest
        least, most = max(self.least, other.least), counts.lower(self.most, other.most)
        contains = tuple(dict.fromkeys(self.contains + other.contains))
        unique, repeated = self.unique or other.unique, self.repeated or other.repeated
        needed = max([least, *(wanted.start + wanted.least for wanted in contains if wanted.least)])
        if counts.exceeds(needed, most) or (unique and repeated):
            return []
        if any(map(is_plainly_empty, (*prefix, rest)[:needed])):
            return []
        for wanted in contains:
            if wanted.least and all(map(wanted.term.excludes, (*prefix[wanted.start :], rest))):
                return []
        return [ArrayShape(prefix, rest, least, most, contains, unique, repeated, self.site or other.site)]

    def complement(self) -> list[ArrayShape]:
        others = [ArrayShape(least=least, most=most) for least, most in counts.outside(self)]
        for index, term in enumerate(self.prefix):
            if term is not ANY:
                others.append(ArrayShape((ANY,) * index + (~term,), least=index + 1))
        if self.rest is not ANY:
            assert self.site
            others.append(ArrayShape(contains=(Contains(~self.rest, len(self.prefix), 1, None, self.site),)))
        for wanted in self.contains:
            for least, most in counts.outside(wanted):
                if most == 0:
                    others.append(ArrayShape((ANY,) * wanted.start, ~wanted.term, site=wanted.site))
                else:
                    others.append(ArrayShape(contains=(wanted._replace(least=least, most=most),)))
        if self.unique:
            others.append(ArrayShape(least=2, repeated=self.unique))
        if self.repeated:
            others.append(ArrayShape(unique=self.repeated))
        return others

    def excludes(self, other: ArrayShape) -> bool:
        present = min(max(self.least, other.least), max(len(self.prefix), len(other.prefix)) + 1)
        return counts.apart(self, other) or any(self.item(i).excludes(other.item(i)) for i in range(present))

    def covers(self, other: ArrayShape) -> bool:
        return (
            counts.within(other, self)
            and all(other.item(i).implies(self.item(i)) for i in range(max(len(self.prefix), len(other.prefix)) + 1))
            and all(wanted in other.contains for wanted in self.contains)
            and (not self.unique or bool(other.unique))
            and (not self.repeated or bool(other.repeated))
        )

    def tag(self, key: str | None) -> None:
        return None
