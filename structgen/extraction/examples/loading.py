"""`load_examples`: labelled documents, from Python or from a file, checked against the schema."""

from __future__ import annotations

import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pydantic_core

from structgen._internal import exact_json
from structgen._internal.slow_steps import SlowStep, shown_if_slow
from structgen.candidates import check_locale
from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.documents.reading import read
from structgen.documents.records import listing
from structgen.errors import InputError, Option, OptionError, Place, json_pointer
from structgen.extraction.examples.conversion import Converter, Draft, Unfilled
from structgen.extraction.examples.corrections import reviewed_examples
from structgen.extraction.examples.equality import text_key
from structgen.extraction.examples.example import Example, scans_of
from structgen.extraction.examples.expected import Expected, expected_of
from structgen.extraction.examples.label_files import open_tables
from structgen.extraction.examples.label_rows import LabelColumns, LabelRow, document_columns, list_names
from structgen.extraction.examples.whole_values import WholeValues

MOST_EXAMPLES = 100_000
_MOST_REPORTED = 10


def load_examples(
    source: object,
    grammar: Grammar,
    *,
    locale: str | None = None,
    notify: Callable[[str], None],
    option: str = "examples",
    column: str | None = None,
) -> list[Example]:
    """`source` is the path of a file of labels, or an iterable of `Example`s or of pairs of a text and its value.

    A label that does not fit is dropped and reported to `notify`. `option` is what messages call the source, and
    `column` is another name for a table's column of texts. Examples with the same text become one.
    """
    expected, locale = expected_of(grammar), None if locale is None else check_locale(locale)
    notes: list[str] = []
    rows: list[LabelRow | Example]
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        if os.path.isfile(name) and (reviewed := reviewed_examples(Path(name))) is not None:
            notes.append(f"{name}: only what was checked in review is used, in {len(reviewed):,} of the rows.")
            # The review may have had another schema.
            rows, has_plain_numbers = [LabelRow(it.place, it.value, it.text) for it in reviewed], True
        else:
            rows, has_plain_numbers = _file_rows(name, expected, column, notes)
    else:
        name, rows, has_plain_numbers = None, _pairs(source, option), False
    if not rows and (name is None or name.lower().endswith((".json", ".yaml", ".yml"))):
        return []  # It is an empty list.
    converter = Converter(expected, locale, has_plain_numbers=has_plain_numbers)
    faults: list[str] = []
    document_at = cache(partial(_document_at, Path(name or ".").parent))
    with shown_if_slow("Reading the labelled documents", len(rows)) as step:
        examples = list(_checked(rows, grammar, converter, document_at, faults, step))
    strays = f"no field is called {listing(converter.strays)}" if converter.strays else ""
    if not examples:
        reason = faults[0] if faults else f"It has no labels{f', since {strays}' if strays else ''}."
        if name is None:
            raise OptionError(Option(option), f" has no example that can be used. {reason}")
        raise InputError(Place(name), f" has no example that can be used. {reason}")
    notes += [f"{name or option}: {strays}, so those labels are left out."] if strays else []
    notes += faults[:_MOST_REPORTED]
    if len(faults) > _MOST_REPORTED:
        notes.append(f"and {len(faults) - _MOST_REPORTED:,} more labels or rows are left out.")
    for note in dict.fromkeys(notes):
        notify(note)
    return merged(examples)


def _pairs(source: object, option: str) -> list[LabelRow | Example]:
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise OptionError(
            Option(option), f" must be a list of (text, value) pairs or a path, not {type(source).__name__}"
        )
    if len(items := list(itertools.islice(source, MOST_EXAMPLES + 1))) > MOST_EXAMPLES:
        raise OptionError(Option(option), f" has over {MOST_EXAMPLES:,} examples. Pass a sample of them.")
    return [item if isinstance(item, Example) else _pair(item, index, option) for index, item in enumerate(items)]


