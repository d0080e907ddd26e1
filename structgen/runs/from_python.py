"""`extract_files`: what `structgen extract` does, as a function."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from structgen._internal.arguments import check_choice, check_path, check_type
from structgen._internal.slow_steps import shown_if_slow
from structgen.constraints.grammar import Grammar, origin_of
from structgen.constraints.outputs import compile_output
from structgen.constraints.schema.options import SchemaSettings
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions
from structgen.errors import Option, OptionError
from structgen.extraction import ExtractOptions
from structgen.extraction.template import template_of
from structgen.model import Model
from structgen.runs.destination import Destination
from structgen.runs.run import open_run
from structgen.runs.run_examples import RunExamples
from structgen.runs.spec import RunSpec
from structgen.runs.writers import OutputFormat
from structgen.sampling.settings import Sampling, given_settings


@dataclass(frozen=True)
class RunSummary:
    """How many `records` the output has, how many of them `failed`, and how many were `resumed` from a stopped run.

    `notes` say how files and examples were read, such as which encoding was guessed.
    """

    records: int
    failed: int
    resumed: int
    notes: tuple[str, ...]


def extract_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output: object,
    to: str | os.PathLike[str],
    *,
    model: Model | str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    reuse: str | os.PathLike[str] | None = None,
    column: str | None = None,
    sheet: str | None = None,
    input_format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    output_format: str | None = None,
    bom: bool = False,
    **options: Unpack[ExtractOptions],
) -> RunSummary:
    """Extracts `output`, a type or a JSON Schema, from each record in the files and folders at `paths`.

    The rows go `to` a .xlsx, .csv, .tsv, .jsonl or .parquet file, and the same call resumes a stopped run. A record
    that fails gets an `_error` in its row. Progress is shown if standard error is a terminal.

    - `model` is a `Model`, or the name of one to load if there is work. `options` are those of `Model.extract_many`.
    - `overwrite` replaces an output, unless it is this call's own and unfinished.
    - `reuse` names an earlier output. Only records that are new, changed or failed are then extracted.
    - `report` names an HTML page to write, which shows each value in its text.
    - `column` names a table's column of texts, by default "text", and `sheet` the one sheet of a workbook to read.
    - `input_format`, `delimiter`, `encoding` and `output_format` overrule what the files' names and contents suggest.
    - `bom` marks CSV as UTF-8, which Excel needs.

    >>> structgen.extract_files("invoice.pdf", Person, "people.csv", model=model).records
    1
    """
    is_one = isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
    names = [check_path("paths", path) for path in ([paths] if is_one else paths)]  # type: ignore[union-attr]
    if not names or "-" in (*names, check_path("to", to)):
        raise OptionError(Option("paths"), " and ", Option("to"), " must name files.")
    reading = InputOptions(
        format=check_choice("input_format", input_format, InputFormat),
        column=column,
        sheet=sheet,
        delimiter=delimiter,
        encoding=encoding,
    )
    destination = Destination(
        Path(to),
        check_choice("output_format", output_format, OutputFormat),
        bom=check_type("bom", bom, bool),
        report=_optional_path("report", report),
        overwrite=check_type("overwrite", overwrite, bool),
    )
    if "return_errors" in options:
        raise OptionError(Option("return_errors"), " does not apply, since an error goes into its record's row.")
    source = options.pop("examples", None)
    spec = _spec(compile_output(output, whitespace="spaced"), model, dict(options))
    notes: list[str] = []
    examples = RunExamples.read(
        source, spec.grammar, output=destination.path, locale=options.get("locale"), column=column, notify=notes.append
    )
    spec = replace(spec, examples=examples)
    with open_run(spec, names, reading, destination, reuse=_optional_path("reuse", reuse), notify=notes.append) as run:
        resumed = sum(1 for _ in run.finished())
        with shown_if_slow("Extracting records", len(run), resumed) as step:
            run.finish(step.advance)
        failed = sum(outcome.error is not None for _, outcome in run.finished())
        return RunSummary(len(run), failed, resumed, tuple(notes))


def _optional_path(name: str, path: object) -> Path | None:
    return None if path is None else Path(check_path(name, path))


def _spec(grammar: Grammar, model: Model | str | os.PathLike[str] | None, options: dict[str, Any]) -> RunSpec:
    """Its settings are spelled as the command's, so that either can resume the other's run."""
    template_of(grammar, options.get("verbatim") is not False)  # It refuses a regex or a grammar.
    origin = origin_of(grammar)
    assert origin
    sampling = options.get("sampling")
    return RunSpec(
        grammar=grammar,
        model=model if isinstance(model, Model) else {"source": None if model is None else check_path("model", model)},
        options=options,
        schema_options={
            name: getattr(origin.settings, name)
            for name in ("property_order", "additional_properties", "max_digits")
            if getattr(origin.settings, name) != getattr(SchemaSettings(), name)
        },
        sampling={} if sampling is None else given_settings(check_type("sampling", sampling, Sampling)),
    )
