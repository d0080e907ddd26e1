"""The choices that a schema leaves open about how its values are written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict, get_args

from structgen.errors import OptionError

Whitespace: TypeAlias = Literal["compact", "spaced", "flexible", "any", "auto"]
PropertyOrder: TypeAlias = Literal["declared", "any"]


class SchemaOptions(TypedDict, total=False):
    whitespace: Whitespace
    """`"compact"`, `"spaced"` (as `json.dumps`), `"flexible"` (either, or newlines with a bounded indent), `"any"`.

    `"auto"` is `"spaced"` for an object with required keys, and otherwise `"flexible"`.
    """
    additional_properties: bool
    """Whether an object that lists `properties` and says no more takes other keys."""
    property_order: PropertyOrder
    max_digits: int | None
    """The cap on each run of digits, unless the schema's own bounds need more. `None` lifts it."""
    strict: bool
    """Raise for a keyword that masks cannot enforce, instead of listing it in `unenforced`."""


@dataclass(frozen=True, slots=True)
class Settings:
    """`SchemaOptions`, checked and with their defaults."""

    whitespace: Whitespace = "flexible"
    additional_properties: bool = False
    property_order: PropertyOrder = "declared"
    max_digits: int | None = 15
    strict: bool = True

    @classmethod
    def of(cls, options: SchemaOptions) -> Settings:
        for name, value in options.items():
            if name not in SchemaOptions.__annotations__:
                raise OptionError(f"{name} is no schema option. They are {', '.join(SchemaOptions.__annotations__)}.")
            if name in _CHOICES and value not in _CHOICES[name]:
                raise OptionError(f"{name} must be one of {', '.join(map(repr, _CHOICES[name]))}, not {value!r}.")
        if (digits := options.get("max_digits")) is not None and (type(digits) is not int or digits < 1):
            raise OptionError(f"max_digits must be a positive integer or None, not {digits!r}.")
        return cls(**options)


_CHOICES = {
    "whitespace": get_args(Whitespace),
    "property_order": get_args(PropertyOrder),
    "additional_properties": (False, True),
    "strict": (False, True),
}
