"""HTML as the text that a browser shows. The markup around an invoice is often twenty times its words."""

from __future__ import annotations

import codecs
import re
from html.parser import HTMLParser

from structgen.errors import InputError

_UNSEEN = {"script", "style", "template", "title"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "tr", "li", "dt", "dd", "caption", "address", "section", "article", "header", "footer", "main"}
_LINES |= {"nav", "aside", "figure", "figcaption", "form", "fieldset", "legend", "center", "details", "summary"}
# What parts two texts, weakest first. Where several tags meet, the strongest counts.
_GAPS = ("", " ", "  ", "\n", "\n\n")
_SPACE, _CELL, _LINE, _PARAGRAPH = 1, 2, 3, 4
_CHARSET = re.compile(rb"""<meta[^<>]+charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def declared_encoding(start: bytes) -> str | None:
    """The encoding that a page's first bytes name, unless it is one that needs no naming or is often untrue."""
    try:
        name = codecs.lookup(found[1].decode()).name if (found := _CHARSET.search(start)) else "ascii"
        "".encode(name)
    except (LookupError, UnicodeError):
        return None
    return None if name.startswith("utf") or name in ("ascii", "iso8859-1") else name


def html_text(html: str) -> str:
    """A table's row is a line, with two spaces between its cells."""
    page = _Page()
    try:
        page.feed(html)
        page.close()
    except (AssertionError, ValueError) as error:  # For `<![x`, and for a reference of thousands of digits.
        raise InputError(f"the HTML is malformed: {str(error)[:100]}") from None
    return "".join(page.pieces).strip()


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._gap = 0
        self._unseen: str | None = None
        self._is_preformatted = False
        self._cell_start: int | None = None  # Where the open cell began in `pieces`.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen = self._unseen or tag
        elif tag == "br":
            self._gap = _PARAGRAPH if self._gap >= _LINE else _LINE
        elif tag in ("td", "th"):
            # Word and mail programs wrap each cell's text in a paragraph, which must not break the row.
            self._gap = max(self._gap, _CELL)
            self._cell_start = len(self.pieces)
        elif tag == "tr" or self._cell_start != len(self.pieces):
            self._part(tag)
        self._is_preformatted |= tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen:
            self._unseen = None
        elif tag in ("td", "th"):
            if self._cell_start not in (None, len(self.pieces)):
                self._gap = _CELL
            self._cell_start = None
        elif self._cell_start != len(self.pieces):
            self._part(tag)
        self._is_preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if data[:1].isspace():
            self._gap = max(self._gap, _SPACE)
        if text := data if self._is_preformatted else " ".join(data.split()):
            self.pieces += [_GAPS[self._gap] if self._gap > _SPACE or not text[0].isspace() else "", text]
            self._gap = _SPACE if data[-1].isspace() and not self._is_preformatted else 0

    def _part(self, tag: str) -> None:
        self._gap = max(self._gap, _PARAGRAPH if tag in _PARAGRAPHS else _LINE if tag in _LINES else 0)
