"""What was filled in on a PDF: the values of a form's fields, and text that was typed onto a page."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from pypdfium2 import PdfDocument, PdfPage, raw

from structgen.documents.document import Word
from structgen.documents.layout import Placed
from structgen.documents.pdf.glyphs import View
from structgen.documents.pdf.words import axes

_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_CONTROL = re.compile("[\0-\x08\x0e-\x1f\x7f]")
_BLANK = re.compile(r"[_.…\W]*[_.…]{3}[_.…\W]*|[☐□❏]")
# PDFium gives only the first of several values that are not options. Where a field has options, they replace these.
_SEVERAL = rb"(?s)( 0 obj\s*<<)((?:(?!endobj).){0,2000}?/V(\[(?:\((?:\\.|[^\\)])*\)|<\w*>|\s)*\]))"
_XFA = "{http://www.xfa.org/schema/xfa-data/1.0/}"
_SIZE = 10.0


class FormEntry(NamedTuple):
    """A field's widget, or typed text, which has no `name`. A button's `value` is empty unless it is ticked.

    `corners` are in the PDF's own coordinates, and None if it is not shown.
    """

    name: str
    value: str
    is_button: bool
    corners: tuple[float, float, float, float] | None


def entries_of(page: PdfPage) -> list[FormEntry]:
    entries = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            entries.append(_entry(page.formenv, annotation))
            raw.FPDFPage_CloseAnnot(annotation)
    return [entry for entry in entries if entry]


def _entry(form: Any, annotation: Any) -> FormEntry | None:
    rect = raw.FS_RECTF()
    is_shown = raw.FPDFAnnot_GetRect(annotation, rect) and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
    has_area = rect.left != rect.right and rect.top != rect.bottom
    corners = (rect.left, rect.top, rect.right, rect.bottom) if is_shown and has_area else None
    if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT:
        return corners and FormEntry(
            "", string_of(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"), False, corners
        )
    if not form or (kind := raw.FPDFAnnot_GetFormFieldType(form, annotation)) < 0:
        return None
    name, value = (
        string_of(get, form, annotation) for get in (raw.FPDFAnnot_GetFormFieldName, raw.FPDFAnnot_GetFormFieldValue)
    )
    if kind in _BUTTONS:
        if not raw.FPDFAnnot_IsChecked(form, annotation):
            # PDFium goes by the appearance, which may be missing or have another name than the value.
            own, state = (string_of(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"V", b"AS"))
            value = own or state
        value = "" if value == "Off" else value
    elif kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, option)]
        value = ", ".join(string_of(raw.FPDFAnnot_GetOptionLabel, form, annotation, it) for it in chosen) or value
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD:
        return None
    return FormEntry(name, value, kind in _BUTTONS, corners)


def string_of(function: Any, *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    buffer = (raw.FPDF_WCHAR * (size // 2))()
    function(*arguments, buffer, size)
    return _CONTROL.sub("", "\n".join(bytes(buffer).decode("utf-16-le", "replace").splitlines())).strip()


def filled_in(
    words: list[Placed], angle: float, entries: list[FormEntry], view: View
) -> tuple[list[Placed], list[FormEntry]]:
    """The page's `words`, which run at `angle`, with the entries where they stand. Also the entries that they now tell.

    A value that no label explains gets its field's name. A tick tells which box it is in, but not the field's value.
    """
    turn = axes(angle)
    areas = [(entry, area) for entry in entries if (area := _area(entry, view, turn))]
    added: list[Placed] = []
    printed, told = list(words), []
    for entry, area in areas:
        if not (entry.value or entry.is_button):
            continue
        inside = [word for word in printed if _overlaps(word, area)]
        label = _label(area, words, [other for _, other in areas if other is not area], entry.is_button)
        if entry.is_button and label:
            text = "[x]" if entry.value else "[ ]"
        elif entry.value:
            text = entry.value if label or not entry.name else f"{entry.name}: {entry.value}"
            told.append(entry)
            if "".join(entry.value.split()) == "".join(word.word.text for word in inside):
                continue  # The page prints it too.
        else:
            continue
        printed = [word for word in printed if word not in inside or not _BLANK.fullmatch(word.word.text)]
        added += _written(text, area, label, turn)
    return printed + added, told


def _area(entry: FormEntry, view: View, turn: Any) -> Placed | None:
    if not entry.corners:
        return None
    left, top, right, bottom = edges = tuple(view.edges(np.array([entry.corners]))[0].tolist())
    if not (right > 0 and bottom > 0 and left < view.width and top < view.height and math.isfinite(sum(edges))):
        return None
    corners = np.array([[left, top], [right, bottom]]) @ turn
    return Placed(Word(entry.value, edges), *corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())


def _overlaps(word: Placed, area: Placed) -> bool:
    return word.left < area.right and area.left < word.right and area.top < (word.top + word.bottom) / 2 < area.bottom


def _label(area: Placed, words: list[Placed], others: list[Placed], is_button: bool) -> Placed | None:
    """The nearest word that may explain a field: before it on its line, after it if it is a button, or just above."""
    beside = [word for word in words if area.top - 2 < (word.top + word.bottom) / 2 < area.bottom + 2]
    beside = [word for word in beside if not _BLANK.fullmatch(word.word.text)]
    if is_button and (after := [word for word in beside if -2 < word.left - area.right < 3 * _SIZE]):
        return min(after, key=lambda word: word.left)
    if before := [word for word in beside if word.left < area.left and area.left - word.right < 25 * _SIZE]:
        word = max(before, key=lambda word: (word.top < area.top + 2 * _SIZE, word.right))
        if not any(
            word.right <= it.left < area.left and it.top < word.bottom and word.top < it.bottom for it in others
        ):
            return word
    above = (word for word in words if abs(word.left - area.left) < _SIZE and -_SIZE < area.top - word.bottom < _SIZE)
    return None if is_button else next(above, None)


def _written(text: str, area: Placed, label: Placed | None, turn: Any) -> Iterator[Placed]:
    """The words as they might be set within the area, level with a label that is beside it."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    height = area.bottom - area.top
    size = min(
        label.bottom - label.top if label else _SIZE, _SIZE * 1.2, height / len(lines) if len(lines) > 1 else math.inf
    )
    top = area.top + (height - size) / 2 if len(lines) == 1 and height < 3 * size else area.top
    if label and area.top - 2 < (label.top + label.bottom) / 2 < area.bottom + 2 and not _overlaps(label, area):
        top = label.top if len(lines) == 1 or label.top < top + size else top
    pitch = min(1.2 * size, height / len(lines))
    for number, line in enumerate(lines):
        step = min(0.5 * size, (area.right - area.left) / len(" ".join(line)))
        left, y = area.left, top + number * pitch
        band = (
            (area.top, area.bottom) if len(lines) == 1 else (area.top + number * pitch, area.top + (number + 1) * pitch)
        )
        for index, word in enumerate(line):
            right = left + step * len(word)
            # Where the viewer puts a value within its field is not known, so the last word reaches the field's end.
            corners = np.array([[left, band[0]], [area.right if index == len(line) - 1 else right, band[1]]]) @ turn.T
            edges = (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
            yield Placed(
                Word(word, edges),
                left,
                y,
                max(right + step - 0.3 * size, left) if index < len(line) - 1 else right,
                y + size,
            )
            left = right + step


def saved(pdf: PdfDocument) -> bytes:
    """PDFium writes each object in the clear, and none inside a stream."""
    pdf.save(copy := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
    return copy.getvalue()


def all_fields(pdf: PdfDocument) -> list[FormEntry]:
    """Every field that has a value, even one that is on no page. This adds a page to `pdf`.

    PDFium reaches a field only as an annotation. So in a copy, each object with a value becomes one of that page's.
    """
    pdf.new_page(12345, 54321).close()
    data = saved(pdf)
    objects = re.finditer(rb"(?s)\n(\d+) 0 obj\s*<<(.*?)(?:\nendobj|>>stream)", data)
    fields = b" ".join(b"%s 0 R" % found[1] for found in objects if re.search(rb"/V[ (<\[/]", found[2]))
    if not fields:
        return []
    data = re.sub(_SEVERAL, rb"\1/Opt\3\2", data)
    with PdfDocument(re.sub(rb"(?=/MediaBox\[\s*0 0 12345 54321)", b"/Annots[%s]" % fields, data)) as copy:
        copy.init_forms()
        return [entry for entry in entries_of(copy[len(copy) - 1]) if entry.value and entry.name]


def xfa_fields(pdf: PdfDocument) -> list[FormEntry]:
    """The data of an XFA form, which is XML in one packet or several."""
    packets = []
    for index in range(raw.FPDF_GetXFAPacketCount(pdf)):
        size = np.ctypeslib.as_ctypes(np.zeros(1, "L"))
        raw.FPDF_GetXFAPacketContent(pdf, index, None, 0, size)
        packet = np.ctypeslib.as_ctypes(np.zeros(size[0], "B"))
        raw.FPDF_GetXFAPacketContent(pdf, index, packet, size[0], size)
        packets.append(bytes(packet))
    try:
        data = ElementTree.fromstring(b"".join(packets)).iterfind(f".//{_XFA}data/*")
    except ElementTree.ParseError:
        return []
    return [entry for root in data for entry in _leaves(root, "") if entry.value]


def _leaves(element: ElementTree.Element, path: str) -> Iterator[FormEntry]:
    path += element.tag.rpartition("}")[2]
    if len(element) and not any("/xhtml}" in child.tag for child in element):
        for child in element:
            yield from _leaves(child, f"{path}.")
    elif not element.get(f"{_XFA}contentType", "").startswith("image/"):
        yield FormEntry(path, " ".join(" ".join(element.itertext()).split()), False, None)
