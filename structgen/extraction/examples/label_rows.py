"""Which columns of a table give a row's document and which its labels, in a user's sheet and in structgen's output."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from structgen._internal import exact_json
from structgen.documents.document import Page
from structgen.documents.records import TEXT, Record, matching
from structgen.extraction.examples.conversion import Steps, Typed, Unfilled
from structgen.extraction.examples.expected import Expected
from structgen.extraction.examples.label_files import LabelTable

FILE_COLUMNS = ("file", "filename", "filepath", "path", "document", "source", "image", "_source")

_VALUE = "value"
_RENAMED = "extracted_"
_NOTES = ("_error", "_confidence", "_confidences", "_spans", "_source", "_version", "_boxes")
_SIGN = r"[=+\-@＝＋－＠]"
_GUARDS = {
    format: re.compile(rf"""^'(?=[\s\0]*{_SIGN}|[\t\r\n])|([;|\r\n{other}][\s\0"]*+)'(?={_SIGN})""")
    for format, other in (("csv", "\t"), ("tsv", ","))
}
_SUM = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt):?", re.IGNORECASE)
_LONGEST_CELL = 32_767
_DEEPEST_SHEET = 3


@dataclass(frozen=True)
class LabelRow:
    """A document, as its `text` or else its `file`, with labels that are not yet checked. Or the row's `fault`."""

    place: str
    labels: Any = Unfilled.unlabelled
    text: str = ""
    file: str = ""
    fault: str | None = None
    scans: tuple[Page, ...] = ()


def document_columns(expected: Expected, column: str | None) -> list[str]:
    """The names of columns that may give a row's document. One that could hold labels comes last."""
    names = dict.fromkeys([*filter(None, [column]), TEXT, *FILE_COLUMNS])
    return sorted(names, key=lambda name: _may_hold_labels(name, expected))


def _may_hold_labels(name: str, expected: Expected) -> bool:
    return bool(matching(name, [*expected.fields, _VALUE]))


def list_names(expected: Expected, depth: int = _DEEPEST_SHEET) -> Iterator[str]:
    """Those of the lists of objects, which may have sheets of their own."""
    if expected.arrays and depth == _DEEPEST_SHEET:
        yield _VALUE
    for key in expected.fields if depth else ():
        if (member := expected.member(key)).arrays and member.item(0).fields:
            yield key
        yield from (f"{key}.{name}" for name in list_names(member, depth - 1))


