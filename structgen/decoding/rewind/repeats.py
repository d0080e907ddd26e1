"""Notices repeated items in the arrays of a JSON text while it is written, at a cost that follows what is new."""

from __future__ import annotations

import json

from structgen._internal.json_spans import JsonSpan, Scanner

_LOOP = 4  # A model that adds this many repeats in a row to a set has nothing more to add.


class Repeats:
    """Follows one text. If that is rewound, it starts again."""

    _data: bytes
    _scanner: Scanner

    def __init__(self) -> None:
        self._start()

    def suspects(self, data: bytes, fresh: int) -> list[tuple[str | int, ...]]:
        """The paths of arrays that have ended with repeats after the offset `fresh`, or are open and looping."""
        if not data.startswith(self._data):
            self._start()
        self._data = data
        for item, array in self._scanner.read(data):
            self._items.pop(item, None)
            if array.opener == b"[" and item.path:
                self._note(array, canonical(data[item.start : item.end]))
        return [array.path for array, run in self._runs.items() if (array.end > fresh if array.end else run >= _LOOP)]

    def _start(self) -> None:
        self._data = b""
        self._scanner = Scanner()
        self._items: dict[JsonSpan, set[str]] = {}
        self._runs: dict[JsonSpan, int] = {}  # For each array that has a repeat, how many of its last items are such.

    def _note(self, array: JsonSpan, item: str) -> None:
        seen = self._items.setdefault(array, set())
        if item in seen:
            self._runs[array] = self._runs.get(array, 0) + 1
        elif array in self._runs:
            self._runs[array] = 0
        seen.add(item)


def canonical(text: bytes) -> str:
    """One spelling for each JSON value, in which 1.0 is 1."""

    def number(spelling: str) -> float:
        return int(value) if (value := float(spelling)).is_integer() else value

    try:
        return json.dumps(json.loads(text, parse_float=number), sort_keys=True)
    except (ValueError, RecursionError):  # Too long or too deep for Python to read.
        return text.decode()
