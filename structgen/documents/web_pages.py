"""HTML as the text that a browser shows. The markup around an invoice is often twenty times its words.

css-inline applies the page's style sheets, and inscriptis writes the text. In between, each element's style is put
into the few terms that inscriptis knows.
"""

from __future__ import annotations

import re
from dataclasses import replace

import css_inline
from inscriptis.css_profiles import STRICT_CSS_PROFILE
from inscriptis.html_engine import Inscriptis
from inscriptis.html_properties import Display
from inscriptis.model.config import ParserConfig
from inscriptis.model.tag import CustomHtmlTagHandlerMapping
from lxml.etree import iterwalk, strip_tags
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from structgen.documents.document import Document
from structgen.documents.encodings import decode
from structgen.documents.files import File

Style = dict[str, str]

_BLOCKS = {"caption", "center", "dd", "details", "dl", "dt", "fieldset", "form", "hr", "legend", "option", "section"}
_BLOCKS |= {"dialog", "noscript", "row", "summary", "text", "textarea"}  # `row` is from Excel's XML, as `cell` is.
_BLOCKS |= {tag for tag, known in STRICT_CSS_PROFILE.items() if known.display == Display.block}
_BLOCK_DISPLAYS = {"block", "flex", "grid", "list-item", "table", "table-row"}
_UNSEEN = {"datalist", "desc", "iframe", "noframes", "script", "style", "template", "title"}
_SET_APART = {"button", "del", "img", "s", "small", "strike", "sub", "sup"}
_MARGIN = re.compile("(margin|padding)(-left|-right|-inline.*)?")
_INPUTS_WITHOUT_TEXT = {"hidden", "password", "checkbox", "radio", "submit", "reset", "button", "image", "file"}
_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_WIDE_SCREEN = re.compile(r"@media(?![^{};]{0,200}max-width)[^{};]{0,200}(?:min-width|width\s*>)[^{};]{0,200}")
_POINTS = {"px": 0.75, "pt": 1, "rem": 12}
# In XHTML, `<script/>` is empty. To HTML's parser, it would hold the rest of the page.
_SELF_CLOSED = re.compile(r"<(?!br\b)([a-z][\w:-]*+)((?:\s[^<>]*)?)(?<=[\w\s\"'])/>", re.IGNORECASE)
_BARE_ROWS = re.compile(r"\A\s*(?=<t(?:[rdh]|head|body)\b)", re.IGNORECASE)
_UNAPPLIED = re.compile(r"""rel=["']?stylesheet|@import|content:\s*["'][.,]""", re.IGNORECASE)
# What XML forbids, hints for breaking lines, and the padding of an email's preview. Persian spells with U+200C.
_NO_TEXT = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\xad\u034f\u200b\u2060\ufdd0-\ufdef\ufeff\ufffe\uffff]|(?<!\w)\u200c")
# They stand for gaps that inscriptis would drop. The eye does not read 49 with a raised 99 as 4999.
_BETWEEN_DIGITS, _BETWEEN_WORDS, _BETWEEN_CELLS = "\ufdd0", "\ufdd1", "\ufdd2"
_CONFIG = ParserConfig(
    css=STRICT_CSS_PROFILE,
    # Bullets are no text, and list numbers could pass for values.
    custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping({"li": lambda *_: None}, {}),
)


def read_web_page(file: File) -> Document:
    declared = found[1].decode() if (found := _CHARSET.search(file.data)) else None
    # Templates declare Latin-1 for anything, so the user's word comes before that one.
    source = decode(file, None if file.encoding and str(declared).lower() == "iso-8859-1" else declared)
    return replace(source, text=html_text(source.text))