class LabelColumns:
    """`is_own` if structgen wrote the table. `fields` are the columns with labels, and `strays` those without a use."""

    def __init__(self, table: LabelTable, records: Sequence[Record], expected: Expected, column: str | None) -> None:
        self._table, self._expected = table, expected
        names = list(dict.fromkeys(name for record in records for name in record.cells))
        self._notes = {note: name for note in _NOTES if (name := _latest(note, names))}
        self.is_own = len(self._notes.keys() - {"_source"}) >= 2
        self._guard = _GUARDS.get(table.format) if self.is_own else None
        self._text, self._files = self._documents(names, column)
        rest = [name for name in names if name not in (self._text, *self._files, *self._notes.values())]
        self.fields = _paths(expected, rest, is_own=self.is_own)
        self._whole = self._whole_column(rest, records)
        self.fields = {name: steps for name, steps in self.fields.items() if name != self._whole}
        self.strays = [name for name in rest if name not in self.fields and name != self._whole]
        self.guessed = None
        if self.is_own and not self._text and (kept := [name for name in self.strays if _RENAMED not in name]):
            # The output does not say which of the input's columns was read.
            self._text = max(kept, key=lambda name: sum(len(str(it.cells.get(name) or "")) for it in records[:1000]))
            self.guessed = self._text if len(kept) > 1 else None
            self.strays.remove(self._text)
        self._lists = {name: self._items(name, list(rows)) for name, rows in table.lists.items()}
        self._last = records[-1] if len(records) > 2 and table.has_cells and not self.is_own else None
        self.failed = 0

    @property
    def has_labels(self) -> bool:
        return bool(self.fields or self._whole or self._lists)

    def row(self, record: Record) -> LabelRow | None:
        """`None` for a record that failed, and that nobody has filled in since."""
        cells = record.cells
        # A reader also complains of a row without its key, which may have its document in another column.
        if record.error and (not cells or any(self._cell(cells, it) for it in matching(self._table.key, cells))):
            return LabelRow(record.source, fault=record.error)
        has_failed = self.is_own and bool(self._cell(cells, self._notes.get("_error")))
        labels = self._labels(cells, Unfilled.empty if self.is_own and not has_failed else Unfilled.unlabelled)
        # A value that a limit closed early has an error and a confidence.
        if has_failed and (_is_blank(labels) or self._cell(cells, self._notes.get("_confidence"))):
            self.failed += 1
            return None
        if self._text and isinstance(cells.get(self._text), dict | list):
            return LabelRow(record.source, fault=f"{self._text!r} holds no text")
        text = self._cell(cells, self._text)
        if record is self._last and _SUM.fullmatch(text.strip()):
            return LabelRow(record.source, fault="the last row seems to add up the others, so it is left out")
        file = next(filter(None, (self._cell(cells, name).strip() for name in self._files)), "")
        is_cut = (
            self.is_own and text.endswith("…") and len(text.encode("utf-16-le", "replace")) // 2 >= _LONGEST_CELL - 1
        )
        return LabelRow(record.source, labels, "" if is_cut and file else text, file)

    def _documents(self, names: list[str], column: str | None) -> tuple[str | None, list[str]]:
        """The column of texts, and those of files."""
        found = {key: it[0] for key in document_columns(self._expected, column) if (it := matching(key, names))}
        if self.is_own:
            # The input's own columns have kept their names, and a field that had one of them has given way.
            found = {key: it for key, it in found.items() if not self._expected.key(it) or _RENAMED + it in names}
            texts = [found[key] for key in (column, TEXT) if key and key in found]
            return next(iter(texts), None), [self._notes["_source"]] if "_source" in self._notes else []
        free = {key: it for key, it in found.items() if not _may_hold_labels(it, self._expected)}
        found = free or dict(list(found.items())[:1])
        texts = [it for key, it in found.items() if key not in FILE_COLUMNS or key == column]
        return next(iter(texts), None), [it for it in found.values() if it not in texts]

    def _whole_column(self, names: list[str], records: Sequence[Record]) -> str | None:
        """The column that holds the whole value, if one does."""
        name = _latest(_VALUE, names) or next(iter(matching(_VALUE, names)), None)
        if not self._expected.objects:
            return name or (names[0] if len(names) == 1 else None)
        if name is None or not matching(_VALUE, self._expected.fields):
            return name
        fields = self._expected.fields.keys()
        is_wrapped = any(isinstance(it := row.cells.get(name), dict) and it.keys() & fields for row in records[:1000])
        return name if is_wrapped and len(self.fields) == 1 else None

    def _items(self, name: str, records: list[Record]) -> tuple[Steps, list[str], dict[str, list[Record]], Any]:
        """A list's place in the value, the columns that tie its rows to their records, and its rows and fields."""
        steps = () if self._expected.arrays else _path(self._expected, name) or ()
        item = _at(self._expected, steps).item(0)
        names = list(records[0].cells) if records else []
        tie = next((it for key in ("_source", *FILE_COLUMNS) for it in matching(key, names)), "")
        rows = defaultdict(list)
        for record in records:
            rows[record.cells.get(tie, "").strip()].append(record)
        fields = _paths(item, [it for it in names if it != tie], is_own=False)
        self.strays += [f"{name}.{it}" for it in names if it != tie and it not in fields]
        return steps, self._files, rows, fields

    def _labels(self, cells: dict[str, Any], gap: Unfilled) -> Any:
        labels: Any = _nested({steps: self._label(cells, name, steps, gap) for name, steps in self.fields.items()})
        if self._whole and not _is_blank(whole := self._label(cells, self._whole, (), gap), or_empty=bool(labels)):
            labels = whole
        for steps, ties, rows, fields in self._lists.values():
            items = [
                _nested(
                    {
                        at: Typed(it, row.source) if (it := row.cells[name].strip()) else gap
                        for name, at in fields.items()
                    }
                )
                for row in next(filter(None, (rows.get(self._cell(cells, tie).strip()) for tie in ties)), [])
            ]
            if items or gap is Unfilled.empty:
                labels = _with(labels, steps, items or gap)
        return Unfilled.unlabelled if labels == {} else labels

    def _label(self, cells: dict[str, Any], name: str, steps: Steps, gap: Unfilled) -> Any:
        if name not in cells:
            return Unfilled.unlabelled
        if not self._table.has_cells:
            if cells[name] is None and (self.is_own or self._table.format == "parquet"):
                return gap
            is_coded = self.is_own and self._table.format == "parquet"
            return _decoded(_at(self._expected, steps), cells[name]) if is_coded else cells[name]
        if not (text := self._cell(cells, name)):
            return gap
        if self.is_own and text.isdecimal() and (it := _at(self._expected, steps)).arrays and it.item(0).fields:
            return [] if text == "0" else Unfilled.unlabelled  # The cell counts the rows of another sheet.
        return Typed(text)

    def _cell(self, cells: dict[str, Any], name: str | None) -> str:
        text = exact_json.as_text(cells.get(name)) if name else ""
        if self._guard and "'" in text:
            text = self._guard.sub(r"\1", text)
        return text if text.strip() else ""


