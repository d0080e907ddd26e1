"""An evaluation as one HTML page, with its plots as inline SVG and no scripts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from structgen._internal.files import replacing
from structgen.errors import OutputError
from structgen.evaluation import tables
from structgen.evaluation.results import Acceptance, Scorecard

VERSION = 1
MOST_MISTAKES = 1000
_MARK = '<meta name="structgen-evaluation" content="'


def check_report(path: Path) -> None:
    """Refuses a path that cannot take a report, or has any other file."""
    if not path.parent.is_dir():
        raise OutputError(f"{path} cannot be written, since there is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and _is_replaceable(path)):
        raise OutputError(f"{path} exists, and is not the report of an evaluation. Remove it or name another.")


def write_report(path: Path, documents: int, cards: Sequence[Scorecard], notes: Sequence[str]) -> None:
    check_report(path)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    pieces = page.generate(
        version=VERSION,
        documents=documents,
        cards=cards,
        notes=notes,
        tables=tables,
        floor_of=_floor,
        most_mistakes=MOST_MISTAKES,
    )
    with replacing(path) as file:
        file.writelines(piece.encode(errors="backslashreplace") for piece in pieces)


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(256)
    return not start or (start.startswith(b"<!doctype html>") and _MARK.encode() in start)


def _floor(acceptances: Sequence[Acceptance]) -> float:
    """Where the axis of precision starts. What matters is often within the last few points."""
    lowest = min(min([it.target, *(cutoff.precision for cutoff in it.curve)]) for it in acceptances)
    return math.floor(lowest * 10) / 10
