"""Objects as JSON text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from structgen.constraints.ir import NOTHING, Members, Node, Rule, alternation, sequence
from structgen.constraints.schema.algebra import Shapes
from structgen.constraints.schema.emit import distinct, further, strings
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
    return bool(shape.witnesses) or not shape.invented <= shape.listed.keys()


def emit_object(shape: ObjectShape, name: str, emitter: Emitter) -> tuple[Node, distinct.Marking | None]:
    if shape.discriminators:
        shape = shape._replace(required=shape.required | shape.discriminators)
    marks, listed, properties = emitter.marks, shape.listed, shape.properties
    # Further keys are left out only while the object can do without them.
    too_few = shape.least and shape.least > sum(bool(properties[key].shapes) for key in listed)
    is_open = emitter.settings.additional_properties or not shape.declares or too_few
    # Listed keys come first. The second mapping sets all their values.
    values: dict[str, Any] = {**listed, **properties}
    if len(values) > len(listed) and not (is_open or shape.clauses):
        values = {key: term for key, term in values.items() if key in listed or key in shape.required}
    may_add = (is_open or shape.clauses or shape.witnesses) and not shape.is_closed
    regions = further.regions(shape, emitter) if may_add else []
    extras = []
    for keys, value, mentioned in regions:
        if not (is_open or mentioned):
            continue
        if keys.values is None:
            extras.append(emitter.member(keys, value, name))
        else:
            values |= dict.fromkeys(strings.members(keys), value)

    members: list[Node] = []
    required, needed, unwritable = set(), shape.required, strings.unwritable(values)
    for key, term in values.items():
        if key in needed:
            required.add(len(members))
        elif term is NEVER:
            continue
        members.append(NOTHING if key in unwritable else emitter.member(key, term, key))

    extra = Rule(f"{name}-extra", alternation(extras)) if extras else NOTHING
    ordered, marking = emitter.settings.property_order == "declared", None
    # A free key may repeat, which matters once two of them count towards a minimum.
    if (extras or shape.witnesses) and shape.site and (missing := shape.least - len(required)) > 1:
        # In a fixed order, the members that were passed over are lost. That matters if further keys can run out.
        if emitter.settings.strict and not any(distinct.is_endless(region.keys) for region in regions):
            ordered = False
        spare = [] if ordered else [member for index, member in enumerate(members) if index not in required]
        is_exact = not (ordered or shape.witnesses)
        marking = distinct.for_keys(shape.site, alternation((extra, *spare)), missing, is_exact, emitter)
    inside = Members(tuple(members), frozenset(required), extra, marks.comma, ordered, shape.least, shape.most)
    body = further.witnessed(inside, shape.witnesses, regions, name, emitter) if shape.witnesses else inside
    return sequence(((marking.marks if marking else marks).open_object, body, marks.close_object)), marking
