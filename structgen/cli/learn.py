"""`structgen learn`: learn from labelled documents once, and keep the result in a file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from structgen._internal.files import identity
from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import option, with_flags
from structgen.cli.exits import note
from structgen.cli.extraction_flags import DEFAULTS, HIDDEN, LABELS_HELP, ExtractionFlags, LabelColumnFlag, read_schema
from structgen.cli.flags import GenerationFlags, ModelFlags, SamplingFlags
from structgen.cli.remote_flags import RemoteFlags
from structgen.cli.text_files import check_piped_once
from structgen.errors import InputError, OutputError
from structgen.extraction.learning.learned import as_learned, examples_of
from structgen.runs.run_examples import with_kept_options


@with_flags(DEFAULTS, hidden=HIDDEN)
def learn(
    *,
    examples: Annotated[str, typer.Argument(metavar="EXAMPLES", help=LABELS_HELP)],
    output: Annotated[Path, option("Where to keep what is learned.", "--output", "-o", metavar="FILE")],
    overwrite: Annotated[bool, option("Replace the output even if it is no learned file.", "--overwrite")] = False,
    column: LabelColumnFlag = None,
    extraction: ExtractionFlags,
    constraint: ConstraintFlags,
    model: ModelFlags,
    remote: RemoteFlags,
    generation: GenerationFlags,
    sampling: SamplingFlags,
) -> None:
    """Learn from labelled documents. Given the file as --examples, another command starts at once.

    Give both the same schema and model. The file holds the texts, and keeps --instructions and --no-verbatim.

    Examples:
      structgen learn labels.xlsx -j receipt.json -o receipts.learned
      structgen extract new/ -j receipt.json --examples receipts.learned
    """
    check_piped_once(examples, constraint.json_schema)
    _check_output(output, examples, overwrite=overwrite)
    source, grammar = read_schema(constraint, "learn")
    options = extraction.options(generation, sampling)
    with source.naming_errors():
        # A fault in the labels should not wait for a model to be downloaded.
        given = as_learned(examples)
        labelled = examples_of(given or examples, grammar, locale=extraction.locale, column=column, notify=note)
        with remote.load(model) as loaded:
            learned = loaded.learn(labelled, grammar, notify=note, **with_kept_options(options, given))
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
