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
from structgen.cli.exits import Status, note
from structgen.cli.extraction_flags import DEFAULTS, HIDDEN, ExamplesFlag, ExtractionFlags, InputFlags, read_schema
from structgen.cli.flags import GenerationFlags, ModelFlags, RayFlags, SamplingFlags
from structgen.cli.progress import Tally
from structgen.cli.remote_flags import RemoteFlags
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import STANDARD_INPUT, check_piped_once, expanded, read_text
from structgen.constraints.grammar import Grammar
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
    inputs: InputFlags,
    examples: ExamplesFlag = None,
    extraction: ExtractionFlags,
    constraint: ConstraintFlags,
    model: ModelFlags,
    remote: RemoteFlags,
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
    check_piped_once(*files, examples, constraint.json_schema)
    if cluster.ray and remote.base_url is not None:
        raise OptionError("--ray runs local models, so it does not go with --base-url. Raise --n-parallel instead.")
    reading = inputs.load()
    destination = Destination(output, output_format, bom=bom, report=report, overwrite=overwrite)
    document, grammar = read_schema(constraint, "extract")
    spec = RunSpec(
        grammar=grammar,
        model=remote.model(model),
        options=extraction.options(generation, sampling),
        schema_options=document.settings,
        sampling=sampling.given(),
        referenced=document.folder.referenced if document.folder else (),
        ray=cluster.load(),
        examples=_examples(examples, grammar, destination.path, extraction.locale, reading.column),
    )
    with open_run(spec, expanded(files), reading, destination, reuse=reuse, notify=note) as run:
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


def _examples(
    name: str | None, grammar: Grammar, output: Path | None, locale: str | None, column: str | None
) -> RunExamples:
    if name is None:
        return RunExamples()
    piped = sys.stdin.buffer.read() if name == STANDARD_INPUT else None

    def from_the_start() -> str:
        if piped is not None:
            sys.stdin = io.TextIOWrapper(io.BytesIO(piped))
        return name

    examples = RunExamples.read(from_the_start(), grammar, output=output, locale=locale, column=column, notify=note)
    return replace(
        examples,
        as_written=lambda: [(it["text"], it["value"]) for it in parse_schema(read_text(from_the_start()), name)],
    )
