"""`structgen learn`: learn from labelled documents once, and keep the result in a file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from structgen._internal.files import identity
from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import option, with_flags
from structgen.cli.extraction_flags import DEFAULTS, HIDDEN, ExtractionFlags, read_schema
from structgen.cli.flags import GenerationFlags, ModelFlags, SamplingFlags
from structgen.cli.text_files import STANDARD_INPUT
from structgen.errors import InputError, OptionError, OutputError
from structgen.extraction.learning.learned import Learned, as_learned, examples_of
from structgen.model import Model


@with_flags(DEFAULTS, hidden=HIDDEN)
def learn(
    *,
    examples: Annotated[
        str, typer.Argument(metavar="EXAMPLES", help="Labelled documents, in any form that --examples takes.")
    ],
    output: Annotated[Path, option("Where to keep what is learned.", "--output", "-o", metavar="FILE")],
    overwrite: Annotated[bool, option("Replace the output even if it is no learned file.", "--overwrite")] = False,
    extraction: ExtractionFlags,
    constraint: ConstraintFlags,
    model: ModelFlags,
    generation: GenerationFlags,
    sampling: SamplingFlags,
) -> None:
    """Learn from labelled documents. Given the file as --examples, another command starts at once.

    Examples:
      structgen learn labels.xlsx -j receipt.json -o receipts.learned
      structgen extract new/ -j receipt.json --examples receipts.learned
    """
    if examples == constraint.json_schema == STANDARD_INPUT:
        raise OptionError("Standard input can be read only once, but - is given twice.")
    _check_output(output, examples, overwrite=overwrite)
    source, grammar = read_schema(constraint, "learn")
    options = extraction.options(generation, sampling)
    with source.naming_errors():
        # A fault in the labels should not wait for a model to be downloaded.
        labelled = examples_of(examples, grammar, locale=extraction.locale, notify=_note)
        with Model(**model.arguments()) as loaded:
            learned = loaded.learn(Learned(grammar.schema, labelled), grammar, notify=_note, **options)
    learned.save(output)
    count = len(learned.examples)
    print(f"Learned from {count:,} example{'s' * (count != 1)}. Pass --examples {output} to use it.", file=sys.stderr)


def _check_output(output: Path, examples: str, *, overwrite: bool) -> None:
    if not output.parent.is_dir():
        raise OutputError(f"{output} cannot be written, since there is no folder {output.parent}.")
    if output.exists() and not output.is_file():
        raise OutputError(f"{output} is not a file. Name a file to write.")
    if output.exists() and output.stat().st_size and not _is_learned(output):
        if identity(output) == identity(examples):
            raise OutputError(f"{output} holds the labels. Give the result another name.")
        if not overwrite:
            raise OutputError(f"{output} exists, and is not a learned file. Choose another name, or pass --overwrite.")


def _is_learned(path: Path) -> bool:
    try:
        return as_learned(path) is not None
    except InputError:  # It may be a later release's.
        return False


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
