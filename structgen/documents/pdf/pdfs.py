"""The text of a PDF, laid out so that a table's row is a line, its cells stay apart, and columns are read in turn."""

from __future__ import annotations

import logging
import re
from collections.abc import Sized
from contextlib import closing
from dataclasses import dataclass, field, replace

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, raw

from structgen._internal.extras import missing_extra
from structgen.documents.document import Document, Word, joined, single_page
from structgen.documents.files import LONGEST_TEXT, MOST_PAGES, File
from structgen.documents.isolation import allow
from structgen.documents.layout import Placed, arranged_apart
from structgen.documents.ocr import scans
from structgen.documents.pdf.damage import has_broken_stream, has_content
from structgen.documents.pdf.drawings import Drawing
from structgen.documents.pdf.forms import FormEntry, all_fields, entries_of, filled_in, saved, string_of, xfa_fields
from structgen.documents.pdf.glyphs import UNKNOWN, View
from structgen.documents.pdf.overlaps import layers_of
from structgen.documents.pdf.scanned_pages import pictured, recognized_page
from structgen.documents.pdf.words import Direction, directions_of
from structgen.errors import MissingExtraError

_MOST_GARBLED = 0.25
_POSTER = 3000  # A page that is larger may well have a unit of its own.
_REFUSALS = {
    raw.FPDF_ERR_PASSWORD: "is a PDF with a password. Save a copy without one.",
    raw.FPDF_ERR_SECURITY: "is a PDF that is locked with a certificate or a plug-in. Save a copy that is not.",
}

# It advises another build of PDFium for XFA forms, and Python prints what no handler takes.
logging.getLogger("pypdfium2").addHandler(logging.NullHandler())


@dataclass
class _Findings:
    """What the pages leave to be dealt with after them. The lists of numbers are of pages."""

    entries: list[FormEntry] = field(default_factory=list)
    told: set[tuple[str, str]] = field(default_factory=set)
    unread: list[int] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    pictured: list[int] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)


def read_pdf(file: File) -> Document:
    """Every page, and then each value of a form that no page shows."""
    try:
        pdf = PdfDocument(file.data)
    except PdfiumError as error:
        raise file.fault(_REFUSALS.get(error.err_code, "is a damaged PDF, or no PDF.")) from None
    with pdf:
        pdf.init_forms()
        findings = _Findings()
        document = joined(_pages(pdf, file, findings))
        allow()
        document = _with_fields(document, pdf, file, findings)
        attached = [raw.FPDFDoc_GetAttachment(pdf, index) for index in range(pdf.count_attachments())]
        names = [string_of(raw.FPDFAttachment_GetName, it) for it in attached if it]
    _check_length(len(document.text), file)
    if findings.damaged and not document.text:
        raise file.fault(f"is a damaged PDF: {_listed(findings.damaged)} cannot be read.")
    if findings.unread and not document.text:
        raise missing_extra(
            f"{file.name} is a scan, or its fonts do not say which letters they draw. Reading it", "ocr"
        )
    notes = [f"{file.name}: {note}" for note in _notes(document, findings, names)]
    return replace(document, notes=(*document.notes, *notes, *scans.doubts(file, document)))


def _pages(pdf: PdfDocument, file: File, findings: _Findings) -> list[Document]:
    if len(pdf) > MOST_PAGES:
        raise file.fault(f"has over {MOST_PAGES:,} pages.")
    has_units = b"/UserUnit" in file.data
    is_suspect = has_broken_stream(file.data)  # So is any that is encrypted, but the copy of a page is not.
    pages, length = [], 0
    for index in range(len(pdf)):
        allow()
        try:
            with closing(pdf[index]) as page:
                unit = _unit(pdf, index) if has_units or max(page.get_size()) > _POSTER else 1.0
                pages.append(_page(page, index + 1, View.of(page, unit), findings))
                is_empty = not raw.FPDFPage_CountObjects(page)
            if is_suspect or is_empty:
                copy = _copy(pdf, index)
                findings.damaged += [index + 1] * (has_broken_stream(copy) or (is_empty and has_content(copy)))
        except PdfiumError:
            raise file.fault(f"is a damaged PDF: page {index + 1} cannot be read.") from None
        _check_length(length := length + len(pages[-1].text), file)
    return pages


def _check_length(length: int, file: File) -> None:
    if length > LONGEST_TEXT:
        raise file.fault(f"has over {LONGEST_TEXT:,} characters.")


def _copy(pdf: PdfDocument, index: int) -> bytes:
    """A PDF of one page, which shows what PDFium has no call for."""
    with PdfDocument.new() as copy:
        copy.import_pages(pdf, [index])
        return saved(copy)


