"""An output that `extract` wrote earlier, as outcomes for the labelled documents."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from structgen.errors import InputError, OutputError, reframed
from structgen.extraction.examples.corrections import Corrections, corrections_path
from structgen.extraction.examples.equality import text_key
from structgen.extraction.examples.example import Example, scans_of
from structgen.runs.journal import Journal
from structgen.runs.outcomes import Outcome


@dataclass(frozen=True)
class StoredOutput:
    """All are by `text_key`. The output holds the user's own values for what is `corrected`."""

    name: str
    outcomes: dict[str, Outcome]
    corrected: set[str]
    examples: set[str]


def read_output(path: Path, wanted: Container[str]) -> StoredOutput:
    """The outcomes come from the `.resume` file, since a table may have lost digits or been edited."""
    if not path.is_file():
        raise InputError(f"{path} is no file. Name an output that structgen extract has written.")
    outcomes, corrected = {}, {text_key(example.text) for example in Corrections(path).examples()}
    try:
        for entry in (journal := Journal.of(path)).entries():
            if (key := text_key(entry.record.text)) in wanted:
                outcomes[key] = entry.outcome
                corrected.update([key] if entry.correction else [])
        if journal.description is None:
            raise OutputError("an earlier release wrote it. Repeat its extract command to bring it up to date.")
    except OutputError as error:
        raise reframed(error, f"{path} cannot be scored: ") from None
    if not outcomes:
        raise InputError(f"{path} has none of the labelled documents. They are matched by their text.")
    return StoredOutput(str(path), outcomes, corrected, set(journal.examples))


def with_stored_scans(labels: Sequence[Example], source: object) -> Sequence[Example]:
    """Labels from an output, or from its corrections, have only the texts. Its `.resume` file has OCR's doubts."""
    if not isinstance(source, str | os.PathLike) or not (path := Path(source)).is_file():
        return labels
    output = stem if corrections_path(stem := path.with_name(path.stem)) == path else path
    texts, scans = {example.text for example in labels}, {}
    with suppress(OutputError):  # Most files of labels are no output.
        for entry in Journal.of(output).entries():
            if entry.text in texts and (document := entry.document):
                scans[entry.text] = scans_of(document)
    return [replace(it, scans=scans[it.text]) if it.text in scans else it for it in labels]
