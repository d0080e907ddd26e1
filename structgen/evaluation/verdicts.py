"""Each record is set beside its labels, value by value.

Precision is the share of the given values that are right, and recall the share of the labels that were found.

| Case | Counts as |
|---|---|
| a key that the label lacks | nothing |
| a string | right if its letters and digits are the label's, in any case |
| a number | right if it is equal |
| null, `""`, `[]` or a missing key | no value, which lowers recall if there is a label |
| a list | its items, in any order. Objects are paired with labels so that the most values agree |
| a record that failed, or that a limit closed | all its labels missed |
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from structgen.errors import json_pointer
from structgen.extraction.examples.equality import canonical

# The keys and indices that lead to a value.
Steps: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True)
class Verdict:
    """A `value` and its `label`, either of which is `None` if it is absent.

    `pointer` leads to the value, or to the null or the empty list that stands in its place. An item that a list lacks
    has none.
    """

    field: str
    pointer: str | None
    value: Any
    label: Any

    @property
    def is_right(self) -> bool:
        return canonical(self.value) == canonical(self.label)


def field_name(steps: Steps) -> str:
    """Such as `lines/*/amount`. The items of a list of plain values go by the list's name."""
    while steps and isinstance(steps[-1], int):
        steps = steps[:-1]
    return json_pointer(["*" if isinstance(step, int) else step for step in steps])[1:] if steps else "value"


def fields_in(value: Any) -> list[str]:
    """The field of each value that is present."""
    return [field_name(steps) for steps, _ in _present(value, ())]


def verdicts(label: Any, value: Any, labelled: Container[str]) -> list[Verdict]:
    """Only the keys that `label` has are judged. Of an item that should not be there, the `labelled` fields are."""
    return list(_compare(label, value, (), "", labelled))


def _compare(label: Any, value: Any, steps: Steps, pointer: str | None, labelled: Container[str]) -> Iterator[Verdict]:
    if isinstance(label, dict) and (isinstance(value, dict) or _is_absent(value)):
        for key, part in label.items():
            inner = json_pointer([*steps, key]) if value else pointer
            yield from _compare(part, (value or {}).get(key), (*steps, key), inner, labelled)
    elif isinstance(label, list) and isinstance(value, list) and value:
        pairs = dict(_pairs(value, label))
        for index, item in enumerate(value):
            if index in pairs:
                yield from _compare(label[pairs[index]], item, (*steps, index), json_pointer([*steps, index]), labelled)
            else:
                yield from _unwanted(item, (*steps, index), labelled)
        for index in sorted(set(range(len(label))) - set(pairs.values())):
            yield from _missing(label[index], (*steps, index), None)
    elif _is_absent(label) and _is_absent(value):
        yield Verdict(field_name(steps), pointer, None, None)
    elif _is_absent(value):
        yield from _missing(label, steps, pointer)
    elif _is_plain(label) and _is_plain(value):
        yield Verdict(field_name(steps), pointer, value, label)
    else:
        yield from _unwanted(value, steps, labelled)
        yield from _missing(label, steps, None)


def _missing(label: Any, steps: Steps, pointer: str | None) -> list[Verdict]:
    return [Verdict(field_name(inner), pointer, None, leaf) for inner, leaf in _present(label, steps)]


def _unwanted(value: Any, steps: Steps, labelled: Container[str]) -> list[Verdict]:
    every = [Verdict(field_name(inner), json_pointer(inner), leaf, None) for inner, leaf in _present(value, steps)]
    return [verdict for verdict in every if verdict.field in labelled] or every


def _pairs(values: list[Any], labels: list[Any]) -> list[tuple[int, int]]:
    """The indices of each item and of its label, such that the most values are right."""
    if all(map(_is_plain, [*values, *labels])):
        waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, label in enumerate(labels):
            waiting[canonical(label)].append(index)
        return [(index, same.popleft()) for index, item in enumerate(values) if (same := waiting[canonical(item)])]
    holders: defaultdict[tuple[str, str, int], list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        for content in _contents(label):
            holders[content].append(index)
    gain = np.zeros((len(values), len(labels)))
    for index, item in enumerate(values):
        for content in _contents(item):
            gain[index, holders[content]] += 1
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    # Objects that agree in nothing are paired too, since a label's keys say which of an item's values are judged.
    pairs = zip(*(indices.tolist() for indices in linear_sum_assignment(gain, maximize=True)), strict=True)
    return [(at, other) for at, other in pairs if gain[at, other] or _are_objects(values[at], labels[other])]


def _are_objects(*items: Any) -> bool:
    return all(isinstance(item, dict) for item in items)


def _contents(item: Any) -> list[tuple[str, str, int]]:
    """Each value's field and key, and which repeat of those it is."""
    counts = Counter((field_name(steps), canonical(leaf)) for steps, leaf in _present(item, ()))
    return [(*content, repeat) for content, count in counts.items() for repeat in range(count)]


def _present(value: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    if not _is_plain(value):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _present(part, (*steps, step))
    elif not _is_absent(value):
        yield steps, value


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_absent(value: Any) -> bool:
    return value in (None, "", [], {})
