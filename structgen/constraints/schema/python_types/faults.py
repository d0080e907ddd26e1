"""Pydantic's errors as places in the JSON value."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from structgen.errors import InvalidOutputError

Path: TypeAlias = tuple[str | int, ...]

_WRONG_SHAPE = ("_type", "_parsing", "missing", "literal_error", "enum", "extra_forbidden", "none_required")
# Tracing each of a wide, nested union's errors would cost more than it tells.
_MOST_TRACED = 100


def describe_fault(error: ValidationError, text: str) -> InvalidOutputError:
    """The one of Pydantic's errors that says most.

    A union reports a fault for every branch. Masks have settled the shape, so those about shape come from branches
    that were not meant.
    """
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    faults = error.errors(include_url=False, include_context=False)
    telling = [fault for fault in faults if not fault["type"].endswith(_WRONG_SHAPE)]
    fault = telling[0] if telling else max(faults[:_MOST_TRACED], key=lambda fault: len(_trace(fault, value)))
    reason = f"{fault['msg']}: {fault['loc'][-1]!r}" if fault["type"] == "missing" and fault["loc"] else fault["msg"]
    return InvalidOutputError(reason, text, _trace(fault, value))


def _trace(fault: ErrorDetails, root: Any) -> Path:
    """The steps of a fault's location that are keys and indices, and not labels of a union's branches.

    A label may equal a key, so every reading is followed. The best ends at the value that was refused.
    """
    readings: dict[Path, Any] = {(): root}
    for step in fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]:
        for path, value in list(readings.items()):
            if isinstance(value, dict) and step in value:
                readings[*path, step] = value[step]
            elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
                readings[*path, step % len(value)] = value[step]
    refused = fault["input"]
    return max(
        readings, key=lambda path: (type(readings[path]) is type(refused) and readings[path] == refused, len(path))
    )
