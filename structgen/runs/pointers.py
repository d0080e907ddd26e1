"""Reads and changes JSON data, and what is noted about it, by JSON Pointer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from structgen.extraction.examples.corrections import unescaped

T = TypeVar("T")

MISSING: Any = object()


def steps_of(pointer: str) -> list[str]:
    return list(map(unescaped, pointer.split("/")[1:]))


def parent_of(pointer: str) -> str:
    return pointer.rpartition("/")[0]


def is_within(pointer: str, outer: str) -> bool:
    return pointer == outer or pointer.startswith(outer + "/")


def value_at(value: Any, pointer: str) -> Any:
    """`MISSING` if there is none."""
    for step in steps_of(pointer):
        if isinstance(value, list):
            value = value[int(step)] if step.isdecimal() and int(step) < len(value) else MISSING
        else:
            value = value.get(step, MISSING) if isinstance(value, dict) else MISSING
    return value


def with_value(value: Any, pointer: str, new: Any) -> Any:
    """A copy with `new` at `pointer`, whose parent must exist. `MISSING` removes a key or an item."""
    if not pointer:
        return new
    parent, step = value_at(value, parent_of(pointer)), steps_of(pointer)[-1]
    if isinstance(parent, list):
        changed: Any = [*parent[: int(step)], *[new] * (new is not MISSING), *parent[int(step) + 1 :]]
    else:
        changed = {key: item for key, item in (parent | {step: new}).items() if item is not MISSING}
    return with_value(value, parent_of(pointer), changed)


def outermost_list(value: Any, pointer: str) -> str:
    """The pointer of the first list on the way to `pointer`, or else `pointer`. An item has no lasting name."""
    steps = pointer.split("/")
    outer = ("/".join(steps[:depth]) for depth in range(1, len(steps)))
    return next((it for it in outer if isinstance(value_at(value, it), list)), pointer)


def with_notes(notes: Mapping[str, T], pointer: str, new: Mapping[str, T]) -> dict[str, T]:
    """`notes`, but with those of `new` at and below `pointer`."""
    taken = {key: note for key, note in new.items() if is_within(key, pointer)}
    return {key: note for key, note in notes.items() if key in taken or not is_within(key, pointer)} | taken
