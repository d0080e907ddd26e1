"""What an .xlsx sheet prints besides its cells: its headers, footers and text boxes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from structgen.documents.office.pictures import is_sizeable

# A code for a font, a size, a colour, a style or a field. `&&` is the sign itself.
_CODE = re.compile(r'&(?:"[^"]*"|[0-9]{1,2}|K[0-9A-Fa-f+-]{6}|(.))', re.DOTALL)
_MEANINGS = {"&": "&", "L": "\n", "C": "\n", "R": "\n", "P": "\0", "N": "\0"}
_PAGE_NUMBER = re.compile(r"(?:page|seite|p[aá]gina)? ?\0(?: ?\D{1,3} ?\0)?", re.IGNORECASE)


def margin_text(sheet: Element, kind: str) -> str:
    """`kind` is `Header` or `Footer`. Page numbers and other fields are left out."""
    lines = []
    for margins in sheet.iterfind("{*}headerFooter"):
        for pages, switch in (("first", "differentFirst"), ("odd", None), ("even", "differentOddEven")):
            if switch is None or margins.get(switch) in ("1", "true"):
                text = re.sub("_x000[aAdD]_", "\n", margins.findtext(f"{{*}}{pages}{kind}", ""))
                lines += _PAGE_NUMBER.sub("", _CODE.sub(lambda code: _MEANINGS.get(code[1], ""), text)).split("\n")
    return "\n".join(dict.fromkeys(filter(None, map(str.strip, lines))))


def box_texts(drawing: Element) -> Iterator[str]:
    messages = set(drawing.iterfind(".//Fallback//sp"))  # They tell older programs what they cannot show.
    for shape in drawing.iter("sp"):
        if shape not in messages and all(each.get("hidden") not in ("1", "true") for each in shape.iter("cNvPr")):
            pieces = (each.text or "" if each.tag == "t" else "\n" * (each.tag in ("p", "br")) for each in shape.iter())
            yield "".join(pieces).strip()


def has_sizeable_picture(drawing: Element) -> bool:
    return any(anchor.find(".//blip") is not None and is_sizeable(anchor) for anchor in drawing)
