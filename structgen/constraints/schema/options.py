"""The choices that a schema leaves open about how its values are written."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, TypedDict, get_args

from structgen.errors import Option, OptionError

Whitespace: TypeAlias = Literal["compact", "spaced", "flexible", "any", "auto"]
PropertyOrder: TypeAlias = Literal["declared", "any"]

# Of a number in a schema, and of `max_digits`. Python refuses to spell an integer that is much longer.
MOST_DIGITS = 1000

_CHOICES = {
    "whitespace": get_args(Whitespace),
    "property_order": get_args(PropertyOrder),
    "additional_properties": (False, True),
    "strict": (False, True),
}


class SchemaOptions(TypedDict, total=False):
    """The keyword options for compiling a JSON Schema or a Python type.

    - `whitespace`: `"flexible"`, the default, allows either of the next two, or newlines with a bounded indent.
      `"compact"` has no spaces, `"spaced"` is as `json.dumps` writes, and `"any"` is unbounded. `"auto"` is `"spaced"`
      for an object with required keys, and otherwise `"flexible"`.
    - `additional_properties`: whether an object that lists `properties` and says no more takes other keys. By default
      it does not.
    - `property_order`: `"declared"` or `"any"`. Without it, a `Matcher`, `matches` and `check` take keys in any order,
      while whatever writes, such as a `Model`, `sample` and `to_gbnf`, keeps the declared one. So do structural tags.
    - `max_digits`: the cap on each run of digits, unless the schema's own bounds need more. The default is 15, and
      `None` lifts it.
    - `strict`: whether to raise for a keyword that masks cannot enforce, which is the default, instead of listing it
      in `unenforced`.
    """

    whitespace: Whitespace
    additional_properties: bool
    property_order: PropertyOrder
    max_digits: int | None
    strict: bool


# For a grammar that will only be written with. Compiling it so spares compiling it twice.
FOR_WRITING: SchemaOptions = {"property_order": "declared"}


@dataclass(frozen=True, slots=True)
class SchemaSettings:
    """`SchemaOptions`, checked and with the defaults for writing. `whitespace` is never `"auto"`."""

    whitespace: Whitespace = "flexible"
    additional_properties: bool = False
    property_order: PropertyOrder = "declared"
    max_digits: int | None = 15
    strict: bool = True
    written_order: PropertyOrder | None = None
    """Set if the masks are for reading, and so differ from those to write with."""
    takes_point_zero: bool = False
    """Whether a listed whole number, such as 1, may also be `1.0`."""

    @classmethod
    def of(cls, options: SchemaOptions, schema: object) -> SchemaSettings:
        check_options(options)
        if options.get("whitespace") == "auto":
            options = options | {"whitespace": _automatic_whitespace(schema)}
        return cls(**options)

    @property
    def is_for_reading(self) -> bool:
        return self.written_order is not None

    def for_reading(self, options: SchemaOptions, *, takes_point_zero: bool) -> SchemaSettings:
        if options.get("property_order") == "declared":
            return self
        return replace(self, property_order="any", written_order=self.property_order, takes_point_zero=takes_point_zero)

    def for_writing(self) -> SchemaSettings:
        if self.written_order is None:
            return self
        return replace(self, property_order=self.written_order, written_order=None, takes_point_zero=False)


def check_options(options: SchemaOptions) -> None:
    for name, value in options.items():
        if name not in SchemaOptions.__annotations__:
            raise OptionError(f"{name} is no schema option. They are {', '.join(SchemaOptions.__annotations__)}.")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise OptionError(Option(name), f" must be one of {', '.join(map(repr, _CHOICES[name]))}, not {value!r}.")
    digits = options.get("max_digits")
    if digits is not None and (type(digits) is not int or not 1 <= digits <= MOST_DIGITS):
        raise OptionError(Option("max_digits"), f" must be an integer from 1 to {MOST_DIGITS:,}, or None.")


def _automatic_whitespace(schema: object) -> Whitespace:
    """Fixed spacing lets more tokens be forced, and a model follows it once a forced key has shown it.

    Where the first bracket is the model's own, it expects a newline next. Denied that, it tends to write `[]`.
    """
    return "spaced" if isinstance(schema, dict) and schema.get("required") else "flexible"
