"""What a Word file's styles say of a paragraph or a run, and the numbers of its lists and clauses."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
_ROMAN |= {"iv": 4, "i": 1}


def setting(element: Element | None, path: str, default: str = "") -> str:
    """The value of the element at `path`. One that is there without a value is switched on."""
    found = None if element is None else element.find(path)
    return default if found is None else found.get("val", "1")


def is_on(value: str) -> bool:
    return value in ("1", "true", "on")


def whole_number(value: str, default: int = 0) -> int:
    return int(value) if re.fullmatch(r"\d{1,9}", value) else default


class WordStyles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId", ""): style for style in root.iter("style")}
        self._known: dict[str, dict[str, str]] = {}
        self._defaults = _settings(root.find("docDefaults/rPrDefault/rPr"))
        usual = (name for name, style in self._styles.items() if is_on(style.get("default", "")))
        self._usual = next((name for name in usual if self._styles[name].get("type") == "paragraph"), "")

    def of_paragraph(self, properties: Element | None) -> dict[str, str]:
        """Its place in a list, and what its runs start from."""
        name = setting(properties, "pStyle", self._usual)
        own = _settings(None if properties is None else properties.find("numPr"))
        return self._defaults | self._named(name) | {"pStyle": name} | own

    def of_run(self, properties: Element | None, paragraph: dict[str, str]) -> dict[str, str]:
        return paragraph | self._named(setting(properties, "rStyle")) | _settings(properties)

    def _named(self, name: str) -> dict[str, str]:
        if name not in self._known:
            settings: dict[str, str] = {}
            seen, base = set(), name
            while base in self._styles and base not in seen:
                seen.add(base)
                style = self._styles[base]
                settings = _settings(style.find("pPr/numPr")) | _settings(style.find("rPr")) | settings
                base = setting(style, "basedOn")
            self._known[name] = settings
        return self._known[name]


def _settings(properties: Element | None) -> dict[str, str]:
    children = () if properties is None else properties
    return {child.tag: child.get("ascii", "") if child.tag == "rFonts" else child.get("val", "1") for child in children}


class Numbering:
    """Word stores no paragraph's number, so they are counted as they are read."""

    def __init__(self, root: Element) -> None:
        schemes = {scheme.get("abstractNumId", ""): scheme for scheme in root.iter("abstractNum")}
        linked = {setting(scheme, "styleLink"): scheme for scheme in schemes.values()}
        self._lists: dict[str, tuple[Element, dict[int, Element]]] = {}
        self._restarts: dict[tuple[str, int], int] = {}
        self._counts: dict[Element, dict[int, int]] = {}  # Lists that share a scheme count on from each other.
        for instance in root.iter("num"):
            name = instance.get("numId", "")
            if (scheme := schemes.get(setting(instance, "abstractNumId"))) is not None:
                scheme = linked.get(setting(scheme, "numStyleLink", "no link"), scheme)
                levels = [*scheme.iter("lvl"), *instance.iter("lvl")]
                self._lists[name] = scheme, {whole_number(level.get("ilvl", "")): level for level in levels}
            for override in instance.iterfind("lvlOverride[startOverride]"):
                start = whole_number(setting(override, "startOverride"))
                self._restarts[name, whole_number(override.get("ilvl", ""))] = start

    def label(self, paragraph: dict[str, str]) -> str:
        """The next number for a paragraph with these settings, such as "4.2". A bullet gives none."""
        if (name := paragraph.get("numId", "")) not in self._lists:
            return ""
        scheme, levels = self._lists[name]
        styled = (depth for depth, level in levels.items() if setting(level, "pStyle", " ") == paragraph["pStyle"])
        if (depth := whole_number(paragraph.get("ilvl", ""), next(styled, 0))) not in levels:
            return ""
        counts = self._counts.setdefault(scheme, {})
        for other, level in levels.items():
            if other <= depth and (name, other) in self._restarts:
                counts[other] = self._restarts.pop((name, other)) - (other == depth)
            elif other <= depth:
                counts.setdefault(other, whole_number(setting(level, "start")) - (other == depth))
            elif depth < whole_number(setting(level, "lvlRestart"), other):
                counts.pop(other, None)
        counts[depth] += 1
        if setting(levels[depth], "numFmt") == "bullet":
            return ""

        def number(found: re.Match[str]) -> str:
            other = int(found[1]) - 1
            format = "decimal" if is_on(setting(levels[depth], "isLgl")) else setting(levels.get(other), "numFmt")
            return _spelled(counts.get(other, 1), format)

        return re.sub(r"%([1-9])", number, setting(levels[depth], "lvlText"))


def _spelled(number: int, format: str) -> str:
    """Formats other than these come as decimals."""
    text = {"none": "", "decimalZero": f"{number:02}"}.get(format, str(number))
    if format.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format.endswith("Roman") and 0 < number < 4000:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if format.startswith("upper") else text
