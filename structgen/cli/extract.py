"""`structgen extract`: turn files of texts into a table, in a run that can be killed and resumed."""

from __future__ import annotations

import hashlib
import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen import hub
from structgen.cli.constraint import Constraint
from structgen.cli.declaring import given, option, takes
from structgen.cli.documents import Document
from structgen.cli.exits import Status
from structgen.cli.extractors import RayFlags, extractor
from structgen.cli.flags import GenerationFlags, ModelFlags, SamplingFlags
from structgen.cli.progress import Tally
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import STANDARD_INPUT, display_name, expanded, read_text
from structgen.errors import InputError, OptionError
from structgen.grammar import Grammar
from structgen.tables.destination import Destination
from structgen.tables.inputs import Inputs, Reading
from structgen.tables.journal import Finished, journal_path
from structgen.tables.layout import Layout
from structgen.tables.outcomes import with_outcomes
from structgen.tables.records import TEXT, InputFormat
from structgen.tables.reuse import recalling
from structgen.tables.writers import OutputFormat

_DEFAULTS = {"strict": False, "whitespace": "spaced"}

_reading = partial(option, section="Input")
_writing = partial(option, section="Output")
_asking = partial(option, section="Extraction")


@takes("constraint", Constraint, _DEFAULTS, hidden=("regex", "grammar", "lark", "start", "whitespace"))
@takes("model", ModelFlags)
@takes("generation", GenerationFlags, {"think": False})
@takes("sampling", SamplingFlags)
@takes("cluster", RayFlags)
def extract(
    *,
    files: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Folders, texts, PDFs, web pages, emails, CSV, JSON Lines, or -."),
    ],
    output: Annotated[
        Path | None,
        _writing(
            "--output", "-o", help="A .xlsx, .csv, .tsv or .jsonl file.", default="standard output", metavar="FILE"
        ),
    ] = None,
    output_format: Annotated[
        OutputFormat | None,
        _writing(help="xlsx, csv, tsv or jsonl.", default="as the output's name says, or jsonl", metavar="FORMAT"),
    ] = None,
    bom: Annotated[bool, _writing("--bom", help="Mark CSV as UTF-8, which Excel needs.")] = False,
    report: Annotated[
        Path | None, _writing(help="An HTML page of the spans, doubtful records first.", metavar="FILE")
    ] = None,
    overwrite: Annotated[
        bool, _writing("--overwrite", help="Replace the output, unless it is this command's own and unfinished.")
    ] = False,
    reuse: Annotated[
        Path | None,
        _writing(help="An earlier output. Only records that are new, changed or failed are extracted.", metavar="FILE"),
    ] = None,
    column: Annotated[
        str | None, _reading(help="The column or key with the text.", default=TEXT, metavar="NAME")
    ] = None,
    input_format: Annotated[
        InputFormat | None,
        _reading(help=f"One of {', '.join(InputFormat)}.", default="as each file's name says", metavar="FORMAT"),
    ] = None,
    delimiter: Annotated[
        str | None, _reading(help="What parts the cells.", default="whichever of , ; | and tab fits", metavar="CHAR")
    ] = None,
    encoding: Annotated[
        str | None, _reading(help="For files that are not Unicode, such as cp1251.", metavar="NAME")
    ] = None,
    verbatim: Annotated[bool, _asking("--verbatim", help="Allow only spans of the text in strings.")] = False,
    instructions: Annotated[str | None, _asking(help="More for the model to know.", metavar="TEXT")] = None,
    examples: Annotated[
        str | None, _asking(help='A JSON or YAML list of {"text": ..., "value": ...}.', metavar="FILE")
    ] = None,
    chunk_tokens: Annotated[
        int | None, _asking(help="Read longer texts in parts.", default="as many as fit", metavar="N")
    ] = None,
    constraint: Constraint,
    model: ModelFlags,
    generation: GenerationFlags,
    sampling: SamplingFlags,
    cluster: RayFlags,
) -> None:
    """Extract a row from each text. The same command resumes a stopped run. Exits with 3 if any record failed.

    Examples:
      structgen extract invoices/ --builtin invoice -o invoices.xlsx
      structgen extract mail/ --type models.py:Booking --verbatim -o bookings.jsonl
      structgen extract tickets.csv --column body -j ticket.json -o out.csv
    """
    if [*files, examples, constraint.json_schema].count(STANDARD_INPUT) > 1:
        raise OptionError("Standard input can be read only once, but - is given twice.")
    reading = Reading(
        format=input_format, column=column, delimiter=delimiter and delimiter.replace("\\t", "\t"), encoding=encoding
    )
    if constraint.whitespace is not None:
        raise OptionError("--whitespace does not apply to extract, which lays its JSON out in one way.")
    if reuse and not reuse.name:
        raise OptionError(f"--reuse takes an earlier output, not the folder {reuse}.")
    destination = Destination(output, output_format, bom=bom, report=report, overwrite=overwrite)
    document = constraint.read()
    grammar = document.compile(**_DEFAULTS)
    if grammar.schema is None:
        raise OptionError("extract needs a JSON Schema or a type, since a regex or a grammar has no fields.")
    options: dict[str, Any] = {
        "verbatim": verbatim,
        "instructions": instructions,
        "examples": [] if examples is None else _read_examples(examples),
        "sampling": sampling.load(),
        "chunk_tokens": chunk_tokens,
        **given(generation),
    }
    model_arguments = model.arguments()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="structgen-")))
        own = [*destination.files, *([reuse, journal_path(reuse)] if reuse else [])]
        inputs = Inputs(expanded(files), reading, scratch=scratch, own=own, notify=_note)
        layout = Layout(inputs.columns, grammar.schema, is_open=bool(constraint.additional_properties))
        for name, new_name in layout.renamed.items():
            _note(f"the column {name!r} is taken, so the extracted one is named {new_name!r}.")
        settings = _settings(document, grammar, model_arguments, sampling, options)
        run = stack.enter_context(destination.claim(inputs, layout, settings, scratch=scratch, notify=_note))
        recall = stack.enter_context(recalling(reuse, settings)) if reuse else None
        tally = Tally(
            len(inputs),
            with_bar=destination.path is not None or not sys.stdout.isatty(),
            has_limit=generation.max_tokens is not None or generation.time_limit is not None,
        )
        for record, outcome in run.finished():
            tally.count(record, outcome)
        if 0 < tally.done < tally.total:
            _note(f"resuming {output} after {tally.done:,} of {tally.total:,} records.")
        rows: Iterator[Finished] = iter(())
        if tally.done < tally.total:
            extract = stack.enter_context(extractor(model_arguments, cluster, grammar, options))
            rows = stack.enter_context(closing(with_outcomes(inputs, extract, start=tally.done, recall=recall)))
        try:
            with tally:
                # A bad option or model may show only in a Ray actor, so the output stays as it is until a row is here.
                with document.naming_errors():
                    first = list(itertools.islice(rows, 1))
                with run.writing() as add:
                    for record, outcome in itertools.chain(first, rows):
                        tally.count(record, add(record, outcome))
                        tally.show()
        except KeyboardInterrupt:
            way_on = " The same command resumes." if destination.can_resume else ""
            print(f"Stopped after {tally.done:,} of {tally.total:,} records.{way_on}", file=sys.stderr)
            raise typer.Exit(Status.INTERRUPTED) from None
        run.write_report()
    print(tally.summary(), file=sys.stderr)
    if tally.failed:
        raise typer.Exit(Status.PARTIAL)


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _read_examples(path: str) -> list[tuple[str, Any]]:
    items = parse_schema(read_text(path), display_name(path))
    for index, item in enumerate(items if isinstance(items, list) else [None]):
        if not (isinstance(item, dict) and item.keys() == {"text", "value"} and isinstance(item["text"], str)):
            place = f"item {index + 1} is not" if isinstance(items, list) else "this is not a list, with each item"
            raise InputError(f'{display_name(path)}: {place} an object with a "text" and its "value".')
    return [(item["text"], item["value"]) for item in items]


def _settings(
    document: Document, grammar: Grammar, model: dict[str, Any], sampling: SamplingFlags, options: dict[str, Any]
) -> dict[str, str]:
    """All that makes one run's results unlike another's, under the names that a refusal uses."""
    referenced = sorted(map(_spelled, document.folder.referenced)) if document.folder else []
    return {
        "schema": _spelled([grammar.schema, referenced, document.settings]),
        "model": _fingerprint(hub.pull(model.get("source"))),
        "chat template": model.get("chat_template", ""),
        "choice of --verbatim": _spelled(options["verbatim"]),
        "text for --instructions": options["instructions"] or "",
        "set of --examples": _spelled(options["examples"]),
        "choice of sampling": _spelled(given(sampling)),
        "choice of --think": _spelled(options.get("think", False)),
    }


def _spelled(value: Any) -> str:
    return json.dumps(value, default=str)


def _fingerprint(path: Path) -> str:
    """Samples from all through the file, since two tunings of one model share their size and their header."""
    size, hasher = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for part in range(64):
            file.seek(size * part // 64)
            hasher.update(file.read(2**14))
    return f"{size} {hasher.hexdigest()}"
