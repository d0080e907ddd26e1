"""Constraints that Pydantic checks in a wrapper, because it cannot put them on the type itself.

`Annotated[int | float, Field(gt=0)]` is one. Moved down to the types inside, they reach the masks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

# One of the dictionaries by which Pydantic describes a type to its parser.
Core: TypeAlias = Mapping[str, Any]

WRAPPERS = ("nullable", "default", "custom-error", "function-before", "function-after", "function-wrap")


def _common_multiple(inner: Any, outer: Any) -> Any:
    if inner == outer:
        return inner
    one, other = Fraction(str(inner)), Fraction(str(outer))
    above, below = math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator)
    return above if below == 1 else Decimal(above) / below


def each_pattern(patterns: Any) -> tuple[Any, ...]:
    """A type has one `pattern` at most, until those of its wrappers join it."""
    return patterns if isinstance(patterns, tuple) else () if patterns is None else (patterns,)


# How to combine two values of one constraint.
_TIGHTER: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("ge", "gt", "min_length"), max),
    **dict.fromkeys(("le", "lt", "max_length", "max_digits", "decimal_places"), min),
    **dict.fromkeys(("strip_whitespace", "ascii_only"), lambda inner, outer: inner or outer),
    "multiple_of": _common_multiple,
    "pattern": lambda inner, outer: tuple(dict.fromkeys(each_pattern(inner) + each_pattern(outer))),
}


def lower_constraints(core: Core, definitions: Mapping[str, Core], config: Mapping[str, Any]) -> Core:
    """`core`, with whatever it checks as a wrapper copied to what it wraps."""
    match core:
        case {"type": "function-after", "function": {"function": partial(func=func, keywords=found)}}:
            if getattr(func, "__module__", "").startswith("pydantic."):
                return {**core, "schema": _constrain(core["schema"], found, definitions, config)}
        case {"type": "chain", "steps": [first, *later]}:
            for step in later:
                first = _constrain(first, step.get("schema", step), definitions, config)
            return {**core, "steps": [first, *later]}
    return core


def _constrain(core: Core, found: Core, definitions: Mapping[str, Core], config: Mapping[str, Any]) -> Core:
    limits = {name: value for name, value in found.items() if name in _TIGHTER and value is not None}
    if not limits:
        return core

    def inside(inner: Core) -> Core:
        return _constrain(inner, limits, definitions, config)

    if core["type"] == "definition-ref":
        return inside(definitions[core["schema_ref"]])
    if core["type"] in ("model", "dataclass", "typed-dict"):
        return core
    # The copy must not take the place of the original among the definitions.
    copy = {key: value for key, value in core.items() if key != "ref"}
    match core["type"]:
        case kind if kind in WRAPPERS:
            return copy | {"schema": inside(core["schema"])}
        case "union":
            return copy | {"choices": [inside(choice) for choice in choices_of(core)]}
        case "chain":
            return copy | {"steps": [inside(core["steps"][0]), *core["steps"][1:]]}
        case "json-or-python":
            return copy | {"json_schema": inside(core["json_schema"])}
        case "lax-or-strict":
            return copy | {name: inside(core[name]) for name in ("lax_schema", "strict_schema")}
        case "str":
            # A wrapper's limit holds beside that of the config, which only the string's own replaces.
            copy = {name: config[f"str_{name}"] for name in limits if config.get(f"str_{name}") is not None} | copy
    return copy | {name: _TIGHTER[name](copy.get(name, value), value) for name, value in limits.items()}


def choices_of(union: Core) -> list[Core]:
    """A union's choices, without their labels."""
    return [choice[0] if isinstance(choice, tuple) else choice for choice in union["choices"]]