def _latest(name: str, names: Sequence[str]) -> str | None:
    """The column that structgen added for `name`, which gave way to any of the input's that had its name."""
    found = [it for it in names if re.fullmatch(f"{name}|(?:{_RENAMED})+{name.removeprefix('_')}", it)]
    return max(found, key=len, default=None)


def _paths(expected: Expected, names: Sequence[str], *, is_own: bool) -> dict[str, Steps]:
    """The field of each column that has one. Of two columns for one field, structgen's own or the exact one wins."""
    best: dict[Steps, tuple[tuple[int, bool], str]] = {}
    for name in names:
        bare, renamings = name, 0
        while not (steps := _path(expected, bare)) and bare.startswith(_RENAMED):
            bare, renamings = bare.removeprefix(_RENAMED), renamings + 1
            bare = bare if _path(expected, bare) or f"_{bare}" not in expected.fields else f"_{bare}"
        rank = (renamings if is_own else -renamings, bare == ".".join(map(str, steps or ())))
        if steps and (steps not in best or rank > best[steps][0]):
            best[steps] = rank, name
    return {name: steps for steps, (_, name) in best.items()}


def _path(expected: Expected, name: str) -> Steps | None:
    """`seller.city`, `Seller City` and `seller_city` all lead to the city of the seller."""
    if key := expected.key(name):
        return (key,)
    for mark in re.finditer(r"[._ /]", name[:200]):
        key = expected.key(name[: mark.start()])
        if key and (rest := _path(expected.member(key), name[mark.end() :])):
            return (key, *rest)
    return None


def _at(expected: Expected, steps: Steps) -> Expected:
    for step in steps:
        expected = expected.member(str(step))
    return expected


def _nested(labels: dict[Steps, Any]) -> Any:
    nested: Any = {}
    for steps, label in labels.items():
        if label is not Unfilled.unlabelled:
            nested = _with(nested, steps, label)
    return nested


def _with(labels: Any, steps: Steps, label: Any) -> Any:
    if not steps:
        return label
    labels = labels if isinstance(labels, dict) else {}
    labels[steps[0]] = _with(labels.get(steps[0]), steps[1:], label)
    return labels


def _is_blank(labels: Any, *, or_empty: bool = False) -> bool:
    return labels is Unfilled.unlabelled or (or_empty and labels is Unfilled.empty)


def _decoded(expected: Expected, value: Any) -> Any:
    """In Parquet, a field of several types is JSON text."""
    if isinstance(value, dict) and expected.objects:
        return {key: Unfilled.empty if it is None else _decoded(expected.member(key), it) for key, it in value.items()}
    if isinstance(value, list) and expected.arrays:
        return [_decoded(expected.item(at), item) for at, item in enumerate(value)]
    if isinstance(value, str) and (
        expected.numbers or expected.objects or expected.arrays or expected.constants - {None}
    ):
        with suppress(ValueError, RecursionError):
            return exact_json.loads(value)
    return value
