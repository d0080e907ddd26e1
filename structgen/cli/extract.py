"""`structgen extract`: turn files of texts into a table, in a run that can be killed and resumed."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import integer, option, with_flags
from structgen.cli.exits import Status
from structgen.cli.flags import GenerationFlags, ModelFlags, RayFlags, SamplingFlags
from structgen.cli.progress import Tally
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import STANDARD_INPUT, display_name, expanded, read_text
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions
from structgen.documents.records import TEXT
from structgen.errors import InputError, OptionError
from structgen.runs.destination import Destination
from structgen.runs.run import RunSpec, open_run
from structgen.runs.writers import OutputFormat

_DEFAULTS = {"strict": False, "whitespace": "spaced"}


@with_flags(_DEFAULTS | {"think": False}, hidden=("regex", "grammar", "lark", "start", "whitespace"))
def extract(
    *,
    files: Annotated[
        list[str],
        typer.Argument(metavar="INPUT", help="Folders, PDFs, scans, Word files, emails, tables, texts, or -."),
    ],
    output: Annotated[
        Path | None,
        option(
            "A .xlsx, .csv, .tsv, .jsonl or .parquet file.", "--output", "-o", default="standard output", metavar="FILE"
        ),
    ] = None,
    output_format: Annotated[
        OutputFormat | None,
        option("xlsx, csv, tsv, jsonl or parquet.", default="as the output's name says, or jsonl", metavar="FORMAT"),
    ] = None,
    bom: Annotated[bool, option("Mark CSV as UTF-8, which Excel needs.", "--bom")] = False,
    report: Annotated[Path | None, option("An HTML page of the spans, doubtful records first.", metavar="FILE")] = None,
    overwrite: Annotated[
        bool, option("Replace the output, unless it is this command's own and unfinished.", "--overwrite")
    ] = False,
    reuse: Annotated[
        Path | None,
        option("An earlier output. Only records that are new, changed or failed are extracted.", metavar="FILE"),
    ] = None,
    column: Annotated[
        str | None,
        option("The column or key with the text. It makes a workbook a table.", default=TEXT, metavar="NAME"),
    ] = None,
    sheet: Annotated[str | None, option("The one sheet of a workbook to read.", metavar="NAME")] = None,
    input_format: Annotated[
        InputFormat | None,
        option(f"One of {', '.join(InputFormat)}.", default="as each file's name says", metavar="FORMAT"),
    ] = None,
    delimiter: Annotated[
        str | None, option("What parts the cells.", default="whichever of , ; | and tab fits", metavar="CHAR")
    ] = None,
    encoding: Annotated[
        str | None, option("For files that are not Unicode, such as cp1251.", default="guessed", metavar="NAME")
    ] = None,
    verbatim: Annotated[
        bool | None, option("Whether every value must come from the text.", "--verbatim/--no-verbatim", default="yes")
    ] = None,
    locale: Annotated[
        str | None, option("Settles 03/04/2026 and 1.234 where the text does not, such as en_GB.", metavar="NAME")
    ] = None,
    today: Annotated[
        datetime | None, option('The day that "tomorrow" counts from.', metavar="YYYY-MM-DD", formats=["%Y-%m-%d"])
    ] = None,
    instructions: Annotated[str | None, option("More for the model to know.", metavar="TEXT")] = None,
    examples: Annotated[
        str | None, option('A JSON or YAML list of {"text": ..., "value": ...}.', metavar="FILE")
    ] = None,
    chunk_tokens: Annotated[
        int | None, integer("Read longer texts in parts.", default="chosen by the context's size")
    ] = None,
    constraint: ConstraintFlags,
    model: ModelFlags,
    generation: GenerationFlags,
    sampling: SamplingFlags,
    cluster: RayFlags,
) -> None:
    """Extract a row from each text. The same command resumes a stopped run. Exits with 3 if any record failed.

    Examples:
      structgen extract invoices/ --builtin invoice -o invoices.xlsx
      structgen extract mail/ --type models.py:Booking --locale en_GB -o out.jsonl
      structgen extract tickets.csv --column body -j ticket.json -o out.csv
    """
    if [*files, examples, constraint.json_schema].count(STANDARD_INPUT) > 1:
        raise OptionError("Standard input can be read only once, but - is given twice.")
    reading = InputOptions(
        format=input_format,
        column=column,
        sheet=sheet,
        delimiter=delimiter and delimiter.replace("\\t", "\t"),
        encoding=encoding,
    )
    if constraint.whitespace is not None:
        raise OptionError("--whitespace does not apply to extract, which lays its JSON out in one way.")
    destination = Destination(output, output_format, bom=bom, report=report, overwrite=overwrite)
    document = constraint.read()
    grammar = document.compile(**_DEFAULTS)
    if grammar.schema is None:
        raise OptionError("extract needs a JSON Schema or a type, since a regex or a grammar has no fields.")
    options: dict[str, Any] = {
        "verbatim": verbatim,
        "locale": locale,
        "today": today and today.date(),
        "instructions": instructions,
        "examples": [] if examples is None else _read_examples(examples),
        "sampling": sampling.load(),
        "chunk_tokens": chunk_tokens,
        **generation.given(),
    }
    spec = RunSpec(
        grammar=grammar,
        model=model.arguments(),
        options=options,
        schema_options=document.settings,
        sampling=sampling.given(),
        referenced=document.folder.referenced if document.folder else (),
        ray=cluster.load(),
    )
    with open_run(spec, expanded(files), reading, destination, reuse=reuse, notify=_note) as run:
        tally = Tally(
            len(run),
            run.finished(),
            with_bar=destination.path is not None or not sys.stdout.isatty(),
            has_limit=generation.max_tokens is not None or generation.time_limit is not None,
        )
        try:
            with tally, document.naming_errors():
                run.finish(tally.add)
        except KeyboardInterrupt:
            way_on = " The same command resumes." if destination.can_resume else ""
            print(f"Stopped after {tally.done:,} of {tally.total:,} records.{way_on}", file=sys.stderr)
            raise typer.Exit(Status.INTERRUPTED) from None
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
