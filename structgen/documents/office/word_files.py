"""A Word file as it is printed with its tracked changes accepted.

The libraries for this each leave out headers or content controls, or let in hidden and deleted text.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from structgen.documents.attachments import Attachments, Reader, left_out
from structgen.documents.document import Document, joined
from structgen.documents.files import File
from structgen.documents.formats import OLE_SIGNATURE
from structgen.documents.office.archives import opened
from structgen.documents.office.flow import Flow, Gap, row_text
from structgen.documents.office.pictures import is_caption, is_sizeable
from structgen.documents.office.word_styles import Numbering, WordStyles, is_on, setting, whole_number
from structgen.documents.office.xml_parts import parsed_part
from structgen.errors import StructgenError

_CHARACTERS = {"noBreakHyphen": "-", "br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t"}
_UNREAD = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "rt"}
# These fonts have their own signs where others have letters.
_SYMBOLS = {
    "Symbol": {code: chr(code) for code in range(0x20, 0x40)}
    | dict(zip(b"\xa0\xa3\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xd2\xd3\xd4\xe2\xe3\xe4", "€≤°±≥×•÷≠≈®©™®©™", strict=True))
    | dict(zip(b"abcdefghijklmnopqrstuvwxyzDFSW", "αβχδεφγηιϕκλμνοπθρστυϖωξψζΔΦΣΩ", strict=True)),
    "Wingdings": dict(zip(b"opqr\xa8x\xfd\xfe\xfb\xfc", "☐☐☐☐☐☒☒☑✗✓", strict=True)),
    "Wingdings 2": dict(zip(b"\xa3OPQRST", "☐✗✓☒☑☒☒", strict=True)),
}


def read_word(file: File, read_attachment: Reader) -> Document:
    """`read_attachment` reads the files within it: pictures of pages, embedded workbooks and imported texts."""
    return _WordFile(file, read_attachment).document()


@dataclass
class _Story:
    """The state of reading one run of paragraphs, such as the body or a header, which is in the archive's `part`."""

    part: str
    paragraph: dict[str, str] = field(default_factory=lambda: {"pStyle": ""})
    run: dict[str, str] = field(default_factory=dict)
    fields: list[bool] = field(default_factory=list)  # For each that is open, whether its result has begun.
    boxes: list[str] = field(default_factory=list)  # They wait for the end of the paragraph that holds them.
    is_sizeable: bool = False  # Of the last drawing.


