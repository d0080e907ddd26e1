"""Objects as JSON text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from structgen.ir import NOTHING, Members, Node, Rule, Sequence, choice, sequence
from structgen.kernel import Program
from structgen.schema.emit import strings
from structgen.schema.shapes import Clause, ObjectShape, StringShape
from structgen.schema.terms import ANY, NEVER, Shapes, Term

if TYPE_CHECKING:
    from structgen.schema.emit.emitter import Emitter


class _Further(NamedTuple):
    """Some of the keys that an object does not name, and the values that they take."""

    keys: StringShape
    value: Term
    mentioned: bool = False


def intended(shapes: Shapes) -> Shapes:
    """Drop the objects that fail some other schema only by taking a key that their own does not list, if any remain."""
    contrived = [isinstance(shape, ObjectShape) and _is_contrived(shape) for shape in shapes]
    if sum(contrived) == sum(isinstance(shape, ObjectShape) for shape in shapes):
        return shapes
    return tuple(shape for shape, dropped in zip(shapes, contrived, strict=True) if not dropped)


def _is_contrived(shape: ObjectShape) -> bool:
    if not shape.listings or shape.clauses:
        return False
    return bool(shape.witnesses) or not shape.invented <= _listed(shape).keys()


def _listed(shape: ObjectShape) -> dict[str, None]:
    return {key: None for listing in shape.listings for key in listing.value}


def emit_object(shape: ObjectShape, name: str, emitter: Emitter) -> Node:
    marks, listed = emitter.marks, _listed(shape)
    # Further keys are left out only while the object can do without them.
    is_open = emitter.settings.additional_properties or not shape.listings or shape.least > len(listed)
    values = {key: shape.properties[key] for key in listed}
    for key, term in shape.properties.items():
        if is_open or key in shape.required or shape.clauses:
            values.setdefault(key, term)
    regions = [] if shape.is_closed or not (is_open or shape.clauses or shape.witnesses) else _regions(shape, emitter)
    extras = []
    for region in regions:
        if not (is_open or region.mentioned):
            continue
        if region.keys.values is None:
            extras.append(_further_member(region, name, emitter))
        else:
            values |= dict.fromkeys(strings.members(region.keys), region.value)

    members, required = [], set()
    for key, term in values.items():
        if key in shape.required:
            required.add(len(members))
        elif term is NEVER:
            continue
        members.append(Sequence((strings.literal(key), marks.colon, emitter.value(term, key))))
    if extras and shape.site and shape.least - len(required) > 1:
        shape.site.give_up("a free key may repeat, so masks cannot count more than one of them towards a minimum")

    extra = Rule(f"{name}-extra", choice(extras)) if extras else NOTHING
    ordered = emitter.settings.property_order == "declared"
    inside = Members(tuple(members), frozenset(required), extra, marks.comma, ordered, shape.least, shape.most)
    body = _with_witness(inside, shape, regions, name, emitter) if shape.witnesses else inside
    return sequence((marks.open_object, body, marks.close_object))


def _regions(shape: ObjectShape, emitter: Emitter) -> list[_Further]:
    """Cut the further keys into sets, so that the same clauses apply to all keys of a set."""
    regions = [_Further(StringShape(excluded=frozenset(shape.properties)), ANY)]
    for clause in shape.clauses:
        cut = []
        for keys, value, mentioned in regions:
            if (narrowed := value & clause.value) is not NEVER:
                cut += [_Further(part, narrowed, True) for part in _inside(keys, clause)]
            cut += [_Further(part, value, mentioned or clause.names is not ANY) for part in _outside(keys, clause)]
        # Patterns seldom overlap, so most of their combinations are empty.
        regions = [region for region in cut if len(cut) <= 2 or _has_keys(region.keys, emitter)]
        emitter.reader.spend(0, len(regions))
    return regions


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
    emitter.reader.spend(20)
    return not Program(strings.emit_string(keys._replace(excluded=frozenset()), "key")).is_empty


def _further_member(region: _Further, name: str, emitter: Emitter) -> Node:
    key = strings.emit_string(region.keys, f"{name}-key")
    return sequence((key, emitter.marks.colon, emitter.value(region.value, f"{name}-value")))


def _with_witness(inside: Members, shape: ObjectShape, regions: list[_Further], name: str, emitter: Emitter) -> Node:
    """Add one further member that meets every witness. It comes last, so that no repeat of its key overwrites it."""
    first, *others = shape.witnesses
    if others or inside.least > len(inside.required) + 1:
        first.site.give_up("masks cannot track several further keys that each must fail another schema")
        return inside
    witness = choice(
        _further_member(_Further(keys, region.value & first.value), name, emitter)
        for region in regions
        for keys in _inside(region.keys, first)
    )
    most = None if inside.most is None else inside.most - 1
    before = Members(inside.members, inside.required, inside.extra, inside.separator, inside.ordered, 1, most)
    return choice((sequence((before, inside.separator, witness)), NOTHING if inside.required else witness))
