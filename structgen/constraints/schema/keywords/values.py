"""Keywords for values of any type."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from structgen.constraints.schema.algebra import WHOLE, Algebra, Shape
from structgen.constraints.schema.literals import describe, is_number
from structgen.constraints.schema.reading import Site
from structgen.constraints.schema.shapes import ArrayShape, Clause, ConstantShape, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.shapes.numbers import Exact, Number, exact
from structgen.constraints.schema.terms import NEVER, Shaped, Term

_SHAPES: dict[str, Shape] = {
    "object": WHOLE[ObjectShape],
    "array": WHOLE[ArrayShape],
    "string": WHOLE[StringShape],
    "number": WHOLE[NumberShape],
    "integer": NumberShape(multiple=1),
    "boolean": ConstantShape(frozenset({True, False})),
    "null": ConstantShape(frozenset({None})),
}
# Only their shapes are ever used, so every compilation can share them.
_SINGLE_TYPES = {name: Shaped(Algebra(), (shape,)) for name, shape in _SHAPES.items()}


def type_(site: Site) -> Term:
    nullable = "nullable" in site.source.schema and (sibling := site.source.site("nullable")) and sibling.flag()
    if isinstance(site.value, str) and site.value in _SINGLE_TYPES and not nullable:
        return _SINGLE_TYPES[site.value]
    names = list(site.value) if isinstance(site.value, list | tuple) else [site.value]
    for name in names:
        if not isinstance(name, str) or name not in _SHAPES:
            raise site.error(f"{describe(name)} is no type; the types are {', '.join(_SHAPES)}")
    wanted = dict.fromkeys([*names, "null"] if nullable else names)
    if "number" in wanted:
        wanted.pop("integer", None)
    return Shaped(site.reader, tuple(_SHAPES[name] for name in wanted))


def enum(site: Site) -> Term:
    if not isinstance(site.value, (list, tuple)):
        raise site.must_be("an array")
    return _among(site.value, site)


def const(site: Site) -> Term:
    return _among([site.value], site)


def _among(values: Iterable[Any], site: Site) -> Term:
    shapes: list[Shape] = []
    strings: dict[str, None] = {}
    numbers: dict[Exact, Number] = {}
    constants: set[bool | None] = set()
    for value in values:
        if isinstance(value, str):
            strings[value] = None
        elif value is None or isinstance(value, bool):
            constants.add(value)
        elif is_number(value):
            numbers[exact(value)] = value
        elif isinstance(value, list | tuple):
            site.reader.spend(1)  # Lists may be shared, as by YAML's aliases, and so stand for far more than they hold.
            shapes.append(ArrayShape(tuple(_among([item], site) for item in value), least=len(value), most=len(value)))
        elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
            site.reader.spend(1)
            properties = {key: _among([item], site) for key, item in value.items()}
            shapes.append(ObjectShape(properties, frozenset(value), (Clause(NEVER, site),)))
        else:
            raise site.error(f"{describe(value)} is no JSON value")
    if strings:
        shapes.append(StringShape(values=strings))
    if numbers:
        shapes.append(NumberShape(values=numbers))
    if constants:
        shapes.append(ConstantShape(frozenset(constants)))
    return Shaped(site.reader, tuple(shapes))
