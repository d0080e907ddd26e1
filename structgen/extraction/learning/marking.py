"""Which of the possible values of a decision an example's labels call right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from structgen._internal import exact_json
from structgen.extraction.examples.equality import canonical
from structgen.extraction.learning.blending import Trial
from structgen.extraction.learning.decisions import Decision
from structgen.extraction.learning.surveys import Survey, key_of, value_key
from structgen.extraction.routes import labels_at
from structgen.extraction.values import Leaf, RecordDraft, Tree, dumps, leaves

_NOTHING = object()  # the label of a value that should not be there, even as null


def wanted_values(draft: RecordDraft, label: Any) -> dict[int, Any]:
    """By the `id` of each leaf that the `label` speaks of, its right value."""
    found: dict[int, Any] = {}
    for keys, tree in draft.values.items():
        if part := labels_at(label, keys):
            found |= _paired(tree, next(iter(part.values), None))
    return found


def trial_of(decision: Decision, survey: Survey, wanted: dict[int, Any]) -> Trial | None:
    """`None` if the example does not say."""
    assert survey.number is not None
    if decision.leaf and id(decision.leaf) in wanted:
        values = [wanted[id(decision.leaf)]]
    elif not decision.leaf and (labels := survey.corpus.labels(survey.number, decision.route)) and labels.is_whole:
        values = labels.values or [None]
    else:
        return None
    keys = {value_key(value, decision.field) for value in values if value is not _NOTHING}
    given = ("null" if places[0].is_absent else places[0].json for places in decision.values)
    return Trial(decision.table, [key_of(text, decision.field) in keys for text in given], decision.rivals)


def _paired(tree: Tree, label: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(tree, Leaf):
        yield id(tree), None if label in ([], {}, "") else label
    elif isinstance(tree, dict) and (label is None or isinstance(label, dict)):
        for key, child in tree.items():
            yield from _paired(child, label and label[key]) if label is None or key in label else ()
    elif isinstance(tree, list) and isinstance(label, list):
        yield from _paired_items(tree, label)
    else:
        yield from ((id(leaf), _NOTHING) for _, leaf in leaves(tree))


def _paired_items(items: list[Tree], labels: list[Any]) -> Iterator[tuple[int, Any]]:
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