def html_text(html: str) -> str:
    """A table's row is a line, with two spaces between its cells. Nothing is fetched, and no script is run."""
    html = _BARE_ROWS.sub("<table>", _WIDE_SCREEN.sub("@media screen", _SELF_CLOSED.sub(r"<\1\2></\1>", html)))
    styled = css_inline.inline(html, link_tags="remove", media_type="screen", resolve_css_variables=True)
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    page = document_fromstring(_NO_TEXT.sub("", styled).encode(), parser)
    if parser.error_log.filter_from_fatals():  # It has stopped, 2,048 elements deep.
        raise RecursionError
    _part_sizes(page.body)
    is_all_known = not _UNAPPLIED.search(html)
    for element in page.xpath("body | body//*"):
        _restyle(element, is_all_known)
    strip_tags(page, "font")  # Old reports open one for each line, and inscriptis recurses.
    text = Inscriptis(page, _CONFIG).get_text().replace(_BETWEEN_CELLS, "  ")
    marks = f"[{_BETWEEN_DIGITS}{_BETWEEN_WORDS}]"
    text = re.sub(rf"(?<=\d){marks}++(?=\d)|(?<=\w)(?={_BETWEEN_DIGITS}*+{_BETWEEN_WORDS}){marks}++(?=\w)", " ", text)
    # Each space of padding may cost a token, and two are enough to part the cells.
    lines = (re.sub(r"\s{2,}", "  ", line.strip()) for line in re.sub(marks, "", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _part_sizes(body: HtmlElement) -> None:
    """Digits in type of clearly another size than those before them are another number."""
    sizes, last = [12.0], 12.0
    for event, element in iterwalk(body, ("start", "end")):
        if event == "end":
            sizes.pop()
        elif found := re.fullmatch(r"(\d*\.?\d+)(px|pt|rem|em|%)", _style(element).get("font-size", "")):
            sizes.append(float(found[1]) * (_POINTS | {"em": sizes[-1], "%": sizes[-1] / 100})[found[2]])
        else:
            sizes.append(sizes[-1])
        if text := getattr(element, place := "text" if event == "start" else "tail"):
            setattr(element, place, _BETWEEN_DIGITS * (not 0.85 * last <= sizes[-1] <= last / 0.85) + text)
            last = sizes[-1]


def _restyle(element: HtmlElement, is_all_known: bool) -> None:
    style, tag = _style(element), element.tag
    text = f" {_value(element)} " if tag == "input" else element.text
    # inscriptis resolves references once more, as in a link's `&copy=1`.
    element.text, element.tail = ((it or "").replace("&", "&amp;") for it in (text, element.tail))
    if tag != "body" and _is_hidden(element, style):  # A page that hides all of itself waits for a script to show it.
        element.drop_tree()
        return
    display, gap = style.get("display", ""), _gap(element, style, is_all_known)
    terms = ["vertical-align:top"]
    if tag == "textarea" or style.get("white-space", "").startswith("pre"):
        terms.append("white-space:pre")
    if (gap == _BETWEEN_CELLS or display.startswith("inline")) and element.find(".//br") is None:
        terms.append("display:inline")
    elif tag in _BLOCKS or display in _BLOCK_DISPLAYS or element.get("data-place") == "line":
        terms.append("display:block")
    element.text, element.tail = gap + element.text, gap + element.tail
    element.set("style", ";".join(terms))
    _arrange_children(element, style)
    if tag == "p" and element.getparent().tag in ("td", "th"):
        element.tag = "div"  # Word wraps each cell's text in a paragraph, whose margins would part the rows.


def _arrange_children(element: HtmlElement, style: Style) -> None:
    """A flexible box or a grid sets them side by side. A row sets addresses so, which must not be read across."""
    display, children = style.get("display", ""), element.findall("*")
    if "flex" in display or "grid" in display:
        tracks = re.sub(r"\(\D.*?\)|\(0.*?\)", "", style.get("grid-template-columns", "1fr"))
        repeated = re.match(r"repeat\(\s*([1-9]\d?)", tracks)
        columns = int(repeated[1]) if repeated else max(1, len(tracks.split()))
        if "flex" in display:
            columns = 1 if "column" in style.get("flex-direction", style.get("flex-flow", "")) else len(children)
        for index, child in enumerate(children, 1):
            child.set("data-place", "cell" if columns > 1 else "line")
            if columns > 1 and index % columns == 0:
                child.addnext(element.makeelement("div"))
    elif element.tag == "tr" and len(children) > 1 and all(map(_is_address, children)):
        for cell in children[1:]:
            cell.addprevious(element.makeelement("tr"))
            cell.addprevious(element.makeelement("tr"))


def _is_address(cell: HtmlElement) -> bool:
    """Labels have no digits, and amounts have no words."""
    return len(cell.findall(".//br")) > 1 and all(re.search(it, cell.text_content()) for it in (r"\d", r"[^\W\d]{4}"))


def _style(element: HtmlElement) -> Style:
    text = re.sub(r"/\*.*?\*/|!\s*important", "", element.get("style", "").lower())
    return {name.strip(): value.strip() for name, _, value in (part.partition(":") for part in text.split(";"))}


def _is_hidden(element: HtmlElement, style: Style) -> bool:
    is_placed = style.get("position") in ("absolute", "fixed")
    is_passed_over = element.tag == "option" and element.getparent().find("option[@selected]") is not None
    return (
        element.tag in _UNSEEN
        or "hidden" in element.attrib
        or (is_passed_over and "selected" not in element.attrib)
        or style.get("display") == "none"
        or (element.tag == "dialog" and "open" not in element.attrib)
        or (
            style.get("visibility") in ("hidden", "collapse") and not element.xpath(".//*[contains(@style, 'visible')]")
        )
        or (style.get("opacity") == "0" and not any(name.startswith(("animation", "transition")) for name in style))
        or (style.get("max-height") in ("0", "0px") and style.get("overflow") == "hidden")
        or (style.get("font-size") in ("0", "0px") and len(element) == 0)
        or (is_placed and ("clip" in style or bool(re.match(r"-\d{3}", style.get("left", "")))))
    )


def _value(field: HtmlElement) -> str:
    kind = field.get("type", "").lower()
    if kind in ("checkbox", "radio") and "checked" in field.attrib:
        return "☒"
    return "" if kind in _INPUTS_WITHOUT_TEXT else field.get("value", "")


def _gap(element: HtmlElement, style: Style, is_all_known: bool) -> str:
    """What parts it from its neighbours. A style that is not known could set any element with a class apart."""
    display = style.get("display", "")
    if element.tag in ("td", "th", "body"):
        return ""
    is_cell = element.tag == "cell" or display == "table-cell" or element.get("data-place") == "cell"
    if is_cell or style.get("float") in ("left", "right"):
        return _BETWEEN_CELLS
    if not display.startswith("inline") and (display or element.tag in _BLOCKS):
        return ""
    has_margin = any(_MARGIN.fullmatch(name) and re.search("[1-9]", value) for name, value in style.items())
    if has_margin or display.startswith("inline-") or style.get("position") == "absolute":
        return _BETWEEN_WORDS
    is_moved = style.get("vertical-align", "baseline") != "baseline" or style.keys() & {"top", "bottom"}
    is_apart = is_moved or element.tag in _SET_APART or "line-through" in style.get("text-decoration", "")
    return _BETWEEN_DIGITS if is_apart or (not is_all_known and "class" in element.attrib) else ""
