"""Objects as JSON text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.constraints.ir import NOTHING, Members, Node, Rule, alternation, sequence
from structgen.constraints.schema.algebra import Shapes
from structgen.constraints.schema.emit import further, strings
from structgen.constraints.schema.shapes import ObjectShape
from structgen.constraints.schema.terms import NEVER

if TYPE_CHECKING:
    from structgen.constraints.schema.emit import Emitter


def intended(shapes: Shapes) -> Shapes:
    """Drop the objects that fail some other schema only by taking a key that their own does not list, if any remain."""
    contrived = [isinstance(shape, ObjectShape) and _is_contrived(shape) for shape in shapes]
    if sum(contrived) == sum(isinstance(shape, ObjectShape) for shape in shapes):
        return shapes
    return tuple(shape for shape, dropped in zip(shapes, contrived, strict=True) if not dropped)


def _is_contrived(shape: ObjectShape) -> bool:
    if not shape.declares or shape.clauses:
        return False
    return bool(shape.witnesses) or not shape.invented <= _listed(shape).keys()


def _listed(shape: ObjectShape) -> dict[str, None]:
    return {key: None for listing in shape.listings for key in listing.value}


def emit_object(shape: ObjectShape, name: str, emitter: Emitter) -> Node:
    marks, listed = emitter.marks, _listed(shape)
    # Further keys are left out only while the object can do without them.
    values = {key: shape.properties[key] for key in listed}
    too_few = shape.least and shape.least > sum(bool(term.shapes) for term in values.values())
    is_open = emitter.settings.additional_properties or not shape.declares or too_few
    for key, term in shape.properties.items():
        if is_open or key in shape.required or shape.clauses:
            values.setdefault(key, term)
    may_add = not shape.is_closed and (is_open or shape.clauses or shape.witnesses)
    regions = further.regions(shape, emitter) if may_add else []
    extras = []
    for region in regions:
        if not (is_open or region.mentioned):
            continue
        if region.keys.values is None:
            extras.append(emitter.member(region.keys, region.value, name))
        else:
            values |= dict.fromkeys(strings.members(region.keys), region.value)

    members: list[Node] = []
    required = set()
    for key, term in values.items():
        if key in shape.required:
            required.add(len(members))
        elif term is NEVER:
            continue
        members.append(emitter.member(key, term, key) if strings.is_writable(key) else NOTHING)
    if (extras or shape.witnesses) and shape.site and shape.least - len(required) > 1:
        shape.site.give_up("a free key may repeat, so masks cannot count more than one of them towards a minimum")

    extra = Rule(f"{name}-extra", alternation(extras)) if extras else NOTHING
    ordered = emitter.settings.property_order == "declared"
    inside = Members(tuple(members), frozenset(required), extra, marks.comma, ordered, shape.least, shape.most)
    body = further.witnessed(inside, shape.witnesses, regions, name, emitter) if shape.witnesses else inside
    return sequence((marks.open_object, body, marks.close_object))
