"""Tells a picture that may be a document from a logo."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from structgen.documents.office.word_styles import whole_number

_FEWEST_WORDS = 20
_LARGEST_LOGO = 4  # Square inches.
_PER_INCH = {"pt": 72, "in": 1, "cm": 2.54, "mm": 25.4, "px": 96}
_LENGTH = re.compile(rf"(?<![\w-])(?:width|height): *([0-9]*\.?[0-9]+)({'|'.join(_PER_INCH)})")


def is_caption(text: str) -> bool:
    """Whether a file's own text is so short that its pictures must be what it is about."""
    return len(text.split(maxsplit=_FEWEST_WORDS)) < _FEWEST_WORDS


def is_sizeable(drawing: Element) -> bool:
    """By the first size within it. One that states none may be of any size."""
    for element in drawing.iter():
        sides = [whole_number(element.get(side, "")) / 914400 for side in ("cx", "cy")]
        if not all(sides):  # The older kind of drawing has its size in CSS.
            sides = [float(number) / _PER_INCH[unit] for number, unit in _LENGTH.findall(element.get("style", ""))]
        if len(sides) == 2:
            return sides[0] * sides[1] > _LARGEST_LOGO
    return True
