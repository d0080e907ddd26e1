"""One labelled document."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from structgen._internal import exact_json
from structgen.documents.document import Document, Page


@dataclass(frozen=True)
class Example:
    """`json` is the text's value, as the schema spells it. A key that it lacks is not labelled, and null means absent.

    A list has all its items, though an item may lack keys too. `place` says where the labels stand, for messages.
    `scans` are the pages that OCR read, whose doubts lower a value's confidence when the text is evaluated.
    """

    text: str
    json: str
    place: str = ""
    scans: tuple[Page, ...] = field(default=(), compare=False, repr=False)

    @property
    def value(self) -> Any:
        return exact_json.loads(self.json)


def scans_of(document: Document) -> tuple[Page, ...]:
    return tuple(page for page in document.pages if page.is_scanned)
