"""From a compiled schema to its forms. Whatever no simple question covers is left for the model to write."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar
from structgen.constraints.ir import NOTHING, Members, Node
from structgen.constraints.ir.nodes import children
from structgen.constraints.schema.emit import strings
from structgen.constraints.schema.shapes import ArrayShape, ConstantShape, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import Term
from structgen.extraction.forms import Composed, Field, Form, Grounded, Group, Items, Label
from structgen.extraction.outline import Notes
from structgen.extraction.template import Template, member_of

_MOST_FIELDS = 400  # References can multiply a small schema.
_DEEPEST = 8


@lru_cache(maxsize=64)
def plan(template: Template, grammar: Grammar) -> Field:
    """`grammar` has the schema that users see, with the descriptions."""
    notes = Notes.of(grammar.schema)
    return _Planner(template).field(notes.title or "value", template.emitter.reader.root(), template.root, notes, ())


class _Planner:
    def __init__(self, template: Template) -> None:
        self._emitter, self._count = template.emitter, 0

    def field(
        self, key: str, term: Term, node: Node, notes: Notes, above: tuple[int, ...], *, is_required: bool = True
    ) -> Field:
        self._count += 1
        shapes = self._emitter.meant(term)
        is_nullable = any(isinstance(shape, ConstantShape) and None in shape.values for shape in shapes)
        shapes = tuple(shape for shape in shapes if not (isinstance(shape, ConstantShape) and shape.values == {None}))
        form: Form | None = None
        match shapes:
            case [ObjectShape() | ArrayShape() as shape]:
                if id(shape) not in above and len(above) < _DEEPEST and self._count < _MOST_FIELDS:
                    within = self._record if isinstance(shape, ObjectShape) else self._items
                    form = within(key, shape, notes, (*above, id(shape)))
            case [_, *_]:
                form = self._scalar(key, shapes, notes)
        return Field(key, notes.description, form or Composed(), node, is_nullable, is_required)

    def _scalar(self, key: str, shapes: tuple[Any, ...], notes: Notes) -> Form | None:
        blanks = [self._emitter.blanks.get(self._emitter.shape(shape, key)) for shape in shapes]
        if all(blanks):
            # A `Decimal` keeps all its digits only as a string, so that spelling comes first.
            found = sorted(filter(None, blanks), key=lambda it: not (it.kind and isinstance(it.shape, StringShape)))
            return Grounded(tuple(dict.fromkeys(found)))
        options = [_options(shape) for shape in shapes]
        if not all(options):
            return None
        return Label(tuple((text, notes.meaning(json.loads(text))) for some in options for text in some))

    def _record(self, key: str, shape: Any, notes: Notes, above: tuple[int, ...]) -> Form | None:
        match [child for body in children(self._emitter.shape(shape, key)) for child in children(body)]:
            case [_, Members(least=0, most=None) as members, _] if members.extra is NOTHING:
                named = [(index, member_of(node)) for index, node in enumerate(members.members)]
                fields = [
                    self.field(name, shape.value(name), node, notes[name], above, is_required=index in members.required)
                    for index, member in named
                    if member
                    for name, node in [member]
                    if node is not NOTHING
                ]
                return Group(tuple(fields)) if fields else None
        return None

    def _items(self, key: str, shape: Any, notes: Notes, above: tuple[int, ...]) -> Form | None:
        if shape.prefix or shape.contains or shape.repeated:
            return None
        item = self.field(key, shape.rest, self._emitter.value(shape.rest, key), notes, above)
        labels = [text for text, _ in item.form.options] if isinstance(item.form, Label) else []
        is_tags = len(labels) >= max(1, shape.least) and all(text.startswith('"') for text in labels)
        if is_tags or any(isinstance(field.form, Grounded) for _, field in item.members()):
            return Items(item, shape.least, shape.most, shape.unique is not None)
        return None


def _options(shape: Any) -> list[str]:
    """The JSON of each value of a shape that has few."""
    match shape:
        case ConstantShape(values):
            return [json.dumps(value) for value in (True, False) if value in values]
        case StringShape():
            return [json.dumps(text, ensure_ascii=False) for text in strings.members(shape)]
        case NumberShape():
            return [exact_json.dumps(number) for number in (shape.values or {}).values()]
    return []
