"""The members of an object whose keys its schema does not name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from structgen.constraints.ir import NOTHING, Members, Node, alternation, repeat, sequence
from structgen.constraints.kernel import Program
from structgen.constraints.schema.algebra import OverBudget
from structgen.constraints.schema.emit import strings
from structgen.constraints.schema.shapes import Clause, ObjectShape, StringShape
from structgen.constraints.schema.terms import ANY, NEVER, Term, all_of

if TYPE_CHECKING:
    from structgen.constraints.schema.emit import Emitter

MOST_WITNESSES = 5


class Region(NamedTuple):
    """Some further keys, the values that they take, and whether a keyword speaks of them."""

    keys: StringShape
    value: Term
    mentioned: bool = False


def regions(shape: ObjectShape, emitter: Emitter) -> list[Region]:
    """Cut the further keys into sets, so that the same clauses apply to all keys of a set."""
    found = [Region(StringShape(excluded=frozenset(shape.properties)), ANY)]
    for clause in shape.clauses:
        if clause.is_total:
            found = [Region(keys, value & clause.value, True) for keys, value, _ in found]
            found = [region for region in found if region.value is not NEVER]
            continue
        cut = []
        for keys, value, mentioned in found:
            if (narrowed := value & clause.value) is not NEVER:
                cut += [Region(part, narrowed, True) for part in _inside(keys, clause)]
            cut += [Region(part, value, mentioned or clause.names is not ANY) for part in _outside(keys, clause)]
        # Patterns seldom overlap, so most of their combinations are empty.
        try:
            found = [region for region in cut if len(cut) <= 2 or _has_keys(region.keys, emitter)]
            emitter.reader.spend(0, len(found))
        except OverBudget as error:
            raise error.blaming(clause.site) from None
    return found


def witnessed(inside: Members, witnesses: Sequence[Clause], found: list[Region], name: str, emitter: Emitter) -> Node:
    """Add further members that meet the witnesses. One member may meet several.

    Masks cannot stop a free key from repeating, and a repeat overwrites its value. So a member that is there for its
    value comes last, after all but those whose keys are sure to differ from its own.
    """
    valued = [w for w in witnesses if not all(region.value.excludes(~w.value) for region in found)]
    if len(witnesses) > MOST_WITNESSES or any(
        a.value.excludes(b.value) and _have_the_same_keys(a, b, found, emitter) for a, b in combinations(valued, 2)
    ):
        for witness in witnesses:
            witness.site.give_up("masks cannot track this many further keys that must each fail a schema")
        return inside

    def meeting(group: list[Clause], avoiding: list[list[Clause]]) -> Node:
        options = []
        for region in found:
            keys = [region.keys]
            for witness in group:
                keys = [part for whole in keys for part in _inside(whole, witness)]
            for other in avoiding:
                keys = [part for whole in keys for witness in other for part in _outside(whole, witness)]
            emitter.reader.spend(10 * len(keys))
            value = region.value & all_of(witness.value for witness in group if witness in valued)
            options += [emitter.member(part, value, name) for part in keys]
        return alternation(options)

    emitter.is_narrowed |= bool(valued)
    bodies = []
    for groups in _partitions(witnesses):
        last = [group for group in groups if any(witness in valued for witness in group)]
        anywhere = [meeting(group, []) for group in groups if group not in last]
        before = _requiring(inside, anywhere)
        for order in (last, last[::-1]) if len(last) > 1 else (last,):
            ending = [meeting(group, order[index + 1 :]) for index, group in enumerate(order)]
            bodies.append(_followed_by(before, ending))
    return alternation(bodies)


def _requiring(inside: Members, entries: list[Node]) -> Members:
    if inside.ordered and inside.most is None:
        entries = [sequence((repeat(sequence((inside.extra, inside.separator))), entry)) for entry in entries]
    members = (*inside.members, *entries)
    return replace(inside, members=members, required=inside.required.union(range(len(inside.members), len(members))))


def _followed_by(inside: Members, entries: list[Node]) -> Node:
    if not entries:
        return inside
    most = None if inside.most is None else inside.most - len(entries)
    if most is not None and most < 0:
        return NOTHING
    ending = sequence([part for entry in entries for part in (inside.separator, entry)][1:])
    before = replace(inside, least=max(1, inside.least - len(entries)), most=most)
    alone = not inside.required and inside.least <= len(entries)
    return alternation((sequence((before, inside.separator, ending)), ending if alone else NOTHING))


def _partitions(witnesses: Sequence[Clause]) -> Iterator[list[list[Clause]]]:
    if not witnesses:
        yield []
        return
    for groups in _partitions(witnesses[:-1]):
        yield [*groups, [witnesses[-1]]]
        for index, group in enumerate(groups):
            yield [*groups[:index], [*group, witnesses[-1]], *groups[index + 1 :]]


def _have_the_same_keys(one: Clause, other: Clause, found: list[Region], emitter: Emitter) -> bool:
    ours, theirs = ([part for region in found for part in _inside(region.keys, clause)] for clause in (one, other))
    own = [keys for part in ours for keys in _outside(part, other)]
    own += [keys for part in theirs for keys in _outside(part, one)]
    return any(_has_keys(keys, emitter) for keys in ours) and not any(_has_keys(keys, emitter) for keys in own)


def _inside(keys: StringShape, clause: Clause) -> list[StringShape]:
    parts = keys.intersect(StringShape(languages=(clause.pattern,) if clause.pattern else (), forbidden=clause.unless))
    return parts if clause.names is ANY else list(_named(parts, clause.names))


def _outside(keys: StringShape, clause: Clause) -> list[StringShape]:
    ways = [StringShape(forbidden=(clause.pattern,))] if clause.pattern else []
    ways += [StringShape(languages=(language,)) for language in clause.unless]
    return [*(part for way in ways for part in keys.intersect(way)), *_named([keys], ~clause.names)]


def _named(parts: list[StringShape], names: Term) -> Iterator[StringShape]:
    for shape in names.shapes:
        if isinstance(shape, StringShape):
            yield from (both for part in parts for both in part.intersect(shape))


def _has_keys(keys: StringShape, emitter: Emitter) -> bool:
    if not (keys.languages or keys.forbidden):
        return True
    emitter.reader.spend(10 * (len(keys.languages) + len(keys.forbidden)) + 20)
    return not Program(strings.emit_string(keys._replace(excluded=frozenset()), "key")).is_empty
