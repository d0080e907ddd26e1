"""A file of labels as tables of rows, read by the readers of `documents`."""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from structgen._internal import exact_json
from structgen.documents.delimited import Delimited
from structgen.documents.encodings import Notify, TextFile, decode
from structgen.documents.files import File
from structgen.documents.formats import START_BYTES, ZIP, InputFormat, format_of
from structgen.documents.isolation import isolated
from structgen.documents.json_lines import JsonLines, looks_like_json_lines
from structgen.documents.reading import contents
from structgen.documents.records import TEXT, Record, listing, matching
from structgen.documents.tables import MOST_TITLE_ROWS, NO_SUCH_COLUMN
from structgen.errors import InputError, Place
from structgen.extraction.examples.parquet import parquet_records

_OPENING_LINES = 20
_LONGEST_SHEET_NAME = 31
_NUMBERED = re.compile(r" \(\d+\)$")


@dataclass(frozen=True)
class LabelTable:
    """`format` is `csv`, `tsv`, `workbook`, `jsonl`, `parquet` or `list`. `key` is the column that was looked for.

    `lists` has the rows of each further sheet, by the name of the list that they belong to.
    """

    format: str
    key: str
    records: Iterable[Record]
    lists: dict[str, Iterable[Record]] = field(default_factory=dict)

    @property
    def has_cells(self) -> bool:
        return self.format in ("csv", "tsv", "workbook")


def open_tables(
    name: str, keys: Sequence[str], lists: Sequence[str], scratch: Path, notify: Notify
) -> list[LabelTable]:
    """`keys` are the names of columns that give a row's document, the best first. `lists` may have sheets."""
    path = Path(name)
    if os.path.isdir(name):
        raise InputError(Place(name), " is a folder. Name a file of labels, whose rows may name the documents in it.")
    if name == "-" or not os.path.isfile(name):  # A pipe can be read only once.
        (path := scratch / "labels").write_bytes(sys.stdin.buffer.read() if name == "-" else contents(name, name))
        name = "stdin" if name == "-" else name
    try:
        with path.open("rb") as opened:
            start = opened.read(START_BYTES)
    except OSError as error:
        raise InputError(Place(name), f": {error.strerror or error}.") from None
    suffix, format = Path(name).suffix.lower(), format_of(name, start)
    if start.startswith(b"PAR1"):
        return [LabelTable("parquet", keys[0], parquet_records(path, name))]
    if format == InputFormat.workbook or (format is None and start.startswith(ZIP)):
        return _sheets(File(contents(path, name), name), keys, lists, scratch, notify)
    if format not in (None, InputFormat.csv, InputFormat.jsonl):
        raise InputError(Place(name), " is a document. Labels are a spreadsheet, JSON Lines, or a JSON or YAML list.")
    file = TextFile.examine(path, name, None, notify)
    opening = list(itertools.islice(filter(str.strip, file.lines()), _OPENING_LINES))
    is_yaml = suffix in (".yaml", ".yml")
    first = next((line.lstrip() for line in opening if not line.lstrip().startswith("#")), "")
    is_json_lines = format == InputFormat.jsonl or (format is None and not is_yaml and looks_like_json_lines(file))
    if is_json_lines and not first.startswith("["):
        key = _first_key(name, opening, keys)
        return [LabelTable("jsonl", key, JsonLines(file, key))]
    if format != InputFormat.csv and (is_yaml or suffix == ".json" or first.startswith(("[", "{", "-"))):
        is_json = not is_yaml and (suffix == ".json" or first.startswith(("[", "{")))
        return [LabelTable("list", keys[0], _listed_records(File(contents(path, name), name), is_json))]
    if not (found := _first_found(keys, lambda key: Delimited(file, key, None, notify))):
        raise _no_documents(name, f"Its first line is {opening[0].strip()[:200]!r}.")
    return [LabelTable("tsv" if "\t" in first else "csv", *found)]


def _no_documents(name: str, instead: str) -> InputError:
    return InputError(
        Place(name),
        f" has no column {TEXT!r} with each document's text, and none such as 'file' with its path. {instead}",
        code=NO_SUCH_COLUMN,
    )


def _first_found(keys: Iterable[str], read: Callable[[str], Iterable[Record]]) -> tuple[str, Iterable[Record]] | None:
    for key in keys:
        try:
            return key, read(key)
        except InputError as error:
            if error.code != NO_SUCH_COLUMN:
                raise
    return None


