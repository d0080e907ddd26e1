"""Arrays whose items must differ, and objects that must have enough different keys, where there are too many to list.

The kernel refuses a repeat in a list that has `Distinct` marks. It takes for granted that enough different entries
exist to reach the list's minimum, whichever came first. That is checked here, once all rules are finished.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from structgen.constraints.ir import NOTHING, Alternation, Distinct, Members, Node, Rule, Sequence, walk
from structgen.constraints.kernel import Program
from structgen.constraints.schema.emit.punctuation import Punctuation
from structgen.constraints.schema.shapes import ArrayShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import ANY, Term
from structgen.errors import LimitError

if TYPE_CHECKING:
    from structgen.constraints.schema.emit import Emitter
    from structgen.constraints.schema.reading import Site

MOST_NEEDED = 1000

# What a Python type's schema says of its entries. Repeats are `MERGED` where nothing depends on their number, so masks
# need not keep them out. They are `HIDDEN` where different JSON values may be equal in Python.
REPEATS, MERGED, HIDDEN = "x-structgen-repeats", "merged", "hidden"


class Marking(NamedTuple):
    """The marks of one rule. They rely on `supplies`: kinds of entry, each with how many different ones must exist.

    If `is_exact`, no value is valid without them.
    """

    site: Site
    marks: Punctuation
    supplies: list[tuple[Node, int]]
    is_exact: bool = False


def for_items(shape: ArrayShape, name: str, emitter: Emitter) -> Marking | None:
    """`None` leaves `uniqueItems` to validation."""
    assert shape.unique
    if (wanted := _wanted_items(shape)) is None:
        _leave(shape.unique, "masks cannot keep items distinct while they count them in this way")
        return None
    if (marks := _marks(shape.unique, shape.least, emitter)) is None:
        return None
    supplies = [(emitter.value(term, f"{name}-item"), count) for term, count in wanted if count > 1]
    return Marking(shape.unique, marks, supplies, is_exact=not (shape.prefix or shape.contains))


def for_keys(site: Site, members: Node, needed: int, is_exact: bool, emitter: Emitter) -> Marking | None:
    marks = _marks(site, needed, emitter)
    return marks and Marking(site, marks, [(members, needed)], is_exact)


def is_hidden(site: Site | None) -> bool:
    return site is not None and site.source.schema.get(REPEATS) == HIDDEN


def is_endless(keys: StringShape) -> bool:
    return keys.values is None and keys.most is None and not keys.languages


def may_run_out(shape: ObjectShape) -> bool:
    """Whether an object needs a further key from a set that its earlier keys could use up."""
    return bool(shape.witnesses) and (
        any(witness.pattern for witness in shape.witnesses)
        or any(clause.names is not ANY for clause in (*shape.witnesses, *shape.clauses))
    )


def settle(markings: dict[Rule, Marking], running_out: set[Rule]) -> None:
    """Checks the rules' supplies, from the innermost. A rule that lacks one becomes empty, or loses its marks."""
    if not (markings and running_out) and not any(marking.supplies for marking in markings.values()):
        return
    for rule in list(walk(Alternation(tuple(markings)))):
        if not isinstance(rule, Rule) or (marking := markings.get(rule)) is None:
            continue
        try:
            is_supplied = all(_has_enough(entry, count, marking) for entry, count in marking.supplies)
        except LimitError:
            is_supplied = None
        if is_supplied is False and marking.is_exact:
            rule.body = NOTHING
        elif not is_supplied or (running_out and not running_out.isdisjoint(walk(rule))):
            _leave(marking.site, "masks cannot make sure that enough different entries are left to finish this")
            for mark in marking.marks:
                if isinstance(mark, Rule) and isinstance(mark.body, Distinct):
                    mark.body = mark.body.mark


def _wanted_items(shape: ArrayShape) -> list[tuple[Term, int]] | None:
    """Enough of each kind of item that no choice among them leaves the array short."""
    if not shape.contains:
        # Each needs one more than the items before it could take.
        prefix = shape.prefix[: shape.least]
        wanted = [(term, 1 + _rivals(term, prefix[:index])) for index, term in enumerate(prefix)]
        rest = shape.least - len(prefix)
        return [*wanted, (shape.rest, rest + _rivals(shape.rest, prefix))] if rest else wanted
    if shape.prefix or any(wanted.start for wanted in shape.contains):
        return None
    if all(wanted.least == 1 and wanted.most is None for wanted in shape.contains):
        return [(shape.rest, shape.least)]
    if len(shape.contains) > 1:
        return None
    [counted] = shape.contains
    others = (shape.rest, shape.least)
    if counted.most is not None:
        others = (shape.rest & ~counted.term, shape.least - counted.least)
    return [(shape.rest & counted.term, counted.least), others]


def _rivals(term: Term, earlier: tuple[Term, ...]) -> int:
    return sum(not term.excludes(other) for other in earlier)


def _marks(site: Site, needed: int, emitter: Emitter) -> Punctuation | None:
    if _is_merged(site) and not emitter.settings.is_for_reading:
        return None  # A model that is refused a repeat invents another value, which is worse.
    if reason := _obstacle(site, needed, emitter):
        _leave(site, reason)
        return None
    marks = emitter.marks
    pointer, is_strict = ("", False) if _is_merged(site) else (site.pointer, site.reader.strict)
    # Each is a rule of its own, so that `settle` can take the mark off again.
    names = ("open_object",) if site.keyword != "uniqueItems" else ("open_array", "comma", "close_array")
    return marks._replace(**{name: Rule("", Distinct(getattr(marks, name), pointer, is_strict)) for name in names})


def _obstacle(site: Site, needed: int, emitter: Emitter) -> str:
    if not emitter.follows_values:
        return "outside a plain JSON text, masks can keep entries distinct only if they come from a short list"
    if is_hidden(site):
        return "different texts can give equal values of this type, which Pydantic would merge"
    return f"masks can ask for at most {MOST_NEEDED:,} different entries" if needed > MOST_NEEDED else ""


def _has_enough(entry: Node, count: int, marking: Marking) -> bool:
    marks = marking.marks
    entries = Members((), frozenset(), entry, marks.comma, True, count)
    if marking.site.keyword == "uniqueItems":
        return Program(Sequence((marks.open_array, entries, marks.close_array))).has_enough_values
    return Program(Sequence((marks.open_object, entries, marks.close_object))).has_enough_values


def _is_merged(site: Site) -> bool:
    return site.source.schema.get(REPEATS) == MERGED and site.keyword == "uniqueItems"


def _leave(site: Site, reason: str) -> None:
    if not _is_merged(site):
        site.give_up(reason)
