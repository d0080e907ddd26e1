"""One row of the input, and how a column's name is matched."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from structgen.documents.document import Document

_MOST_LISTED = 12

TEXT = "text"
FENCE = re.compile(r"```\w*\s*")  # Left around a table that was pasted from Markdown.


@dataclass(frozen=True)
class Record:
    """`source` is a file and perhaps a line. A record with an `error` gets its row without troubling the model.

    One that is a whole file has the `document` that its text comes from, and the `fingerprint` of its bytes.
    """

    source: str
    cells: dict[str, Any]
    text: str = ""
    error: str | None = None
    document: Document | None = None
    fingerprint: str | None = None

    @classmethod
    def of(cls, source: str, cells: dict[str, Any], text: str, error: str | None = None) -> Record:
        return cls(source, cells, text, error or (None if text.strip() else "the text is empty"))


def matching(wanted: str, names: Iterable[str]) -> list[str]:
    """The names that are `wanted` exactly or, if none is, but for case, spacing and punctuation between words."""
    names = list(names)
    return [name for name in names if name == wanted] or [name for name in names if _plain(name) == _plain(wanted)]


def listing(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:_MOST_LISTED] + ["..."] * (len(shown) > _MOST_LISTED))


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()
