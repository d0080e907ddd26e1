"""HTML as the text that a browser shows. The markup around an invoice is often twenty times its words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from structgen.documents.document import Document
from structgen.documents.encodings import decode
from structgen.documents.files import File
from structgen.documents.flow import Flow, Gap, row_text
from structgen.documents.style_sheets import Style, StyleSheets, pixels

_UNSEEN = {"script", "style", "template", "title", "iframe", "noembed", "noframes", "datalist", "desc", "metadata"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "li", "dt", "dd", "caption", "address", "section", "article", "header", "footer", "main", "nav"}
_LINES |= {"aside", "figure", "figcaption", "form", "fieldset", "legend", "center", "details", "summary"}
_LINES |= {"option", "textarea", "text", "dialog", "hgroup", "menu", "thead", "tbody", "tfoot", "body"}
_DISPLAYS = dict.fromkeys(_PARAGRAPHS | _LINES, "block") | dict.fromkeys(["td", "th"], "table-cell")
_DISPLAYS |= {"tr": "table-row", "button": "inline-block", "img": "inline-block", "svg": "inline-block"}
_SET_APART = {"sup", "sub", "del", "s", "strike", "small", "big"}
_EMPHASES = {"b", "i", "u", "em", "strong", "mark", "font", "wbr"}
_INPUTS_WITHOUT_TEXT = {"hidden", "password", "checkbox", "radio", "submit", "reset", "button", "image", "file"}
_CHARSET = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(?!br\b)([a-z][\w:-]*+)((?:\s[^<>]*)?)(?<=[\w\s\"'])/>", re.IGNORECASE)
_BARE_ROWS = re.compile(r"\s*<t(?:[rdh]|head|body)\b", re.IGNORECASE)

_Steps = Iterator["_Steps"]


def read_web_page(file: File) -> Document:
    declared = found[1].decode() if (found := _CHARSET.search(file.data)) else None
    # Templates declare Latin-1 for anything, so the user's word comes before that one.
    source = decode(file, None if file.encoding and str(declared).lower() == "iso-8859-1" else declared)
    return replace(source, text=html_text(source.text))


def html_text(html: str) -> str:
    """A table's row is a line, with two spaces between its cells. Nothing is fetched, and no script is run."""
    # In XHTML, `<script/>` is empty. To HTML's parser, it would hold the rest of the page.
    html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    page = LexborHTMLParser(f"<table>{html}" if _BARE_ROWS.match(html) else html)
    assert page.root
    flow, sheets = Flow(), StyleSheets(page)
    # Tags that are never closed nest thousands deep, which is too deep to recurse.
    stack = [_element(page.root, _Inherited(sheets), flow)]
    while stack:
        if inner := next(stack[-1], None):
            stack.append(inner)
        else:
            stack.pop()
    return flow.text


@dataclass(frozen=True)
class _Inherited:
    """What an element has from those around it. `size` is the last size of type that was set, and each factor since."""

    sheets: StyleSheets
    size: tuple[str, ...] = ()
    is_visible: bool = True
    white_space: str = "normal"

    def within(self, tag: str, style: Style) -> _Inherited:
        # Emails set the size to 0 between their columns, and count on a table or a `font` to undo that.
        undone = tag in ("table", "font", "input") and self.has_no_size
        size = style.get("font-size", "medium" if undone else "inherit")
        factors = self.size if size.endswith(("%", "em", "er")) and not size.endswith("rem") else ()
        return _Inherited(
            self.sheets,
            self.size if size in ("inherit", "unset", "100%", "1em") else (*factors[:1], *factors[1:][-4:], size),
            {"visible": True, "hidden": False, "collapse": False}.get(style.get("visibility", ""), self.is_visible),
            style.get("white-space", "pre" if tag in ("pre", "textarea") else self.white_space),
        )

    @property
    def has_no_size(self) -> bool:
        return self.sheets.are_whole and 0 in map(pixels, self.size)

    def write(self, text: str, flow: Flow) -> None:
        if not self.is_visible or self.has_no_size:
            flow.part(Gap.SPACE if text else Gap.NONE)
        elif self.white_space.startswith(("pre", "break-spaces")):
            flow.write_as_is(text, self.size)
        else:
            flow.write(text, self.size)