def _unit(pdf: PdfDocument, index: int) -> float:
    """How many points a page's unit is."""
    found = re.search(rb"/UserUnit (\d*\.?\d+)(?! 0 R)\b", _copy(pdf, index))
    return (float(found[1]) if found else 0) or 1.0


def _page(page: PdfPage, number: int, view: View, findings: _Findings) -> Document:
    layers, has_hidden = layers_of(drawing := Drawing(page, view))
    drawn = directions_of(layers)
    directions = [Direction(angle, _shown(words, view)) for angle, words in drawn]
    if has_hidden or sum(len(it.words) for it in directions) < sum(len(it.words) for it in drawn):
        findings.hidden.append(number)
    words = [placed.word for direction in directions for placed in direction.words]
    text = "".join([word.text for word in words])
    if is_garbled := text.count(UNKNOWN) > _MOST_GARBLED * len(text):
        directions = [Direction(angle, [it for it in own if UNKNOWN not in it.word.text]) for angle, own in directions]
    (angle, main), *turned = directions or [Direction(0, [])]
    if entries := entries_of(page):
        main, told = filled_in(main, angle, entries, view)
        findings.entries += entries
        findings.told.update((entry.name, entry.value) for entry in told)
    groups = [main, *(direction.words for direction in turned)]

    kind = "page" if is_garbled else pictured(drawing, words, has_entries=bool(entries))
    if kind == "other":
        findings.pictured.append(number)
    elif kind:
        try:
            pieces = recognized_page(drawing, groups, is_whole=kind == "page")
            return single_page(pieces, view.width, view.height, is_scanned=True)
        except MissingExtraError:
            findings.unread.append(number)
    return single_page(arranged_apart(groups), view.width, view.height)


def _shown(words: list[Placed], view: View) -> list[Placed]:
    """Without those that lie wholly off the page, and with the others' boxes cut to it."""
    shown, width, height = [], view.width, view.height
    for placed in words:
        left, top, right, bottom = placed.word.edges
        if left >= 0 and top >= 0 and right <= width and bottom <= height:
            shown.append(placed)
        elif right > 0 and bottom > 0 and left < width and top < height:
            edges = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
            shown.append(placed._replace(word=Word(placed.word.text, edges)))
    return shown


def _with_fields(document: Document, pdf: PdfDocument, file: File, findings: _Findings) -> Document:
    if (kind := pdf.get_formtype()) == raw.FORMTYPE_NONE:
        return document
    ticked = {entry.name for entry in findings.entries if entry.is_button and entry.value}
    entries = findings.entries + [entry for entry in all_fields(pdf) if entry.name not in ticked]
    lines = dict.fromkeys(
        f"{it.name}: {it.value}" for it in entries if it.name and it.value and it[:2] not in findings.told
    )
    if kind == raw.FORMTYPE_ACRO_FORM or any(entry.name for entry in entries):
        return joined([document, "\n".join(lines)])
    values = "\n".join(f"{entry.name}: {entry.value}" for entry in xfa_fields(pdf))
    if len(document.pages) > 1 or not (kind == raw.FORMTYPE_XFA_FULL or "Please wait" in document.text):
        return joined([document, values])
    # Its one page only tells other viewers to wait.
    if not values:
        raise file.fault("is an XFA form without data, which only Adobe Reader can show. Print it to a new PDF there.")
    note = f"{file.name}: it is an XFA form, so only the names and values of its fields are read."
    return joined([single_page([], document.pages[0].width, document.pages[0].height), Document(values, notes=(note,))])


def _notes(document: Document, findings: _Findings, attachments: list[str]) -> list[str]:
    notes = []
    if findings.damaged:
        notes.append(f"it is damaged, so text may be missing or wrong on {_listed(findings.damaged)}.")
    # The XML of an e-invoice says what its pages do.
    if names := [name for name in attachments if not name.lower().endswith(".xml")]:
        notes.append(f"the files that are embedded in it are not read: {', '.join(names[:10])}{_more(names)}.")
    if findings.pictured:
        notes.append(f"any text in the pictures on {_listed(findings.pictured)} is not read.")
    if findings.unread:
        notes.append(str(missing_extra(f"to read the scanned text on {_listed(findings.unread)}, it", "ocr")))
    if findings.hidden:
        notes.append(f"text that is covered, cut off or beyond the edge of {_listed(findings.hidden)} is left out.")
    if unknown := document.text.count(UNKNOWN):
        notes.append(f"its fonts do not say what {unknown:,} of its characters are, so they are read as {UNKNOWN}.")
    return notes


def _listed(pages: list[int]) -> str:
    return f"page{'s' * (len(pages) > 1)} {', '.join(map(str, pages[:10]))}{_more(pages)}"


def _more(items: Sized) -> str:
    return f" and {len(items) - 10:,} more" if len(items) > 10 else ""
