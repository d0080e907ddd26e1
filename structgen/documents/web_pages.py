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
from inscriptis.model.config import ParserConfig
from inscriptis.model.tag import CustomHtmlTagHandlerMapping
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from structgen.documents.document import Document
from structgen.documents.encodings import decode
from structgen.documents.files import File
from structgen.documents.flow import INVISIBLE

Style = dict[str, str]

_BLOCKS = {"caption", "center", "dd", "details", "dl", "dt", "fieldset", "form", "hr", "legend", "option", "section"}
_BLOCKS |= {"summary", "text", "textarea"}
_UNSEEN = {"datalist", "desc", "iframe", "noframes", "script", "style", "template", "title"}
_SET_APART = {"button", "del", "img", "s", "small", "strike", "sub", "sup"}
_MARGIN = re.compile("(margin|padding)(-left|-right|-inline.*)?")
_INPUTS_WITHOUT_TEXT = {"hidden", "password", "checkbox", "radio", "submit", "reset", "button", "image", "file"}
_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_WIDE_SCREEN = re.compile(r"@media (?:(?:only )?screen and )?\((?:min-width ?:|width ?>)[^(){}]*\)(?=\s*\{)")
# In XHTML, `<script/>` is empty. To HTML's parser, it would hold the rest of the page.
_SELF_CLOSED = re.compile(r"<(?!br\b)([a-z][\w:-]*+)((?:\s[^<>]*)?)(?<=[\w\s\"'])/>", re.IGNORECASE)
_BARE_ROWS = re.compile(r"\A\s*(?=<t(?:[rdh]|head|body)\b)", re.IGNORECASE)
_UNAPPLIED = re.compile(r"""rel=["']?stylesheet|@import|:before|:after|<script[^<>]*src=""", re.IGNORECASE)
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufdd0-\ufdef\ufffe\uffff]")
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
    styled = css_inline.inline(html, load_remote_stylesheets=False, media_type="screen", resolve_css_variables=True)
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    page = document_fromstring(_NOT_IN_XML.sub("", INVISIBLE.sub("", styled)).encode(), parser)
    if parser.error_log.filter_from_fatals():  # It has stopped, 2,048 elements deep.
        raise RecursionError
    is_all_known = not _UNAPPLIED.search(html)
    for element in page.xpath("body | body//*"):
        _restyle(element, is_all_known)
    text = Inscriptis(page, _CONFIG).get_text().replace(_BETWEEN_CELLS, "  ")
    marks = f"[{_BETWEEN_DIGITS}{_BETWEEN_WORDS}]"
    text = re.sub(rf"(?<=\d){marks}++(?=\d)|(?<=\w)(?={_BETWEEN_DIGITS}*+{_BETWEEN_WORDS}){marks}++(?=\w)", " ", text)
    # Each space of padding may cost a token, and two are enough to part the cells.
    lines = (re.sub(r"\s{2,}", "  ", line.strip()) for line in re.sub(marks, "", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _restyle(element: HtmlElement, is_all_known: bool) -> None:
    style, tag = _style(element), element.tag
    text = f" {_value(element)} " if tag == "input" else element.text
    # inscriptis resolves references once more, as in a link's `&copy=1`.
    element.text, element.tail = ((it or "").replace("&", "&amp;") for it in (text, element.tail))
    element.set("data-display", display := style.get("display", ""))
    element.set("data-size", style.get("font-size", ""))
    if tag != "body" and _is_hidden(element, style):  # A page that hides all of itself waits for a script to show it.
        element.drop_tree()
        return
    gap = _gap(element, style, is_all_known)
    before = element.getprevious()
    is_resized = element.get("data-size") != ("" if before is None or before.tail else before.get("data-size", ""))
    element.text, element.tail = (gap or _BETWEEN_DIGITS * is_resized) + element.text, gap + element.tail
    terms = ["vertical-align:top"]
    if tag == "textarea" or style.get("white-space", "").startswith("pre"):
        terms.append("white-space:pre")
    if gap == _BETWEEN_CELLS and element.find(".//br") is None:
        terms.append("display:inline")
    elif tag in _BLOCKS or display in ("block", "flex", "grid", "list-item", "table", "table-row"):
        terms.append("display:block")
    element.set("style", ";".join(terms))
    if tag == "p" and element.getparent().tag in ("td", "th"):
        element.tag = "div"  # Word wraps each cell's text in a paragraph, whose margins would part the rows.
    if tag == "tr" and sum(len(cell.findall(".//br")) > 1 for cell in element) > 1:
        for cell in element[1:]:  # Such as two addresses, which must not be read across.
            cell.addprevious(element.makeelement("tr"))
            cell.addprevious(element.makeelement("tr"))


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
        or style.get("visibility") in ("hidden", "collapse")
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
    display, parents = style.get("display", ""), element.getparent().get("data-display", "")
    if element.tag in ("td", "th", "body"):
        return ""
    if display == "table-cell" or style.get("float") in ("left", "right") or "flex" in parents:
        return _BETWEEN_CELLS
    has_margin = any(_MARGIN.fullmatch(name) and re.search("[1-9]", value) for name, value in style.items())
    is_unknown = not is_all_known and "class" in element.attrib
    if has_margin or is_unknown or display.startswith("inline-") or "grid" in parents or "position" in style:
        return _BETWEEN_WORDS
    is_moved = style.get("vertical-align", "baseline") != "baseline" or "through" in style.get("text-decoration", "")
    return _BETWEEN_DIGITS if is_moved or element.tag in _SET_APART else ""