class _WordFile:
    def __init__(self, file: File, read_attachment: Reader) -> None:
        if file.data.startswith(OLE_SIGNATURE) and "WordDocument".encode("utf-16-le") in file.data:
            raise file.fault("is in Word's old format. Save it as .docx.")
        self._file, self._archive = file, opened(file)
        self._members = {name.lower(): name for name in self._archive.namelist()}  # Their case does not count.
        self._links: dict[str, dict[str, tuple[str, str]]] = {}
        self._main = self._linked("", "officeDocument") or "word/document.xml"
        self._styles = WordStyles(self._beside("styles"))
        self._numbering = Numbering(self._beside("numbering"))
        self._attachments = Attachments(file, read_attachment)
        self._faults: list[StructgenError] = []
        self._notes: list[str] = []
        self._pictures: dict[str, bool] = {}  # Whether each is sizeable.
        self._references: dict[tuple[str, str], str] = {}  # The mark of each footnote and endnote that is in use.

    def document(self) -> Document:
        root = parsed_part(self._file, self._archive, self._main)
        if (content := root.find("body")) is None:
            raise self._file.fault("is not a Word document.")
        body = self._text(content, story := _Story(self._main))
        if not all(story.fields):
            raise self._file.fault("is damaged: the code of one of its fields never ends.")
        if is_caption(body):
            self._pictures = dict.fromkeys(self._pictures, True)
        footnotes = "\n".join(self._footnotes())
        headers, footers = (dict.fromkeys(self._margins(content, kind)) for kind in ("header", "footer"))
        pictures = [self._inner(part) for part, is_read in self._pictures.items() if is_read]
        if (self._faults or pictures) and not body and not joined(pictures).text:
            raise self._faults[0] if self._faults else self._file.fault("holds only pictures without text.")
        notes = Document("", notes=(*self._notes, *(left_out(fault, "file") for fault in self._faults)))
        return joined([*headers, body, *pictures, footnotes, *footers, notes])

    def _margins(self, body: Element, kind: str) -> Iterator[str]:
        """A section that names no header or footer of some type has that of the section before."""
        has_even = is_on(setting(self._beside("settings"), "evenAndOddHeaders"))
        named: dict[str, str] = {}
        used: dict[str, None] = {}
        for section in [*body.iterfind(".//pPr/sectPr"), *body.iterfind("sectPr")]:
            named |= {link.get("type", "default"): link.get("id", "") for link in section.iterfind(f"{kind}Reference")}
            types = ["first"] * is_on(setting(section, "titlePg")) + ["default"] + ["even"] * has_even
            used |= dict.fromkeys(self._target(self._main, named[type]) for type in types if type in named)
        for part in filter(None, used):
            yield self._text(parsed_part(self._file, self._archive, part), _Story(part))

    def _footnotes(self) -> Iterator[str]:
        for kind in ("footnote", "endnote"):
            for note in self._beside(f"{kind}s"):
                if mark := self._references.get((kind, note.get("id", ""))):
                    yield f"{mark} {self._text(note, _Story(self._linked(self._main, f'{kind}s')))}"

    def _text(self, element: Element, story: _Story) -> str:
        return self._flow(element, story).text

    def _flow(self, element: Element, story: _Story) -> Flow:
        self._children(element, story, flow := Flow())
        return flow

    def _children(self, element: Element, story: _Story, flow: Flow) -> None:
        for child in element:
            self._write(child, story, flow)

    def _write(self, element: Element, story: _Story, flow: Flow) -> None:
        match element.tag:
            case "p":
                self._paragraph(element, story, flow)
            case "r":
                story.run = self._styles.of_run(element.find("rPr"), story.paragraph)
                for child in element:
                    if child.tag == "fldChar" or not (_is_hidden(story.run) or not all(story.fields)):
                        self._write(child, story, flow)
            case "tbl":
                rows = (row for row in _within(element, "tr") if row.find("trPr/del") is None)
                cells = (filter(_is_shown, _within(row, "tc")) for row in rows)
                lines = (row_text(self._flow(cell, story).lines for cell in row) for row in cells)
                flow.write_apart("\n".join(filter(None, lines)), Gap.PARAGRAPH)
            case "sdt" if _is_placeholder(element):
                flow.part(Gap.SPACE)
            case "AlternateContent":
                # Each child shows the same thing, for another version of Word.
                with_text = (choice for choice in element if choice.find(".//t") is not None)
                self._children(next(with_text, next(iter(element), element)), story, flow)
            case "txbxContent":
                story.boxes.append(self._text(element, _Story(story.part)))
            case "fldChar":
                _field_mark(element, story, flow)
            case "footnoteReference" | "endnoteReference":
                key = element.tag.removesuffix("Reference"), element.get("id", "")
                flow.write(self._references.setdefault(key, f"[{len(self._references) + 1}]"))
            case "f":  # A formula's fraction.
                flow.write_apart("/".join(self._text(half, story) for half in element if half.tag != "fPr"), Gap.DIGITS)
            case "sup" | "sub":
                flow.write_apart(self._text(element, story), Gap.DIGITS)
            case tag if tag not in _UNREAD:
                _characters(element, story.run, flow)
                self._embedded(element, story, flow)
                self._children(element, story, flow)

    def _paragraph(self, element: Element, story: _Story, flow: Flow) -> None:
        story.paragraph = self._styles.of_paragraph(element.find("pPr"))
        mark = self._styles.of_run(element.find("pPr/rPr"), story.paragraph)
        is_joined = _is_hidden(mark) or "del" in mark or "moveFrom" in mark
        if not is_joined and (label := self._numbering.label(story.paragraph)):
            flow.write(f"{label} ")
        self._children(element, story, flow)
        if is_joined:
            flow.part(Gap.WORDS)
        else:
            flow.break_line()
        while story.boxes:
            flow.write_apart(story.boxes.pop(0), Gap.LINE)

    def _embedded(self, element: Element, story: _Story, flow: Flow) -> None:
        part = self._target(story.part, element.get("embed") or element.get("id") or element.get("dm") or "")
        match element.tag:
            case "drawing" | "pict" | "object":  # An object's picture only previews it.
                story.is_sizeable = element.tag != "object" and is_sizeable(element)
            case "blip" | "imagedata" if part:
                self._pictures[part] = self._pictures.get(part) or story.is_sizeable
            case "blip" | "imagedata" if story.is_sizeable and (element.get("link") or element.get("id")):
                self._notes.append(f"{self._file.name}: a picture that it only links to is not read.")
            case "altChunk" | "OLEObject" if part:
                document = self._inner(part)
                self._notes += document.notes
                flow.write_apart(document.text, Gap.PARAGRAPH)
            case "chart" | "relIds" if part:
                self._notes.append(f"{self._file.name}: its charts and diagrams are not read.")

    def _inner(self, part: str) -> Document:
        name = re.sub(r"\.mht(ml)?$", ".eml", posixpath.basename(part))  # A web archive is laid out as an email.
        try:
            if part not in self._archive.NameToInfo:
                raise self._file.fault(f"is damaged: it lacks its part {part!r}.")
            if name.endswith((".rtf", ".bin", ".emf", ".wmf", ".svg")):
                raise self._file.fault(f"holds {name}, whose format is not read.")
            return self._attachments.read(self._archive.read(part), name)
        except StructgenError as fault:
            self._faults.append(fault)
            return Document("")

    def _beside(self, kind: str) -> Element:
        """The main part's styles, numbering and so on, which a file need not have."""
        part = self._linked(self._main, kind)
        return parsed_part(self._file, self._archive, part) if part else Element(kind)

    def _linked(self, source: str, kind: str) -> str:
        return next((part for found, part in self._links_of(source).values() if found == kind), "")

    def _target(self, source: str, link: str) -> str:
        return self._links_of(source).get(link, ("", ""))[1]

    def _links_of(self, source: str) -> dict[str, tuple[str, str]]:
        """The kind and the name of each part that `source` links to, by the link's id. None leads out of the file."""
        if source not in self._links:
            folder, name = posixpath.split(source)
            listing = self._members.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
            self._links[source] = {}
            for link in parsed_part(self._file, self._archive, listing) if listing else ():
                if link.get("TargetMode") != "External":
                    part = posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", "")))).lstrip("/")
                    kind = posixpath.basename(link.get("Type", ""))
                    self._links[source][link.get("Id", "")] = kind, self._members.get(part.lower(), part)
        return self._links[source]


