"""Checks that an output can be reviewed, and puts a session together."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structgen.candidates import check_locale
from structgen.constraints.grammar import Grammar, annotation_of
from structgen.documents.encodings import Notify
from structgen.documents.inputs import InputOptions, Inputs
from structgen.errors import InputError, Option, OutputError, reframed
from structgen.extraction.examples.corrections import Corrections
from structgen.review.pictures import PagePictures
from structgen.review.saving import OutputSaver, writer_of
from structgen.review.session import ReviewSession
from structgen.runs.corrector import Corrector
from structgen.runs.description import RunDescription, schema_text
from structgen.runs.destination import files_of
from structgen.runs.journal import VERSION, Journal, journal_path
from structgen.runs.locks import locked_briefly
from structgen.runs.spec import first_form, layout_of, schema_setting
from structgen.runs.version_1 import upgraded


@dataclass(frozen=True)
class NamedSchema:
    """What the user named on the command line, with the `options` given for it and the schemas that it refers to."""

    grammar: Grammar
    options: dict[str, Any]
    referenced: Sequence[Any] = ()


@contextmanager
def open_review(
    output: Path,
    files: Sequence[str] = (),
    reading: InputOptions | None = None,
    schema: NamedSchema | None = None,
    *,
    locale: str | None = None,
    threshold: float = 0.9,
    notify: Notify,
) -> Iterator[ReviewSession]:
    """Any corrections that a killed review left are in the output by the time that the session is given."""
    if not output.is_file():
        raise InputError(f"{output} is no file. Name an output that structgen extract has written.")
    locale, reading = locale and check_locale(locale), reading or InputOptions()
    with tempfile.TemporaryDirectory(prefix="structgen-") as folder:
        scratch = Path(folder)
        inputs = Inputs(files, reading, scratch=scratch, own=files_of(output), notify=notify) if files else None
        with _refusing(output):
            journal = Journal.of(output)
            description = journal.description or _described(output, inputs, reading, schema, scratch, locale)
            if schema and schema_text(schema.grammar.schema) != description.schema:
                raise OutputError("it was made with another schema.")
        if description.narrowed and not (schema and annotation_of(schema.grammar)):
            notify("corrections are checked against the type's schema. To run its validators too, name it with --type.")
        corrector = Corrector(schema.grammar if schema else description.grammar(), description.schema)
        corrections = Corrections(output)
        saver = OutputSaver(output, description, corrector, corrections, notify)
        pictures = PagePictures(output, description, inputs or ())
        session = ReviewSession(
            output, corrector, corrections, saver, pictures, locale=locale or description.locale, threshold=threshold
        )
        with closing(session):
            with _refusing(output):
                saver.save(session.load)
                if saver.problem:
                    session.load(Journal.of(output))
                if not len(session):
                    raise OutputError("it has no record with a text to check.")
            saver.start(session.load)
            yield session


@contextmanager
def _refusing(output: Path) -> Iterator[None]:
    try:
        yield
    except OutputError as error:
        way_on: list[object] = []
        if "been edited" in str(error):
            way_on += ["\nTo review a fresh copy, repeat the extract command with ", Option("reuse", str(output))]
            way_on += [" and another output. Your edited rows can teach a run through ", Option("examples"), "."]
        raise reframed(error, f"{output} cannot be reviewed: ", after=way_on) from None


def _described(
    output: Path,
    inputs: Inputs | None,
    reading: InputOptions,
    schema: NamedSchema | None,
    scratch: Path,
    locale: str | None,
) -> RunDescription:
    """Adds to the journal of an earlier release what it lacks, once the user has named that."""
    if inputs is None or schema is None:
        raise OutputError(
            "an earlier release made it, and kept neither its schema nor its inputs. Name them this once, as for "
            f"extract:\n  structgen review {output} INPUT... --json-schema FILE"
        )
    with locked_briefly(output):
        journal, grammar = Journal.of(output), schema.grammar
        if not first_form(grammar.schema, schema.referenced, schema.options, journal):
            journal.check_settings({"schema": schema_setting(grammar.schema, schema.referenced, schema.options)})
        writer = writer_of(journal, layout := layout_of(grammar, schema.options, inputs, journal.optional))
        journal.check_settings(writer.settings)
        if journal.version < VERSION:
            journal = upgraded(journal, inputs, writer.texts(output), scratch)
        writer.check(output, journal, inputs)
        description = RunDescription.of(grammar, layout, reading, output, locale=locale)
        journal.described(journal_path(output), description, inputs)
        return description
