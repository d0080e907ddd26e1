"""An output that `extract` wrote earlier, as outcomes for the labelled documents."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import InputError, OutputError, reframed
from structgen.extraction.examples.corrections import Corrections
from structgen.extraction.examples.equality import text_key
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
