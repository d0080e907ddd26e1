"""An OpenDocument text as it is printed with its tracked changes accepted."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from structgen.documents.document import Document, joined
from structgen.documents.files import File
from structgen.documents.office.archives import PASSWORD, opened
from structgen.documents.office.flow import Flow, Gap, row_text
from structgen.documents.office.xml_parts import parsed_part

_UNREAD = {"tracked-changes", "annotation", "covered-table-cell", "placeholder", "title", "desc", "script"}
_UNREAD |= {"binary-data", "note-citation", "forms", "index-title-template"}
_CHARACTERS = {"s": " ", "tab": "\t"}
_LOOK = ("text-position", "font-size", "text-line-through-style")


def read_open_text(file: File) -> Document:
    archive = opened(file)
    names = archive.namelist()
    if "encrypted-package" in names or (
        "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml")
    ):
        raise file.fault(PASSWORD)
    content = parsed_part(file, archive, "content.xml")
    shared = parsed_part(file, archive, "styles.xml") if "styles.xml" in names else Element("styles")
    if (root := content.find("body/text")) is None:
        raise file.fault("is not an OpenDocument text.")
    body, margins = _OpenText(shared, content), _OpenText(shared)
    text = body.text(root, {})
    used = body.page_styles or {"Standard"}
    pages = [page for page in shared.iter("master-page") if page.get("name") in used]
    used |= {page.get("next-style-name", "") for page in pages}
    parts = [part for page in shared.iter("master-page") if page.get("name") in used for part in page]
    headers, footers = (
        dict.fromkeys(margins.text(part, {}) for part in parts if part.tag.startswith(kind) and _is_shown(part))
        for kind in ("header", "footer")
    )
    has_objects = any(element.tag in ("image", "object", "object-ole", "control") for element in root.iter())
    if has_objects and not text:
        raise file.fault("holds only pictures or objects, which are not read. Save it as .docx or PDF.")
    notes = (f"{file.name}: its pictures, objects and form controls are not read.",) * has_objects
    return joined([*headers, Document(text, notes=notes), "\n".join(body.footnotes), *footers])


class _OpenText:
    def __init__(self, *roots: Element) -> None:
        self._styles = {style.get("name", ""): style for root in roots for style in root.iter("style")}
        self._boxes: list[str] = []  # They wait for the end of the paragraph that holds them.
        self.footnotes: list[str] = []
        self.page_styles: set[str] = set()

    def text(self, element: Element, style: dict[str, str]) -> str:
        return self._flow(element, style).text

    def _flow(self, element: Element, style: dict[str, str]) -> Flow:
        waiting, self._boxes = self._boxes, []
        self._contents(element, style, flow := Flow())
        self._place_boxes(flow)
        self._boxes = waiting
        return flow

    def _contents(self, element: Element, style: dict[str, str], flow: Flow) -> None:
        look = tuple(style.get(name, "none").replace("0% 100%", "none") for name in _LOOK)
        is_shown = style.get("display") != "none"
        flow.write((element.text or "") * is_shown, look)
        for child in element:
            if child.tag not in _UNREAD and _is_shown(child):
                self._write(child, style | self._style(child.get("style-name", "")), flow)
            flow.write((child.tail or "") * is_shown, look)

    def _write(self, element: Element, style: dict[str, str], flow: Flow) -> None:
        if element.tag in ("p", "h", "table") and (
            page := style.pop("master-page-name", "" if self.page_styles else "Standard")
        ):
            self.page_styles.add(page)
        match element.tag:
            case "p" | "h":
                self._contents(element, style, flow)
                flow.break_line()
                self._place_boxes(flow)
            case "table":
                cells = (row.findall("table-cell") for row in _rows(element))
                lines = (row_text(self._flow(cell, {}).lines for cell in row) for row in cells)
                flow.write_apart("\n".join(filter(None, lines)), Gap.PARAGRAPH)
            case "text-box" | "custom-shape" | "rect":
                text = self.text(element, {})
                self._boxes.append(text)
            case "note":
                flow.write(mark := f"[{len(self.footnotes) + 1}]")
                self.footnotes.append(f"{mark} {self.text(element, {})}")
            case "line-break":
                flow.break_line()
            case "s" | "tab":
                flow.write_typed(_CHARACTERS[element.tag] * (1 + (element.get("c", "1") != "1")))
            case _:
                self._contents(element, style, flow)

    def _place_boxes(self, flow: Flow) -> None:
        while self._boxes:
            flow.write_apart(self._boxes.pop(0), Gap.LINE)

    def _style(self, name: str) -> dict[str, str]:
        settings: dict[str, str] = {}
        seen = set()
        while (style := self._styles.get(name)) is not None and name not in seen:
            seen.add(name)
            page = {"master-page-name": page_name} if (page_name := style.get("master-page-name")) else {}
            settings = page | dict(item for own in style.findall("text-properties") for item in own.items()) | settings
            name = style.get("parent-style-name", "")
        return settings


def _rows(element: Element) -> Iterator[Element]:
    for child in element:
        yield from [child] if child.tag == "table-row" else _rows(child)


def _is_shown(element: Element) -> bool:
    return element.get("display") not in ("none", "false") and element.get("is-hidden") != "true"