def _first_key(name: str, lines: list[str], keys: Sequence[str]) -> str:
    names: dict[str, Any] = {}
    for line in lines:
        with suppress(ValueError, RecursionError):
            names |= row if isinstance(row := exact_json.loads(line), dict) else {}
    if (key := next((key for key in keys if matching(key, names)), None)) is None and names:
        raise _no_documents(name, f"Its first rows have {listing(names)}.")
    return key or TEXT


def _sheets(file: File, keys: Sequence[str], lists: Sequence[str], scratch: Path, notify: Notify) -> list[LabelTable]:
    from structgen.documents.office.spreadsheets import Worksheet

    def rows(sheet: str, among: Sequence[str]) -> tuple[str, Iterable[Record]] | None:
        named = [key for key in among if matching(key, openings[sheet])]
        return _first_found(named, lambda key: Worksheet(replace(file, sheet=sheet), key, scratch, notify))

    openings = isolated(_openings, file)
    of_lists = {sheet: name for sheet in list(openings)[1:] for name in lists if _is_sheet_of(name, sheet)}
    found = {sheet: table for sheet in openings if sheet not in of_lists and (table := rows(sheet, keys))}
    if not found:
        sheet, cells = next(((sheet, cells) for sheet, cells in openings.items() if cells), ("", []))
        raise _no_documents(
            file.name, f"The sheet {sheet!r} starts with {listing(cells)}." if cells else "It is empty."
        )
    ties = ["_source", *(key for key in keys if key != TEXT)]
    items = {sheet: table[1] for sheet in of_lists if (table := rows(sheet, ties))}
    if skipped := [sheet for sheet, cells in openings.items() if cells and sheet not in found and sheet not in items]:
        notify(f"{file.name}: no row of {listing(skipped)} names a document, so no labels are read there.")
    by_list = {of_lists[sheet]: records for sheet, records in items.items()}
    return [LabelTable("workbook", key, records, by_list) for key, records in found.values()]


def _openings(file: File) -> dict[str, list[str]]:
    """For each visible sheet, the cells among which its header is."""
    from structgen.documents.office.workbooks import Sheets

    sheets = Sheets(file)
    rows = {name: list(itertools.islice(sheets.rows(name), MOST_TITLE_ROWS + 1)) for name in sheets.names}
    return {name: [cell.strip() for _, row in some for cell in row if cell.strip()] for name, some in rows.items()}


def _is_sheet_of(name: str, sheet: str) -> bool:
    """A workbook cuts a sheet's name short, and has no room for some characters in it."""
    stem = _NUMBERED.sub("", sheet)
    wanted = [re.sub(r"[^\w .-]|[^\0-\uffff]", "_", it) for it in (name, f"extracted_{name}")]
    return bool(matching(stem, [it[: len(stem)] if len(sheet) == _LONGEST_SHEET_NAME else it for it in wanted]))


def _listed_records(file: File, is_json: bool) -> Iterator[Record]:
    text = decode(file).text
    try:
        items = (exact_json.loads if is_json else _yaml)(text) if text.strip() else []
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at")
        raise InputError(
            Place(file.name), f": line {error.lineno}, column {error.colno}: not JSON: {reason}."
        ) from None
    except ValueError as error:
        raise InputError(Place(file.name), f": {error}.") from None
    except RecursionError:
        raise file.fault("is nested too deeply to be read.") from None
    if not isinstance(items, list):
        raise InputError(
            Place(file.name), ': this is not a list, with each item an object with a "text" and its "value".'
        )
    for number, item in enumerate(items, 1):
        place = f"{file.name}, item {number}"
        if isinstance(item, dict):
            yield Record(place, {str(key): value for key, value in item.items()})
        else:
            yield Record(place, {}, error='this is not an object with a "text" and its "value"')


def _yaml(text: str) -> Any:
    """Only the schema tells whether `no`, `00417` or `1.10` is a string, so every value but null is left as one."""
    import yaml

    class _LabelLoader(yaml.SafeLoader):
        yaml_implicit_resolvers = {  # noqa: RUF012
            first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
            for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
        }

    try:
        return yaml.load(text, _LabelLoader)
    except yaml.MarkedYAMLError as error:
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if (mark := error.problem_mark) else ""
        raise ValueError(f"{where}not YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"not YAML: {str(error).splitlines()[0]}") from None
