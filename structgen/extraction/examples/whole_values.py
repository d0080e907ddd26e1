"""The checks that need a whole record: a Python type's validators, and keywords that tie its fields together."""

from __future__ import annotations

import math
from typing import Any

from structgen._internal import exact_json
from structgen._internal.exact_json import Number
from structgen.constraints.grammar import Grammar, annotation_of, program_of
from structgen.errors import InvalidOutputError, StructgenError
from structgen.extraction.examples.conversion import Draft, LabelFault, Steps, Unfilled
from structgen.extraction.examples.expected import Expected, expected_of


def parse_labels(grammar: Grammar, text: str) -> Any:
    """As `grammar.parse`, but whatever a type's validators raise on the user's values is an `InvalidOutputError`."""
    try:
        return grammar.parse(text)
    except StructgenError:
        raise
    except Exception as error:
        raise InvalidOutputError(f"a validator raised {type(error).__name__}: {error}", text) from error


class WholeValues:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._expected = grammar, expected_of(grammar)
        self._are_masks_enough = annotation_of(grammar) is None and not grammar.unenforced

    def restore(self, draft: Draft, labels: Any) -> None:
        """Validation allows more than the masks that each label was checked by. What it accepts stays as it is."""
        if draft.faults and draft.size and _is_data(labels) and self._fault(labels) is None:
            draft.value, draft.faults, draft.has_doubts, draft.is_valid = labels, [], False, True

    def check(self, draft: Draft) -> None:
        """If the draft has every required field, drops what validation refuses."""
        if draft.is_valid:
            return
        while draft.value is not Unfilled.unlabelled and _has_all(self._expected, draft.value, optional=False):
            if not (fault := self._fault(draft.value)):
                return
            steps, expected, value = self._reached(draft.value, fault.steps)
            # A rule over several fields may have tripped on one that nobody labelled.
            if len(steps) < len(fault.steps) or not _has_all(expected, value, optional=True):
                return
            draft.faults.append(fault)
            draft.value = _without(draft.value, steps)

    def _fault(self, value: Any) -> LabelFault | None:
        text = exact_json.dumps(_as_valid(self._expected, value))
        # The masks are sound, and far quicker than a validator.
        if self._are_masks_enough and program_of(self._grammar).matches(text):
            return None
        try:
            parse_labels(self._grammar, text)
        except InvalidOutputError as error:
            return LabelFault(error.path, error.reason.rstrip("."))
        return None

    def _reached(self, value: Any, steps: Steps) -> tuple[Steps, Expected, Any]:
        expected = self._expected
        for count, step in enumerate(steps):
            if isinstance(value, dict) and isinstance(step, str) and step in value:
                expected, value = expected.member(step), value[step]
            elif isinstance(value, list) and isinstance(step, int):
                expected, value = expected.item(step), value[step]
            else:
                return steps[:count], expected, value
        return steps, expected, value


def _is_data(labels: Any) -> bool:
    """Whether it is JSON as it stands."""
    return all(
        math.isfinite(leaf) if isinstance(leaf, float) else isinstance(leaf, str | int | Number | dict | list | None)
        for _, leaf in exact_json.leaves_of(labels, ())
    )


def _has_all(expected: Expected, value: Any, *, optional: bool) -> bool:
    if isinstance(value, list):
        return all(_has_all(expected.item(at), item, optional=optional) for at, item in enumerate(value))
    if not isinstance(value, dict):
        return True
    return any(
        all(key in value for key in (shape.properties if optional else shape.required) if key in expected.fields)
        for shape in expected.objects
    ) and all(
        _has_all(expected.member(key), item, optional=optional)
        for key, item in value.items()
        if isinstance(item, dict | list)
    )


def _as_valid(expected: Expected, value: Any) -> Any:
    """A label says null where the schema may ask for the key to be left out."""
    if isinstance(value, list) and expected.arrays:
        return [_as_valid(expected.item(at), item) for at, item in enumerate(value)]
    if not (isinstance(value, dict) and expected.objects):
        return value
    members = ((key, expected.member(key), item) for key, item in value.items())
    return {key: _as_valid(it, item) for key, it, item in members if item is not None or it.is_nullable}


def _without(value: Any, steps: Steps) -> Any:
    """A list goes as a whole if one of its items does."""
    if not steps:
        return Unfilled.unlabelled
    step, rest = steps[0], _without(value[steps[0]], steps[1:])
    if isinstance(value, list):
        return rest if rest is Unfilled.unlabelled else [rest if at == step else item for at, item in enumerate(value)]
    kept = {key: rest if key == step else item for key, item in value.items()}
    return {key: item for key, item in kept.items() if item is not Unfilled.unlabelled} or Unfilled.unlabelled
