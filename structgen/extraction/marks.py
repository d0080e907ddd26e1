"""What a schema says about grounding: which values are free, and which are parsed from the text's words.

A mark lets every value through. It rides on a shape through `$ref`, `allOf` and the rest, until `read_marks` takes it
off again.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, get_args

from structgen.candidates import Kind
from structgen.constraints.ir import ANY_TEXT
from structgen.constraints.schema.algebra import Shapes, restrict
from structgen.constraints.schema.keywords import VOCABULARIES
from structgen.constraints.schema.python_types.patterns import TYPE_KEYWORD
from structgen.constraints.schema.reading import Site, Vocabularies
from structgen.constraints.schema.shapes import ArrayShape, Language, NumberShape, ObjectShape, StringShape
from structgen.constraints.schema.terms import ANY, Term

KEYWORD = "x-verbatim"

# By the name of a format, or of one of Pydantic's types.
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_KINDS |= {"decimal": "number", "date-time": "datetime", "timedelta": "duration", "idn-email": "email"}
_KINDS |= {"uri": "url", "iri": "url"}

# Each of these languages holds every string, and no JSON number is a third or a seventh.
_STRING_MARKS = {mark: Language(ANY_TEXT, lambda: ANY_TEXT) for mark in (True, False, *get_args(Kind))}
_NUMBER_MARKS = {True: Fraction(1, 3), False: Fraction(1, 7)}


class Verbatim:
    """Marks a value or a list of values that must come from the text even under `verbatim=False`.

    In a JSON Schema the mark is `"x-verbatim": true`.

    >>> from typing import Annotated
    >>> Name = Annotated[str, Verbatim]
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {**handler(core), KEYWORD: True}


class Free:
    """Marks a field that the model composes or works out, so that it need not stand in the text.

    It applies to a value or a list of values. For an object, mark its fields. A free field sees the fields before it,
    and an enum or a boolean sees the free fields before it, so a `reason` can come first. In a JSON Schema the mark is
    `"x-verbatim": false`.

    >>> from typing import Annotated
    >>> Summary = Annotated[str, Free]
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {**handler(core), KEYWORD: False}


class Marked(NamedTuple):
    """A shape without its marks. `is_grounded` is `None` unless the schema says which it is."""

    shape: StringShape | NumberShape
    is_grounded: bool | None
    kind: Kind | None


def read_marks(shape: StringShape | NumberShape) -> Marked:
    marks: list[Any]
    if isinstance(shape, NumberShape):
        marks = [mark for mark, number in _NUMBER_MARKS.items() if number in shape.excluded] + ["number"]
        shape = shape._replace(excluded=shape.excluded - {*_NUMBER_MARKS.values()})
    else:
        marks = [mark for mark, language in _STRING_MARKS.items() if language in shape.languages]
        shape = shape._replace(languages=tuple(one for one in shape.languages if one not in _STRING_MARKS.values()))
    is_grounded = next((mark for mark in marks if isinstance(mark, bool)), None)
    return Marked(shape, is_grounded, next((kind for kind in _KINDS.values() if kind in marks), None))


def vocabularies() -> Vocabularies:
    """The keywords of each draft, with those that leave marks."""
    return {
        version: {**keywords, KEYWORD: _Grounding, TYPE_KEYWORD: _kind, "format": partial(_format, keywords["format"])}
        for version, keywords in VOCABULARIES.items()
    }


def check_mark(site: Site) -> None:
    """Refuses a mark that would have no effect where its author meant it to."""
    if KEYWORD not in site.source.keywords:
        raise site.error("this draft ignores keywords beside $ref. Put the $ref in an allOf")
    shapes = list(_with_items(site.source.peek()))
    values = [shape for shape in shapes if isinstance(shape, StringShape | NumberShape)]
    if not values and any(isinstance(shape, ObjectShape) for shape in shapes):
        raise site.error("an object cannot be marked. Mark its fields")
    if site.flag() and all(shape.values is not None for shape in values):
        raise site.error("only a string or a number that is no enum, or a list of them, can be copied")


def _with_items(shapes: Shapes, depth: int = 8) -> list[Any]:
    arrays = [shape for shape in shapes if depth and isinstance(shape, ArrayShape)]
    items = [item for array in arrays for item in (*array.prefix, array.rest) if item is not ANY or not array.prefix]
    return [*shapes, *(shape for item in items for shape in _with_items(item.peek(), depth - 1))]


def _kind(site: Site) -> StringShape | None:
    return StringShape(languages=(_STRING_MARKS[kind],)) if (kind := _KINDS.get(site.text())) else None


def _format(read: Callable[[Site], Any], site: Site) -> StringShape | None:
    own: StringShape | None = read(site)
    mark = _kind(site)
    return own._replace(languages=own.languages + mark.languages) if own and mark else own or mark


class _Grounding(Term):
    """Marks a string or a number, or those in an array at any depth."""

    __slots__ = ("_is_grounded",)

    def __init__(self, site: Site) -> None:
        super().__init__(site.reader)
        self._is_grounded = site.flag()

    def expand(self) -> Shapes:
        shapes = restrict(ANY.shapes, StringShape(languages=(_STRING_MARKS[self._is_grounded],)))
        shapes = restrict(shapes, NumberShape(excluded=frozenset({_NUMBER_MARKS[self._is_grounded]})))
        return restrict(shapes, ArrayShape(rest=self))

    def negate(self) -> Term:
        return ~ANY