def _pair(pair: object, index: int, option: str) -> LabelRow:
    if isinstance(pair, str | bytes) or not (isinstance(pair, Sequence) and len(pair) == 2):
        raise OptionError(Option(option), f"[{index}] must be a pair of a text and its value")
    text, place = pair[0].text if isinstance(pair[0], Document) else pair[0], f"{option}[{index}]"
    if not isinstance(text, str):
        raise OptionError(Option(option), f"[{index}] must start with its text, not {type(text).__name__}")
    scans = scans_of(pair[0]) if isinstance(pair[0], Document) else ()
    try:
        return LabelRow(place, pydantic_core.to_jsonable_python(pair[1], fallback=_plain), text, scans=scans)
    except (ValueError, TypeError, RecursionError) as error:
        return LabelRow(place, fault=f"the value cannot be written as JSON: {error}")


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def _file_rows(
    name: str, expected: Expected, column: str | None, notes: list[str]
) -> tuple[list[LabelRow | Example], bool]:
    """The rows, and whether a program wrote their numbers."""
    rows: list[LabelRow | Example] = []
    strays: list[str] = []
    count, has_labels, has_plain_numbers = 0, False, False
    with tempfile.TemporaryDirectory(prefix="structgen-") as scratch:
        keys, lists = document_columns(expected, column), list(list_names(expected))
        for table in open_tables(name, keys, lists, Path(scratch), notes.append):
            records = list(itertools.islice(table.records, MOST_EXAMPLES + 1 - count))
            if (count := count + len(records)) > MOST_EXAMPLES:
                raise InputError(Place(name), f" has over {MOST_EXAMPLES:,} rows. Pass a sample of them.")
            columns = LabelColumns(table, records, expected, column)
            rows += filter(None, map(columns.row, records))
            strays += columns.strays
            has_labels |= columns.has_labels
            has_plain_numbers |= columns.is_own or table.format == "workbook"
            notes += _notes_on(name, columns)
    if strays and not has_labels:
        wanted = f"The fields are {listing(expected.fields)}" if expected.fields else "Call the labels' column 'value'"
        raise InputError(Place(name), f" has no column for any field. It has {listing(strays)}. {wanted}.")
    if strays:
        notes.append(f"{name}: these columns match no field, and are left out: {listing(dict.fromkeys(strays))}.")
    return rows, has_plain_numbers


def _notes_on(name: str, columns: LabelColumns) -> Iterator[str]:
    if columns.is_own:
        failed = f", but for {columns.failed:,} with an _error" if columns.failed else ""
        yield f"{name} is an output of structgen. All its rows are taken as right{failed}, so check them first."
    if columns.guessed:
        yield f"{name}: the column {columns.guessed!r} is taken as the text."


def _checked(
    rows: list[LabelRow | Example],
    grammar: Grammar,
    converter: Converter,
    document_at: Callable[[str], Document | InputError],
    faults: list[str],
    step: SlowStep,
) -> Iterator[Example]:
    """Every row is converted before any is settled. A file is read only if its row has a label."""
    whole = WholeValues(grammar)
    drafts = [converter.draft(row.labels) if isinstance(row, LabelRow) else Draft() for row in rows]
    for row, draft in step.counting(zip(rows, drafts, strict=True)):
        if isinstance(row, Example):
            yield row
            continue
        whole.restore(draft, row.labels)
        text, scans, fault = row.text, row.scans, row.fault
        if draft.value is not Unfilled.unlabelled:
            found = document_at(row.file) if row.file and not text.strip() else Document(text, scans)
            if isinstance(found, InputError):
                fault = str(found).rstrip(".")
            else:
                text, scans, fault = found.text, found.pages, None if found.text.strip() else "the text is empty"
        if fault:
            faults.append(f"{row.place}: {fault}.")
            continue
        converter.settle(draft, text)
        whole.check(draft)
        for steps, reason, place in draft.faults:
            faults.append(f"{place or row.place}{f' at {json_pointer(steps)}' if steps else ''}: {reason}.")
        if draft.value is not Unfilled.unlabelled:
            yield Example(text, exact_json.dumps(draft.value), row.place, scans)


def _document_at(folder: Path, file: str) -> Document | InputError:
    """With only its scanned pages. A sheet from Windows has backslashes in its paths."""
    paths = [base / written for written in (file, file.replace("\\", "/")) for base in (folder, Path())]
    if (path := next(filter(os.path.isfile, paths), None)) is None:
        return InputError(f"there is no file {file[:200]!r} beside the labels, or in the working folder")
    try:
        return Document((document := read(path)).text, scans_of(document))
    except InputError as error:
        return error


def merged(examples: Iterable[Example]) -> list[Example]:
    """One for each document, with the later labels laid over the earlier."""
    by_key: dict[str, Example] = {}
    for example in examples:
        if earlier := by_key.get(key := text_key(example.text)):
            example = replace(example, json=exact_json.dumps(_overlaid(earlier.value, example.value)))
        by_key[key] = example
    return list(by_key.values())


def _overlaid(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _overlaid(earlier.get(key), value) for key, value in later.items()}
    return later
