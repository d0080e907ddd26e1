"""One HTML page that shows each text with its spans highlighted, doubtful records first."""

from __future__ import annotations

import heapq
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2

from structgen._internal import exact_json
from structgen._internal.files import replacing
from structgen.documents.records import Record
from structgen.errors import json_pointer
from structgen.runs.outcomes import Outcome

MOST_RECORDS = 5000
_LONGEST_GAP = 3000  # Of a longer stretch between spans, the page shows the two ends.
_COLOURS = 8


@dataclass(frozen=True)
class _Field:
    name: str
    value: str | None
    confidence: float | None
    colour: int
    span: tuple[int, int] | None


@dataclass(frozen=True)
class _Piece:
    """A stretch of text that lies in the same `fields` throughout. `skipped` characters are left out after it."""

    text: str
    fields: tuple[_Field, ...] = ()
    skipped: int = 0


def is_report_of(path: Path, run: str) -> bool:
    with path.open("rb") as file:
        return f'<meta name="structgen-run" content="{run}">'.encode() in file.read(1024)


def write_report(path: Path, rows: Iterable[tuple[Record, Outcome]], *, title: str, run: str) -> None:
    """Failed records come first, and then the others by their least certain field."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    card = environment.from_string(files(__package__).joinpath("report_record.html").read_text("utf-8"))
    colours: dict[str, int] = {}
    kept: list[tuple[float, int, int, int]] = []
    total = failed = 0
    # Cards wait on disk for their turn, so memory holds only their places.
    with tempfile.TemporaryFile() as spool, replacing(path) as file:
        for total, (record, outcome) in enumerate(rows, 1):
            failed += outcome.error is not None
            rank = (1 if outcome.error is not None else -(outcome.confidence or 0), -total)
            if len(kept) < MOST_RECORDS or rank > kept[0][:2]:
                fields = _fields(outcome, colours)
                pieces = _pieces(record.text, fields)
                html = card.render(number=total, record=record, outcome=outcome, fields=fields, pieces=pieces)
                place = spool.tell(), spool.write(html.encode(errors="backslashreplace"))
                (heapq.heappush if len(kept) < MOST_RECORDS else heapq.heappushpop)(kept, (*rank, *place))

        def cards() -> Iterator[str]:
            for *_, start, length in sorted(kept, reverse=True):
                spool.seek(start)
                yield spool.read(length).decode()

        for piece in page.generate(title=title, run=run, cards=cards(), shown=len(kept), total=total, failed=failed):
            file.write(piece.encode(errors="backslashreplace"))


def _fields(outcome: Outcome, colours: dict[str, int]) -> list[_Field]:
    fields = []
    for path, value in [] if outcome.json is None else exact_json.leaves_of(exact_json.loads(outcome.json), ()):
        pointer, name = json_pointer(path), "/".join(path) or "value"
        # The items of a list share a colour, and a field has the same one in every record.
        kind = "/".join(step for step in pointer.split("/") if not step.isdigit())
        colour = colours.setdefault(kind, len(colours) % _COLOURS)
        shown = None if value is None else exact_json.as_text(value)
        fields.append(_Field(name, shown, outcome.confidences.get(pointer), colour, outcome.spans.get(pointer)))
    return fields


def _pieces(text: str, fields: list[_Field]) -> Iterator[_Piece]:
    """Spans may nest or overlap, so the text is cut at every end of any."""
    spans = sorted(((field.span, field) for field in fields if field.span), key=lambda item: item[0][1] - item[0][0])
    cuts = sorted({0, len(text), *(offset for span, _ in spans for offset in span)})
    waiting = sorted(range(len(spans)), key=lambda index: spans[index][0][0], reverse=True)
    begun: list[int] = []
    for start, end in itertools.pairwise(cuts):
        while waiting and spans[waiting[-1]][0][0] <= start:
            begun.append(waiting.pop())
        begun = sorted(index for index in begun if end <= spans[index][0][1])
        inside = tuple(spans[index][1] for index in begun)
        if inside or end - start <= _LONGEST_GAP * 1.2:
            yield _Piece(text[start:end], inside)
        else:
            yield _Piece(text[start : start + _LONGEST_GAP // 2], skipped=end - start - _LONGEST_GAP)
            yield _Piece(text[end - _LONGEST_GAP // 2 : end])
