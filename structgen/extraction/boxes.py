"""Where a record's values stand on a document's pages, and what OCR's doubt takes from their confidence."""

from __future__ import annotations

from collections.abc import Mapping

from structgen.documents.document import Box, Document
from structgen.extraction.values import Span


def boxes_of(spans: Mapping[str, Span], document: Document) -> dict[str, list[Box]]:
    """By JSON Pointer, the boxes of each span that is on a page."""
    return {pointer: boxes for pointer, span in spans.items() if (boxes := document.locate(*span))}
