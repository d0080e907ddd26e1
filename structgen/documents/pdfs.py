"""The text of a PDF, laid out so that a table's row is a line and its cells stay apart."""

from __future__ import annotations

import io
import logging
import re
import unicodedata
from collections import Counter
from typing import TYPE_CHECKING

from structgen.documents.encodings import LONGEST_TEXT, Notify, unify_line_ends
from structgen.errors import InputError, Place

if TYPE_CHECKING:
    from pypdf import PageObject, PdfReader

MOST_PAGES = 5000

_OCR = "Add its text with an OCR program first, such as ocrmypdf."
_NO_LETTER = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd]")
_MOST_GARBLED = 0.25
# Fonts may give a shape in place of its letters: a Chinese radical, a ligature or a joined form of Arabic. A search for
# "office" would miss "oﬃce", and the model has hardly seen them.
_SHAPES = re.compile("[\u2f00-\u2fd5\ufb00-\ufdef\ufe70-\ufefc]+")

# pypdf logs each flaw that it reads past, and Python prints what no handler takes.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def is_pdf(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def pdf_text(data: bytes, name: str, notify: Notify) -> str:
    """Every page, and then each field of a form that has been filled in."""
    import pypdf  # It takes a tenth of a second, which most commands need not spend.

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        pages, fields = _pages(reader, name), _fields(reader)
    except InputError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise InputError(Place(name), " is a PDF with a password. Save a copy without one.") from None
    except pypdf.errors.DependencyError as error:
        raise InputError(
            Place(name), f" is a PDF that needs another package, which pip can install: {error}."
        ) from None
    except Exception as error:  # A damaged file raises almost any kind.
        raise InputError(Place(name), f" is a damaged PDF, or no PDF: {str(error) or type(error).__name__}.") from None
    if not (text := "\n\n".join(filter(None, [*pages, fields]))):
        raise InputError(Place(name), f" is a PDF without text, as a scan is. {_OCR}")
    text, garbled = _NO_LETTER.subn("\ufffd", text)
    if garbled > len(text) * _MOST_GARBLED:
        raise InputError(Place(name), f" is a PDF whose fonts do not say which letters they draw. {_OCR}")
    if garbled:
        notify(f"{name}: its fonts do not say what {garbled:,} of its characters are, so they are read as \ufffd.")
    if blank := [number for number, page in enumerate(pages, 1) if not page]:
        notify(f"{name}: there is no text on {len(blank):,} of its pages, the first being {blank[0]}. Is that a scan?")
    return _SHAPES.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)


def _pages(reader: PdfReader, name: str) -> list[str]:
    if len(reader.pages) > MOST_PAGES:
        raise InputError(Place(name), f" has over {MOST_PAGES:,} pages.")
    pages, length = [], 0
    for page in reader.pages:
        pages.append(_page(page))
        if (length := length + len(pages[-1])) > LONGEST_TEXT:
            raise InputError(Place(name), f" has over {LONGEST_TEXT:,} characters.")
    return pages


def _page(page: PageObject) -> str:
    """The text as it is placed. That reading can miss a word or split one, and then the order of drawing must do."""
    if not (drawn := page.extract_text()).strip():
        return ""
    placed = page.extract_text(extraction_mode="layout")
    text = placed if Counter(placed.split()) == Counter(drawn.split()) else drawn
    # Each space of padding may cost a token, and two are enough to part the columns.
    lines = (re.sub(r"\s{2,}", "  ", line.strip()) for line in unify_line_ends(text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _fields(reader: PdfReader) -> str:
    lines = []
    for name, field in (reader.get_fields() or {}).items():
        if isinstance(value := field.value, str) and value.strip() and value != "/Off":
            lines.append(f"{name}: {value.removeprefix('/') if field.field_type == '/Btn' else value.strip()}")
    return unify_line_ends("\n".join(lines))
