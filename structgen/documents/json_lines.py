"""Reads JSON Lines. A line that cannot be used becomes a record with an error, and the others are unharmed."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any

from structgen._internal import exact_json
from structgen.documents.encodings import TextFile
from structgen.documents.records import FENCE, TEXT, Record, listing, matching
from structgen.errors import InputError, Option, Place

_DEEPEST = 100
_OPENING_LINES = 5


def looks_like_json_lines(file: TextFile) -> bool:
    return any(isinstance(_parse(line)[0], dict) for _, line in itertools.islice(_filled(file), 1))


class JsonLines:
    def __init__(self, file: TextFile, column: str | None) -> None:
        self._file, self._column = file, column or TEXT
        self._check()

    def __iter__(self) -> Iterator[Record]:
        for number, line in _filled(self._file):
            source = f"{self._file.name}:{number}"
            value, fault = _parse(line)
            fault = self._file.undecodable(line) or fault
            if isinstance(value, dict):
                text, missing = self._text(value)
                yield Record.of(source, value, text, fault or missing)
            elif isinstance(value, str):
                yield Record.of(source, {self._column: value}, value, fault)
            else:
                yield Record(source, {self._column: line.strip()}, error=fault or "the line is not a JSON object")

    def _text(self, cells: dict[str, Any]) -> tuple[str, str | None]:
        names = [self._column] if self._column in cells else matching(self._column, cells)
        if len(names) != 1:
            return "", f"the object has {'more than one' if names else 'no'} key {self._column!r}"
        value = cells[names[0]]
        if isinstance(value, dict | list):
            return "", f"{names[0]!r} holds {'an array' if isinstance(value, list) else 'an object'}, not a text"
        return exact_json.as_text(value), None

    def _check(self) -> None:
        """A fault that every line has is the file's, or the command's."""
        opening = [line for _, line in itertools.islice(_filled(self._file), _OPENING_LINES)]
        if _is_one_value(opening):
            raise InputError(
                Place(self._file.name),
                f" is JSON spread over several lines, not JSON Lines. "
                f"Convert it with: jq -c '{'.[]' if opening[0].lstrip().startswith('[') else '.'}'",
            )
        keys, first = None, None
        for number, line in _filled(self._file):
            value, fault = _parse(line)
            if isinstance(value, str) or (isinstance(value, dict) and matching(self._column, value)):
                return
            if isinstance(value, list):
                fault = "this is an array. Put each object on a line of its own, with: jq -c '.[]'"
            keys = list(value) if isinstance(value, dict) and not keys else keys
            first = first or f"line {number}: {fault or 'this is not an object'}"
        if keys is not None:
            raise InputError(
                Place(self._file.name),
                f" has no key {self._column!r}. Its first object has {listing(keys) or 'none'}. "
                "Name the one that holds the text with ",
                Option("column"),
                ".",
            )
        if first:
            raise InputError(Place(self._file.name), f" is not JSON Lines: {first}")


def _filled(file: TextFile) -> Iterator[tuple[int, str]]:
    numbered = enumerate(file.lines(), 1)
    return ((number, line) for number, line in numbered if line.strip() and not FENCE.fullmatch(line))


def _is_one_value(lines: list[str]) -> bool:
    """Whether the first line starts a value that the others go on with. One that is merely cut short does not."""
    if len(lines) < 2 or not _parse(lines[0])[1]:
        return False
    if lines[0].strip() in ("[", "{"):
        return True
    text = "".join(lines).strip()
    try:
        return json.JSONDecoder(parse_int=str).raw_decode(text)[1] > len(lines[0].strip())
    except json.JSONDecodeError as error:
        return error.pos == len(text)
    except RecursionError:
        return False


def _parse(line: str) -> tuple[Any, str | None]:
    try:
        value = exact_json.loads(line.strip())
        if not (isinstance(value, dict | list) and exact_json.is_deeper(value, _DEEPEST)):
            return value, None
    except json.JSONDecodeError as error:
        return None, f"the line is not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1}"
    except RecursionError:
        pass
    return None, f"the line nests over {_DEEPEST} deep"
