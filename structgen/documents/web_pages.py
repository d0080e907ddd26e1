"""HTML as the text that a browser shows. The markup around an invoice is often twenty times its words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from html.parser import HTMLParser

from structgen.documents.encodings import meant_encoding
from structgen.errors import InputError

_UNSEEN = {"script", "style", "template", "title"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "tr", "li", "dt", "dd", "caption", "address", "section", "article", "header", "footer", "main"}
_LINES |= {"nav", "aside", "figure", "figcaption", "form", "fieldset", "legend", "center", "details", "summary"}
_LINES |= {"option", "textarea"}
_CELLS = ("td", "th")
_SET_APART = {"sup", "sub", "del", "s", "strike"}  # The eye does not read `49<sup>99</sup>` as 4999.
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
# End tags may be left out. For a start tag, the open elements that it ends, and those that shield them from it.
_ENDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(_CELLS, (_CELLS, ("table",))),
    "tr": (("tr",), ("table",)),
    **dict.fromkeys(["tbody", "tfoot"], (("thead", "tbody"), ("table",))),
    "li": (("li",), ("ul", "ol")),
    **dict.fromkeys(["dt", "dd"], (("dt", "dd"), ("dl",))),
    "option": (("option",), ()),
}
_NO_DISPLAY = re.compile(r"(?:^|;)\s*display\s*:\s*none", re.IGNORECASE)
_INPUTS_WITHOUT_TEXT = {"hidden", "password", "checkbox", "radio", "submit", "reset", "button", "image", "file"}
# Hints for breaking lines, and the padding of an email's preview. Within a word, U+200C is part of Persian's spelling.
_INVISIBLE = re.compile(r"[\xad\u034f\u200b\u2060\ufeff]|(?<!\w)\u200c")
# What parts two texts, weakest first. Where several tags meet, the strongest counts.
_GAPS = ("", " ", "  ", "\n", "\n\n")
_SPACE, _CELL, _LINE, _PARAGRAPH = 1, 2, 3, 4
_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def declared_encoding(start: bytes) -> str | None:
    """The encoding that a page's first bytes name, unless it is one that needs no naming or is often untrue."""
    name = meant_encoding(found[1].decode()) if (found := _CHARSET.search(start)) else None
    return None if not name or name.startswith("utf") or name == "iso8859-1" else name


def html_text(html: str) -> str:
    """A table's row is a line, with two spaces between its cells."""
    page = _Page()
    try:
        page.feed(html)
        page.close()
    except (AssertionError, ValueError) as error:  # For `<![x`, and for a reference of thousands of digits.
        raise InputError(f"the HTML is malformed: {str(error)[:100]}") from None
    return "".join(page.pieces).strip()


class _OpenElements:
    """Knows where an element that is not shown ends, even if its end tag is missing."""

    def __init__(self) -> None:
        self._tags: list[str] = []
        self._depths: defaultdict[str, list[int]] = defaultdict(list)
        self._unseen_depth: int | None = None

    @property
    def are_shown(self) -> bool:
        return self._unseen_depth is None

    def is_shown(self, tag: str) -> bool:
        """Whether the innermost `tag` is, though something within it may not be."""
        return self._unseen_depth is None or 0 <= self.innermost([tag]) < self._unseen_depth

    def open(self, tag: str, *, is_shown: bool) -> None:
        if self.are_shown and not is_shown:
            self._unseen_depth = len(self._tags)
        self._depths[tag].append(len(self._tags))
        self._tags.append(tag)

    def close(self, tags: Iterable[str], shields: Iterable[str] = ()) -> None:
        """Ends the innermost of `tags` and all within it, unless one of `shields` is within it."""
        if (depth := self.innermost(tags)) > self.innermost(shields):
            while len(self._tags) > depth:
                self._depths[self._tags.pop()].pop()
            if self._unseen_depth is not None and self._unseen_depth >= depth:
                self._unseen_depth = None

    def innermost(self, tags: Iterable[str]) -> int:
        """Its depth, or -1 if none is open."""
        return max((self._depths[tag][-1] for tag in tags if self._depths[tag]), default=-1)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._elements = _OpenElements()
        self._gap = 0
        self._parts_digits = False
        self._cell_start: int | None = None  # Where the open cell began in `pieces`.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        is_shown = _is_shown(tag, attributes)
        if tag in _PARAGRAPHS or tag in _LINES:
            self._elements.close(["p"], _CELLS)
        if tag in _ENDS:
            self._elements.close(*_ENDS[tag])
        if tag not in _VOID:
            self._elements.open(tag, is_shown=is_shown)
        if not (is_shown and self._elements.are_shown):
            return
        if tag == "br":
            self._gap = _PARAGRAPH if self._gap >= _LINE else _LINE
        elif tag == "input" and attributes.get("type", "").lower() not in _INPUTS_WITHOUT_TEXT:
            self.handle_data(f" {attributes.get('value', '')} ")
        elif tag in _CELLS:
            # Word and mail programs wrap each cell's text in a paragraph, which must not break the row.
            self._gap = max(self._gap, _CELL)
            self._cell_start = len(self.pieces)
        elif tag == "tr" or self._cell_start != len(self.pieces):
            self._part(tag)

    def handle_endtag(self, tag: str) -> None:
        was_shown = self._elements.is_shown(tag)
        self._elements.close([tag], ["table"] if tag != "table" else [])
        if not was_shown:
            return
        if tag in _CELLS:
            if self._cell_start not in (None, len(self.pieces)):
                self._gap = _CELL
            self._cell_start = None
        elif self._cell_start != len(self.pieces):
            self._part(tag)

    def handle_data(self, data: str) -> None:
        if not self._elements.are_shown:
            return
        data, is_preformatted = _INVISIBLE.sub("", data), self._elements.innermost(["pre", "textarea"]) >= 0
        follows_digit = bool(self.pieces) and self.pieces[-1][-1].isdigit()
        if data[:1].isspace() or (self._parts_digits and follows_digit and data[:1].isdigit()):
            self._gap = max(self._gap, _SPACE)
        if text := data if is_preformatted else " ".join(data.split()):
            self.pieces += [_GAPS[self._gap] if self._gap > _SPACE or not text[0].isspace() else "", text]
            self._gap = _SPACE if data[-1].isspace() and not is_preformatted else 0
            self._parts_digits = False

    def _part(self, tag: str) -> None:
        self._gap = max(self._gap, _PARAGRAPH if tag in _PARAGRAPHS else _LINE if tag in _LINES else 0)
        self._parts_digits |= tag in _SET_APART


def _is_shown(tag: str, attributes: dict[str, str]) -> bool:
    if tag in ("html", "head", "body"):  # A page that hides all of itself waits for a script to show it.
        return True
    return tag not in _UNSEEN and "hidden" not in attributes and not _NO_DISPLAY.search(attributes.get("style", ""))
