"""Which declarations of a page's own style sheets apply to each element, on a desktop's screen."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import tinycss2
from cssselect2 import SelectorError, compile_selector_list
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Style = dict[str, str]
_Declarations = list[tuple[bool, str, str]]  # Whether it is important, the property and the value.

_SCREEN_WIDTH = 1280
_DEEPEST_RULE, _LONGEST_SELECTOR = 10, 1000
_PIXELS = {"pt": 4 / 3, "em": 16, "rem": 16, "in": 96, "cm": 38, "mm": 3.8}
_LENGTH = re.compile(r"([-+]?(?:\d+(?:\.\d+)?|\.\d+))([a-z%]*)")
_WIDTH_QUERY = re.compile(r"\(\s*(min|max|)-?(?:device-)?width\s*(:|[<>]=?)\s*(\S+?)\s*\)")
_COMPARISONS = {"min:": operator.ge, "max:": operator.le, ">=": operator.ge, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}
_GENERATED = re.compile(r"::?(before|after)$")
# The properties that bear on what is seen, and on what stands apart.
_WANTED = re.compile(
    r"display|visibility|opacity|animation.*|transition.*|overflow(-y)?|clip(-path)?|(max-)?height|(min-)?width|content"
    r"|position|left|top|bottom|float|(margin|padding)(-left|-right|-inline.*)?|(column-)?gap|justify-content"
    r"|flex(-direction|-flow|-grow)?|grid-template-columns|font(-size)?|vertical-align|text-decoration(-line)?|white-space"
)


class StyleSheets:
    """`are_whole` unless the page has a sheet or a script elsewhere, which could set any element apart."""

    def __init__(self, page: LexborHTMLParser) -> None:
        sheets = [node.text() for node in page.css("style") if _holds(node.attrs.sget("media"))]
        rules = [rule for sheet in sheets for rule in _rules(tinycss2.parse_stylesheet(sheet, True, True))]
        sources = [node.attrs.sget("href") for node in page.css("link[rel~=stylesheet i], script[src]")]
        sources += [source for sheet in sheets for source in re.findall(r"@import[^;]*", sheet)]
        self.are_whole = all("//fonts." in source for source in sources)
        self._matched: defaultdict[tuple[int, str], _Declarations] = defaultdict(list)
        for _, selector, declarations in sorted(_specific(rules), key=operator.itemgetter(0)):
            generated = _GENERATED.search(selector)
            try:
                nodes = page.css(_GENERATED.sub("", selector) or "*")
            except SelectolaxError:  # A browser also skips a selector that it does not know.
                continue
            for node in nodes:
                self._matched[node.mem_id, generated[1] if generated else ""] += declarations

    def style(self, node: LexborNode, generated: str = "") -> Style:
        """What is declared for `node`, or for the text `generated` "before" or "after" it. Nothing is inherited."""
        inline = [] if generated else _inline(node.attrs.sget("style"))
        declarations = sorted(self._matched.get((node.mem_id, generated), []) + inline, key=operator.itemgetter(0))
        return {name: value for _, name, value in declarations}


def pixels(length: str) -> float | None:
    """Roughly. `None` for a keyword or a calculation."""
    found = _LENGTH.fullmatch(length)
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else None


def _rules(nodes: Iterable[Any], outer: str = "", depth: int = 0) -> Iterator[tuple[str, _Declarations]]:
    """Each selector with its declarations. `outer` selects the rule that these are nested in."""
    for node in nodes:
        prelude = tinycss2.serialize(getattr(node, "prelude", [])).strip()
        if node.type == "qualified-rule":
            groups = itertools.groupby(node.prelude, lambda token: token == ",")
            selectors = [tinycss2.serialize(tokens).strip() for is_comma, tokens in groups if not is_comma]
            if outer:
                selectors = [(own if "&" in own else f"& {own}").replace("&", f":is({outer})") for own in selectors]
        elif node.type == "at-rule" and node.content and _applies(node.lower_at_keyword, prelude):
            selectors = [outer] if outer else []
        else:
            continue
        contents = tinycss2.parse_blocks_contents(node.content, True, True)
        if declarations := _declarations(contents):
            yield from ((selector, declarations) for selector in selectors)
        # Where closing braces are missing, each rule nests in the last, and its selectors multiply.
        if depth < _DEEPEST_RULE and len(within := ",".join(selectors)) < _LONGEST_SELECTOR:
            yield from _rules(contents, within, depth + 1)


def _specific(rules: Iterable[tuple[str, _Declarations]]) -> Iterator[tuple[Any, str, _Declarations]]:
    for selector, declarations in rules:
        try:
            yield compile_selector_list(selector)[0].specificity, selector, declarations
        except SelectorError:
            continue


def _applies(keyword: str, condition: str) -> bool:
    if keyword == "media":
        return _holds(condition)
    return keyword == "layer" or (keyword == "supports" and not condition.startswith("not"))


def _holds(queries: str) -> bool:
    """Whether the screen is one of these media. Of its features, only the width is known."""
    for query in queries.lower().split(","):
        negation, rest = re.findall(r"(?s)\s*(?:(not)\s|only\s)?(.*)", query)[0]
        if bool(negation) != all(_is_met(term.strip()) for term in re.split(r"\band\b", rest)):
            return True
    return False


def _is_met(term: str) -> bool:
    if (found := _WIDTH_QUERY.fullmatch(term)) and (compare := _COMPARISONS.get(found[1] + found[2])):
        return bool(compare(_SCREEN_WIDTH, pixels(found[3]) or 0))
    return term in ("", "all", "screen")


@functools.lru_cache(1024)
def _inline(attribute: str) -> _Declarations:
    return _declarations(tinycss2.parse_blocks_contents(attribute, True, True))


def _declarations(nodes: Iterable[Any]) -> _Declarations:
    return [
        (node.important, name, value)
        for node in nodes
        if node.type == "declaration" and _WANTED.fullmatch(node.lower_name)
        for name, value in _longhands(node.lower_name, node.value).items()
    ]


def _longhands(name: str, tokens: list[Any]) -> Style:
    if name == "content":
        return {name: "".join(token.value for token in tokens if token.type == "string")}
    if not (values := [token.serialize().lower() for token in tokens if token.type != "whitespace"]):
        return {}
    match name.split("-"):
        case ["margin" | "padding"]:
            right = values[1] if values[1:] else values[0]
            return {f"{name}-right": right, f"{name}-left": values[3] if values[3:] else right}
        case [box, "inline"]:
            return {f"{box}-left": values[0], f"{box}-right": values[-1]}
        case [box, "inline", side]:
            return {f"{box}-{'left' if side == 'start' else 'right'}": values[0]}
        case ["font"]:
            sizes = [value for value in values if _LENGTH.fullmatch(value) and (value == "0" or not value.isdigit())]
            return {"font-size": sizes[0] if sizes else "inherit" if values == ["inherit"] else "medium"}
        case ["animation" | "transition" | "overflow" | "clip" as family, *_]:
            return {family: " ".join(values)}
    synonyms = {"flex-flow": "flex-direction", "text-decoration-line": "text-decoration", "column-gap": "gap"}
    return {synonyms.get(name, name): " ".join(values)}
