"""`structgen extract`: turn files of texts into a table, in a run that can be killed and resumed."""

from __future__ import annotations

import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import option, with_flags
from structgen.cli.exits import Status
from structgen.cli.extraction_flags import DEFAULTS, HIDDEN, ExtractionFlags, read_schema
from structgen.cli.flags import GenerationFlags, ModelFlags, RayFlags, SamplingFlags
from structgen.cli.progress import Tally
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import STANDARD_INPUT, expanded, read_text
from structgen.constraints.grammar import Grammar
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions
from structgen.documents.records import TEXT
from structgen.errors import OptionError
from structgen.runs.destination import Destination
from structgen.runs.run import open_run
from structgen.runs.run_examples import RunExamples
from structgen.runs.spec import RunSpec
from structgen.runs.writers import OutputFormat


@with_flags(DEFAULTS, hidden=HIDDEN)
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
    examples: Annotated[
        str | None, option("Labelled documents: a spreadsheet, JSON Lines, or a reviewed output.", metavar="FILE")
    ] = None,
    extraction: ExtractionFlags,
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
    destination = Destination(output, output_format, bom=bom, report=report, overwrite=overwrite)
    document, grammar = read_schema(constraint, "extract")
    spec = RunSpec(
        grammar=grammar,
        model=model.arguments(),
        options=extraction.options(generation, sampling),
        schema_options=document.settings,
        sampling=sampling.given(),
        referenced=document.folder.referenced if document.folder else (),
        ray=cluster.load(),
        examples=_examples(examples, grammar, destination.path, extraction.locale),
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


def _examples(name: str | None, grammar: Grammar, output: Path | None, locale: str | None) -> RunExamples:
    if name is None:
        return RunExamples()
    piped = sys.stdin.buffer.read() if name == STANDARD_INPUT else None

    def from_the_start() -> str:
        if piped is not None:
            sys.stdin = io.TextIOWrapper(io.BytesIO(piped))
        return name

    examples = RunExamples.read(from_the_start(), grammar, output=output, locale=locale, notify=_note)
    return replace(
        examples,
        as_written=lambda: [(it["text"], it["value"]) for it in parse_schema(read_text(from_the_start()), name)],
    )
