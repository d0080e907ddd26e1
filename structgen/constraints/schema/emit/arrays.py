"""Arrays as JSON text."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import product
from typing import TYPE_CHECKING, TypeAlias

from structgen.constraints.ir import EMPTY, NOTHING, Members, Node, Rule, alternation, optional, sequence
from structgen.constraints.schema.emit import distinct, numbers, strings
from structgen.constraints.schema.emit.punctuation import CONSTANTS
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, NumberShape, ObjectShape, StringShape, counts
from structgen.constraints.schema.terms import ANY, NEVER, Term, all_of

if TYPE_CHECKING:
    from structgen.constraints.schema.emit import Emitter

MOST_CONTAINS = 10
MOST_MOVES = 10_000
MOST_UNIQUE = 4096

# The items read, and how many of them each `contains` has counted. Both stop at the last count that matters.
_State: TypeAlias = tuple[int, tuple[int, ...]]


def emit_array(shape: ArrayShape, name: str, emitter: Emitter) -> tuple[Node, distinct.Marking | None]:
    for index, term in enumerate((*shape.prefix, shape.rest)):
        if not term.shapes:
            shape = shape._replace(most=counts.lower(shape.most, index))
            break
    if counts.exceeds(shape.least, shape.most):
        return NOTHING, None
    if shape.repeated:
        shape.repeated.give_up("masks cannot enforce that some item repeats")
    inside = marking = None
    if shape.unique and _may_repeat(shape) and (inside := _each_once(shape, emitter)) is None:
        marking = distinct.for_items(shape, name, emitter)
    marks = marking.marks if marking else emitter.marks
    if inside is None and shape.contains:
        inside = _counted(shape, name, marks.comma, emitter)
    inside = inside or _listed(shape, name, marks.comma, emitter)
    return sequence((marks.open_array, inside, marks.close_array)), marking


def _listed(shape: ArrayShape, name: str, comma: Node, emitter: Emitter) -> Node:
    prefix = shape.prefix[: shape.most]
    least = max(shape.least - len(prefix), 1) if prefix else shape.least
    most = None if shape.most is None else shape.most - len(prefix)
    node: Node = EMPTY
    if most != 0:
        node = Members((), frozenset(), emitter.value(shape.rest, f"{name}-item"), comma, True, least, most)
    if not prefix:
        return node
    if most != 0:
        node = sequence((comma, node)) if shape.least > len(prefix) else optional(sequence((comma, node)))
    for index in reversed(range(len(prefix))):
        node = sequence((comma if index else EMPTY, emitter.value(prefix[index], f"{name}-{index}"), node))
        node = node if index < shape.least else optional(node)
    return node


def _last_index(shape: ArrayShape) -> int:
    if shape.most is not None:
        return shape.most
    return max(1, shape.least, len(shape.prefix), *(wanted.start for wanted in shape.contains))


def _counted(shape: ArrayShape, name: str, comma: Node, emitter: Emitter) -> Node | None:
    """A rule for each state. None if there are too many."""
    start: _State = (0, (0,) * len(shape.contains))
    rules, unfinished = {start: Rule(f"{name}-items")}, [start]
    moves = 0
    while unfinished:
        if moves > MOST_MOVES or len(shape.contains) > MOST_CONTAINS:
            for wanted in shape.contains:
                wanted.site.give_up("counting these items takes too many states")
            return None
        index, tallies = state = unfinished.pop()
        done = index >= shape.least and all(n >= c.least for n, c in zip(tallies, shape.contains, strict=True))
        options: list[Node] = [EMPTY if done else NOTHING]
        for term, after in _moves(shape, state) if index != shape.most else ():
            moves += 1
            if after not in rules:
                rules[after] = Rule(f"{name}-items")
                unfinished.append(after)
            item = emitter.value(term, f"{name}-item")
            options.append(sequence((comma if index else EMPTY, item, rules[after])))
        rules[state].body = alternation(options)
    return rules[start]


def _moves(shape: ArrayShape, state: _State) -> Iterator[tuple[Term, _State]]:
    index, tallies = state
    ways: list[list[tuple[Term, int]]] = []
    for wanted, tally in zip(shape.contains, tallies, strict=True):
        if index < wanted.start or (wanted.most is None and tally == wanted.least):
            ways.append([(ANY, tally)])
        elif wanted.most is None and not shape.unique:
            # Without an upper bound, an item that goes uncounted need not fail, unless that would use its value up.
            ways.append([(wanted.term, tally + 1), (ANY, tally)])
        else:
            ways.append([(NEVER if tally == wanted.most else wanted.term, tally + 1), (~wanted.term, tally)])
    for way in product(*ways):
        if (term := shape.item(index) & all_of(term for term, _ in way)).shapes:
            yield term, (min(index + 1, _last_index(shape)), tuple(tally for _, tally in way))


def _may_repeat(shape: ArrayShape) -> bool:
    prefix = shape.prefix[: shape.most]
    if len(prefix) != shape.most:
        return shape.most != 1
    return not all(a.excludes(b) for index, a in enumerate(prefix) for b in prefix[:index])


def _each_once(shape: ArrayShape, emitter: Emitter) -> Node | None:
    """Unique items that all come from one short list. Any notation can spell those, and so can GBNF."""
    terms = (*shape.prefix, shape.rest)[: shape.most]
    if shape.contains or distinct.is_hidden(shape.unique) or any(term.shapes != terms[0].shapes for term in terms):
        return None
    if (values := _values(terms[0], emitter, depth=4)) is None:
        return None
    return Members(tuple(values.values()), frozenset(), NOTHING, emitter.marks.comma, False, shape.least, shape.most)


def _values(term: Term, emitter: Emitter, depth: int) -> dict[Hashable, Node] | None:
    """The spellings of each value in `term`, if it has few. Keys are equal when the JSON values are."""
    found: dict[Hashable, Node] = {}
    for shape in term.shapes:
        match shape:
            case ConstantShape():
                found |= {(value,): node for value, node in CONSTANTS.items() if value in shape.values}
            case StringShape() if shape.values is not None:
                found |= {text: emitter.literal(text) for text in strings.members(shape)}
            case NumberShape() if (listed := numbers.members(shape)) is not None:
                takes_point_zero = emitter.settings.takes_point_zero and shape.values is not None
                found |= {value: numbers.spell(number, shape, takes_point_zero) for value, number in listed.items()}
            case ArrayShape() | ObjectShape() if depth and (key := _only_value(shape, emitter, depth)):
                found[key] = emitter.shape(shape, "item")
            case _:
                return None
    return found if len(found) <= MOST_UNIQUE else None


def _only_value(shape: ArrayShape | ObjectShape, emitter: Emitter, depth: int) -> Hashable | None:
    """A key for the one value of a shape, such as `enum` gives."""
    parts: dict[str | int, Term]
    if isinstance(shape, ArrayShape) and shape.least == shape.most == len(shape.prefix):
        parts = dict(enumerate(shape.prefix))
    elif isinstance(shape, ObjectShape) and shape.is_closed and shape.required == shape.properties.keys():
        parts = dict(shape.properties.items())
    else:
        return None
    values = {place: _values(term, emitter, depth - 1) or {} for place, term in parts.items()}
    if any(len(options) != 1 for options in values.values()):
        return None
    return type(shape).__name__, frozenset((place, *options) for place, options in values.items())