def _element(node: LexborNode, outer: _Inherited, flow: Flow, cells: list[Flow] | None = None) -> _Steps:
    """Writes `node` to `flow`. Where its parent sets its children side by side, it joins `cells` instead."""
    tag, style = node.tag or "", outer.sheets.style(node)
    if tag in ("html", "body"):  # A page that hides all of itself waits for a script to show it.
        style = {name: style[name] for name in style.keys() & {"white-space", "font-size"}}
    elif _is_hidden(node, style):
        return
    display, inherited = _display(tag, style), outer.within(tag, style)
    if cells is not None:
        cells.append(flow := Flow())
    if tag == "br":
        flow.break_line()
        return
    before, after = (_gap(node, style, display, side, outer.sheets.are_whole) for side in ("left", "right"))
    is_box = display.startswith(("inline-", "table-cell")) or style.get("float") in ("left", "right")
    inner = Flow() if is_box and cells is None else flow
    flow.part(before)
    if columns := _columns(node, style, display, outer.sheets):
        yield _rows(node, inherited, inner, columns)
    else:
        yield _contents(node, inherited, inner, is_flexible="flex" in display, is_stack=_is_stack(style, display))
    if inner is not flow:
        text = inner.text
        flow.write_apart(text, Gap.LINE if "\n" in text else Gap.NONE)
    flow.part(after)


def _contents(node: LexborNode, inherited: _Inherited, flow: Flow, *, is_flexible: bool, is_stack: bool) -> _Steps:
    _generate(node, "before", inherited, flow)
    if node.tag == "input":
        inherited.write(f" {_value(node)} ", flow)
    chosen = node.css("option[selected]") if node.tag == "select" else []
    for child in chosen or node.iter(include_text=True):
        if child.is_text_node:
            inherited.write(child.text_content or "", flow)
        elif child.is_element_node:
            flow.part(Gap.LINE if is_stack else Gap.WORDS if is_flexible else Gap.NONE)
            yield _element(child, inherited, flow)
            flow.part(Gap.LINE if is_stack else Gap.WORDS if is_flexible else Gap.NONE)
    _generate(node, "after", inherited, flow)


def _rows(node: LexborNode, inherited: _Inherited, flow: Flow, columns: int) -> _Steps:
    cells: list[Flow] = []
    for child in node.iter(include_text=True):
        if child.is_element_node:
            yield _element(child, inherited, flow, cells)
        elif child.is_text_node and (text := child.text_content or "").strip():
            cells.append(Flow())
            inherited.write(text, cells[-1])
    for start in range(0, len(cells), columns):
        flow.write_apart(row_text(cell.text for cell in cells[start : start + columns]), Gap.LINE)
    if cells and cells[-1].gap == Gap.TABLE:
        flow.part(Gap.TABLE)


def _generate(node: LexborNode, place: str, inherited: _Inherited, flow: Flow) -> None:
    """A sheet may supply a currency sign or a decimal point. Private characters are icons."""
    style = inherited.sheets.style(node, place)
    if style.get("content") and not _is_styled_away(style, _display("", style)):
        inherited.within("", style).write(re.sub(r"[\ue000-\uf8ff]", " ", style["content"]), flow)


def _value(field: LexborNode) -> str:
    kind = field.attrs.sget("type").lower()
    if kind in ("checkbox", "radio") and "checked" in field.attrs:
        return "☒"
    return "" if kind in _INPUTS_WITHOUT_TEXT else field.attrs.sget("value")


def _display(tag: str, style: Style) -> str:
    display = style.get("display", "")
    return _DISPLAYS.get(tag, "inline") if display in ("", "revert", "inherit") or "(" in display else display


def _is_hidden(node: LexborNode, style: Style) -> bool:
    is_closed = node.tag == "dialog" and "open" not in node.attrs
    return (
        node.tag in _UNSEEN
        or "hidden" in node.attrs
        or is_closed
        or _is_styled_away(style, _display(node.tag or "", style))
    )