def _within(element: Element, tag: str) -> Iterator[Element]:
    """A table's rows or a row's cells, which content controls and custom XML may wrap."""
    for child in element:
        if child.tag == tag:
            yield child
        elif child.tag not in _UNREAD and not _is_placeholder(child):
            yield from _within(child, tag)


def _is_placeholder(element: Element) -> bool:
    return is_on(setting(element, "sdtPr/showingPlcHdr"))


def _is_shown(cell: Element) -> bool:
    """A cell that is merged into the one above or before it may still hold text."""
    merges = {setting(cell, f"tcPr/{way}Merge", "restart") for way in "vh"}
    return merges == {"restart"} and cell.find("tcPr/cellDel") is None


def _is_hidden(run: dict[str, str]) -> bool:
    return is_on(run.get("vanish", ""))


def _field_mark(mark: Element, story: _Story, flow: Flow) -> None:
    """A field is its code, and then its result. An old form's box or list has its value in the first mark instead."""
    if mark.get("fldCharType") != "begin":
        story.fields[-1:] = [True] if story.fields and mark.get("fldCharType") == "separate" else []
        return
    if all(story.fields) and not _is_hidden(story.run):
        if (box := mark.find("ffData/checkBox")) is not None:
            flow.write("☒" if is_on(setting(box, "checked", setting(box, "default"))) else "☐")
        elif (choices := mark.find("ffData/ddList")) is not None:
            chosen = whole_number(setting(choices, "result", setting(choices, "default")))
            flow.write("".join(entry.get("val", "") for entry in choices.findall("listEntry")[chosen : chosen + 1]))
    story.fields.append(False)


def _sign(letter: str, font: str) -> str:
    """A font of signs has each at a byte's code, and again from U+F000. One that is not known here is an ornament."""
    return letter if 0xFF < ord(letter) < 0xD800 else _SYMBOLS.get(font, {}).get(ord(letter) & 0xFF, " ")


def _characters(element: Element, run: dict[str, str], flow: Flow) -> None:
    font = run.get("rFonts", "")
    match element.tag:
        case "t":
            text = "".join(_sign(letter, font) for letter in element.text or "") if font in _SYMBOLS else element.text
        case "textpath":  # WordArt, and a watermark such as PAID.
            text = f" {element.get('string', '')} "
        case "sym":
            code = int(found[0], 16) if (found := re.fullmatch("[0-9a-fA-F]{2,4}", element.get("char", ""))) else 0
            text = _sign(chr(code), element.get("font", ""))
        case tag:
            text = _CHARACTERS.get(tag, "")
    if text == "\n":
        flow.break_line()
    elif text:
        is_struck = is_on(run.get("strike", "")) or is_on(run.get("dstrike", ""))
        flow.write_typed(text, (run.get("vertAlign", "baseline"), run.get("position", "0"), run.get("sz"), is_struck))
