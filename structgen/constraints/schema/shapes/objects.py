"""Sets of objects."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from structgen.constraints.schema.algebra import merged
from structgen.constraints.schema.shapes import counts
from structgen.constraints.schema.shapes.numbers import NumberShape
from structgen.constraints.schema.shapes.strings import Language, StringShape
from structgen.constraints.schema.terms import ANY, NEVER, Term, both, is_plainly_empty

if TYPE_CHECKING:
    from structgen.constraints.schema.reading import Site


class Clause(NamedTuple):
    """Speaks of the keys that are in `names`, match `pattern` and match none of `unless`, and of their `value`."""

    value: Term
    site: Site
    pattern: Language | None = None
    unless: tuple[Language, ...] = ()
    names: Term = ANY

    def may_apply_to(self, key: str) -> bool:
        if self.pattern and not self.pattern.may_hold(key):
            return False
        return not (any(language.surely_holds(key) for language in self.unless) or _surely_names(~self.names, key))

    def surely_applies_to(self, key: str) -> bool:
        if self.pattern and not self.pattern.surely_holds(key):
            return False
        return not any(language.may_hold(key) for language in self.unless) and _surely_names(self.names, key)

    @property
    def is_total(self) -> bool:
        return self.pattern is None and not self.unless and self.names is ANY


class ObjectShape(NamedTuple):
    properties: Mapping[str, Term] = MappingProxyType({})
    """All that is asked of these keys' values. Every required key is among them. The rest are *further* keys."""
    required: frozenset[str] = frozenset()
    clauses: tuple[Clause, ...] = ()
    """Every further key that a clause applies to has its value."""
    witnesses: tuple[Clause, ...] = ()
    """For each of these, some further key that it applies to has its value."""
    least: int = 0
    most: int | None = None
    site: Site | None = None
    """A keyword behind `least` or `most`."""
    # The rest does not change the set. It tells `emit` what the schema's author had in mind.
    listings: tuple[Site, ...] = ()
    """The `properties` keywords behind this shape."""
    invented: frozenset[str] = frozenset()
    """Required keys that only a negation asks for."""
    discriminators: frozenset[str] = frozenset()
    """With all of these keys, an object of this shape is sure to be valid. Without them it only may be."""

    def value(self, key: str) -> Term:
        term = self.properties.get(key)
        if term is None:
            term = ANY
            for clause in self.clauses:
                if clause.may_apply_to(key):
                    term &= clause.value
        return term

    @property
    def is_closed(self) -> bool:
        for clause in self.clauses:  # noqa: SIM110  # Every object asks, and a generator takes three times as long.
            if clause.value is NEVER and clause.is_total:
                return True
        return False

    @property
    def declares(self) -> bool:
        """Whether the schema sets out this object's keys."""
        return any(not listing.source.tests for listing in self.listings)

    @property
    def listed(self) -> Mapping[str, object]:
        """Its keys are those that `properties` keywords list."""
        if len(self.listings) == 1:
            keys: Mapping[str, object] = self.listings[0].value
            return keys
        return {key: None for listing in self.listings for key in listing.value}

    def intersect(self, other: ObjectShape) -> list[ObjectShape]:
        properties = {**self.properties}
        if other.clauses:
            for key in properties.keys() - other.properties.keys():
                properties[key] &= other.value(key)
        for key, term in other.properties.items():
            if key not in properties:
                properties[key] = self.value(key) & term if self.clauses else term
            elif term is not ANY:
                properties[key] = both(properties[key], term)
        invented = self.invented
        if invented or other.invented:
            invented = (invented - (other.required - other.invented)) | (other.invented - (self.required - invented))
        shape = ObjectShape(
            properties,
            self.required | other.required,
            merged(self.clauses, other.clauses),
            (),
            max(self.least, other.least),
            counts.lower(self.most, other.most),
            other.site if other.least > self.least else self.site or other.site,
            self.listings + other.listings,
            invented,
            self.discriminators | other.discriminators if other.discriminators else self.discriminators,
        )
        shapes = [shape] if shape._is_possible() else []
        if not (self.witnesses or other.witnesses):
            return shapes
        for owner in self, other:
            for witness in owner.witnesses:
                shapes = [shape for partial in shapes for shape in partial._witnessed(witness, owner)]
                witness.site.reader.spend(len(shapes) * (2 + len(properties) // 8), len(shapes))
        return shapes

    def _is_possible(self) -> bool:
        if self.most is not None and max(self.least, len(self.required)) > self.most:
            return False
        if self.least > len(self.properties) and self.is_closed:
            return False
        return not any(map(is_plainly_empty, map(self.properties.__getitem__, self.required)))

    def _witnessed(self, witness: Clause, owner: ObjectShape) -> list[ObjectShape]:
        """The ways to meet a witness of `owner`, some of whose further keys have names here."""
        ways = []
        for key, term in self.properties.items():
            if key in owner.properties or not witness.surely_applies_to(key) or is_plainly_empty(term & witness.value):
                continue
            if key in self.required and term.implies(witness.value):
                return [self]
            properties = {**self.properties, key: term & witness.value}
            invented = self.invented | ({key} - self.required)
            ways.append(self._replace(properties=properties, required=self.required | {key}, invented=invented))
        if not any(_forbids(clause, witness) for clause in self.clauses):
            known = any(_same_keys(witness, other) and other.value.implies(witness.value) for other in self.witnesses)
            ways.append(self if known else self._replace(witnesses=(*self.witnesses, witness)))
        return [way for way in ways if not counts.exceeds(len(way.required) + bool(way.witnesses), way.most)]

    def complement(self) -> list[ObjectShape]:
        others = []
        for key, term in self.properties.items():
            if key in self.required:
                others.append(ObjectShape({key: ~term}))
            elif term is not ANY:
                others.append(
                    ObjectShape({key: ~term}, frozenset({key}), invented=frozenset({key} if self.declares else ()))
                )
        named = dict.fromkeys(self.properties, ANY)
        for clause in self.clauses:
            if clause.value is not ANY:
                others.append(ObjectShape(named, witnesses=(clause._replace(value=~clause.value),)))
        others += [ObjectShape(named, clauses=(witness._replace(value=~witness.value),)) for witness in self.witnesses]
        others += [ObjectShape(least=least, most=most, site=self.site) for least, most in counts.outside(self)]
        return self._apart_by_label(others)

    def _apart_by_label(self, others: list[ObjectShape]) -> list[ObjectShape]:
        """An object either lacks this shape's label, or has it and fails in some other way.

        Those that have it miss every shape with another label, so the complements of many add up and do not multiply.
        """
        key = next((key for key in self.properties if key in self.required and self.has_few_labels(key)), None)
        if key is None:
            return others
        labelled = ObjectShape({key: self.properties[key]}, frozenset({key}), invented=frozenset({key}))
        return [
            way
            for other in others
            for way in ([other] if other.properties.get(key, ANY) is not ANY else other.intersect(labelled))
        ]

    def has_few_labels(self, key: str) -> bool:
        """Whether the value of `key` is one of a few strings or numbers, as that of a discriminator is."""
        shapes = self.properties[key].peek()
        return bool(shapes) and all(type(shape) in (StringShape, NumberShape) and shape.values for shape in shapes)

    def excludes(self, other: ObjectShape) -> bool:
        if counts.apart(self, other):
            return True
        pairs = [(self.value(key), other.value(key)) for key in sorted(self.required | other.required)]
        return any(NEVER in pair for pair in pairs) or any(ours.excludes(theirs) for ours, theirs in pairs)

    def covers(self, other: ObjectShape) -> bool:
        # An open shape covers many that `emit` would give other keys, so only shapes of the same listings compare.
        return self.listings == other.listings and self.holds(other, Term.implies)

    def holds(self, other: ObjectShape, is_within: Callable[[Term, Term], bool]) -> bool:
        """A quick proof that every object of `other` has this shape, given one for their values."""
        return (
            self.required <= other.required
            and self.discriminators <= other.required
            and counts.within(other, self)
            and all(clause in other.clauses for clause in self.clauses)
            and all(witness in other.witnesses for witness in self.witnesses)
            and all(is_within(other.value(key), term) for key, term in self.properties.items())
            and all(is_within(term, self.value(key)) for key, term in other.properties.items())
            and (not self.witnesses or self.properties.keys() <= other.properties.keys())
        )

    def tag(self, key: str | None) -> Iterable[Hashable] | None:
        if key not in self.required:
            return None
        tags = [shape.tag(None) for shape in self.properties[key].peek()]
        return None if None in tags else [value for tag in tags for value in tag]


def _surely_names(names: Term, key: str) -> bool:
    return any(shape.surely_holds(key) for shape in names.shapes if isinstance(shape, StringShape))


def _same_keys(one: Clause, other: Clause) -> bool:
    return (one.pattern, one.unless, one.names) == (other.pattern, other.unless, other.names)


def _forbids(clause: Clause, witness: Clause) -> bool:
    return (clause.is_total or _same_keys(clause, witness)) and clause.value.excludes(witness.value)