def _is_styled_away(style: Style, display: str) -> bool:
    """There are many ways, which an email's preview and a screen reader's hints use."""
    height, most, opacity, left, top = (
        pixels(style.get(name, "")) for name in ("height", "max-height", "opacity", "left", "top")
    )
    is_placed = style.get("position") in ("absolute", "fixed")
    has_height = is_placed or not (display == "inline" or display.startswith("table"))
    is_flat = has_height and any(length is not None and length <= 1 for length in (height, most))
    is_frame = style.get("position") == "relative"  # Such a box has its height from its padding.
    return (
        display == "none"
        or (opacity == 0 and "animation" not in style and "transition" not in style)
        or (is_flat and style.get("overflow") in ("hidden", "clip") and not is_frame)
        or (is_placed and min(left or 0, top or 0) <= -999)
        or (is_placed and bool(re.fullmatch(r"rect\(([01](px)?[ ,]*)+\)|inset\((50|100)%\)", style.get("clip", ""))))
    )


def _is_stack(style: Style, display: str) -> bool:
    return "grid" in display or ("flex" in display and "column" in style.get("flex-direction", ""))


def _columns(node: LexborNode, style: Style, display: str, sheets: StyleSheets) -> int:
    """How many of its children stand side by side as cells, or 0 if it is no row or grid."""
    unlimited = 1 << 30
    if "grid" in display:
        tracks = re.sub(r"\[.*?\]|(?<=minmax)\(.*?\)", "", style.get("grid-template-columns", ""))
        tracks = re.sub(r"repeat\( ?(\d\d?) ?,([^()]*)\)", lambda found: f"{found[2]} " * int(found[1]), tracks)
        return unlimited if "repeat" in tracks else len(tracks.split())
    if "flex" in display and not _is_stack(style, display):
        # Without room between them, the parts of a price such as `49`, `.` and `99` read as one.
        is_spaced = _is_wide(style.get("gap", "0")) or "space" in style.get("justify-content", "")
        children = (child for child in node.iter() if child.is_element_node)
        return unlimited * (
            is_spaced or any(child.tag in _DISPLAYS or _grows(sheets.style(child)) for child in children)
        )
    return unlimited * (display == "table-row")


def _grows(style: Style) -> bool:
    return bool(style.keys() & {"flex", "flex-grow", "width", "min-width"}) or style.get("margin-left") == "auto"


def _is_wide(length: str) -> bool:
    return "(" in length or any((pixels(part) or 0) > 1 for part in length.split())


def _gap(node: LexborNode, style: Style, display: str, side: str, is_known: bool) -> Gap:
    """What parts the element from the text on that `side`. `is_known` says whether `style` is all of its style."""
    if display == "table-cell" or style.get("float") in ("left", "right"):
        return Gap.CELL
    if not display.startswith(("inline", "contents", "initial", "unset", "ruby")):
        return Gap.TABLE if node.tag == "table" else Gap.PARAGRAPH if node.tag in _PARAGRAPHS else Gap.LINE
    if display != "inline" and _grows(style) and node.tag not in ("img", "svg"):
        return Gap.CELL
    is_placed = style.get("position") in ("absolute", "fixed")
    if is_placed or any(_is_wide(style.get(f"{box}-{side}", "0")) for box in ("margin", "padding")):
        return Gap.SPACE
    neighbour = node.next if side == "right" else None
    has_class = not is_known and "class" in node.attrs
    if display.startswith("inline-") or (has_class and neighbour and neighbour.is_element_node):
        return Gap.WORDS
    is_moved = style.get("vertical-align", "baseline") != "baseline" or bool(style.keys() & {"top", "bottom"})
    is_apart = node.tag in _SET_APART or is_moved or "line-through" in style.get("text-decoration", "")
    return Gap.DIGITS if is_apart or has_class or not (is_known or node.tag in _EMPHASES) else Gap.NONE
