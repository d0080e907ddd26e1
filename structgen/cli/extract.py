"""`structgen extract`: turn files of texts into a table, in a run that can be killed and resumed."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen import hub
from structgen.cli.constraint import Constraint, Document, takes_constraint
from structgen.cli.extractors import RayFlags, extractor
from structgen.cli.flags import ModelFlags, SamplingFlags, takes
from structgen.cli.progress import Tally
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import STANDARD_INPUT, display_name, read_text
from structgen.errors import InputError, OptionError
from structgen.grammar import Grammar
from structgen.tables.destination import Destination
from structgen.tables.inputs import InputFormat, Inputs, Reading
from structgen.tables.layout import Layout
from structgen.tables.outcomes import with_outcomes
from structgen.tables.output import Finished
from structgen.tables.writers import OutputFormat

EXIT_SOME_FAILED = 3
EXIT_INTERRUPTED = 130


def _reading(*flags: str, help: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Input", show_default=False, **more)


def _writing(*flags: str, help: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Output", show_default=False, **more)


@takes_constraint
@takes("cluster", RayFlags)
@takes("model", ModelFlags)
@takes("sampling", SamplingFlags)
def extract(
    files: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Texts, emails, folders, JSON Lines, CSV, TSV, or -.")
    ],
    constraint: Constraint,
    cluster: RayFlags,
    model: ModelFlags,
    sampling: SamplingFlags,
    verbatim: Annotated[bool, typer.Option("--verbatim", help="Allow only spans of the text in strings.")] = False,
    instructions: Annotated[str | None, typer.Option(help="More for the model to know.", metavar="TEXT")] = None,
    examples: Annotated[
        str | None, typer.Option(help='A JSON or YAML list of {"text": ..., "value": ...}.', metavar="FILE")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option("--max-tokens", "--n-predict", "-n", help="For each value.")] = None,
    chunk_tokens: Annotated[int | None, typer.Option(help="Split longer texts. By default, as fits.")] = None,
    column: Annotated[str | None, _reading(help="The column or key with the text. Default text.")] = None,
    input_format: Annotated[InputFormat | None, _reading(help="By default, from each file's name.")] = None,
    delimiter: Annotated[str | None, _reading(help="By default, whichever of , ; | and tab fits.")] = None,
    encoding: Annotated[str | None, _reading(help="For files that are not Unicode, such as cp1251.")] = None,
    output: Annotated[
        Path | None, _writing("--output", "-o", help="A .jsonl, .csv or .tsv file. By default, standard output.")
    ] = None,
    output_format: Annotated[OutputFormat | None, _writing(help="By default, from the output's name.")] = None,
    bom: Annotated[bool, _writing("--bom", help="Mark CSV as UTF-8, which Excel needs.")] = False,
    report: Annotated[Path | None, _writing(help="An HTML page of the spans, doubtful records first.")] = None,
    overwrite: Annotated[bool, _writing("--overwrite", help="Replace an output that this run cannot finish.")] = False,
) -> None:
    """Extract a row from each text. The same command resumes a stopped run. Exits with 3 if any record failed."""
    if [*files, examples, constraint.json_schema].count(STANDARD_INPUT) > 1:
        raise OptionError("Standard input can be read only once, but - is given twice.")
    reading = Reading(
        format=input_format, column=column, delimiter=delimiter and delimiter.replace("\\t", "\t"), encoding=encoding
    )
    destination = Destination(output, output_format, bom=bom, report=report, overwrite=overwrite)
    document = constraint.read()
    grammar = document.compile(strict=False)
    if grammar.schema is None:
        raise OptionError("extract needs a JSON Schema or a type, since a regex or a grammar has no fields.")
    options: dict[str, Any] = {
        "verbatim": verbatim,
        "instructions": instructions,
        "examples": [] if examples is None else _read_examples(examples),
        "sampling": sampling.load(),
    }
    model_arguments = model.arguments()
    limits = {"max_tokens": max_tokens, "chunk_tokens": chunk_tokens}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="structgen-")))
        inputs = Inputs(files, reading, scratch=scratch, own=destination.files, notify=_note)
        layout = Layout(inputs.columns, grammar.schema, is_open=bool(constraint.additional_properties))
        for name, new_name in layout.renamed.items():
            _note(f"the column {name!r} is taken, so the extracted one is named {new_name!r}.")
        settings = _settings(document, grammar, model_arguments, sampling, options)
        run = stack.enter_context(destination.claim(inputs, layout, settings, scratch))
        tally = Tally(len(inputs), with_bar=destination.path is not None or not sys.stdout.isatty())
        for record, outcome in run.finished():
            tally.count(record, outcome)
        if 0 < tally.done < tally.total:
            _note(f"resuming {output} after {tally.done:,} of {tally.total:,} records.")
        rows: Iterator[Finished] = iter(())
        if tally.done < tally.total:
            extract = stack.enter_context(extractor(model_arguments, cluster, grammar, options | limits))
            rows = stack.enter_context(closing(with_outcomes(itertools.islice(inputs, tally.done, None), extract)))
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
            raise typer.Exit(EXIT_INTERRUPTED) from None
        run.write_report()
    print(tally.summary(), file=sys.stderr)
    if tally.failed:
        raise typer.Exit(EXIT_SOME_FAILED)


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
        "model": _fingerprint(hub.resolve(model.get("source"))),
        "chat template": model.get("chat_template", ""),
        "choice of --verbatim": _spelled(options["verbatim"]),
        "text for --instructions": options["instructions"] or "",
        "set of --examples": _spelled(options["examples"]),
        "choice of sampling": _spelled(
            {name: value for name, value in dataclasses.asdict(sampling).items() if value is not None}
        ),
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
