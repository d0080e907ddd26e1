"""Which of the possible values of a decision an example's labels call right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from structgen._internal import exact_json
from structgen.extraction.examples.equality import canonical
from structgen.extraction.learning.blending import Trial
from structgen.extraction.learning.decisions import Decision
from structgen.extraction.learning.surveys import Survey, key_of
from structgen.extraction.routes import labels_at
from structgen.extraction.values import Leaf, RecordDraft, Tree, dumps, leaves

_NOTHING = ""  # No value has this key.


def wanted_keys(draft: RecordDraft, label: Any) -> dict[int, str]:
    """By the `id` of each leaf that the `label` speaks of, the key of its right value."""
    found: dict[int, str] = {}
    for keys, tree in draft.values.items():
        if part := labels_at(label, keys):
            found |= _paired(tree, next(iter(part.values), None))
    return found


def trial_of(decision: Decision, survey: Survey, wanted: dict[int, str]) -> Trial | None:
    """`None` if the example does not say."""
    assert survey.number is not None
    if decision.leaf:
        keys = {wanted[id(decision.leaf)]} if id(decision.leaf) in wanted else None
    elif (labels := survey.book.labels(survey.number, decision.route)) and labels.is_whole:
        keys = {*map(canonical, labels.values)} or ({canonical(None)} if decision.rivals else set())
    else:
        keys = None
    if keys is None:
        return None
    rights = []
    for value in decision.values:
        rights.append((key := key_of("null" if value.is_absent else value.json)) in keys)
        keys.discard(key)
    return Trial(decision.table, rights, decision.rivals)


def _paired(tree: Tree, label: Any) -> Iterator[tuple[int, str]]:
    if isinstance(tree, Leaf):
        yield id(tree), canonical(None if label in ([], {}, "") else label)
    elif isinstance(tree, dict) and (label is None or isinstance(label, dict)):
        for key, child in tree.items():
            yield from _paired(child, label and label[key]) if label is None or key in label else ()
    elif isinstance(tree, list) and isinstance(label, list):
        yield from _paired_items(tree, label)
    else:
        yield from ((id(leaf), _NOTHING) for _, leaf in leaves(tree))


def _paired_items(items: list[Tree], labels: list[Any]) -> Iterator[tuple[int, str]]:
    """Each item takes the label that it shares the most values with. One that shares none may be an unlabelled one."""
    free = {number: _values(label) for number, label in enumerate(labels)}
    for item in items:
        own = _values(exact_json.loads(dumps(item)))
        best = max(free, key=lambda number: len(own & free[number]), default=None)
        if best is not None and own & free[best]:
            del free[best]
            yield from _paired(item, labels[best])
        elif all(free.values()):
            yield from ((id(leaf), _NOTHING) for _, leaf in leaves(item))


def _values(data: Any) -> set[tuple[tuple[str, ...], str]]:
    return {(path, canonical(value)) for path, value in exact_json.leaves_of(data, ()) if value not in (None, {}, [])}
